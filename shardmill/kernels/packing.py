"""Moves runs of values about, and chooses which of them share an example."""

from collections.abc import Callable
from typing import Any

import numpy as np

from shardmill.kernels.encode import Varints
from shardmill.kernels.native import kernel

_copy_spans = kernel("copy_spans", 6)
_fill_bins = kernel("fill_bins", 6)
_pack_values = kernel("pack_values", 9)
_pack_segment_ids = kernel("pack_segment_ids", 6)
_pack_positions = kernel("pack_positions", 7)
_narrow = kernel("narrow_to_16_bits", 3)

_MOST_VARINT_BYTES = {"uint16": 3, "int32": 10, "int64": 10}
_SPARE_BYTES = 4


def copy_runs(source: np.ndarray, starts: np.ndarray, sizes: np.ndarray, out: np.ndarray, places: np.ndarray) -> None:
    """Copy the run of `source` at each start to its place in `out`."""
    assert (
        source.dtype == out.dtype and _are_within(starts, sizes, len(source)) and _are_within(places, sizes, len(out))
    )
    bounds = np.column_stack([starts, starts + sizes]) * source.itemsize
    _copy_spans(bounds, 2, source, len(sizes), places * source.itemsize, out)


def fill_bins(sizes: np.ndarray, length: int) -> np.ndarray:
    """A bin for each piece, such that none holds more than `length`. This is first-fit decreasing."""
    assert sizes.dtype == np.int64 and sizes.min(initial=1) > 0 and sizes.max(initial=0) <= length
    order = np.argsort(-sizes, kind="stable")[::-1]  # of equal pieces, the earliest is taken first
    ascending, found = sizes[order], np.empty_like(sizes)
    fitting = np.searchsorted(ascending, np.arange(length + 1), "right")
    _fill_bins(ascending, len(sizes), length, fitting, np.arange(len(sizes) + 1), found)
    bins = np.empty_like(found)
    bins[order] = found
    return bins


def narrowed(numbers: np.ndarray) -> np.ndarray:
    """Integers as uint16 or int32, if they fit."""
    if numbers.dtype != np.int64:
        return numbers
    if _narrow(numbers, len(numbers), short := np.empty(len(numbers), np.uint16)):
        return short
    return numbers.astype(np.int32) if numbers.min() >= -(2**31) and numbers.max() < 2**31 else numbers


def packed_values(
    values: np.ndarray, starts: np.ndarray, sizes: np.ndarray, firsts: np.ndarray, length: int
) -> Varints:
    """Examples that each hold the runs from one of `firsts` to the next, and then zeros."""
    assert _are_within(starts, sizes, len(values))
    most = _MOST_VARINT_BYTES[values.dtype.name]
    return _packed(_pack_values, firsts, sizes, length, most, values, values.itemsize, starts)


def numbered_segments(sizes: np.ndarray, firsts: np.ndarray, length: int) -> list[Varints]:
    """Of such examples: the number of each value's run, from 1, and its position in that."""
    assert length < 2**21 and sizes.min(initial=1) > 0  # so that neither takes over 3 bytes
    counting = np.empty(3 * length + _SPARE_BYTES, np.uint8)
    return [
        _packed(_pack_segment_ids, firsts, sizes, length, 3),
        _packed(_pack_positions, firsts, sizes, length, 3, counting),
    ]


def _packed(
    write: Callable[..., int], firsts: np.ndarray, sizes: np.ndarray, length: int, most_bytes: int, *others: Any
) -> Varints:
    count = len(firsts) - 1
    assert _are_within(firsts[:-1], np.diff(firsts), len(sizes)) and sizes.dtype == np.int64
    assert np.diff(np.concatenate([[0], np.cumsum(sizes)])[firsts]).max(initial=0) <= length
    out, offsets = np.empty(count * length * most_bytes + _SPARE_BYTES, np.uint8), np.zeros(count + 1, np.int64)
    write(firsts, count, sizes, length, out, offsets, *others)
    return Varints(out, offsets)


def _are_within(starts: np.ndarray, sizes: np.ndarray, total: int) -> bool:
    is_plain = starts.dtype == sizes.dtype == np.int64 and starts.shape == sizes.shape
    return is_plain and bool(((starts >= 0) & (sizes >= 0) & (starts + sizes <= total)).all())
