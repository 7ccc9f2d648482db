"""Delimited text to columns of bytes. Lines are physical lines."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import cython
import numpy as np
from cython.cimports.libc.string import memcpy

from shardmill.kernels.strings import Strings, offsets_of

if not cython.compiled:
    from shardmill.kernels.inline.characters import find_byte, is_line_end, starts_with
    from shardmill.kernels.inline.delimited import BETWEEN_ROWS, IN_CELL, IN_QUOTES, SLACK, Tokenizer
    from shardmill.kernels.inline.memory import readable, writable
    from shardmill.kernels.inline.stops import count_lines
    from shardmill.kernels.inline.types import (
        Bytes,
        Int64s,
        MutableBytes,
        MutableInt64s,
        UInt64s,
        i32,
        i64,
        u8,
        u32,
        u64,
    )

SPACES = "spaces"  # as a delimiter: any run of spaces and tabs
MARK_BYTES = 16
# Why a row deserves a second look.
LIKE_HEADER = cython.declare(cython.const[i32], 0)
HOLDS_ROWS = cython.declare(cython.const[i32], 1)
ODD_ESCAPE = cython.declare(cython.const[i32], 2)
globals().update(LIKE_HEADER=LIKE_HEADER, HOLDS_ROWS=HOLDS_ROWS, ODD_ESCAPE=ODD_ESCAPE)
globals().update(BETWEEN_ROWS=BETWEEN_ROWS, IN_QUOTES=IN_QUOTES, IN_CELL=IN_CELL)

_NO_NAMES = bytes(256 * 8)
_SAMPLE_BYTES = 4096
_STRIP_ROWS = cython.declare(cython.const[i32], 64)  # their text and their cells stay in the cache


class Dialect(NamedTuple):
    delimiter: str = ""  # with none, a line is a cell
    quote: str = ""
    skip_spaces: bool = False  # those after a delimiter
    columns: int = 1
    pad: bool = False
    trim: bool = False  # the spaces around every cell
    escape: str | None = None
    comment: str = ""
    line_end: str = "\r"  # the file's own, which matters only where line breaks are escaped

    @property
    def is_spaces(self) -> bool:
        return self.delimiter == SPACES

    @property
    def states(self) -> tuple[int, ...]:
        """Where one of its lines can start."""
        return (BETWEEN_ROWS, *[IN_QUOTES] * bool(self.quote), *[IN_CELL] * (self.escape == "backslash"))


class ParsedCsv(NamedTuple):
    used: int  # bytes of whole rows
    next_line: int
    columns: list[Strings]
    lines: np.ndarray
    bad_rows: list[list[int]]  # first line, last line, cells, and the cell with text after its quote or -1
    blank_rows: int
    open_quote_line: int  # 0 unless a quote swallows the lines after it
    marks: np.ndarray  # in each entry a row, and why it deserves a second look
    comments: int
    first_comment_line: int

    def marked(self, reason: int) -> np.ndarray:
        return self.marks[self.marks[:, 1] == reason, 0].astype(np.int64)


class Scan(NamedTuple):
    ends_in: int  # one of the dialect's `states`
    lines: int
    first_row: int  # -1 if no row starts here
    lines_before_first_row: int


def name_filter(names: Iterable[str]) -> bytes:
    """For `parse`: a row is marked `LIKE_HEADER` if each cell has the first byte and the size of one of these."""
    is_name = np.zeros((256, 64), np.bool_)
    for name in names:
        encoded = name.encode(errors="surrogateescape")
        is_name[encoded[0] if encoded else 0, len(encoded) % 64] = True
    return np.packbits(is_name, bitorder="little").tobytes()


def parse(data: np.ndarray, is_last: bool, dialect: Dialect, line: int, max_rows: int, names: bytes = b"") -> ParsedCsv:
    """The whole rows at the start of `data`, which begins on `line`. `names` is a `name_filter`."""
    batch: _Batch = _Batch(data, dialect, line, min(max_rows, len(data)), names or _NO_NAMES)
    is_final: cython.bint = is_last
    with cython.nogil:
        batch.read(is_final)
    return ParsedCsv(
        batch.used,
        batch.line,
        batch.gather(),
        np.array(batch.lines[: batch.rows]),
        np.asarray(batch.bad_rows)[: batch.bad_count].tolist(),
        batch.blank_rows,
        batch.open_quote_line,
        np.asarray(batch.marks)[: batch.mark_count],
        batch.comments,
        batch.first_comment_line,
    )


@cython.final
@cython.cclass
class _Batch:
    """Sorts rows into the good, the bad and the blank. Most fields are those of `ParsedCsv`."""

    tokens: Tokenizer
    columns: i64
    pads: cython.bint
    names: UInt64s

    used: i64
    line: i64
    rows: i64
    lines: MutableInt64s
    sizes: MutableInt64s  # of each column's text
    bad_count: i64
    bad_rows: i64[:, ::1]
    mark_count: i64
    marks: u32[:, ::1]
    blank_rows: i64
    open_quote_line: i64
    comments: i64
    first_comment_line: i64

    def __init__(self, data: np.ndarray, dialect: Dialect, line: int, room: int, names: bytes) -> None:
        if dialect.columns < 1 or len(data) >= 2**31:
            raise ValueError(f"The parser can't take {len(data):,} bytes in {dialect}.")
        self.tokens = Tokenizer(data, dialect, np.empty(room * dialect.columns, np.uint64))
        self.tokens.lines = self.line = line
        self.columns, self.pads, self.names = dialect.columns, dialect.pad, np.frombuffer(names, np.uint64, 256)
        self.lines, self.sizes = np.empty(room, np.int64), np.zeros(dialect.columns, np.int64)
        self.bad_rows, self.marks = np.empty((room, 4), np.int64), np.empty((room, 2), np.uint32)

    @cython.cfunc
    @cython.nogil
    def read(self, is_last: cython.bint) -> cython.void:
        while self.used < self.tokens.size and self.rows + self.bad_count < len(self.lines):
            self.tokens.read_row(BETWEEN_ROWS, self.rows * self.columns, self.columns)
            if self.tokens.open_quote >= 0 and (is_last or self.tokens.is_swallowed):
                self.open_quote_line = self.tokens.open_quote
                return
            left: i64 = self.tokens.size - self.tokens.at
            if not is_last and (left == 0 or (left == 1 and self.tokens.data[self.tokens.at] == ord("\r"))):
                return
            self._sort_row()
            self.tokens.pass_line_end()
            self.used, self.line = self.tokens.at, self.tokens.lines

    @cython.cfunc
    @cython.inline
    @cython.nogil
    def _sort_row(self) -> cython.void:
        count: i64 = self.tokens.count
        if self.tokens.is_comment:
            self.first_comment_line = self.first_comment_line if self.comments else self.line
            self.comments += 1
        elif self.columns > 1 and self.tokens.is_blank(self.used):
            self.blank_rows += 1
        elif self.tokens.stray_cell >= 0 or count > self.columns or (count < self.columns and not self.pads):
            bad: i64 = self.bad_count
            self.bad_rows[bad, 0], self.bad_rows[bad, 1] = self.line, self.tokens.lines
            self.bad_rows[bad, 2], self.bad_rows[bad, 3] = count, self.tokens.stray_cell
            self.bad_count += 1
        else:
            self._add_row(count)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    def _add_row(self, count: i64) -> cython.void:
        first: i64 = self.rows * self.columns
        column: i64
        for column in range(count):
            self.sizes[column] += self.tokens.cells[first + column] >> 32
        for column in range(count, self.columns):
            self.tokens.cells[first + column] = 0
        if self._is_like_header(first):
            self._mark(LIKE_HEADER)
        elif self.tokens.lines != self.line and self._holds_rows(self.used, self.tokens.at):
            self._mark(HOLDS_ROWS)
        elif self.tokens.has_odd_escape:
            self._mark(ODD_ESCAPE)
        self.lines[self.rows] = self.line
        self.rows += 1

    @cython.cfunc
    @cython.inline
    @cython.nogil
    def _mark(self, reason: cython.int) -> cython.void:
        self.marks[self.mark_count, 0], self.marks[self.mark_count, 1] = self.rows, reason
        self.mark_count += 1

    @cython.cfunc
    @cython.inline
    @cython.nogil
    def _is_like_header(self, first: i64) -> cython.bint:
        column: i64
        for column in range(self.columns - 1, -1, -1):
            cell: u64 = self.tokens.cells[first + column]
            initial: u8 = self.tokens.text[cython.cast(u32, cell)] if cell >> 32 else 0
            if not self.names[initial] >> (cell >> 32 & 63) & 1:
                return False
        return True

    @cython.cfunc
    @cython.nogil
    def _holds_rows(self, at: i64, stop: i64) -> cython.bint:
        """Whether each line of a quoted row would be a whole row. A delimiter before a space is punctuation."""
        if self.columns < 2 or self.tokens.quote < 0 or not len(self.tokens.delimiter):
            return False
        allows_space: cython.bint = self.tokens.skips_spaces or self.tokens.trims or self.tokens.delimiter[0] == 9
        cells: i64 = 1
        has_two: cython.bint = False
        while at < stop:
            if is_line_end(self.tokens.data[at]):
                if cells != self.columns or self.tokens.data[at - 1] == ord("\\"):
                    return False
                while at < stop and is_line_end(self.tokens.data[at]):
                    at += 1
                cells, has_two = 1, True
            elif starts_with(self.tokens.data, at, stop, self.tokens.delimiter):
                at += len(self.tokens.delimiter)
                cells += 1
                if cells > self.columns or (at < stop and self.tokens.data[at] == ord(" ") and not allows_space):
                    return False
            else:
                at += 1
        return cells == self.columns and has_two

    def gather(self) -> list[Strings]:
        """Copies the cells into one run of bytes for each column."""
        starts = offsets_of(np.asarray(self.sizes) + SLACK)
        offsets, text = np.empty((self.columns, self.rows + 1), np.int64), np.empty(starts[self.columns], np.uint8)
        offsets[:, 0] = 0
        _gather(self.tokens.text, self.tokens.cells, starts, offsets, text)
        bounds = pairwise(starts.tolist())
        return [Strings(own, text[start:stop]) for own, (start, stop) in zip(offsets, bounds, strict=True)]


@cython.cfunc
def _gather(text: Bytes, cells: UInt64s, starts: Int64s, offsets: i64[:, ::1], out: MutableBytes) -> cython.void:
    columns: i64 = offsets.shape[0]
    rows: i64 = offsets.shape[1] - 1
    first: i64 = 0
    column: i64
    row: i64
    with cython.nogil:
        while first < rows:
            for column in range(columns):
                start: i64 = starts[column]
                end: i64 = offsets[column, first]
                for row in range(first, min(first + _STRIP_ROWS, rows)):
                    cell: u64 = cells[row * columns + column]
                    at: i64 = cython.cast(u32, cell)
                    size: i64 = cell >> 32
                    if cython.likely(size <= SLACK):
                        memcpy(writable(out, start + end, SLACK), readable(text, at, SLACK), SLACK)
                    else:
                        memcpy(writable(out, start + end, size), readable(text, at, size), size)
                    end += size
                    offsets[column, row + 1] = end
            first += _STRIP_ROWS


def scans(data: bytes | np.ndarray, dialect: Dialect) -> dict[int, Scan]:
    """From each of the dialect's `states`. Mostly they meet at their first row, and the rest is followed only once."""
    found = {BETWEEN_ROWS: (usual := scan(data, dialect, BETWEEN_ROWS))}
    for state in dialect.states[1:]:
        found[state] = own = scan(data, dialect, state, True)
        if own.first_row >= 0:
            above = scan(np.frombuffer(data, np.uint8, own.first_row), dialect, BETWEEN_ROWS)
            met = own._replace(ends_in=usual.ends_in, lines=own.lines + usual.lines - above.lines)
            found[state] = met if above.ends_in == BETWEEN_ROWS else scan(data, dialect, state)
    return found


