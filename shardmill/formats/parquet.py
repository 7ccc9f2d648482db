"""Parquet, cut between row groups."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import groupby

from shardmill.formats.base import Layout, Piece, Source
from shardmill.formats.parquet_file import ParquetFile, size_in_memory
from shardmill.formats.typed import TypedFormat, opened
from shardmill.rows import Rows


class Parquet(TypedFormat):
    suffixes = (".parquet", ".pq")
    magic = rb"PAR1[\0-\x1f]"

    def describe(self, source: Source) -> Layout:
        with _opened(source) as file:
            return self.layout_of(source, file.schema)

    def cut(self, index: int, source: Source, chunk_bytes: int) -> list[tuple[Piece, int]]:
        with _opened(source) as file:
            groups = [file.metadata.row_group(number) for number in range(file.metadata.num_row_groups)]
        # Small groups go together, since each piece reads the metadata of all.
        pieces, first, line, rows, size = [], 0, 1, 0, 0
        for past, group in enumerate(groups, 1):
            rows, size = rows + group.num_rows, size + size_in_memory(group)
            if 2 * size >= chunk_bytes or past == len(groups):
                pieces.append((Piece(index, first, past, line), size))
                first, line, rows, size = past, line + rows, 0, 0
        return pieces

    def read(self, source: Source, piece: Piece) -> Iterator[Rows]:
        line = piece.line
        with _opened(source) as file:
            numbers = [n for n in range(piece.start, piece.stop or 0) if file.metadata.row_group(n).num_rows]
            for reading, alike in groupby(numbers, file.reading_of):
                groups = list(alike)
                notes = file.lost_nanoseconds(groups, source.shown, line) if reading.int96_unit == "us" else []
                for rows in self.rows_of(source, file.batches(groups, reading), line):
                    yield replace(rows, notes=[*rows.notes, *notes]) if notes else rows
                    line, notes = line + len(rows), []


@contextmanager
def _opened(source: Source) -> Iterator[ParquetFile]:
    with opened(source, "a Parquet") as file:
        yield ParquetFile(file)
