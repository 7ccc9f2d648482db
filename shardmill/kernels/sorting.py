"""The sort's own loops, on keys of which none is the start of another.

*Ties* order equal keys. They are columns of integers, which lie end to end in one array.
"""

import cython
import numpy as np
from cython.cimports.libc.string import memcmp
from cython.cimports.shardmill.kernels.inline.compiler import leading_zeros, prefetch, u128

if not cython.compiled:
    from shardmill.kernels.inline.memory import copy_bytes, load64, readable, store64
    from shardmill.kernels.inline.radix import Stretch, split_stretch
    from shardmill.kernels.inline.types import (
        Bytes,
        Int64s,
        MutableBytes,
        MutableInt64s,
        MutableUInt64s,
        UInt64s,
        i64,
        u64,
    )

_TOGETHER = cython.declare(cython.const[i64], 64)  # so many searches take each step before any takes the next
_AHEAD = cython.declare(cython.const[i64], 16)


@cython.cfunc
@cython.inline
@cython.nogil
def _reversed(word: u64) -> u64:
    """Compilers make one instruction of this."""
    word = word << 32 | word >> 32
    word = (word & cython.cast(u64, 0xFFFF0000FFFF)) << 16 | word >> 16 & cython.cast(u64, 0xFFFF0000FFFF)
    return (word & cython.cast(u64, 0xFF00FF00FF00FF)) << 8 | word >> 8 & cython.cast(u64, 0xFF00FF00FF00FF)


@cython.cfunc
@cython.inline
@cython.nogil
def _word(data: Bytes, at: i64, stop: i64) -> u64:
    """Eight bytes as a number that compares as they do. Those from `stop` on count as zeros."""
    word: u64 = 0
    place: i64
    if at >= stop:
        return 0
    if at + 8 > len(data):
        for place in range(at, stop):
            word |= cython.cast(u64, data[place]) << 56 - 8 * (place - at)
        return word
    spare: i64 = 8 * max(at + 8 - stop, 0)
    return _reversed(load64(data, at)) >> spare << spare


@cython.cfunc
@cython.inline
@cython.nogil
def _wide(high: u64, low: u64) -> u128:
    return cython.cast(u128, high) << 64 | low


@cython.cfunc
@cython.inline
@cython.nogil
def _compared(first: Bytes, start: i64, size: i64, second: Bytes, other_start: i64, other_size: i64) -> i64:
    shared: i64 = min(size, other_size)
    sign: i64 = memcmp(readable(first, start, shared), readable(second, other_start, shared), shared) if shared else 0
    return sign if sign else size - other_size


def int_keys(values: Int64s, zero: i64) -> tuple[np.ndarray, np.ndarray]:
    """Offsets and bytes: `zero`, give or take the value's size, and then so many of its last bytes."""
    offsets: MutableInt64s = np.empty(len(values) + 1, np.int64)
    out: MutableBytes = np.empty(9 * len(values), np.uint8)
    at: i64 = 0
    index: i64
    with cython.nogil:
        for index in range(len(values)):
            sign: i64 = values[index] >> 63
            size: i64 = (70 - leading_zeros(cython.cast(u64, values[index] ^ sign) << 1 | 1)) // 8
            offsets[index], out[at] = at, (zero + size) ^ sign
            store64(out, at + 1, _reversed(values[index]) >> (64 - 8 * size & 63))
            at += 1 + size
        offsets[len(values)] = at
    return offsets.base, out.base[:at]


def text_keys(data: Bytes, bounds: Int64s, head: i64, room: i64) -> tuple[np.ndarray, np.ndarray]:
    """Offsets and bytes: `head`, the text with 0xFF after each zero, and two zeros. That must fit in `room`."""
    offsets: MutableInt64s = np.empty(len(bounds), np.int64)
    out: MutableBytes = np.empty(room, np.uint8)
    has_zeros: cython.bint = room > bounds[len(bounds) - 1] - bounds[0] + 3 * (len(bounds) - 1)
    at: i64 = 0
    index: i64
    place: i64
    with cython.nogil:
        for index in range(len(bounds) - 1):
            offsets[index], out[at] = at, head
            at += 1
            if has_zeros:
                for place in range(bounds[index], bounds[index + 1]):
                    out[at], out[at + 1] = data[place], 0xFF
                    at += 1 + (data[place] == 0)
            else:
                at = copy_bytes(out, at, data, bounds[index], bounds[index + 1] - bounds[index])
            out[at], out[at + 1] = 0, 0
            at += 2
        offsets[len(bounds) - 1] = at
    return offsets.base, out.base


