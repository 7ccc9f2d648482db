"""The format. Planning writes a sheet to scratch as delimited text, so it has all the rules of CSV, and its speed.

Each of the sheet's rows is one line there, so a row's line is its number in the sheet.
"""

import codecs
import hashlib
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardmill import storage
from shardmill.errors import DataError
from shardmill.formats.base import Context, Format, Layout, Piece, Source
from shardmill.formats.delimited import totals
from shardmill.formats.delimited.csv import Csv
from shardmill.formats.workbooks.cell_text import table_of
from shardmill.formats.workbooks.corrections import UNCALCULATED
from shardmill.formats.workbooks.sheets import chosen_sheet
from shardmill.kernels.strings import Strings
from shardmill.names import Names
from shardmill.rows import Reject, Rows

_AS_STAGED: dict[str, Any] = {"delimiter": "\t", "escape": "backslash", "quote": "", "comment": "", "encoding": "utf-8"}
_ROWS_AT_ONCE = 1 << 16
_NO_VALUE = "the file holds a formula, and not its value"
_CALCULATE = "Open the workbook in Excel or LibreOffice, and save it"
_ONE_AT_A_TIME = threading.Lock()  # a sheet is read whole, and remote files are described many at once


@dataclass(frozen=True)
class ExcelLayout(Layout):
    scratch: str = ""
    keeps_percent: bool = False
    staged: Source | None = None
    of_numbers: Sequence[int] = ()
    uncalculated: Sequence[int] = ()  # the columns with such formulas


class Excel(Format):
    suffixes = is_often_notes = (".xlsx", ".xlsm", ".xls", ".ods")
    outranks_notes = True

    @cached_property
    def _csv(self) -> Csv:
        return Csv(replace(self.options, **_AS_STAGED, row_names=False), self.wanted)

    def arrange(self, sources: list[Source], context: Context) -> list[Source]:
        """A dataset that read 12% as 12 must not get 0.12 for it."""
        symbols = {each.symbol for part in (context.spec.features, context.spec.types) for each in part.values()}
        layout = ExcelLayout(None, scratch=context.scratch, keeps_percent="%" in symbols)
        return [source.with_layout(layout) for source in sources]

    def describe(self, source: Source) -> Layout:
        with _ONE_AT_A_TIME:
            layout = self._staged(source)
        assert layout.staged
        with _named_as(source, layout.staged):
            own = self._csv.describe(layout.staged)
        if UNCALCULATED in (own.columns or ()):
            raise DataError(f"{source.path}: in the header, {_NO_VALUE}.\n{_CALCULATE}.")
        return replace(
            layout,
            columns=own.columns,
            unnamed=own.unnamed,
            assumed={key: value for key, value in own.assumed.items() if key not in _AS_STAGED},
            notices=layout.notices + own.notices,
            may_have_comma_numbers=own.may_have_comma_numbers,
            staged=layout.staged.with_layout(own),
        )

    def _staged(self, source: Source) -> ExcelLayout:
        layout: ExcelLayout = source.layout
        sheet = chosen_sheet(source.path, self.options.sheet, layout.keeps_percent) if source.size else None
        table, notices = table_of(sheet.rows() if sheet else iter(()), self.options), sheet.notices if sheet else ()
        path = storage.join(layout.scratch, f"sheet-{hashlib.sha256(ascii(source.path).encode()).hexdigest()}")
        tab, end, nothing = (pa.scalar(each, pa.large_string()) for each in ("\t", "\n", ""))
        size = len(codecs.BOM_UTF8)
        with storage.store(path).open_write(path) as file:
            file.write(codecs.BOM_UTF8)  # so that no first cell passes for a binary file's signature
            for start in range(0, len(table.columns[0]) if table.columns else 0, _ROWS_AT_ONCE):
                cells = pc.binary_join_element_wise(
                    *(each[start : start + _ROWS_AT_ONCE] for each in table.columns), tab
                )
                lines = pc.binary_join_element_wise(cells, nothing, end)
                file.write(text := Strings.from_arrow(lines).joined.tobytes())
                size += len(text)
        if table.rounded:
            notices += (
                f"{table.rounded[1]} in row {table.rounded[0] + 1:,} is stored as a number, of which a spreadsheet "
                "keeps about 15 digits; if it is a code, its last digits may be lost, so store the column as text",
            )
        rows = sheet.corrections.cells.values() if sheet else ()
        has_any = any(UNCALCULATED in row.values() for row in rows)
        columns = [n for n, each in enumerate(table.columns) if has_any and pc.index(each, UNCALCULATED).as_py() >= 0]
        staged = Source(path, size, 0, 0, source.name, source.split)
        return replace(layout, notices=notices, staged=staged, of_numbers=table.of_numbers, uncalculated=columns)

    def prepare(self, sources: list[Source], context: Context) -> tuple[list[Source], dict[int, str]]:
        """A formula with no value does no harm in a column that is left out."""

        def narrowed(layout: ExcelLayout) -> ExcelLayout:
            names = layout.columns or ()
            used = context.used(Names(names))
            return replace(layout, uncalculated=[place for place in layout.uncalculated if names[place] in used])

        return [each.with_layout(narrowed(each.layout)) if each.layout.uncalculated else each for each in sources], {}

    def work_of(self, source: Source) -> int:
        return source.layout.staged.size

    def cut(self, index: int, source: Source, chunk_bytes: int) -> list[tuple[Piece, int]]:
        return self._csv.cut(index, source.layout.staged, chunk_bytes)

    def scan(self, source: Source, piece: Piece) -> Any:
        return self._csv.scan(source.layout.staged, piece)

    def align_cuts(self, source: Source, pieces: Sequence[Piece], scans: Sequence[Any]) -> list[Piece]:
        return self._csv.align_cuts(source.layout.staged, pieces, scans)

    def read(self, source: Source, piece: Piece) -> Iterator[Rows]:
        layout: ExcelLayout = source.layout
        assert layout.staged
        names = layout.columns or ()
        with _named_as(source, layout.staged):
            for rows in self._csv.read(layout.staged, piece):
                rows = replace(
                    rows,
                    columns=dict(zip(names, rows.columns.values(), strict=True)),  # as an earlier file spells them
                    files=[source.path],
                    rejects=[each._replace(file=source.path) for each in rows.rejects],
                    notes=[each._replace(file=source.path) for each in rows.notes],
                    typed_text={names[place]: False for place in layout.of_numbers if place < len(names)},
                )
                yield self._calculated(rows, [names[place] for place in layout.uncalculated])

    def _calculated(self, rows: Rows, columns: list[str]) -> Rows:
        """Without the rows that have a formula with no value. Those are bad, unless they are named as totals."""
        if not columns:
            return rows
        is_marked = np.array([np.asarray(pc.equal(rows[name], UNCALCULATED)) for name in columns])
        marked = rows.filter(is_marked.any(axis=0))
        bad = marked if self.options.total_rows == "keep" else totals.without_named(marked)
        firsts = is_marked.argmax(axis=0)[np.isin(rows.lines, bad.lines)]
        rejects = [
            Reject(rows.files[0], line, columns[first], _NO_VALUE, "a formula with no value", _CALCULATE)
            for line, first in zip(bad.lines.tolist(), firsts.tolist(), strict=True)
        ]
        kept = rows.filter(~is_marked.any(axis=0))
        return replace(kept, rejects=[*rows.rejects, *rejects], notes=bad.notes, dropped=bad.dropped)


@contextmanager
def _named_as(source: Source, staged: Source) -> Iterator[None]:
    try:
        yield
    except DataError as error:
        raise DataError(str(error).replace(staged.path, source.path)) from None
