"""Moves runs of values about, and chooses which of them share an example."""

import numpy as np

from shardmill.kernels.native import kernel

_copy_spans = kernel("copy_spans", 6)
_fill_bins = kernel("fill_bins", 6)
_number_segments = kernel("number_segments", 6)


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


def number_segments(places: np.ndarray, sizes: np.ndarray, numbers: np.ndarray, total: int) -> list[np.ndarray]:
    """For each of `total` places, its segment's number and its position in that. Both are 0 between segments."""
    assert _are_within(places, sizes, total) and numbers.dtype == np.int64 and len(numbers) == len(sizes)
    found = [np.zeros(total, np.int64), np.zeros(total, np.int64)]
    _number_segments(places, sizes, numbers, len(sizes), *found)
    return found


def _are_within(starts: np.ndarray, sizes: np.ndarray, total: int) -> bool:
    is_plain = starts.dtype == sizes.dtype == np.int64 and starts.shape == sizes.shape
    return is_plain and bool(((starts >= 0) & (sizes >= 0) & (starts + sizes <= total)).all())
