"""One step of a radix sort from the top, on rows that each have a word of their key beside them.

A function adds what it leaves unsorted to the `left` stretches that are `waiting`, and returns how many then wait.
"""

import cython
from cython.cimports.shardmill.kernels.inline.compiler import leading_zeros

if not cython.compiled:
    from shardmill.kernels.inline.types import MutableInt64s, MutableUInt64s, i64, u64

_SHORT = cython.declare(cython.const[i64], 24)  # so many rows are sorted by insertion
_DIGIT_BITS = cython.declare(cython.const[i64], 11)

# Rows whose keys agree before the word `depth`, which counts away from zero.
Stretch = cython.struct(start=i64, stop=i64, depth=i64, has_words=i64)


@cython.cfunc
@cython.inline
@cython.nogil
def split_stretch(
    rows: MutableInt64s,
    words: MutableUInt64s,
    spare: MutableUInt64s,
    own: Stretch,
    waiting: cython.pointer[Stretch],
    left: i64,
) -> i64:
    """It is stable. `spare` has two places for each row, and `waiting` one more than it needs."""
    if own.stop - own.start <= _SHORT:
        return _by_insertion(rows, words, own, waiting, left)
    return _by_digit(rows, words, spare, own, waiting, left)


@cython.cfunc
@cython.inline
@cython.nogil
def _deeper(start: i64, stop: i64, depth: i64, waiting: cython.pointer[Stretch], left: i64) -> i64:
    """For rows with equal words."""
    if stop - start < 2:
        return left
    waiting[left] = Stretch(start, stop, depth + 1 if depth >= 0 else depth - 1, False)
    return left + 1


@cython.cfunc
@cython.inline
@cython.nogil
def _by_insertion(
    rows: MutableInt64s, words: MutableUInt64s, own: Stretch, waiting: cython.pointer[Stretch], left: i64
) -> i64:
    place: i64
    for place in range(own.start + 1, own.stop):
        word: u64 = words[place]
        row: i64 = rows[place]
        out: i64 = place
        while out > own.start and words[out - 1] > word:
            words[out], rows[out] = words[out - 1], rows[out - 1]
            out -= 1
        words[out], rows[out] = word, row
    for place in range(own.start + 1, own.stop + 1):
        if place == own.stop or words[place] != words[place - 1]:
            left, own.start = _deeper(own.start, place, own.depth, waiting, left), place
    return left


@cython.cfunc
@cython.inline
@cython.nogil
def _by_digit(
    rows: MutableInt64s,
    words: MutableUInt64s,
    spare: MutableUInt64s,
    own: Stretch,
    waiting: cython.pointer[Stretch],
    left: i64,
) -> i64:
    ends = cython.declare(i64[2048])  # 1 << _DIGIT_BITS
    lowest: u64 = words[own.start]
    highest: u64 = lowest
    place: i64
    digit: i64
    for place in range(own.start, own.stop):
        lowest, highest = min(lowest, words[place]), max(highest, words[place])
    if lowest == highest:
        return _deeper(own.start, own.stop, own.depth, waiting, left)
    bits: i64 = min(64 - leading_zeros(own.stop - own.start), _DIGIT_BITS)
    shift: i64 = max(64 - leading_zeros(highest - lowest) - bits, 0)
    digits: i64 = (highest - lowest >> shift) + 1
    for digit in range(digits):
        ends[digit] = 0
    for place in range(own.start, own.stop):
        ends[words[place] - lowest >> shift] += 1
        spare[2 * (place - own.start)], spare[2 * (place - own.start) + 1] = words[place], rows[place]
    at: i64 = own.start
    for digit in range(digits):
        size: i64 = ends[digit]
        waiting[left] = Stretch(at, at + size, own.depth, True)
        left += size > 1
        ends[digit], at = at, at + size
    for place in range(own.stop - own.start):
        digit = spare[2 * place] - lowest >> shift
        words[ends[digit]], rows[ends[digit]] = spare[2 * place], spare[2 * place + 1]
        ends[digit] += 1
    return left
