"""Splits UTF-8 text into characters, into words where Python's `str.split` does, and into parts of those."""

import cython
import numpy as np
from cython.cimports.libc.string import memcpy
from cython.cimports.shardmill.kernels.inline.compiler import trailing_zeros

from shardmill.kernels.strings import Spans, Strings

if not cython.compiled:
    from shardmill.kernels.inline.types import Bytes, Int64s, MutableInt64s, i64, u8, u32, u64

# A bit for each of 64 bytes: the spaces in ASCII, and the bytes that may start one outside it.
_Marks = cython.struct(spaces=u64, leads=u64)


def split_words(texts: Strings) -> tuple[Spans, np.ndarray]:
    """The words, and the offset of each text's first."""
    edges: MutableInt64s = np.empty(len(texts.joined) + len(texts) + 1, np.int64)
    firsts: MutableInt64s = np.zeros(len(texts) + 1, np.int64)
    data: Bytes = texts.data
    offsets: Int64s = texts.offsets
    count: i64 = 0
    text: i64
    with cython.nogil:
        for text in range(len(offsets) - 1):
            count = _put_edges(edges, count, data, offsets[text], offsets[text + 1])
            firsts[text + 1] = count // 2
    return Spans(edges.base[:count].reshape(-1, 2), texts.data), firsts.base


def character_starts(texts: Strings) -> tuple[np.ndarray, np.ndarray]:
    """With the end of the last, and the offset of each text's first."""
    starts: MutableInt64s = np.empty(len(texts.joined) + 1, np.int64)
    firsts: MutableInt64s = np.zeros(len(texts) + 1, np.int64)
    data: Bytes = texts.data
    offsets: Int64s = texts.offsets
    count: i64 = 0
    text: i64
    at: i64
    with cython.nogil:
        for text in range(len(offsets) - 1):
            for at in range(offsets[text], offsets[text + 1]):
                starts[count] = at
                count += data[at] & 0xC0 != 0x80
            firsts[text + 1] = count
        starts[count] = offsets[len(offsets) - 1]
    return starts.base[: count + 1], firsts.base


def parts_of_words(
    words: Spans, word_firsts: Int64s, kinds: Int64s, parts: Int64s, part_firsts: Int64s
) -> tuple[Spans, np.ndarray]:
    """Cuts each word as its kind is cut. `parts` are starts and stops in a word, kind after kind."""
    bounds: Int64s = words.bounds.ravel()
    firsts: MutableInt64s = np.zeros(len(word_firsts), np.int64)
    count: i64 = 0
    text: i64
    word: i64
    part: i64
    with cython.nogil:
        for text in range(len(firsts) - 1):
            for word in range(word_firsts[text], word_firsts[text + 1]):
                count += part_firsts[kinds[word] + 1] - part_firsts[kinds[word]]
            firsts[text + 1] = count
    edges: MutableInt64s = np.empty(2 * count, np.int64)
    count = 0
    with cython.nogil:
        for word in range(len(kinds)):
            for part in range(part_firsts[kinds[word]], part_firsts[kinds[word] + 1]):
                edges[count], edges[count + 1] = (
                    bounds[2 * word] + parts[2 * part],
                    bounds[2 * word] + parts[2 * part + 1],
                )
                count += 2
    return Spans(edges.base.reshape(-1, 2), words.data), firsts.base


@cython.cfunc
@cython.inline
@cython.nogil
def _put_edges(edges: MutableInt64s, count: i64, data: Bytes, at: i64, stop: i64) -> i64:
    """Adds where each word starts and stops, 64 bytes at a time: a branch for each byte would be guessed wrongly."""
    is_after_space: u64 = 1
    while at < stop:
        size: i64 = min(64, stop - at)
        marks: _Marks = _mark(data, at)
        while marks.leads and trailing_zeros(marks.leads) < size:
            place: i64 = trailing_zeros(marks.leads)
            width: i64 = _wide_space(data, at + place, stop)
            if place + width > size:
                size = place  # it starts the next block
            marks.spaces |= ((cython.cast(u64, 1) << width) - 1) << place
            marks.leads &= marks.leads - 1
        changes: u64 = (marks.spaces ^ (marks.spaces << 1 | is_after_space)) & ~cython.cast(u64, 0) >> 64 - size
        while changes:
            edges[count] = at + trailing_zeros(changes)
            count += 1
            changes &= changes - 1
        is_after_space = marks.spaces >> size - 1 & 1
        at += size
    edges[count] = stop
    return count + 1 - is_after_space


@cython.cfunc
@cython.inline
@cython.nogil
def _mark(data: Bytes, at: i64) -> _Marks:
    """The C compiler turns the first loop into vector instructions."""
    flags = cython.declare(u8[64])
    index: i64
    if at + 64 <= len(data):
        for index in range(64):
            flags[index] = _flags_of(data[at + index])
    else:
        for index in range(64):
            flags[index] = _flags_of(data[at + index]) if at + index < len(data) else 0
    marks: _Marks = _Marks(0, 0)
    words = cython.declare(u64[8])
    memcpy(words, flags, 64)
    found: u64 = 0
    for index in range(8):
        marks.spaces = marks.spaces >> 8 | _low_bits(words[index]) << 56
        found |= words[index]
    for index in range(8 if _low_bits(found >> 1) else 0):
        marks.leads = marks.leads >> 8 | _low_bits(words[index] >> 1) << 56
    return marks


@cython.cfunc
@cython.inline
@cython.nogil
def _flags_of(byte: u8) -> u8:
    is_space: u8 = _is_within(byte, 0x09, 0x0D) | _is_within(byte, 0x1C, 0x20)
    is_lead: u8 = (byte == 0xC2) | _is_within(byte, 0xE1, 0xE3)
    return is_space + 2 * is_lead


@cython.cfunc
@cython.inline
@cython.nogil
def _is_within(byte: u8, first: u8, last: u8) -> u8:
    return cython.cast(u8, byte - first) <= last - first


@cython.cfunc
@cython.inline
@cython.nogil
def _low_bits(word: u64) -> u64:
    """The lowest bit of each byte, side by side."""
    return (word & cython.cast(u64, 0x0101010101010101)) * cython.cast(u64, 0x0102040810204080) >> 56


@cython.cfunc
@cython.inline
@cython.nogil
def _wide_space(data: Bytes, at: i64, stop: i64) -> i64:
    """How many bytes the character at a lead takes if it is a space, and otherwise 0."""
    if data[at] == 0xC2:
        return 2 if at + 2 <= stop and data[at + 1] in (0x85, 0xA0) else 0
    if at + 3 > stop:
        return 0
    code: u32 = (data[at] & 0x0F) << 12 | (data[at + 1] & 0x3F) << 6 | data[at + 2] & 0x3F
    return 3 if 0x2000 <= code <= 0x200A or code in (0x1680, 0x2028, 0x2029, 0x202F, 0x205F, 0x3000) else 0
