"""Parquet, cut between row groups."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from itertools import groupby

from shardmill import storage
from shardmill.formats.base import Layout, Piece, Source
from shardmill.formats.columnar import lake_tables, parquet_remote
from shardmill.formats.columnar.downloads import Downloads
from shardmill.formats.columnar.parquet_file import ParquetFile, size_in_memory
from shardmill.formats.columnar.typed import TypedFormat, TypedLayout, damage_told
from shardmill.rows import BATCH_BYTES, Rows
from shardmill.spec.input import Input


@dataclass(frozen=True)
class ParquetLayout(TypedLayout):
    groups: tuple[tuple[int, int], ...] = ()  # each row group's rows, and its size in memory


class Parquet(TypedFormat):
    suffixes = (".parquet", ".pq")
    magic = rb"PAR1[\0-\x1f]"
    current_files = staticmethod(lake_tables.with_current_files)
    check_not_rewritten = staticmethod(lake_tables.check_not_rewritten)

    def __init__(self, options: Input, wanted: frozenset[str] = frozenset()) -> None:
        super().__init__(options, wanted)
        self._remote = parquet_remote.RemoteFiles(Downloads())

    def keep_downloads(self, folder: str, total_bytes: int) -> None:
        self._remote = parquet_remote.RemoteFiles(Downloads(folder, total_bytes))

    def describe(self, source: Source) -> Layout:
        with _opened(source, parquet_remote.footer_only(source)) as file:
            groups = map(file.metadata.row_group, range(file.metadata.num_row_groups))
            sizes = tuple((group.num_rows, size_in_memory(group)) for group in groups)
            return ParquetLayout(**vars(self.layout_of(source, file.schema)), groups=sizes)

    def cut(self, index: int, source: Source, chunk_bytes: int) -> list[tuple[Piece, int]]:
        # Small groups go together, since each piece reads the metadata of all.
        pieces, first, line, rows, size = [], 0, 1, 0, 0
        for past, (own_rows, own_size) in enumerate(source.layout.groups, 1):
            rows, size = rows + own_rows, size + own_size
            if 2 * size >= chunk_bytes or past == len(source.layout.groups):
                pieces.append((Piece(index, first, past, line, rows=rows), size))
                first, line, rows, size = past, line + rows, 0, 0
        return pieces

    def first_pieces(self, source: Source) -> list[Piece]:
        return [piece for piece, _ in self.cut(0, source, 2 * BATCH_BYTES)]

    def read(self, source: Source, piece: Piece) -> Iterator[Rows]:
        line, own = piece.line, range(piece.start, piece.stop or 0)
        with _opened(
            source, self._remote.opened(source, own if len(own) < len(source.layout.groups) else None)
        ) as file:
            numbers = [n for n in own if file.metadata.row_group(n).num_rows]
            for reading, alike in groupby(numbers, file.reading_of):
                groups = list(alike)
                notes = file.lost_nanoseconds(groups, source.shown, line) if reading.int96_unit == "us" else []
                for rows in self.rows_of(source, file.batches(groups, reading), line):
                    yield replace(rows, notes=[*rows.notes, *notes]) if notes else rows
                    line, notes = line + len(rows), []


@contextmanager
def _opened(source: Source, if_remote: AbstractContextManager[parquet_remote.Opened]) -> Iterator[ParquetFile]:
    with damage_told(source, "a Parquet"):
        if storage.is_remote(source.path):
            with if_remote as (stream, metadata):
                yield ParquetFile(stream, metadata)
        else:
            with storage.store(source.path).open_read(source.path) as stream:
                yield ParquetFile(stream)