def count_not_above(
    data: Bytes, bounds: Int64s, step: i64, ties: Int64s, limits: Bytes, offsets: Int64s, limit_ties: Int64s
) -> np.ndarray:
    """For each string, how many of the sorted limits are not above it."""
    count: i64 = len(offsets) - 1
    half: i64
    top: i64 = 1 << int(count).bit_length()
    heads: MutableUInt64s = np.full(2 * top, 2**64 - 1, np.uint64)  # each limit's first 16 bytes, which mostly decide
    pasts: MutableInt64s = np.full(count + 1, count, np.int64)  # the first limit with another head
    found: MutableInt64s = np.empty((len(bounds) - 2 + step) // step, np.int64)
    index: i64
    with cython.nogil:
        for index in range(count):
            heads[2 * index] = _word(limits, offsets[index], offsets[index + 1])
            heads[2 * index + 1] = _word(limits, offsets[index] + 8, offsets[index + 1])
        for index in range(count - 2, -1, -1):
            is_same: cython.bint = (
                heads[2 * index] == heads[2 * index + 2] and heads[2 * index + 1] == heads[2 * index + 3]
            )
            pasts[index] = pasts[index + 1] if is_same else index + 1
        for index in range(len(found)):
            start: i64 = bounds[index * step]
            stop: i64 = bounds[index * step + 1]
            head: u128 = _wide(_word(data, start, stop), _word(data, start + 8, stop))
            low: i64 = 0
            half = top >> 1
            while half:  # with no branch to mispredict
                low += half * (_wide(heads[2 * (low + half) - 2], heads[2 * (low + half) - 1]) < head)
                half >>= 1
            high: i64 = pasts[low] if _wide(heads[2 * low], heads[2 * low + 1]) == head else low
            while low < high:
                middle: i64 = (low + high) // 2
                size: i64 = offsets[middle + 1] - offsets[middle]
                sign: i64 = _compared(limits, offsets[middle], size, data, start, stop - start)
                level: i64 = 0
                while not sign and level * count < len(limit_ties):
                    limit: i64 = limit_ties[level * count + middle]
                    sign = (limit > ties[level * len(found) + index]) - (limit < ties[level * len(found) + index])
                    level += 1
                if sign <= 0:
                    low = middle + 1
                else:
                    high = middle
            found[index] = low
    return found.base


def count_words_not_above(words: UInt64s, limits: UInt64s) -> np.ndarray:
    """As `np.searchsorted` to the right, but it waits for memory once for many words, and mispredicts no branch."""
    found: MutableInt64s = np.zeros(len(words), np.int64)
    first: i64 = 0
    index: i64
    with cython.nogil:
        while first < len(words):
            left: i64 = len(limits)
            while left:
                for index in range(first, min(first + _TOGETHER, len(words))):
                    found[index] += (left - left // 2) * (limits[found[index] + left // 2] <= words[index])
                left //= 2
            first += _TOGETHER
    return found.base


def by_group(groups: Int64s, bounds: Int64s) -> np.ndarray:
    """The rows, group after group. `bounds` says where each group's start."""
    rows: MutableInt64s = np.empty(len(groups), np.int64)
    places: MutableInt64s = np.array(bounds)
    row: i64
    with cython.nogil:
        for row in range(len(groups)):
            rows[places[groups[row]]] = row
            places[groups[row]] += 1
    return rows.base


def changes(data: Bytes, bounds: Int64s, step: i64) -> np.ndarray:
    """Which strings differ from the one before them. The first does."""
    found = np.ones((len(bounds) - 2 + step) // step, np.bool_)
    is_new: MutableBytes = found.view(np.uint8)
    first: cython.p_const_uchar = cython.address(data[0]) if len(data) else cython.NULL
    index: i64
    with cython.nogil:
        for index in range(1, len(is_new)):
            prefetch(first + bounds[min(index + _AHEAD, len(is_new) - 1) * step])
            start: i64 = bounds[index * step]
            size: i64 = bounds[index * step + 1] - start
            other: i64 = bounds[index * step - step]
            is_new[index] = (size != bounds[index * step - step + 1] - other) | (
                _word(data, start, start + size) != _word(data, other, other + size)
            )
            if size > 8 and not is_new[index]:
                is_new[index] = _compared(data, start, size, data, other, size) != 0
    return found


def argsort(data: Bytes, bounds: Int64s, step: i64, ties: Int64s) -> np.ndarray:
    """A stable radix sort, which takes the keys eight bytes at a time and looks only at bits that differ."""
    count: i64 = (len(bounds) - 2 + step) // step
    rows: MutableInt64s = np.arange(count)
    words: MutableUInt64s = np.empty(count, np.uint64)
    spare: MutableUInt64s = np.empty(2 * count, np.uint64)
    room: MutableInt64s = np.empty(2 * count + 4, np.int64)  # each stretch that waits has two rows of its own
    waiting: cython.pointer[Stretch] = cython.cast(cython.pointer[Stretch], cython.address(room[0]))
    left: i64 = count > 1
    place: i64
    waiting[0] = Stretch(0, count, 0, False)
    with cython.nogil:
        while left:
            left -= 1
            own: Stretch = waiting[left]
            if not own.has_words and (own.depth < 0 or not _load(data, bounds, step, rows, words, own)):
                own.depth = min(own.depth, -1)  # -1 is the first column of ties, and so on
                first: i64 = ~own.depth * count
                if first == len(ties):
                    continue
                for place in range(own.start, own.stop):
                    words[place] = cython.cast(u64, ties[first + rows[place]]) ^ cython.cast(u64, 1) << 63
            left = split_stretch(rows, words, spare, own, waiting, left)
    return rows.base


@cython.cfunc
@cython.inline
@cython.nogil
def _load(
    data: Bytes, bounds: Int64s, step: i64, rows: MutableInt64s, words: MutableUInt64s, own: Stretch
) -> cython.bint:
    """False if all the keys have ended."""
    goes_on: cython.bint = False
    place: i64
    for place in range(own.start, own.stop):
        at: i64 = bounds[rows[place] * step] + 8 * own.depth
        stop: i64 = bounds[rows[place] * step + 1]
        words[place] = _word(data, at, stop)
        goes_on |= at < stop
    return goes_on
