"""Columns to framed `tf.train.Example`s."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from shardmill.errors import DataError
from shardmill.kernels.native import address, kernel
from shardmill.kernels.strings import Strings

_measure = kernel("measure_examples", 6)
_write = kernel("write_examples", 7)
_locate = kernel("locate_frames", 4)

_BYTES, _NUMBER_KINDS = 1, {np.dtype("float32"): 2, np.dtype("int64"): 3}
_VARINTS = 4
_PROTOBUF_LIMIT = 2**31


@dataclass(frozen=True, slots=True)
class Values:
    """One feature over a batch of rows."""

    data: Any  # flat: an int64 or float32 array, or `Strings`; before ids are looked up, also `Spans`
    offsets: np.ndarray | None = None  # of each row's first value; None if every row has `width` values
    present: np.ndarray | None = None  # None if no row lacks the feature
    width: int = 1
    gaps: np.ndarray | None = None  # among numbers in lists, the missing ones that a default is to fill
    inner_lengths: tuple[
        tuple[np.ndarray, np.ndarray], ...
    ] = ()  # of lists in lists, with row offsets, outermost first


@dataclass(frozen=True, slots=True)
class Varints(Values):
    """Integers that are encoded already. `data` is bytes, and `offsets` count those."""


def encode_examples(features: Mapping[str, Values], rows: np.ndarray) -> Strings:
    """A TFRecord frame for each of the chosen rows (int64 indices)."""
    features = {name: each for name, each in features.items() if each.present is None or each.present.any()}
    keys = [key_field(name) for name in features]  # held here while the kernels read them
    columns = np.array(list(map(_describe, keys, features.values())), np.int64)
    bodies, offsets = np.empty(len(rows), np.int64), np.empty(len(rows) + 1, np.int64)
    size = _measure(columns, len(features), rows, len(rows), bodies, offsets)
    if size >= _PROTOBUF_LIMIT and bodies.max() >= _PROTOBUF_LIMIT - 8:
        raise DataError("A row makes an Example of over 2 GB, which is more than TensorFlow can parse.")
    frames = np.empty(size + 16, np.uint8)
    _write(columns, len(features), rows, len(rows), bodies, offsets, frames)
    return Strings(offsets, frames)


def locate_frames(frames: bytes, count: int) -> Strings:
    offsets = np.empty(count + 1, np.int64)
    if _locate(frames, len(frames), count, offsets) < 0:
        raise DataError("A block of records in scratch is damaged. Run the command again.")
    return Strings(offsets, np.frombuffer(frames, np.uint8))


def unframed(frames: Strings) -> list[bytes]:
    return [frame[12:-4] for frame in frames]


def _describe(field: tuple[bytes, int, int], values: Values) -> tuple[int, ...]:
    _, key, key_size = field
    if isinstance(values.data, Strings):
        kind, data, byte_offsets = _BYTES, values.data.data, values.data.offsets
    elif isinstance(values, Varints):
        kind, data, byte_offsets = _VARINTS, values.data, None
    else:
        kind, data, byte_offsets = _NUMBER_KINDS[values.data.dtype], values.data, None
    arrays = map(address, (data, byte_offsets, values.offsets))
    return kind, key, key_size, *arrays, values.width, address(values.present)


@cache
def key_field(name: str) -> tuple[bytes, int, int]:
    """The encoded name, with its address and size."""
    text = name.encode()
    field, length = bytearray(b"\n"), len(text)
    while length >= 128:
        field.append(length & 127 | 128)
        length >>= 7
    field += bytes([length]) + text
    padded = bytes(field).ljust(16, b"\0")
    return padded, address(padded), len(field)
