"""TFRecord frames to records, and Examples to columns, with no Python object per record or number."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from shardmill.errors import DataError, counted, quoted
from shardmill.kernels.native import kernel
from shardmill.kernels.strings import Strings, offsets_of

_walk_frames = kernel("walk_frames", 5)
_gather_spans = kernel("gather_spans", 5)
_list_features = kernel("list_features", 3)
_locate_features = kernel("locate_features", 11)
_fill_columns = kernel("fill_columns", 11)
_skip_frames = kernel("skip_frames", 5)

FRAME_OVERHEAD = 16
_FRAME_FAULTS = (None, "the checksum of its length is wrong", "its checksum is wrong")
KINDS = {"bytes": 1, "float32": 2, "int64": 3}
DTYPES = {kind: dtype for dtype, kind in KINDS.items()}
_MALFORMED, _WRONG_KIND = 1, 2


@dataclass(frozen=True, slots=True)
class Records:
    """Runs of bytes in one buffer, in any order. Selecting or reordering them copies none."""

    data: np.ndarray  # uint8
    starts: np.ndarray  # int64
    stops: np.ndarray

    @classmethod
    def of(cls, items: Sequence[bytes]) -> "Records":
        offsets = offsets_of(np.fromiter(map(len, items), np.int64, len(items)))
        return cls(np.frombuffer(b"".join(items), np.uint8), offsets[:-1], offsets[1:])

    @classmethod
    def join(cls, parts: Sequence["Records"]) -> "Records":
        if len(parts) == 1:
            return parts[0]
        offsets = offsets_of(np.concatenate([np.empty(0, np.int64), *(part.stops - part.starts for part in parts)]))
        data = np.empty(offsets[-1], np.uint8)
        at = 0
        for part in parts:
            at += _gather_spans(part.data, part.starts, part.stops, len(part), data[at:])
        return cls(data, offsets[:-1], offsets[1:])

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, rows: slice | np.ndarray) -> "Records":
        return Records(self.data, np.ascontiguousarray(self.starts[rows]), np.ascontiguousarray(self.stops[rows]))

    def packed(self) -> Strings:
        """A copy that holds on to nothing else of the buffer."""
        offsets = offsets_of(self.stops - self.starts)
        data = np.empty(offsets[-1], np.uint8)
        _gather_spans(self.data, self.starts, self.stops, len(self), data)
        return Strings(offsets, data)

    def to_objects(self) -> np.ndarray:
        """An array of `bytes`."""
        if len(self) < 32:  # a row at serving time: Arrow's set-up would take longer than the work
            spans = zip(self.starts.tolist(), self.stops.tolist(), strict=True)
            return np.array([self.data[start:stop].tobytes() for start, stop in spans], object)
        return self.packed().to_arrow().to_numpy(zero_copy_only=False, writable=True)


class Frames(NamedTuple):
    records: Records  # the whole, sound ones at the start of the data
    consumed: int  # the bytes that they take
    fault: str | None  # what is wrong with the next one
    unfinished: int  # the length of the next one, if its header is there and its end is not


def walk_frames(data: Any) -> Frames:
    data = np.frombuffer(data, np.uint8)
    starts, stops = np.empty((2, len(data) // FRAME_OVERHEAD), np.int64)
    state = np.zeros(3, np.int64)
    count = _walk_frames(data, len(data), starts, stops, state)
    consumed, fault, unfinished = state.tolist()
    return Frames(
        Records(data, starts[:count].copy(), stops[:count].copy()), consumed, _FRAME_FAULTS[fault], unfinished
    )


def skip_frames(data: bytes, limit: int, must_search: bool) -> tuple[int, int, int]:
    """Where the frames that start before `limit` start and stop, and how many they are; -1 at a damaged length."""
    ends = np.zeros(2, np.int64)
    count = _skip_frames(data, len(data), min(limit, len(data)), must_search, ends)
    return int(ends[0]), int(ends[1]), count


class Wanted(NamedTuple):
    name: str
    dtype: str  # "int64", "float32" or "bytes"
    width: int | None = None  # values a record; None for any number
    fill: int = 0  # stands for a missing int


class Column(NamedTuple):
    values: Any  # flat; with a fixed width, filled in where the feature is missing
    counts: np.ndarray  # the values that each record really holds


class BadExample(DataError):
    """`row` is the record's place among those decoded together."""

    row = 0


