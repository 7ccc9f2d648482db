"""One column as a feature sees it, and the record of which rows are bad."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardmill.errors import DataError, counted, quoted
from shardmill.kernels.records.encode import Values
from shardmill.kernels.strings import Strings, offsets_of
from shardmill.notes import Note
from shardmill.rows import Reject, Rows, is_list, is_text
from shardmill.spec.feature import Feature

FILL_ADVICE = (
    "This feature has `fill_items: false`, so its lists must be whole. For a missing item to keep its place, convert "
    "all the data anew without that key"
)
_TEXT = pa.large_string()
_CODED = {pa.dictionary(pa.int32(), _TEXT).id, pa.string_view().id}


class RowErrors:
    """The first thing found wrong with each row of a batch."""

    def __init__(self, rows: Rows) -> None:
        self.rows = rows
        self.good = np.ones(len(rows), np.bool_)
        self.notes: list[Note] = list(rows.notes)
        self.cut: dict[str, np.ndarray] = {}  # by feature: how many values `max_length` cut off each row
        self.before_default: dict[str, Values] = {}  # by feature: its finished values, before that fills any in
        self.filtered = 0  # rows that a feature has left out, though they are not bad
        self._by_row: dict[int, Reject] = {}

    def add(
        self, rows: np.ndarray, column: str, kind: str, advice: str = "", reason: Callable[[int], str] | None = None
    ) -> None:
        """`reason`, given a place in `rows`, says more than `kind` does."""
        for place in np.flatnonzero(self.good[rows]).tolist():
            if self.good[row := int(rows[place])]:
                self.good[row] = False
                line = self.rows.column_lines.get(column) or int(self.rows.lines[row])
                told = reason(place) if reason else kind
                self._by_row[row] = Reject(self.rows.file_of(row), line, column, told, kind, advice)

    def leave_out(self, rows: np.ndarray) -> None:
        self.filtered += int(self.good[rows].sum())
        self.good[rows] = False

    def note(self, rows: np.ndarray, text: str, noun: str, example: str = "", advice: str = "") -> None:
        """Something worth a notice, once for each entry of `rows`."""
        if len(rows):
            file, line = self.rows.file_of(rows[0]), int(self.rows.lines[rows[0]])
            self.notes.append(Note(text, noun, len(rows), file, line, example, advice))

    def rejects(self) -> list[Reject]:
        """With the rows that the format rejected, in input order."""
        found = [*self.rows.rejects, *self._by_row.values()]
        order = {file: index for index, file in enumerate(self.rows.files)} if len(found) > 1 else {}
        return sorted(found, key=lambda reject: (order.get(reject.file, 0), reject.line))


class Cells:
    """Flat `values`, divided among the rows by `offsets` or else `width` to a row."""

    def __init__(
        self, column: str, array: pa.Array, feature: Feature, missing: Sequence[str], errors: RowErrors
    ) -> None:
        self.column, self.errors = column, errors
        self.offsets: np.ndarray | None = None
        self.present: np.ndarray | None = None
        self.width = feature.width
        self.inner_lengths: list[tuple[np.ndarray, np.ndarray]] = []
        self.fills_gaps = feature.has_default_items
        self._may_fill = feature.fill_items is not False
        self._missing = missing
        self.values = self._plain(array)
        if is_list(self.values.type):
            self._flatten(feature.lengths or 0)
        elif feature.separator is not None:
            self._split(feature.separator)
        elif feature.is_list or feature.shape:
            self.present = self._filled()
            self.values, self.offsets = self.values.filter(self.present), offsets_of(self.present)
        else:
            return
        if feature.has_frames:
            self._check_frames()
        elif not feature.has_several:
            self._fix_width()

    @property
    def is_text(self) -> bool:
        return is_text(self.values.type)

    @property
    def is_one_each(self) -> bool:
        """Whether each row has one value, and not a list."""
        return self.offsets is None and self.width == 1

    def text(self) -> pa.Array:
        """The values as text, whatever their type."""
        try:
            return self.values if self.values.type == _TEXT else self.values.cast(_TEXT)
        except pa.ArrowException:
            where = f"{self.errors.rows.files[0]}, column {quoted(self.column)}"
            raise DataError(f"{where}: its {self.values.type} values can't be read as text.") from None

    def strings(self) -> Strings:
        is_bytes = self.is_text or is_binary(self.values.type)
        return Strings.from_arrow(self.values if is_bytes else self.text())

    def with_data(self, data: Any, missing: np.ndarray | None = None) -> Values:
        """`missing` marks values; it leaves a row without the feature only where that is the row's one value."""
        present, gaps = self.present, None
        missing = missing if missing is not None and np.count_nonzero(missing) else None
        if missing is not None and self.is_one_each:
            present = ~missing if present is None else present & ~missing
        elif missing is not None and self.fills_gaps:
            gaps = missing if isinstance(data, np.ndarray) else None
            if not self._may_fill:
                self._refuse_places(np.flatnonzero(missing), "is a missing item", FILL_ADVICE)
        present = None if present is None or np.count_nonzero(present) == len(present) else present
        return Values(data, self.offsets, present, self.width, gaps, tuple(self.inner_lengths))

    def refuse(self, bad: np.ndarray, problem: str, advice: str = "") -> None:
        """Reject the rows of the marked values. `problem` goes after the value: "is not an integer"."""
        places = np.flatnonzero(bad)
        if self.fills_gaps and not self.is_one_each and len(places):
            places = places[self._filled()[places]]
        self._refuse_places(places, problem, advice)

    def rows_of(self, places: Any) -> Any:
        return places // self.width if self.offsets is None else np.searchsorted(self.offsets, places, "right") - 1

    def place_of(self, place: int) -> str:
        """Where a value is, for a message."""
        rows, row = self.errors.rows, int(self.rows_of(place))
        return f"{rows.file_of(row)}, line {rows.lines[row]}, column {quoted(self.column)}"

    def _refuse_places(self, places: np.ndarray, problem: str, advice: str) -> None:
        rows = self.rows_of(places)
        if self.present is not None:
            places, rows = places[self.present[rows]], rows[self.present[rows]]

        def reason(place: int) -> str:
            value = self.values[places[place]]
            if pa.types.is_temporal(value.type):  # Python has no nanoseconds, and no years past 9999
                value = value.cast(pa.string())
            return f"{quoted(value.as_py() if value.is_valid else '')} {problem}"

        self.errors.add(rows, self.column, problem.removeprefix("is "), advice, reason)

    def _plain(self, array: pa.Array) -> pa.Array:
        array = decoded(array)
        if isinstance(array, pa.NullArray):
            return array.cast(_TEXT)
        return without(array, self._missing)

    def _filled(self) -> np.ndarray:
        if self.is_text:
            return Strings.from_arrow(self.values).lengths > 0
        return ~np.asarray(self.values.is_null(nan_is_null=True))

    def _split(self, separator: str) -> None:
        self.present = self._filled()
        items = pc.split_pattern(self.text().filter(self.present), separator)
        lengths = np.zeros(len(self.present), np.int64)
        lengths[self.present] = np.diff(items.offsets)
        self.values, self.offsets = items.flatten(), offsets_of(lengths)

    def _flatten(self, levels: int) -> None:
        self.present = np.asarray(self.values.is_valid())
        self.offsets = np.arange(len(self.values) + 1)
        found = []
        while is_list(self.values.type):
            lengths = lengths_of(self.values)
            found.append((lengths, self.offsets))
            self.offsets = offsets_of(lengths)[self.offsets]
            self.values = self.values.flatten()
        self.values, self.inner_lengths = self._plain(self.values), found[1 : 1 + levels]

    def _check_frames(self) -> None:
        assert self.offsets is not None
        lengths = np.diff(self.offsets)
        advice = "Set `list: true`, in place of `shape`, for a feature with any number of values"
        self._refuse_lengths(np.flatnonzero(lengths % self.width), lengths, "a frame", advice)

    def _refuse_lengths(self, rows: np.ndarray, lengths: np.ndarray, taker: str, advice: str) -> None:
        def reason(place: int) -> str:
            return f"the cell has {counted(lengths[rows[place]], 'value')}, and {taker} takes {self.width}"

        self.errors.add(rows, self.column, "wrong number of values", advice, reason)

    def _fix_width(self) -> None:
        assert self.offsets is not None and self.present is not None
        lengths = np.diff(self.offsets)
        fits = lengths == self.width
        advice = "Set `list: true` for a feature with any number of values"
        self._refuse_lengths(np.flatnonzero(self.present & ~fits), lengths, "the feature", advice)
        if self.width > 1 and not fits.all():
            self.present = fits  # the offsets stay, so that the rows that lack the feature take no room
            return
        if not fits.all():
            self.values = self.values.take(pa.array(self.offsets[:-1], mask=~fits))
        self.offsets, self.present = None, fits


_IS_BINARY = (pa.types.is_binary, pa.types.is_large_binary, pa.types.is_fixed_size_binary, pa.types.is_binary_view)


def is_binary(kind: pa.DataType) -> bool:
    return any(test(kind) for test in _IS_BINARY)


def lengths_of(lists: pa.Array) -> np.ndarray:
    """A null list has no items."""
    return pc.list_value_length(lists).fill_null(0).to_numpy().astype(np.int64, copy=False)


def decoded(array: pa.Array) -> pa.Array:
    if array.type.id not in _CODED:
        return array
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    return array.cast(pa.large_string()) if pa.types.is_string_view(array.type) else array


def without(array: pa.Array, missing: Sequence[str]) -> pa.Array:
    """The column with the spec's `missing` words made empty."""
    if not missing or not is_text(array.type):
        return array
    return pc.if_else(pc.is_in(array, pa.array(missing, array.type)), pa.scalar("", array.type), array)
