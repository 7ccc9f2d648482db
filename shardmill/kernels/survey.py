"""Examples and SequenceExamples whose features are not known beforehand."""

from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from shardmill.kernels.decode import DTYPES, KINDS, Records
from shardmill.kernels.native import kernel

_survey_features = kernel("survey_features", 10)
_locate_steps = kernel("locate_steps", 8)
_fill_steps = kernel("fill_steps", 6)


class Stop(IntEnum):
    """Why a survey left the next record."""

    FULL, NO_EXAMPLE, OTHER_KIND, NO_ROOM = range(4)


class Seen(NamedTuple):
    name: bytes
    dtype: str | None  # None if it has no list of any kind
    is_sequence: bool


class Steps(NamedTuple):
    """A SequenceExample's list of Features."""

    values: Any  # flat: numbers, or `Records`
    counts: np.ndarray  # of each step's values
    lengths: np.ndarray  # of each record's steps; -1 where it lacks the list


def survey(records: Records, most_cells: int, most_features: int) -> tuple[int, list[Seen], Stop]:
    """How many of the first records make one table, its features as they first appear, and why it ends there."""
    data, room = records.data, min(64, most_features)
    while True:
        slots, found = np.zeros(4 << room.bit_length(), np.int32), np.empty((room, 4), np.int64)
        state = np.zeros(2, np.int64)
        spans = data, records.starts, records.stops, len(records)
        count = _survey_features(*spans, most_cells, slots, len(slots), found, room, state)
        if state[1] != Stop.NO_ROOM or room == most_features:
            break
        room = min(16 * room, most_features)
    rows = found[: state[0]].tolist()
    seen = [Seen(data[start:stop].tobytes(), DTYPES.get(kind), bool(is_list)) for start, stop, is_list, kind in rows]
    return count, seen, Stop(state[1])


def steps_of(records: Records, seen: Seen) -> Steps:
    """`records` and `seen` are those of a survey, which has checked them."""
    wanted = records.data, records.starts, records.stops, len(records), seen.name, len(seen.name)
    lengths = np.empty(len(records), np.int64)
    _locate_steps(*wanted, lengths, None)
    total = int(np.maximum(lengths, 0).sum())
    counts, spans = np.empty(total, np.int64), np.empty((total + 1, 2), np.int64)
    _locate_steps(*wanted, counts, spans)
    dtype = seen.dtype or "bytes"
    out = np.empty(counts.sum(), np.float32 if dtype == "float32" else np.int64)
    stops = np.empty(len(out), np.int64)
    _fill_steps(records.data, spans, total, KINDS[dtype], out, stops)
    return Steps(Records(records.data, out, stops) if dtype == "bytes" else out, counts, lengths)
