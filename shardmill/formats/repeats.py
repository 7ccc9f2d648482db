"""Finds the header again among the rows, where files were joined end to end."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardmill.kernels import csv
from shardmill.notes import Note
from shardmill.rows import Rows

_BOM = "\ufeff"  # each of the joined files may have had one
_AROUND = ' "'


@lru_cache(maxsize=16)
def name_filter(header: tuple[str, ...]) -> bytes:
    """Lets the parser mark the few rows that could be this header."""
    names = {each for name in header for each in (name, name.strip(), name.lower(), name.upper(), name.title())}
    return csv.name_filter([*names, *(form.format(header[0]) for form in (_BOM + "{}", _BOM + '"{}"'))])


def without_repeats(rows: Rows, marked: np.ndarray, header: Sequence[str]) -> Rows:
    """`marked` are the rows that the filter let through."""
    names = _plain(pa.array(header, pa.large_string()))
    own = pc.index_in(names, names).to_numpy()
    found = np.column_stack(
        [pc.index_in(_plain(cells.take(marked)), names).fill_null(-1).to_numpy() for cells in rows.columns.values()]
    )
    is_same = (found == own).all(axis=1)
    is_reordered = (np.sort(found, axis=1) == np.sort(own)).all(axis=1) & ~is_same

    def note(places: np.ndarray, text: str, advice: str) -> list[Note]:
        return (
            [Note(text, "line", len(places), rows.files[0], int(rows.lines[places[0]]), "", advice)]
            if len(places)
            else []
        )

    notes = note(
        marked[is_reordered],
        "A row holds the header's names in another order",
        "If files were joined there, the rows below it have their values in the wrong columns: give the files apart",
    )
    if len(header) == 1:
        notes += note(marked[is_same], "A value is the same as the header, and is kept", "If it is a header, remove it")
        return replace(rows, notes=[*rows.notes, *notes])
    notes += note(marked[is_same], "Skipped a repeat of the header", "If it is data, set `repeated_headers: keep`")
    keep = np.ones(len(rows), np.bool_)
    keep[marked[is_same]] = False
    return replace(rows.filter(keep), notes=[*rows.notes, *notes])


def _plain(cells: pa.Array) -> pa.Array:
    return pc.ascii_lower(pc.ascii_trim(pc.replace_substring(cells, _BOM, ""), _AROUND))
