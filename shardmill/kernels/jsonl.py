"""JSON lines to cells of text."""

from typing import NamedTuple

import numpy as np

from shardmill.kernels.native import kernel
from shardmill.kernels.strings import Strings
from shardmill.kernels.table import TokenTable

_split = kernel("jsonl_split", 14)
_COUNT_FROM_BYTES = 16 << 20

IS_STRING, IN_LIST, EMPTY_LIST = 1, 2, 4
NOT_JSON, NOT_AN_OBJECT, LONG_NAME, REPEATED_KEY, TOO_DEEP, TOO_WIDE, NO_MEMORY = range(1, 8)


class ParsedJson(NamedTuple):
    used: int
    next_line: int
    names: list[str]
    cells: np.ndarray  # each value's row, column and flags
    texts: Strings
    lines: np.ndarray
    bad_rows: list[list[int]]  # line and fault
    blank_rows: int
    fault: int  # at `next_line`, one that ends the run


def _most_cells(data: np.ndarray) -> int:
    """One per two bytes. For a very long row that is too much to set aside, so the marks before values are counted."""
    if len(data) < _COUNT_FROM_BYTES:
        return len(data) // 2 + 1
    blocks = (data[start : start + (1 << 20)].tobytes() for start in range(0, len(data), 1 << 20))
    return 1 + sum(block.count(mark) for block in blocks for mark in (b":", b",", b"["))


def parse(data: np.ndarray, is_last: bool, line: int, max_rows: int, max_cells: int, max_columns: int) -> ParsedJson:
    """The whole lines at the start of `data`, which begins on `line`."""
    size, names = len(data), TokenTable()
    room, progress = min(max_rows, size), np.array([0, line, 0, 0, 0, 0, 0], np.int64)
    most = _most_cells(data)
    cells, offsets = np.empty((most, 3), np.int32), np.empty(most + 1, np.int64)
    text, lines, bad_rows = np.empty(size, np.uint8), np.empty(room, np.int64), np.empty((room, 2), np.int64)
    limits, last_line = (room, max_cells, max_columns), np.zeros(max_columns, np.int64)
    fault = _split(
        data, size, is_last, *limits, names.handle, last_line, progress, cells, offsets, text, lines, bad_rows
    )
    if fault == NO_MEMORY:
        raise MemoryError("No memory is left for column names.")
    used, next_line, rows, bad, blank, count, _ = progress.tolist()
    found = names.contents()
    in_order = [name.decode(errors="replace") for name in found.tokens.take(np.argsort(found.values))]
    texts, bad_lines = Strings(offsets[: count + 1], text), bad_rows[:bad].tolist()
    return ParsedJson(used, next_line, in_order, cells[:count], texts, lines[:rows].copy(), bad_lines, blank, fault)