def scan(data: bytes | np.ndarray, dialect: Dialect, state: int, up_to_first_row: cython.bint = False) -> Scan:
    """Follows whole lines, the first of which starts in one of the dialect's `states`."""
    tokens: Tokenizer = Tokenizer(data, dialect)
    ends_in: cython.int = state
    first_row: i64 = 0 if ends_in == BETWEEN_ROWS else -1
    lines_before: i64 = 0
    with cython.nogil:
        while tokens.at < tokens.size and not (up_to_first_row and first_row >= 0):
            if not tokens.has_escapes:
                _skip_lines_without_quotes(tokens)
            tokens.read_row(ends_in, 0, 0)
            ends_in = tokens.ends_in
            if tokens.at == tokens.size:
                break
            tokens.pass_line_end()
            if first_row < 0:
                first_row, lines_before = tokens.at, tokens.lines
    return Scan(ends_in, tokens.lines, first_row, lines_before)


@cython.cfunc
@cython.inline
@cython.nogil
def _skip_lines_without_quotes(tokens: Tokenizer) -> cython.void:
    """Only a quote or an escape changes the state."""
    stop: i64 = find_byte(tokens.data, tokens.at, tokens.size, tokens.quote) if tokens.quote >= 0 else tokens.size
    while stop > tokens.at and not is_line_end(tokens.data[stop - 1]):
        stop -= 1
    tokens.lines += count_lines(tokens.data, tokens.at, stop)
    tokens.at = stop


