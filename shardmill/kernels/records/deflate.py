"""Deflate for framed Examples, without a search.

A repeat is looked for only where a frame or a feature starts, and only in two places: where the same feature last had
the same value, and where it last had the same size. The structure is just a hint, so any bytes come back exactly.
"""

from typing import Any

import cython
import numpy as np
from cython.cimports.libc.string import memset
from cython.cimports.shardmill.kernels.inline.compiler import trailing_zeros

if not cython.compiled:
    from shardmill.kernels.inline.huffman import (
        END_OF_BLOCK,
        Bits,
        Code,
        Codes,
        Counts,
        Run,
        distance_run,
        hold,
        length_run,
        put_bits,
        start_block,
        write_held,
    )
    from shardmill.kernels.inline.memory import load64, store32
    from shardmill.kernels.inline.types import Bytes, MutableBytes, MutableUInt64s, i64, u32, u64

MOST_BYTES = 2**32 - 1

_BLOCK_BYTES = cython.declare(cython.const[i64], 1 << 20)
_SLICE_BYTES = cython.declare(cython.const[i64], 1 << 16)  # a block's codes are made for its first slice
_WINDOW = cython.declare(cython.const[u32], 32768)
_SHORTEST_MATCH = cython.declare(cython.const[i64], 6)
_LONGEST_MATCH = cython.declare(cython.const[i64], 256)
_MARGIN = cython.declare(cython.const[i64], 64)  # no part starts in the last bytes, so that words can be read past one
_FRAME_HEAD = cython.declare(cython.const[i64], 12)
_FRAME_TAIL = cython.declare(cython.const[i64], 4)
_MIX_SLOT = cython.declare(cython.const[u64], 0x9E3779B97F4A7C15)
_MIX_FRAMING = cython.declare(cython.const[u64], 0xFF51AFD7ED558CCD)
_MIX_VALUE = cython.declare(cython.const[u64], 0xC4CEB9FE1A85EC53)

# A part is a frame's head or a feature. These hold where one with each hash last started.
_Places = cython.struct(by_framing=u32[4096], by_value=u32[4096])
_Field = cython.struct(start=i64, stop=i64)
_Search = cython.struct(next_frame=i64, covered=i64, count=i64)  # `covered` is the end of the last match
_Match = cython.struct(start=i64, length=u32, distance=u32)


