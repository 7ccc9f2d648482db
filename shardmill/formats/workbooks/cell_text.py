"""A sheet's cells as the text that a CSV file would hold, with every digit and with times in ISO 8601."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from functools import cache
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardmill.kernels.strings import Strings
from shardmill.spec.input import Input

_TEXT = pa.large_string()
_FIRST_ROWS, _BLOCK_CELLS = 64, 1 << 16  # titles and the header mix the types of the first block
_NUMBERS, _NONE = {float, int}, type(None)
_ESCAPES = {"\\": "\\\\", "\t": "\\t", "\n": "\\n", "\r": "\\r", "\0": "\\0"}
_LONG_CODES = 1e15, 1e20  # a spreadsheet keeps 15 digits


class Table(NamedTuple):
    columns: list[pa.Array]  # with a database's backslashes, so that a row is a line
    of_numbers: list[int]  # the columns whose numbers are all typed, so that no style of writing applies to them
    rounded: tuple[int, str] | None  # the row of the first whole number that may have lost digits, and its text


@dataclass
class _Column:
    numbers: list[pa.Array] = field(default_factory=list)
    texts: list[pa.Array] = field(default_factory=list)  # null where there is a number
    kinds: set[type] = field(default_factory=set)

    def add(self, cells: Sequence[Any]) -> None:
        self.kinds |= (kinds := set(map(type, cells)) - {_NONE})
        if kinds <= _NUMBERS:
            numbers, texts = pa.array(cells, pa.float64()), pa.nulls(len(cells), _TEXT)
        elif kinds in ({str}, {date}):
            numbers, texts = pa.nulls(len(cells), pa.float64()), pa.array(cells).cast(_TEXT)
        else:
            numbers = pa.array([cell if type(cell) in _NUMBERS else None for cell in cells], pa.float64())
            texts = pa.array(list(map(_text, cells)), _TEXT)
        self.numbers.append(numbers)
        self.texts.append(texts)


def table_of(rows: Iterator[list[Any]], options: Input) -> Table:
    first = list(islice(rows, _FIRST_ROWS))
    columns = [_Column() for _ in first[0]] if first else []
    count = max(_FIRST_ROWS, _BLOCK_CELLS // max(len(columns), 1))
    # One list of cells for a block, since a list for each row would keep the garbage collector busy.
    for block in chain([_joined(first)], iter(lambda: _joined(islice(rows, count)), [])):
        for place, column in enumerate(columns):
            column.add(block[place :: len(columns)])
    all_texts = [pa.concat_arrays(each.texts) for each in columns]  # Arrow compiles a pattern anew for each chunk
    has_commas = cache(lambda: any(_has(texts, r"^\D{0,4}[\d. ]+,\d+\D{0,4}$") for texts in all_texts))
    written, of_numbers, rounded = [], [], []
    for place, (column, texts) in enumerate(zip(columns, all_texts, strict=True)):
        if {date, datetime} <= column.kinds:  # calamine gives midnight as a date
            texts = pc.replace_substring_regex(texts, r"^\d{4}-\d\d-\d\d$", r"\0 00:00:00")
        for mark, escaped in _ESCAPES.items() if str in column.kinds and _may_need_escapes(texts) else ():
            texts = pc.replace_substring(texts, mark, escaped)
        if column.kinds & _NUMBERS:
            numbers = pa.concat_arrays(column.numbers)
            numerals, is_long = _numerals(numbers)
            rounded += [(row, numerals[row].as_py()) for row in np.flatnonzero(is_long)[:1].tolist()]
            if not _has_numerals(texts.drop_null()):
                of_numbers.append(place)
            elif options.decimal == "," or options.thousands == ".":
                numerals = pc.replace_substring(numerals, ".", ",")
            elif has_commas():  # where 1.234 could pass for over a thousand
                numerals = pc.replace_substring_regex(numerals, r"^-?\d{1,3}\.\d{3}$", r"\00")
            texts = pc.coalesce(texts, numerals)
        written.append(texts.fill_null(""))
    return Table(written, of_numbers, min(rounded, default=None))


def _joined(rows: Iterable[list[Any]]) -> list[Any]:
    return list(chain.from_iterable(rows))


def _numerals(numbers: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """With which of them are long whole numbers."""
    values = numbers.fill_null(0).to_numpy()
    is_whole = (values == np.floor(values)) & (np.abs(values) < 2.0**63)
    lacks_whole = ~is_whole | numbers.is_null().to_numpy(zero_copy_only=False)
    numerals = pa.array(np.where(is_whole, values, 0).astype(np.int64), mask=lacks_whole).cast(_TEXT)
    if not is_whole.all():
        others = pc.if_else(is_whole, None, numbers).cast(_TEXT)
        if (Strings.from_arrow(others).joined == ord("e")).any():  # 1e-7 could be a code
            others = pc.replace_substring_regex(others, r"^(-?\d)e", r"\1.0e")
        numerals = pc.coalesce(numerals, others)
    return numerals, (_LONG_CODES[0] <= values) & (values < _LONG_CODES[1])


def _may_need_escapes(texts: pa.Array) -> bool:
    data = Strings.from_arrow(texts).joined
    return bool(((data < ord(" ")) | (data == ord("\\"))).any())


def _has(texts: pa.Array, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(texts, pattern)).as_py())


def _has_numerals(texts: pa.Array) -> bool:
    """Whether any text may be a number or a code: it has a digit, and under five letters."""
    with_digits = texts.filter(pc.match_substring_regex(texts, r"\d"))
    return len(with_digits) > 0 and _has(with_digits, r"^\PL*(\pL\PL*){0,4}$")


def _text(cell: Any) -> str | None:
    """None for a number, and for no value."""
    if isinstance(cell, str) or cell is None:
        return cell
    if isinstance(cell, bool):
        return "TRUE" if cell else "FALSE"
    if isinstance(cell, (date, time)):
        return str(cell)
    if isinstance(cell, timedelta):
        seconds, milliseconds = divmod(round(abs(cell) / timedelta(milliseconds=1)), 1000)
        clock = f"{'-' * (cell.days < 0)}{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
        return clock + f".{milliseconds:03}000" * bool(milliseconds)
    return getattr(cell, "value", None)  # an error, such as #N/A
