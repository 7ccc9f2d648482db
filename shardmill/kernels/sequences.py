"""Columns to framed `tf.train.SequenceExample`s."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from shardmill.errors import DataError, ShardmillError, quoted
from shardmill.kernels.decode import KINDS
from shardmill.kernels.encode import Values, encode_examples, key_field
from shardmill.kernels.native import address, kernel
from shardmill.kernels.strings import Strings, offsets_of, runs_of

_measure = kernel("measure_sequences", 7)
_write = kernel("write_sequences", 9)


class Step(NamedTuple):
    """How many of a feature's values make one step of its feature list."""

    width: int = 1
    lengths: tuple[str, ...] = ()  # or else the features that hold its inner lists' lengths, outermost first


class _List(NamedTuple):
    starts: np.ndarray
    steps: np.ndarray  # -1 where a record lacks the list
    counts: np.ndarray | None


def encode_records(features: Mapping[str, Values], rows: np.ndarray, lists: Mapping[str, Step]) -> Strings:
    """As `encode_examples`, with the features in `lists` as feature lists and the others as context."""
    if not lists:
        return encode_examples(features, rows)
    contexts = encode_examples({name: each for name, each in features.items() if name not in lists}, rows)
    laid_out = {name: _laid_out(name, features, rows, step) for name, step in lists.items()}
    keys = {name: key_field(name) for name in lists}  # held here, like those arrays, while the kernels read them
    table = np.array([_describe(keys[name], features[name], lists[name], laid_out[name]) for name in lists], np.int64)
    sizes, bodies = np.empty((len(lists), len(rows)), np.int64), np.empty(len(rows), np.int64)
    offsets = np.empty(len(rows) + 1, np.int64)
    size = _measure(table, len(lists), contexts.offsets, len(rows), sizes, bodies, offsets)
    if size >= 2**31 and np.diff(offsets).max() >= 2**31:
        raise DataError("A row makes a SequenceExample of over 2 GB, which is more than TensorFlow can parse.")
    frames = np.empty(size + 16, np.uint8)
    _write(table, len(lists), contexts.data, contexts.offsets, len(rows), sizes, bodies, offsets, frames)
    return Strings(offsets, frames)


def _spans(values: Values, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first value of each row, and how many it has."""
    if values.offsets is None:
        starts, counts = rows * values.width, np.full(len(rows), values.width)
    else:
        starts, counts = values.offsets[rows], values.offsets[rows + 1] - values.offsets[rows]
    return starts, counts if values.present is None else counts * values.present[rows]


def _laid_out(name: str, features: Mapping[str, Values], rows: np.ndarray, step: Step) -> _List:
    values, counts = features[name], None
    starts, held = _spans(values, rows)
    steps, rest = np.divmod(held, step.width)
    is_sound = not rest.any()
    for level in reversed(step.lengths):
        # From the innermost lists outwards, each list gets the number of values that it holds at any depth.
        firsts, outer = _spans(features[level], rows)
        bounds = offsets_of(outer)
        lengths = features[level].data[runs_of(firsts, bounds)]
        ends = offsets_of(lengths)
        if not (is_sound := is_sound and (lengths >= 0).all() and np.array_equal(np.diff(ends[bounds]), steps)):
            break
        counts, steps = lengths * step.width if counts is None else np.diff(offsets_of(counts)[ends]), outer
    if not is_sound:
        raise ShardmillError(f"The values of {quoted(name)} don't fill the steps of its feature list.")
    return _List(starts, steps if values.present is None else np.where(values.present[rows], steps, -1), counts)


def _describe(key: tuple[bytes, int, int], values: Values, step: Step, laid_out: _List) -> tuple[int, ...]:
    if isinstance(values.data, Strings):
        kind, data, byte_offsets = KINDS["bytes"], values.data.data, values.data.offsets
    else:
        kind, data, byte_offsets = KINDS[values.data.dtype.name], values.data, None
    arrays = map(address, (data, byte_offsets, laid_out.starts, laid_out.steps))
    return kind, key[1], key[2], *arrays, step.width, address(laid_out.counts)
