"""Rows as *pieces*, in which a number takes only the bytes by which it exceeds the lowest of its column.

A row has a 64-bit word in each *lane*, and a *tail* of any length, whose size is its word in the first lane. The lanes
lie end to end in one array. Of a lane that `is_even`, all words are equal and only the first is there.

A piece has its number of rows; for each lane its lowest word, a byte with the width of the excesses, and those; and
then the tails.
"""

import cython
import numpy as np
from cython.cimports.shardmill.kernels.inline.compiler import leading_zeros, prefetch

if not cython.compiled:
    from shardmill.kernels.inline.memory import copy_bytes, load64, store64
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

_AHEAD = cython.declare(cython.const[i64], 16)


def pack(
    lanes: UInt64s, is_even: Bytes, tails: Bytes, starts: Int64s, rows: Int64s, bounds: Int64s, out: MutableBytes
) -> np.ndarray:
    """A piece for each stretch of `rows`, none of which is empty. Returns their offsets in `out`."""
    offsets: MutableInt64s = np.zeros(len(bounds), np.int64)
    gathered: MutableUInt64s = np.empty((len(is_even) + 1) * len(rows), np.uint64)  # the last has the tails' starts
    of_tails: i64 = len(is_even) * len(rows)
    first_tail: cython.p_const_uchar = cython.address(tails[0]) if len(tails) else cython.NULL
    step: i64 = not is_even[0]
    at: i64 = 0
    piece: i64
    lane: i64
    place: i64
    with cython.nogil:
        # Lane after lane, since one stays in the cache and all together don't.
        for lane in range(len(is_even)):
            for place in range(min(len(rows), 1) if is_even[lane] else len(rows)):
                gathered[lane * len(rows) + place] = lanes[lane * len(starts) + rows[place] * (not is_even[lane])]
        for place in range(len(rows)):
            gathered[of_tails + place] = starts[rows[place]]
        for piece in range(len(bounds) - 1):
            first: i64 = bounds[piece]
            count: i64 = bounds[piece + 1] - first
            store64(out, at, count)
            at += 8
            for lane in range(len(is_even)):
                base: i64 = lane * len(rows) + first * (not is_even[lane])
                lowest: u64 = gathered[base]
                highest: u64 = lowest
                for place in range(base, base + (0 if is_even[lane] else count)):
                    lowest, highest = min(lowest, gathered[place]), max(highest, gathered[place])
                width: i64 = 8 - leading_zeros(highest - lowest) // 8 if highest > lowest else 0
                store64(out, at, lowest)
                out[at + 8] = width
                at += 9
                for place in range(base, base + (count if width else 0)):
                    store64(out, at, gathered[place] - lowest)
                    at += width
            for place in range(first, first + count):
                prefetch(first_tail + gathered[of_tails + min(place + _AHEAD, len(rows) - 1)])
                at = copy_bytes(out, at, tails, gathered[of_tails + place], gathered[place * step])
            offsets[piece + 1] = at
    return offsets.base


def unpack(data: Bytes, bounds: Int64s, lanes: MutableUInt64s, is_even: MutableBytes, starts: MutableInt64s) -> None:
    """Of the pieces with these starts and stops. It also finds where each row's tail starts in `data`."""
    row: i64 = 0
    piece: i64
    lane: i64
    place: i64
    with cython.nogil:
        for piece in range(len(bounds) // 2):
            count: i64 = load64(data, bounds[2 * piece])
            at: i64 = bounds[2 * piece] + 8
            for lane in range(len(is_even)):
                base: i64 = lane * len(starts)
                lowest: u64 = load64(data, at)
                width: i64 = data[at + 8]
                at += 9
                if not row:
                    lanes[base], is_even[lane] = lowest, True
                if is_even[lane] and (width or lowest != lanes[base]):
                    is_even[lane] = False
                    _fill(lanes, base, base + row, lanes[base])
                if not (width or is_even[lane]):
                    _fill(lanes, base + row, base + row + count, lowest)
                for place in range(base + row, base + row + (count if width else 0)):
                    at += width  # a load ends with the excess, and so never reaches past the piece
                    lanes[place] = lowest + (load64(data, at - 8) >> 64 - 8 * width)
            step: i64 = not is_even[0]
            for place in range(row, row + count):
                starts[place] = at
                at += lanes[place * step]
            row += count


@cython.cfunc
@cython.inline
@cython.nogil
def _fill(lanes: MutableUInt64s, start: i64, stop: i64, word: u64) -> cython.void:
    place: i64
    for place in range(start, stop):
        lanes[place] = word
