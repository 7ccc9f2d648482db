"""Framed `tf.train.Example`s whose features are spans of values that were encoded once."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from shardmill.errors import DataError
from shardmill.kernels.encode import _BYTES, _NUMBER_KINDS, _PROTOBUF_LIMIT, key_field
from shardmill.kernels.native import address, kernel
from shardmill.kernels.strings import Strings

_encode_varints = kernel("encode_varints", 4)
_encode_byte_values = kernel("encode_byte_values", 5)
_measure = kernel("measure_cuts", 5)
_write = kernel("write_cuts", 6)


class Cut(NamedTuple):
    """One feature of some examples."""

    kind: int
    data: np.ndarray  # as `encoded` gives it
    starts: np.ndarray
    stops: np.ndarray
    present: np.ndarray | None


def encoded(values: np.ndarray | Strings) -> tuple[int, Strings]:
    """The kind of list that holds such values, and the bytes that each has in it."""
    count = len(values)
    if isinstance(values, np.ndarray) and values.dtype == np.float32:
        return _NUMBER_KINDS[values.dtype], Strings(np.arange(0, 4 * count + 1, 4), values.view(np.uint8))
    offsets = np.empty(count + 1, np.int64)
    if isinstance(values, Strings):
        out = np.empty(len(values.joined) + 6 * count + 4, np.uint8)
        _encode_byte_values(values.offsets, values.data, count, offsets, out)
        return _BYTES, Strings(offsets, out)
    _encode_varints(values, count, offsets, out := np.empty(10 * count + 4, np.uint8))
    return _NUMBER_KINDS[values.dtype], Strings(offsets, out)


def cut_examples(features: Mapping[str, Cut], count: int) -> Strings:
    """The same frames as `encode_examples` gives."""
    keys = [key_field(name) for name in features]  # held here while the kernels read them
    described = [(cut.kind, *key[1:], *map(address, cut[1:])) for key, cut in zip(keys, features.values(), strict=True)]
    cuts, bodies, offsets = np.array(described, np.int64), np.empty(count, np.int64), np.empty(count + 1, np.int64)
    size = _measure(cuts, len(features), count, bodies, offsets)
    if size >= _PROTOBUF_LIMIT and bodies.max() >= _PROTOBUF_LIMIT - 8:
        raise DataError("A group's rows make an Example of over 2 GB, which is more than TensorFlow can parse.")
    frames = np.empty(size + 16, np.uint8)
    _write(cuts, len(features), count, bodies, offsets, frames)
    return Strings(offsets, frames)
