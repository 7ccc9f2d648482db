"""What the formats made of lines share: exact cuts, and feeding a kernel whole rows."""

import codecs
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice, pairwise
from typing import Any, NamedTuple

import numpy as np

from shardmill import limits, storage
from shardmill.errors import DataError
from shardmill.formats import streams
from shardmill.formats.base import Format, Layout, Piece, Source, even_cuts
from shardmill.formats.row_blocks import Rest, RowBlock, row_blocks
from shardmill.kernels.parsers import csv
from shardmill.kernels.records.crc import crc32c
from shardmill.kernels.strings import offsets_of
from shardmill.rows import Rows, batch_bytes

_PEEK_BYTES = 1 << 16

Order = tuple[int, ...]  # each column's place in a row; empty for that of the file's first header


@dataclass(frozen=True)
class LinesLayout(Layout):
    compression: str | None = None
    encoding: str = "utf-8"
    start: int = 0  # of the first row, in the file's UTF-8 form
    first_line: int = 1
    dialect: csv.Dialect = csv.Dialect()
    ends_at_last_value: bool = False  # blank lines are rows, except those that end the file

    @property
    def is_streamed(self) -> bool:
        """Whether it can be read only from its start."""
        return bool(self.compression) or self.encoding != "utf-8"


class ParsedRows(NamedTuple):
    used: int
    next_line: int
    rows: Rows
    headers: Sequence[tuple[int, Order]] = ()  # that stood among the rows, each with its line


class _Followed(NamedTuple):
    start: int
    stop: int
    by_state: dict[int, csv.Scan]  # for each state in which the piece could start
    checksum: int = 0
    orders: Mapping[int, Order] = {}  # of its last header, for each of those states in which it has one
    has_open_line: bool = False  # the file's last, with no line end