def has_quote(data: bytes | np.ndarray, dialect: Dialect) -> bool:
    text: Bytes = data
    quote: u8 = ord(dialect.quote)
    with cython.nogil:
        found: i64 = find_byte(text, 0, len(text), quote)
    return found < len(text)


def each_row(text: str, dialect: Dialect, most_cells: int) -> Iterator[tuple[list[str], int]]:
    """Rows of any width, one by one, each with its number of lines. It is for a sample."""
    data = text.encode(errors="surrogateescape")
    tokens: Tokenizer = Tokenizer(data, dialect, np.empty(min(most_cells, len(data) + 1), np.uint64))
    while tokens.at < tokens.size:
        line: i64 = tokens.lines
        tokens.read_row(BETWEEN_ROWS, 0, len(tokens.cells))
        if tokens.at < tokens.size or not is_line_end(tokens.data[tokens.size - 1]):
            tokens.pass_line_end()
        yield [_text_of(tokens, index) for index in range(min(tokens.count, tokens.room))], tokens.lines - line


@cython.cfunc
def _text_of(tokens: Tokenizer, index: i64) -> str:
    start: i64 = cython.cast(u32, tokens.cells[index])
    size: i64 = tokens.cells[index] >> 32
    first = cython.cast(cython.p_const_char, readable(tokens.text, start, size + 1))
    return first[:size].decode("utf-8", "surrogateescape")