class Decoder:
    """Decodes the wanted features of Examples and ignores their others. Threads may share one.

    It reads SequenceExamples too, and gives a feature list's steps end to end.
    """

    def __init__(self, wanted: Sequence[Wanted]) -> None:
        self._wanted = sorted(wanted, key=lambda each: _name_bytes(each.name))
        names = Records.of([_name_bytes(each.name) for each in self._wanted])
        rows = [
            (start, stop - start, KINDS[each.dtype], -1 if each.width is None else each.width, each.fill)
            for each, start, stop in zip(self._wanted, names.starts, names.stops, strict=True)
        ]
        self._names = names.data
        self._table = np.array(rows, np.int64).reshape(-1, 5)

    def decode(self, records: Records) -> dict[str, Column]:
        return self._columns(records, *self._locate(records), Records.to_objects)

    def decode_counting_empty(self, records: Records) -> tuple[dict[str, Column], dict[str, int]]:
        """With how many records have each feature as a list of no values, which a column can't tell from its lack."""
        places, counts = self._locate(records)
        columns = self._columns(records, places, counts, Records.to_objects)
        empty = np.count_nonzero((places[:, :, 1] > 0) & (counts == 0), axis=1)
        return columns, dict(zip(columns, empty.tolist(), strict=True))

    def decode_as_stored(self, records: Records) -> dict[str, tuple[Column, np.ndarray]]:
        """With bytes as `Records`, and a mask of the records that have each feature, even with no values."""
        places, counts = self._locate(records)
        columns = self._columns(records, places, counts, lambda spans: spans)
        return {name: (each, own[:, 1] > 0) for (name, each), own in zip(columns.items(), places, strict=True)}

    def _columns(
        self, records: Records, places: np.ndarray, counts: np.ndarray, of_spans: Callable[[Records], Any]
    ) -> dict[str, Column]:
        kinds, widths = self._table[:, 2], self._table[:, 3]
        sizes = np.where(widths < 0, counts.sum(axis=1, dtype=np.int64), widths * len(records))
        _, byte_count, float_count, int_count = np.bincount(kinds, sizes, 4).astype(np.int64).tolist()
        ints, floats = np.empty(int_count, np.int64), np.empty(float_count, np.float32)
        starts, stops = np.empty((2, byte_count), np.int64)
        table = self._table
        _fill_columns(
            records.data, records.starts, len(records), table, len(table), places, counts, ints, floats, starts, stops
        )
        pools = {"int64": ints, "float32": floats, "bytes": of_spans(Records(records.data, starts, stops))}
        used = dict.fromkeys(pools, 0)
        columns = {}
        for each, size, column_counts in zip(self._wanted, sizes.tolist(), counts, strict=True):
            start = used[each.dtype]
            used[each.dtype] += size
            columns[each.name] = Column(pools[each.dtype][start : start + size], column_counts)
        return columns

    def check(self, records: Records) -> None:
        """Raise what `decode` would, without building the columns."""
        self._locate(records)

    def _locate(self, records: Records) -> tuple[np.ndarray, np.ndarray]:
        table = self._table
        places = np.zeros((len(table), len(records), 2), np.uint32)
        counts = np.zeros((len(table), len(records)), np.int32)
        follower, where = np.zeros(len(table) + 1, np.int64), np.zeros(3, np.int64)
        spans = (records.data, records.starts, records.stops, len(records))
        if fault := _locate_features(*spans, table, len(table), self._names, follower, places, counts, where):
            row, column, count = where.tolist()
            error = BadExample(self._describe(fault, column, count))
            error.row = row
            raise error
        return places, counts

    def _describe(self, fault: int, column: int, count: int) -> str:
        if fault == _MALFORMED:
            return "it is not a tf.train.Example"
        wanted = self._wanted[column]
        if fault == _WRONG_KIND:
            return f"its feature {quoted(wanted.name)} is not a list of {wanted.dtype}"
        return f"its feature {quoted(wanted.name)} has {counted(count, 'value')}, not {wanted.width}"


def decode_any(record: bytes) -> dict[str, np.ndarray]:
    """Every feature of one Example whose content isn't known, in the stored order."""
    found = np.empty((len(record) // 2, 3), np.int64)
    count = _list_features(record, len(record), found)
    if count < 0:
        raise BadExample("it is not a tf.train.Example")
    wanted = {}
    for start, stop, kind in found[:count].tolist():
        name = record[start:stop].decode(errors="surrogateescape")
        wanted[name] = Wanted(name, DTYPES.get(kind, "bytes"))
    columns = Decoder(list(wanted.values())).decode(Records.of([record]))
    return {name: columns[name].values for name in wanted}


def _name_bytes(name: str) -> bytes:
    return name.encode(errors="surrogateescape")