class LinesFormat(Format):
    cost_per_file = 8 << 10

    def parse(self, source: Source, data: np.ndarray, is_last: bool, line: int) -> ParsedRows:
        """The whole rows at the start of `data`, up to a batch of them."""
        raise NotImplementedError

    def dialect_for(self, source: Source, data: bytes | np.ndarray) -> csv.Dialect:
        """One that reads this part of the file as the file is meant."""
        return source.layout.dialect

    def last_orders(self, source: Source, data: bytes, dialect: csv.Dialect) -> dict[int, Order]:
        """Of the headers among these whole lines, by the state in which the lines start."""
        return {}

    def peek(self, source: Source, columns: tuple[str, ...] | None) -> tuple[LinesLayout, bytes]:
        """The layout of rows that start below any byte-order mark and `skip_rows` lines, and their first bytes."""
        skip, block = self.options.skip_rows or 0, storage.read(source.path, 0, _PEEK_BYTES)
        if compression := streams.compression_in(block):
            encoding = streams.encoding_of(source.path, compression, self.options.encoding)
        elif (encoding := streams.encoding_in(source.path, block, self.options.encoding)) == "utf-8" and not skip:
            rows = block.removeprefix(codecs.BOM_UTF8)  # most files need no second look
            return LinesLayout(columns, start=len(block) - len(rows)), rows
        start, left = 0, skip
        with closing(streams.blocks(source.path, compression, encoding, _PEEK_BYTES)) as blocks:
            block = next(blocks, b"")
            at = len(codecs.BOM_UTF8) if block.startswith(codecs.BOM_UTF8) else 0
            while left and block:
                following = next(blocks, b"")
                if block.endswith(b"\r"):
                    block, following = block + following[:1], following[1:]
                while left and (end := streams.LINE_END.search(block, at)):
                    at, left = end.end(), left - 1
                if left:
                    start, at, block = start + len(block), 0, following
                    if start > limits.ROW_BYTES:
                        raise DataError(f"{source.path}: the text that `skip_rows` skips {limits.ROW_TOO_LONG}.")
        layout = LinesLayout(columns, compression=compression, encoding=encoding, start=start + at, first_line=skip + 1)
        return layout, block[at:]

    def cut(self, index: int, source: Source, chunk_bytes: int) -> list[tuple[Piece, int]]:
        layout: LinesLayout = source.layout
        if layout.is_streamed or source.size <= chunk_bytes:
            # Compressed text grows about fourfold.
            return [(Piece(index, line=layout.first_line), source.size * (4 if layout.compression else 1))]
        stop = _end_of_last_value(source) if layout.ends_at_last_value else source.size
        cuts = even_cuts(layout.start, max(stop, layout.start), chunk_bytes)
        return [(Piece(index, start, stop), stop - start) for start, stop in pairwise(cuts)]

    def is_slow_to_read(self, source: Source) -> bool:
        return source.layout.is_streamed

    def scan(self, source: Source, piece: Piece) -> _Followed | None:
        """At the start of a line the parser is between rows or inside a cell, so each case is followed."""
        if piece.stop is None:
            return None
        layout: LinesLayout = source.layout
        states = layout.dialect.states
        start = piece.start if piece.start == layout.start else _next_line_start(source, piece.start, piece.stop)
        if start >= piece.stop:  # inside one long line, which the piece where it starts will follow
            return _Followed(piece.stop, piece.stop, {state: csv.Scan(state, 0, -1, 0) for state in states})
        stop = _next_line_start(source, piece.stop, source.size)
        if stop - start > limits.ROW_BYTES:  # refuse a row that is too long before holding it
            before = storage.read(source.path, start, piece.stop)
            row_start = start + max(before.rfind(b"\n"), before.rfind(b"\r")) + 1
            if stop - row_start > limits.ROW_BYTES + 2:
                raise DataError(f"{source.path}: the row at byte {row_start:,} {limits.ROW_TOO_LONG}.")
        data = storage.read(source.path, start, stop)
        dialect = self.dialect_for(source, data)
        by_state = csv.scans(data, dialect)
        checksum = crc32c(data) if source.crc32c is None else 0
        orders = self.last_orders(source, data, dialect)
        return _Followed(start, stop, by_state, checksum, orders, not data.endswith((b"\n", b"\r")))

    def checksum_in(self, scanned: _Followed) -> tuple[int, int, int]:
        return scanned.start, scanned.stop, scanned.checksum

    def align_cuts(self, source: Source, pieces: Sequence[Piece], scans: Sequence[Any]) -> list[Piece]:
        if pieces[0].stop is None:
            return list(pieces)
        state, line = csv.BETWEEN_ROWS, source.layout.first_line
        starts: list[tuple[int, int] | None] = []
        orders: list[Order] = [()]
        for scanned in scans:
            scan = scanned.by_state[state]
            has_row = scan.first_row >= 0
            starts.append((scanned.start + scan.first_row, line + scan.lines_before_first_row) if has_row else None)
            orders.append(scanned.orders.get(state, orders[-1]))
            state, line = scan.ends_in, line + scan.lines
        settled, stop = [], max(scanned.stop for scanned in scans)
        line += any(scanned.has_open_line for scanned in scans)
        for piece, found, order in reversed(list(zip(pieces, starts, orders, strict=False))):
            start, first = found or (stop, line)
            settled.append(Piece(piece.source, start, stop, first, order, rows=line - first))
            stop, line = start, first
        return settled[::-1]

    def read(self, source: Source, piece: Piece) -> Iterator[Rows]:
        return (batch.rows for batch in self.parsed(source, piece))

    def read_together(self, sources: Sequence[Source]) -> Rows | None:
        """The files are parsed as one text, which counts if each row is one line and there is nothing to report."""
        layout: LinesLayout = sources[0].layout
        if layout.is_streamed or layout.ends_at_last_value:
            return None
        contents = storage.read_many([each.path for each in sources], [each.size for each in sources])
        if contents.null_count:
            return None
        texts = [content[layout.start :] for content in contents.to_pylist()]
        texts = [text if text.endswith(b"\n") or not text else text + b"\n" for text in texts]
        data, starts = b"".join(texts), offsets_of(np.array([text.count(b"\n") for text in texts]))
        if not (parsed := self.parse_joined(sources[0], data)):
            return None
        rows, lines = parsed.rows, starts[-1]
        if rows.rejects or rows.notes or not parsed.next_line - 1 == len(rows) + rows.blank_rows == lines:
            return None
        file_index = np.searchsorted(starts, rows.lines) - 1
        own_lines = rows.lines - 1 - starts[file_index] + layout.first_line
        return replace(rows, lines=own_lines, files=[each.path for each in sources], file_index=file_index)

    def parse_joined(self, first: Source, text: bytes) -> ParsedRows | None:
        data = np.frombuffer(text, np.uint8)
        with suppress(DataError):
            streams.check_utf8(data, first.path, 1, first.layout.encoding)
            if len(data) and (parsed := self.parse(first, data, True, 1)).used == len(data):
                return parsed
        return None

    def parsed(self, source: Source, piece: Piece) -> Iterator[ParsedRows]:
        layout: LinesLayout = source.layout
        size = batch_bytes(layout.dialect.columns)
        with closing(blocks_of(source, piece, size)) as blocks:
            if not layout.is_streamed:
                yield from self._parse_blocks(source, blocks, piece.line, size)
                return
            cut = row_blocks(blocks, partial(self.dialect_for, source), piece.line, min(4 * size, limits.ROW_BYTES))
            for batches in self.map_ahead(partial(self._begin_parsing, source, size), cut):
                yield from batches

    def _begin_parsing(self, source: Source, size: int, rows: RowBlock | Rest) -> Iterator[ParsedRows]:
        """Parses one batch, which is mostly all. Sparse rows may give many, too large to hold together."""
        if isinstance(rows, Rest):
            return self._parse_blocks(source, iter(rows.blocks), rows.line, size)
        batches = self._parse_rows(source, rows)
        return chain(list(islice(batches, 1)), batches)

    def _parse_rows(self, source: Source, rows: RowBlock) -> Iterator[ParsedRows]:
        parts, line = rows
        data = parts[0] if len(parts) == 1 else np.concatenate([np.empty(0, np.uint8), *parts])
        while len(data):
            batch = self.parse(source, data, True, line)
            streams.check_utf8(data[: batch.used], source.path, line, source.layout.encoding)
            line, data = batch.next_line, data[batch.used :]
            yield batch

    def _parse_blocks(self, source: Source, blocks: Iterator[bytes], line: int, size: int) -> Iterator[ParsedRows]:
        """Of blocks that may end anywhere."""
        pending = np.empty(0, np.uint8)
        is_last = is_stuck = False
        while not is_last or len(pending):
            parts, wanted = [pending], min(2 * len(pending), limits.ROW_BYTES + 2) if is_stuck else size // 2
            # An unfinished row can end only at a line end, so until one comes its blocks aren't even joined.
            held, may_end = len(pending), not is_stuck or not len(pending)
            while not is_last and (held < wanted or not may_end):
                if held > limits.ROW_BYTES + 1 and not may_end:
                    raise _too_long(source, line)
                block = next(blocks, b"")
                may_end = may_end or b"\n" in block or b"\r" in block or parts[-1][-1] == ord("\r")
                parts.append(np.frombuffer(block, np.uint8))
                held, is_last = held + len(block), not block
            data = np.concatenate(parts) if len(pending) or len(parts) > 2 else parts[-1]
            del parts, pending
            # The kernel sees no more than the limit, so a longer row is one that it can't finish.
            seen = data[: limits.ROW_BYTES + 2]
            batch = self.parse(source, seen, is_last and len(seen) == len(data), line)
            if (is_stuck := not batch.used) and len(data) >= limits.ROW_BYTES + 2:
                raise _too_long(source, line)
            streams.check_utf8(data[: batch.used], source.path, line, source.layout.encoding)
            line, pending = batch.next_line, data[batch.used :]
            if batch.used:
                yield batch