def escaped_lines(data: np.ndarray, dialect: Dialect, with_null: bool, with_others: bool) -> tuple[int, int]:
    r"""How many lines hold the cell `\N` or other escapes, and where the first of them has its backslash.

    The others count only in a line where every backslash starts an escape.
    """
    tokens: Tokenizer = Tokenizer(data, dialect)
    counts_null: cython.bint = with_null
    counts_others: cython.bint = with_others
    count: i64 = 0
    first: i64 = 0
    with cython.nogil:
        found: i64 = find_byte(tokens.data, 0, tokens.size, ord("\\"))
        while found < tokens.size:
            tokens.at = found
            if _is_escaped_line(tokens, counts_null, counts_others):
                first, count = first if count else found, count + 1
            found = find_byte(tokens.data, tokens.at, tokens.size, ord("\\"))
    return count, first


@cython.cfunc
@cython.nogil
def _is_escaped_line(tokens: Tokenizer, counts_null: cython.bint, counts_others: cython.bint) -> cython.bint:
    """Reads up to the line's end."""
    divider: u8 = tokens.delimiter[len(tokens.delimiter) - 1] if len(tokens.delimiter) else ord(" ")
    has_null: cython.bint = False
    has_other: cython.bint = False
    has_text: cython.bint = False
    at: i64 = tokens.at
    while at < tokens.size and not is_line_end(tokens.data[at]):
        if tokens.data[at] == ord("\\") and at + 1 < tokens.size:
            if tokens.is_null(at) and (at == 0 or is_line_end(tokens.data[at - 1]) or tokens.data[at - 1] == divider):
                has_null = True
            elif tokens.data[at + 1] in b"\\nrt" or tokens.ends_cell(at + 1):
                has_other = True
            else:
                has_text = True
            at += not is_line_end(tokens.data[at + 1])
        at += 1
    tokens.at = at
    return (counts_null and has_null) or (counts_others and has_other and not has_text)


