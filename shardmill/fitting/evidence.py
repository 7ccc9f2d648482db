"""What the cells of each column say about its type. Evidence adds up in any order to the same result."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardmill import limits
from shardmill.errors import DataError
from shardmill.features.cells import decoded, is_binary, lengths_of, without
from shardmill.features.times import DAY_FIRST, MONTH_FIRST, is_time
from shardmill.kernels.jsonl import IS_LONE, IS_NUMERAL
from shardmill.kernels.numbers import OK, Style, Trait, tally, traits
from shardmill.kernels.strings import Strings, offsets_of
from shardmill.kernels.times import parse_times
from shardmill.rows import ListSize, Rows, added_sizes, is_list, is_text

POINT_STYLE, COMMA_STYLE = Style(".", ","), Style(",", ".")
READS_BY_DAY, READS_BY_MONTH, READS_BOTH_WAYS = 1, 2, 3
_SAMPLE_VALUES = 500


class Sighting(NamedTuple):
    """The first cell of some kind, and how many there are."""

    position: int
    file: str
    line: int
    text: str
    cells: int


Sightings = dict[int, Sighting]


class Question(NamedTuple):
    """What to find out about a column."""

    style: Style | None = None  # None: try both
    separator: str | None = None
    date_order: bool = False
    wants_sample: bool = False


@dataclass
class ColumnEvidence:
    first: tuple[int, int] = (2**63, 0)  # its first batch, and its place there
    numbers: Sightings = field(default_factory=dict)  # by `Trait`s, in two styles
    dates: Sightings = field(default_factory=dict)
    stored_as: frozenset[str] = frozenset()  # "text", "number", "timestamp" or "list", where the format has types
    splits: frozenset[str] = frozenset()
    sample: tuple[int, list[str]] = (2**63, [])
    listed: int = 0  # how many values are items of lists
    has_gaps: bool = False  # one of those is missing
    list_sizes: dict[str, ListSize] = field(default_factory=dict)  # of all columns; the first in a batch has them

    def add(self, other: "ColumnEvidence") -> None:
        self.first, self.sample = min(self.first, other.first), min(self.sample, other.sample)
        self.stored_as |= other.stored_as
        self.splits |= other.splits
        self.listed, self.has_gaps = self.listed + other.listed, self.has_gaps or other.has_gaps
        if other.list_sizes:
            self.list_sizes = added_sizes([self.list_sizes, other.list_sizes])
        for own, theirs in ((self.numbers, other.numbers), (self.dates, other.dates)):
            for kind, seen in theirs.items():
                held = own.get(kind)
                own[kind] = min(held, seen)._replace(cells=held.cells + seen.cells) if held else seen


@dataclass
class Evidence:
    columns: dict[str, ColumnEvidence] = field(default_factory=dict)
    splits: set[str] = field(default_factory=set)  # that a split column names
    rows: int = 0

    def add(self, other: "Evidence") -> None:
        self.rows += other.rows
        self.splits |= other.splits
        for name, column in other.columns.items():
            self.columns.setdefault(name, ColumnEvidence()).add(column)
        if len(self.columns) > limits.COLUMNS:
            raise DataError(f"The input {limits.TOO_MANY_COLUMNS}.")
        if len(self.splits) > limits.SPLITS:
            raise DataError(f"The split column names more than the limit of {limits.SPLITS:,} splits.")

    def list_sizes(self) -> dict[str, ListSize]:
        """Of JSON's lists, by dotted name."""
        return added_sizes(column.list_sizes for column in self.columns.values())

    def by_split(self) -> dict[str, set[str]]:
        """The columns that each split's files had."""
        found: dict[str, set[str]] = {}
        for name, column in self.columns.items():
            for split in column.splits:
                found.setdefault(split, set()).add(name)
        return found

    def of(self, names: Iterable[str]) -> ColumnEvidence:
        total = ColumnEvidence()
        for name in names:
            total.add(self.columns.get(name, ColumnEvidence()))
        return total