def _too_long(source: Source, line: int) -> DataError:
    return DataError(f"{source.path}, line {line}: the row {limits.ROW_TOO_LONG}, or a quote is unclosed.")


def blocks_of(source: Source, piece: Piece, size: int) -> Generator[bytes, None, None]:
    """The bytes of its rows."""
    layout: LinesLayout = source.layout
    if piece.stop is not None:
        for start, stop in pairwise(even_cuts(piece.start, piece.stop, size)):
            yield storage.read(source.path, start, stop)
        return
    skip, held_back = layout.start, b""
    for block in streams.blocks(source.path, layout.compression, layout.encoding, size):
        block, skip = block[skip:], max(0, skip - len(block))
        if layout.ends_at_last_value:
            whole = held_back + block
            block = whole.rstrip(b"\r\n")
            held_back = whole[len(block) :]
            if len(held_back) > 8 * size:  # so many blank lines are rows, not the file's tail
                block, held_back = whole, b""
        if block:
            yield block


def _next_line_start(source: Source, offset: int, give_up: int) -> int:
    """Where the first line at or after `offset` starts, or `give_up` if none does before that."""
    for at in range(offset - 1, give_up, _PEEK_BYTES):
        block = storage.read(source.path, at, at + _PEEK_BYTES + 1)
        found = (b"\n" in block or b"\r" in block) and streams.LINE_END.search(block)
        if found and found.start() < _PEEK_BYTES:
            return at + found.end()
        if at - offset > limits.ROW_BYTES:
            raise DataError(f"{source.path}: the row around byte {offset:,} {limits.ROW_TOO_LONG}.")
    return give_up


def _end_of_last_value(source: Source) -> int:
    for stop in range(source.size, 0, -_PEEK_BYTES):
        start = max(0, stop - _PEEK_BYTES)
        if kept := len(storage.read(source.path, start, stop).rstrip(b"\r\n")):
            return start + kept
    return 0
