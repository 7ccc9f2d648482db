"""The rows of a request, as batches like those that the dataset's format gave."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardmill.errors import DataError, UsageError, quoted
from shardmill.formats.base import Format
from shardmill.formats.tables import flat_columns, is_table, to_table
from shardmill.names import Names
from shardmill.rows import BATCH_ROWS, Rows

SOURCE = "rows"  # what messages name, in place of a file
_PLAIN_TYPES = (str, int, float, bool, bytes)


class _Numeral(str):
    """A typed number, as the dataset's text format would hold it. `decimal` and `thousands` don't apply to it."""


class RequestReader:
    def __init__(self, columns: Names, source: type[Format]) -> None:
        self._columns = columns  # all others are ignored
        self._had_types, self._is_json = source.has_types, source.spells_as_json

    def batches(self, rows: Any) -> Iterator[Rows]:
        """Of dicts or a table. A row's line is its place in the request, from 0."""
        return self._from_table(to_table(rows)) if _is_columnar(rows) else self._from_dicts(_listed(rows))

    def _from_table(self, table: pa.Table) -> Iterator[Rows]:
        for start in range(0, len(table), BATCH_ROWS):
            part = table.slice(start, BATCH_ROWS)
            named = zip(part.column_names, part.columns, strict=True)
            columns = self._used(each for name, cells in named for each in flat_columns(name, cells.combine_chunks()))
            numeric = [name for name, cells in columns.items() if not self._had_types and _is_numeric(cells)]
            columns |= {name: _numerals(columns[name]) for name in numeric}
            yield Rows(columns, start + np.arange(len(part)), [SOURCE], typed_text=dict.fromkeys(numeric, False))

    def _from_dicts(self, rows: list[Mapping[str, Any]]) -> Iterator[Rows]:
        given = list(map(self._cells, rows))
        names = list(dict.fromkeys(name for row in given for name in row))
        # A column holds one type, and a row's bytes must not depend on its neighbours, so like rows go together.
        kinds = {name: [_kind(name, row.get(name)) for row in given] for name in names}
        mixed = [each for each in kinds.values() if len(set(each) - {None}) > 1]
        alike: dict[tuple[Any, ...], list[int]] = {}
        for index in range(len(given)):
            alike.setdefault(tuple(each[index] for each in mixed), []).append(index)
        for indices in alike.values():
            cells = {name: [given[index].get(name) for index in indices] for name in names}
            columns = {name: _column(name, each) for name, each in cells.items()}
            is_text = {name: not _has_numerals(each) for name, each in cells.items()}
            yield Rows(columns, np.array(indices), [SOURCE], typed_text=is_text)

    def _cells(self, row: Mapping[str, Any]) -> dict[str, Any]:
        flat = _flat(row)
        if self._had_types:  # with a schema, an empty list of objects has an empty list for each field
            for empty in [name for name, cell in flat.items() if isinstance(cell, list) and not cell]:
                flat |= {column: [] for column in self._columns.exact if column.startswith(f"{empty}.")}
        return {name: self._plain(cell) for name, cell in self._used(flat.items()).items()}

    def _used(self, named: Iterable[tuple[str, Any]]) -> dict[str, Any]:
        """By the dataset's spelling. An exact name wins over one that differs in case."""
        used = {}
        for name, value in named:
            if (column := self._columns.find(name)) is not None and (column == name or column not in used):
                used[column] = value
        return used

    def _plain(self, value: Any) -> Any:
        if value is None or type(value) is str:
            return value
        if isinstance(value, np.ndarray):
            value = list(value.ravel())
        if isinstance(value, (list, tuple)):
            # JSON lines keep a list in a list as its text.
            return [
                json.dumps(item) if self._is_json and isinstance(item, list) else self._plain(item) for item in value
            ]
        if isinstance(value, os.PathLike):
            return os.fspath(value)
        if isinstance(value, (bool, np.bool_)):
            return value if self._had_types else _Numeral(str(value).lower())
        if isinstance(value, (int, np.integer)):
            return value if self._had_types and -(2**63) <= value < 2**63 else _Numeral(value)
        if isinstance(value, (float, np.floating)) and not self._had_types:
            # pandas reads a CSV's whole numbers as floats where one is missing, but JSON keeps 3 and 3.0 apart.
            return None if np.isnan(value) else _Numeral(repr(float(value)).removesuffix("" if self._is_json else ".0"))
        return value.to_datetime64() if getattr(value, "nanosecond", 0) else value  # Arrow would stop at microseconds


def _is_columnar(rows: Any) -> bool:
    if isinstance(rows, Mapping):  # else it is one row, which may hold a list
        return is_table(rows) and all(is_table({name: cells}) for name, cells in rows.items())
    return is_table(rows) and not (isinstance(rows, tuple) and all(isinstance(row, Mapping) for row in rows))


def _listed(rows: Any) -> list[Mapping[str, Any]]:
    rows = list(rows) if isinstance(rows, Iterable) and not isinstance(rows, str) else [rows]
    if not all(isinstance(row, Mapping) for row in rows):
        raise UsageError('Give a list of rows, each a dict by column, such as [{"text": "hello"}].')
    return rows


def _flat(row: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested values by dotted name, as the formats give them."""
    cells = {}
    for key, value in row.items():
        name = f"{prefix}{key}"
        if isinstance(value, Mapping):
            cells.update(_flat(value, f"{name}."))
        elif isinstance(value, list) and any(isinstance(item, Mapping) for item in value):
            for item in (item for item in value if isinstance(item, Mapping)):
                for inner, cell in _flat(item, f"{name}.").items():
                    cells.setdefault(inner, []).extend(cell if isinstance(cell, list) else [cell])
        else:
            cells[name] = value
    return cells


def _kind(name: str, value: Any) -> Any:
    if value is None:
        return None
    if isinstance(value, str) or type(value) in _PLAIN_TYPES:
        return type(value)
    return _column(name, [value]).type, _has_numerals(value)


def _has_numerals(value: Any) -> bool:
    return any(map(_has_numerals, value)) if isinstance(value, list) else isinstance(value, _Numeral)


def _is_numeric(cells: pa.Array) -> bool:
    return pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type)


def _numerals(cells: pa.Array) -> pa.Array:
    exact = cells.cast(pa.float64()) if pa.types.is_floating(cells.type) else cells
    return pc.if_else(cells.is_null(nan_is_null=True), "", exact.cast(pa.string()))


def _column(name: str, cells: list[Any]) -> pa.Array:
    try:
        return pa.array(cells, from_pandas=True)
    except (pa.ArrowException, OverflowError, UnicodeError, TypeError) as error:
        raise DataError(f"Column {quoted(name)} doesn't hold plain values: {error}.") from None
