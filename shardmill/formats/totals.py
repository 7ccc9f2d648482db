"""Points out a last row that sums the others, as spreadsheets and reports end."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice

import numpy as np
import pyarrow as pa

from shardmill.errors import DataError
from shardmill.formats.base import Piece, Source
from shardmill.kernels.numbers import OK, Style, parse_numbers
from shardmill.kernels.strings import Strings
from shardmill.notes import Note
from shardmill.rows import BATCH_BYTES, Rows

_LABEL = re.compile(
    r"\W*(?:(?:grand |sub|overall )?totals?(?: g[ée]n[ée]ral)?|sum|summe|gesamt\w*|totale|totaal"
    r"|итого|合计|总计|合計)\W*",
    re.IGNORECASE,
)
_WEAK_LABELS = ("", "All")  # such a row is told by its sums, which takes the whole file
_LABEL_COLUMNS = 3
_STYLES = (Style(".", ","), Style(",", "."))

Read = Callable[[Source, Piece], Iterator[Rows]]


def read_with_note(read: Read, source: Source, piece: Piece) -> Iterator[Rows]:
    """The piece's batches. What is said depends on the file alone, and not on where it is cut."""
    held: list[Rows] = []
    for rows in read(source, piece):
        if len(rows):
            yield from held
            held = []
        if held or (len(rows) and _label(rows, source) is not None):
            held.append(rows)
        else:
            yield rows
    # A fault in the rest of the file is reported, with its line, by the piece that holds it.
    with suppress(DataError):
        if held and _is_last(read, source, piece):
            label = _label(held[0], source) or ""
            if label not in _WEAK_LABELS or _sums_the_others(read, source):
                text = "The last row looks like a total of the others, and is kept"
                note = Note(text, "row", 1, source.path, int(held[0].lines[-1]), label, "If it is not data, remove it")
                held[0] = replace(held[0], notes=[*held[0].notes, note])
    yield from held


def _label(rows: Rows, source: Source) -> str | None:
    """Of the batch's last row, if that could be a total."""
    if len(rows.columns) < 2:
        return None
    cells = [column[-1].as_py() for column in islice(rows.columns.values(), _LABEL_COLUMNS)]
    for cell in cells:
        if len(cell) < 40 and _LABEL.fullmatch(cell):
            has_number = any(re.match(r"\W*\d", column[-1].as_py()) for column in rows.columns.values())
            return cell if has_number else None
    return cells[0] if cells[0] in _WEAK_LABELS and source.size <= BATCH_BYTES // 4 else None


def _is_last(read: Read, source: Source, piece: Piece) -> bool:
    return piece.stop is None or not any(map(len, read(source, Piece(piece.source, piece.stop, source.size))))


def _sums_the_others(read: Read, source: Source) -> bool:
    batches = list(islice(read(source, Piece(0)), 3))
    if len(batches) > 2:  # compressed, and larger than it seemed
        return False
    columns = [pa.concat_arrays([rows[name] for rows in batches]) for name in batches[0].columns]
    matches = sum(any(_ends_in_sum(Strings.from_arrow(cells), style) for style in _STYLES) for cells in columns[1:])
    return matches > (len(columns[0]) < 5)  # among very few rows, one column may add up by chance


def _ends_in_sum(cells: Strings, style: Style) -> bool:
    values, status = parse_numbers(cells, "float32", style)
    values = np.where(np.isfinite(values) & (status is None or status == OK), values, 0).astype(np.float64)
    return bool(np.count_nonzero(values) > 2 and values[-1] and np.isclose(values[:-1].sum(), values[-1], 1e-6, 0))
