"""Delimited text to columns of bytes."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from shardmill.kernels.native import kernel
from shardmill.kernels.strings import Strings

_split = kernel("csv_split", 9)
_gather = kernel("csv_gather", 8)
_scan = kernel("csv_scan", 5)


class Dialect(NamedTuple):
    delimiter: str = ""  # one ASCII character; with none, a line is a cell
    quote: str = ""
    skip_spaces: bool = False
    columns: int = 1
    pad: bool = False

    def packed(self) -> np.ndarray:
        marks = [ord(mark) if mark else -1 for mark in (self.delimiter, self.quote)]
        return np.array([*marks, self.skip_spaces, self.columns, self.pad], np.int64)


class ParsedCsv(NamedTuple):
    used: int  # bytes of whole rows
    next_line: int
    columns: list[Strings]
    lines: np.ndarray
    bad_rows: list[list[int]]  # first line, last line, cells, and the cell with text after its quote or -1
    blank_rows: int
    open_quote_line: int  # 0 unless a quote swallows the lines after it


class Scan(NamedTuple):
    ends_in_quote: int
    lines: int
    first_row: int  # -1 if no row starts here
    lines_before_first_row: int


def parse(data: np.ndarray, is_last: bool, dialect: Dialect, line: int, max_rows: int) -> ParsedCsv:
    """The whole rows at the start of `data`, which begins on `line`."""
    room = min(max_rows, len(data))
    packed, progress = dialect.packed(), np.array([0, line, 0, 0, 0, 0], np.int64)
    cells = np.empty((room, dialect.columns), np.uint64)
    lines, bad_rows = np.empty(room, np.int64), np.empty((room, 4), np.int64)
    _split(data, len(data), is_last, packed, room, progress, cells, lines, bad_rows)
    used, next_line, rows, bad, blank, open_quote_line = progress.tolist()

    offsets = np.empty((dialect.columns, rows + 1), np.int64)
    text = np.empty(used + 16 * dialect.columns, np.uint8)
    starts = np.zeros(dialect.columns + 1, np.int64)
    _gather(data, len(data), cells, rows, packed, starts, offsets, text)
    columns = [
        Strings(own, text[start:stop]) for own, (start, stop) in zip(offsets, pairwise(starts.tolist()), strict=True)
    ]
    return ParsedCsv(used, next_line, columns, lines[:rows].copy(), bad_rows[:bad].tolist(), blank, open_quote_line)


def scan(data: bytes, dialect: Dialect, in_quote: bool) -> Scan:
    result = np.empty(4, np.int64)
    _scan(data, len(data), dialect.packed(), in_quote, result)
    return Scan(*result.tolist())