def lines_of_names(data: bytes, names: tuple[str, ...], ignored: str) -> Iterator[tuple[int, int]]:
    """The bounds of each line that is these names in any order and case, and `ignored` marks. A few others pass too."""
    weights, firsts, total = _weights(names, ignored)
    # Only lines with the rarest of the names' letters are looked at, and most tables lack one of those.
    counts = np.bincount(np.frombuffer(data[:_SAMPLE_BYTES].lower(), np.uint8), minlength=256)
    letters = bytes(np.flatnonzero(weights > 0).tolist()).lower()
    rarest = bytes([min(letters, key=counts.__getitem__)]) if letters else b""
    lines: _LineFinder = _LineFinder(data, weights, firsts, total, rarest + rarest.upper())
    while True:
        with cython.nogil:
            is_found: cython.bint = lines.find_next()
        if not is_found:
            return
        yield lines.start, lines.stop


@lru_cache(maxsize=16)
def _weights(names: tuple[str, ...], ignored: str) -> tuple[np.ndarray, np.ndarray, int]:
    weights, firsts = np.full(256, -1, np.int64), np.zeros(256, np.uint8)
    bare = [name.encode().translate(None, ignored.encode()).lower() for name in names]
    letters = b"".join(bare)
    weights[list(letters)] = weights[list(letters.upper())] = np.array(list(letters)) ** 3
    weights[list(ignored.encode())] = 0
    firsts[[each[0] for name in filter(None, bare) for each in (name, name.upper())]] = True
    return weights, firsts, int(weights[list(letters)].sum())


@cython.final
@cython.cclass
class _LineFinder:
    """Finds the lines whose bytes' weights add up to `total`, among those with either of two `letters`, if given.

    A byte of negative weight rules a line out, and so does a first byte of any weight that is not among `firsts`.
    """

    data: Bytes
    weights: Int64s
    firsts: Bytes
    total: i64
    start: i64
    stop: i64
    next_lf: i64
    next_cr: i64
    letters: Bytes
    next_lower: i64
    next_upper: i64

    def __init__(self, data: bytes, weights: np.ndarray, firsts: np.ndarray, total: int, letters: bytes) -> None:
        self.data, self.weights, self.firsts, self.total, self.letters = data, weights, firsts, total, letters
        self.stop = self.next_lf = self.next_cr = self.next_lower = self.next_upper = -1

    @cython.cfunc
    @cython.nogil
    def find_next(self) -> cython.bint:
        while self.stop + 1 < len(self.data):
            self.start = self.stop + 1
            if len(self.letters):
                self.next_lower = self._next(self.next_lower, self.letters[0])
                self.next_upper = self._next(self.next_upper, self.letters[1])
                self.start = min(self.next_lower, self.next_upper)
                while self.start > self.stop + 1 and not is_line_end(self.data[self.start - 1]):
                    self.start -= 1
            self.next_lf, self.next_cr = self._next(self.next_lf, ord("\n")), self._next(self.next_cr, ord("\r"))
            self.stop = min(self.next_lf, self.next_cr)
            if self._weight(self.start, self.stop) == self.total:
                return True
        return False

    @cython.cfunc
    @cython.inline
    @cython.nogil
    def _next(self, found: i64, byte: u8) -> i64:
        """Its first place from `start` on, which may be where it was last found."""
        return found if found >= self.start else find_byte(self.data, self.start, len(self.data), byte)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    def _weight(self, at: i64, stop: i64) -> i64:
        """Negative for a line that is ruled out."""
        total: i64 = 0
        while at < stop and not self.weights[self.data[at]]:
            at += 1
        if at < stop and self.firsts[self.data[at]]:
            while at < stop and self.weights[self.data[at]] >= 0:
                total += self.weights[self.data[at]]
                at += 1
        return total if at == stop else -1
