"""Random access: a shuffle that needs no table, and many small reads of one local file."""

import os

import numpy as np

from shardmill.kernels.native import kernel

_permute_places = kernel("permute_places", 5)
_read_ranges = kernel("read_ranges", 5)


def permuted(start: int, stop: int, total: int, key: int) -> np.ndarray:
    """That slice of the permutation of `range(total)` which the key chooses."""
    assert 0 <= start <= stop <= total
    numbers = np.arange(start, stop)
    _permute_places(numbers, len(numbers), total, key % 2**64, numbers)
    return numbers


def read_ranges(path: str, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """The ranges' bytes, end to end, as far as the file goes."""
    data = np.empty((stops - starts).sum(), np.uint8)
    if (size := _read_ranges(os.fsencode(path) + b"\0", starts, stops, len(starts), data)) < 0:
        raise OSError(-size, os.strerror(-size), path)
    return data[:size]