def examine(rows: Rows, name: str, place: int, question: Question | None, missing: tuple[str, ...]) -> ColumnEvidence:
    """With no question, only note that the column is there and whether it holds lists."""
    evidence = ColumnEvidence((rows.position, place), splits=frozenset([rows.split]))
    evidence.list_sizes = {} if place else rows.list_sizes
    cells, offsets = decoded(rows[name]), None
    stored_as = {"list"} if is_list(cells.type) else set()
    if question is not None:
        flags = _flags(rows, name)
        if question.separator and is_text(cells.type):
            cells = pc.split_pattern(cells, question.separator)
            flags = None if flags is None else np.repeat(flags, lengths_of(cells))
        while is_list(cells.type):
            bounds = offsets_of(lengths_of(cells))
            cells, offsets = decoded(cells.flatten()), bounds if offsets is None else bounds[offsets]
        cells = without(cells, missing)
        found, kind = _traits(cells, question.style, rows.typed_text.get(name))
        if flags is not None and (is_numeral := flags & IS_NUMERAL > 0).any():
            found[is_numeral] = _traits(cells.filter(is_numeral), None, typed_text=False)[0]
            kind = "text" if (found[~is_numeral] & Trait.EMPTY == 0).any() and kind == "text" else None
            stored_as.add("number")
        if "list" in stored_as:
            listed = found if flags is None else found[flags & IS_LONE == 0]
            evidence.listed = len(listed)
            evidence.has_gaps = bool(np.bitwise_or.reduce(listed) & (Trait.EMPTY | Trait.MISSING_WORD))
        stored_as |= {kind} if kind else set()
        evidence.numbers = _sightings(found, cells, rows, offsets)
        if question.date_order and is_text(cells.type):
            evidence.dates = _sightings(_date_orders(Strings.from_arrow(cells)), cells, rows, offsets)
        if question.wants_sample and len(filled := np.flatnonzero(found & Trait.EMPTY == 0)[:_SAMPLE_VALUES]):
            evidence.sample = rows.position, [_shown(cell) for cell in cells.take(filled)]
    evidence.stored_as = frozenset(stored_as)
    return evidence


def _flags(rows: Rows, name: str) -> np.ndarray | None:
    """Of each value of a JSON column whose values differ in kind."""
    if (marks := rows.marks.get(name)) is None:
        return None
    if is_list(rows[name].type):
        return marks.flatten().to_numpy()
    flags = np.zeros(len(rows), np.uint8)
    flags[lengths_of(marks) > 0] = marks.flatten().to_numpy()
    return flags


def _traits(cells: pa.Array, style: Style | None, typed_text: bool | None) -> tuple[np.ndarray, str | None]:
    kind = cells.type
    if is_text(kind) and typed_text is not False:
        found = traits(Strings.from_arrow(cells), style or POINT_STYLE, style or COMMA_STYLE)
        return found, "text" if typed_text and (found & Trait.EMPTY == 0).any() else None
    if is_text(kind) or pa.types.is_decimal(kind) or kind == pa.uint64():
        return traits(Strings.from_arrow(cells.cast(pa.large_string())), Style(), Style()), "number"
    stored_as, found = "number", np.zeros(len(cells), np.uint32)
    if pa.types.is_floating(kind):
        floats = cells.cast(pa.float64()).to_numpy(zero_copy_only=False)
        is_whole = (floats == np.floor(floats)) & (np.abs(floats) < 2.0**63)
        with np.errstate(over="ignore", invalid="ignore"):
            changes = (np.abs(floats.astype(np.float32) - floats) >= 0.01) & (np.abs(floats) < 2.0**63)
        found += (Trait.POINTED + changes * Trait.PAST_FLOAT32 + ~is_whole * Trait.FRACTION).astype(np.uint32)
    elif not (pa.types.is_integer(kind) or pa.types.is_boolean(kind) or pa.types.is_null(kind)):
        stored_as = "timestamp" if is_time(kind) else "text"
        found += np.uint32(Trait.TEXT)
    found[np.asarray(cells.is_null(nan_is_null=True))] = Trait.EMPTY
    return found | found << 16, stored_as


def _date_orders(texts: Strings) -> np.ndarray:
    (by_day, day_status), (by_month, month_status) = parse_times(texts, DAY_FIRST), parse_times(texts, MONTH_FIRST)
    orders = (day_status == OK) * READS_BY_DAY + (month_status == OK) * READS_BY_MONTH
    return np.where((orders == READS_BOTH_WAYS) & (by_day == by_month), 0, orders)


def _sightings(kinds: np.ndarray, cells: pa.Array, rows: Rows, offsets: np.ndarray | None) -> Sightings:
    """`offsets` divide the cells among the rows, unless each row has one."""
    sightings = {}
    for kind, place, count in tally(kinds):
        row = place if offsets is None else int(np.searchsorted(offsets, place, "right")) - 1
        sightings[kind] = Sighting(
            rows.position + row, rows.file_of(row), int(rows.lines[row]), _shown(cells[place]), count
        )
    return sightings


def _shown(cell: pa.Scalar) -> str:
    if not cell.is_valid or is_binary(cell.type):
        return "(bytes)" if cell.is_valid else ""
    return str(cell.as_py() if is_text(cell.type) else cell.cast(pa.string()))[:200]