def deflate_examples(frames: Any) -> np.ndarray:
    """Raw deflate data that ends on a byte and has no last block, so that more can follow."""
    if len(frames) > MOST_BYTES:
        raise ValueError(f"{len(frames):,} bytes are too many for one block.")
    deflated = np.empty(2 * len(frames) + 256, np.uint8)
    data: Bytes = frames
    out: MutableBytes = deflated
    matches: MutableUInt64s = np.empty(len(frames) // _SHORTEST_MATCH + 1, np.uint64)
    with cython.nogil:
        size: i64 = _put_blocks(data, matches, out)
    return deflated[:size].copy()  # which may wait for long, and should not hold the spare room


@cython.cfunc
@cython.nogil
def _put_blocks(data: Bytes, matches: MutableUInt64s, out: MutableBytes) -> i64:
    """Slice by slice, the matches are found and then written."""
    places = cython.declare(_Places)
    counts = cython.declare(Counts)
    codes = cython.declare(Codes)
    memset(cython.address(places), 0, cython.sizeof(places))
    search: _Search = _Search(0, 0, 0)
    bits: Bits = Bits(0, 0, 0)
    while search.covered < len(data):
        block_start: i64 = search.next_frame
        block_stop: i64 = min(block_start + _BLOCK_BYTES, len(data))
        while search.next_frame < block_stop:
            is_first: cython.bint = search.next_frame == block_start
            done: i64 = search.covered
            stop: i64 = min(search.next_frame + _SLICE_BYTES, block_stop)
            search = _find_matches(data, search, stop, cython.address(places), matches)
            if is_first:
                _count_symbols(data, done, search, matches, cython.address(counts))
                bits = start_block(out, bits, cython.address(counts), cython.address(codes))
            bits = _put_matches(data, done, matches, search.count, cython.address(codes), out, bits)
        while search.covered < search.next_frame:
            literal: Code = codes.symbols[data[search.covered]]
            put_bits(out, cython.address(bits), literal.bits, literal.size)
            search.covered += 1
        put_bits(out, cython.address(bits), codes.symbols[END_OF_BLOCK].bits, codes.symbols[END_OF_BLOCK].size)
    put_bits(out, cython.address(bits), 0, 3 + (-(bits.count + 3) & 7))  # an empty stored block
    store32(out, bits.at, cython.cast(u32, 0xFFFF0000))
    return bits.at + 4


@cython.cfunc
@cython.nogil
def _find_matches(
    data: Bytes, search: _Search, stop: i64, places: cython.pointer[_Places], matches: MutableUInt64s
) -> _Search:
    """In whole frames, until one ends at or past `stop`."""
    limit: i64 = len(data) - _MARGIN
    frame: i64 = search.next_frame
    covered: i64 = search.covered
    count: i64 = 0
    while frame < stop:
        if frame > limit or load64(data, frame) > cython.cast(u64, len(data) - frame - _FRAME_HEAD - _FRAME_TAIL):
            return _Search(len(data), covered, count)
        framing: u64 = load64(data, frame)  # sums up a part without its value
        with_value: u64 = framing * _MIX_FRAMING + load64(data, frame + 24)
        record_stop: i64 = frame + _FRAME_HEAD + framing
        last: i64 = min(record_stop, limit)
        part: _Field = _Field(frame, frame + _FRAME_HEAD)
        feature: i64 = _field_at(data, part.stop).start
        while True:
            near: u32 = part.start - places.by_framing[framing * _MIX_SLOT >> 52]
            far: u32 = part.start - places.by_value[with_value * _MIX_SLOT >> 52]
            places.by_framing[framing * _MIX_SLOT >> 52] = part.start
            places.by_value[with_value * _MIX_SLOT >> 52] = part.start
            if covered < part.stop - 2:  # or the last match took in all that is worth another
                match: _Match = _longer_match(data, max(part.start, covered), near, far)
                if match.length >= _SHORTEST_MATCH:
                    matches[count] = match.start << 32 | match.length << 16 | match.distance
                    covered = match.start + match.length
                    count += 1
            if feature >= last:
                break
            entry: _Field = _field_at(data, feature)
            value: i64 = entry.start + 2 + data[entry.start + 1] + 6  # past the name, and three tags and sizes
            if entry.stop > last or value > entry.stop + 2:
                break
            # The sizes, the name's first and last bytes, and the value's last bytes.
            framing = load64(data, feature) + load64(data, value - 10) * _MIX_FRAMING
            with_value = framing + load64(data, entry.stop - 8) * _MIX_VALUE
            part = _Field(feature, entry.stop)
            feature = entry.stop
        frame = record_stop + _FRAME_TAIL
    return _Search(frame, covered, count)


@cython.cfunc
@cython.inline
@cython.nogil
def _field_at(data: Bytes, at: i64) -> _Field:
    """The bytes after a field's tag and its size, which is read as if it had at most three bytes."""
    size: i64 = data[at + 1]
    if size < 0x80:
        return _Field(at + 2, at + 2 + size)
    size += (data[at + 2] << 7) - 0x80
    if data[at + 2] < 0x80:
        return _Field(at + 3, at + 3 + size)
    return _Field(at + 4, at + 4 + size + (data[at + 3] << 14) - (0x80 << 7))


@cython.cfunc
@cython.inline
@cython.nogil
def _longer_match(data: Bytes, at: i64, near: u32, far: u32) -> _Match:
    most: i64 = min((max(len(data) - _MARGIN - at, 0) | 31) + 1, _LONGEST_MATCH)
    near_length: i64 = _match_length(data, at, near, most)
    far_length: i64 = _match_length(data, at, far, most)
    return _Match(at, max(near_length, far_length), far if far_length > near_length else near)


@cython.cfunc
@cython.inline
@cython.nogil
def _match_length(data: Bytes, at: i64, distance: u32, most: i64) -> i64:
    if not 0 < distance <= _WINDOW:
        return 0
    length: i64
    for length in range(0, most, 8):
        differing: u64 = load64(data, at + length) ^ load64(data, at + length - distance)
        if differing:
            return length + (trailing_zeros(differing) >> 3)
    return most


@cython.cfunc
@cython.inline
@cython.nogil
def _unpacked(word: u64) -> _Match:
    return _Match(word >> 32, word >> 16 & 0xFFFF, word & 0xFFFF)


@cython.cfunc
@cython.nogil
def _count_symbols(
    data: Bytes, done: i64, search: _Search, matches: MutableUInt64s, counts: cython.pointer[Counts]
) -> cython.void:
    memset(counts, 0, cython.sizeof(Counts))
    index: i64
    at: i64
    for index in range(search.count):
        match: _Match = _unpacked(matches[index])
        for at in range(done, match.start):
            counts.symbols[data[at]] += 1
        counts.symbols[length_run(match.length).symbol] += 1
        counts.distances[distance_run(match.distance).symbol] += 1
        done = match.start + match.length
    for at in range(done, min(search.next_frame, done + _SLICE_BYTES)):
        counts.symbols[data[at]] += 1


@cython.cfunc
@cython.nogil
def _put_matches(
    data: Bytes,
    done: i64,
    matches: MutableUInt64s,
    count: i64,
    codes: cython.pointer[Codes],
    out: MutableBytes,
    before: Bits,
) -> Bits:
    """Each with the bytes before it."""
    local: Bits = before  # which stays in registers
    bits: cython.pointer[Bits] = cython.address(local)
    index: i64
    for index in range(count):
        match: _Match = _unpacked(matches[index])
        while match.start - done >= 4:
            hold(bits, codes.symbols[data[done]])
            hold(bits, codes.symbols[data[done + 1]])
            hold(bits, codes.symbols[data[done + 2]])
            hold(bits, codes.symbols[data[done + 3]])
            write_held(out, bits)
            done += 4
        _hold_if(bits, codes.symbols[data[done]], done < match.start)
        _hold_if(bits, codes.symbols[data[done + 1]], done + 1 < match.start)
        _hold_if(bits, codes.symbols[data[done + 2]], done + 2 < match.start)
        write_held(out, bits)
        run: Run = distance_run(match.distance)
        hold(bits, codes.lengths[match.length])
        hold(bits, codes.distances[run.symbol])
        hold(bits, run.extra)
        write_held(out, bits)
        done = match.start + match.length
    return local


@cython.cfunc
@cython.inline
@cython.nogil
def _hold_if(bits: cython.pointer[Bits], code: Code, is_wanted: cython.bint) -> cython.void:
    """How many bytes are left follows no pattern, so a mask serves better than a branch."""
    mask: u32 = -cython.cast(u32, is_wanted)
    hold(bits, Code(code.bits & mask, code.size & mask))
