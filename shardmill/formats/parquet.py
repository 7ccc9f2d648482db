"""Parquet, cut between row groups. A row's "line" is its number in the file."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa

from shardmill import limits, storage
from shardmill.errors import DataError
from shardmill.formats.base import Format, Layout, Piece, Source
from shardmill.formats.tables import flat_columns, shape_of
from shardmill.names import distinct
from shardmill.rows import BATCH_CELLS, BATCH_ROWS, Rows, batch_bytes

_PANDAS_INDEX = "__index_level_0__"


class Parquet(Format):
    suffixes = (".parquet", ".pq")
    magic = rb"PAR1[\0-\x1f]"
    has_types = True

    def describe(self, source: Source) -> Layout:
        with _opened(source) as file:
            empty = pa.RecordBatch.from_pylist([], file.schema_arrow)
        columns = _columns(empty)
        if len(columns) > limits.COLUMNS:
            raise DataError(f"{source.shown} {limits.TOO_MANY_COLUMNS}.")
        names = distinct(name.strip() for name, _ in columns)
        shapes = {name: shape_of(cells.type) for name, (_, cells) in zip(names, columns, strict=True)}
        notices = ("left out the unnamed index that pandas saved",) if _PANDAS_INDEX in empty.schema.names else ()
        return Layout(tuple(names), shapes={name: each for name, each in shapes.items() if each != ()}, notices=notices)

    def cut(self, index: int, source: Source, chunk_bytes: int) -> list[tuple[Piece, int]]:
        with _opened(source) as file:
            groups = [file.metadata.row_group(number) for number in range(file.num_row_groups)]
        # Small groups go together, since each piece reads the metadata of all.
        pieces, first, line, rows, size = [], 0, 1, 0, 0
        for past, group in enumerate(groups, 1):
            rows, size = rows + group.num_rows, size + _size_in_memory(group)
            if 2 * size >= chunk_bytes or past == len(groups):
                pieces.append((Piece(index, first, past, line), size))
                first, line, rows, size = past, line + rows, 0, 0
        return pieces

    def read(self, source: Source, piece: Piece) -> Iterator[Rows]:
        line = piece.line
        with _opened(source) as file:
            numbers = range(piece.start, piece.stop or 0)
            batch_rows = min(_batch_rows(file.metadata.row_group(number)) for number in numbers)
            for batch in file.iter_batches(batch_rows, list(numbers), use_threads=False):
                batch.validate(full=True)  # the kernels trust offsets and UTF-8
                columns = dict(zip(source.layout.columns, (cells for _, cells in _columns(batch)), strict=True))
                yield Rows(
                    columns, np.arange(line, line + len(batch)), [source.shown], typed_text=dict.fromkeys(columns, True)
                )
                line += len(batch)


def _columns(batch: pa.RecordBatch) -> list[tuple[str, pa.Array]]:
    named = zip(batch.schema.names, batch.columns, strict=True)
    return [column for name, cells in named if name != _PANDAS_INDEX for column in flat_columns(name, cells)]


def _batch_rows(group: Any) -> int:
    if not group.num_rows:
        return BATCH_ROWS
    by_size = batch_bytes(group.num_columns) * group.num_rows // max(_size_in_memory(group), 1)
    return max(1, min(by_size, BATCH_ROWS, BATCH_CELLS // max(group.num_columns, 1)))


def _size_in_memory(group: Any) -> int:
    """An estimate: encodings can make the stored size far smaller than eight bytes a value."""
    values = sum(group.column(index).num_values for index in range(group.num_columns))
    return max(group.total_byte_size, 8 * values)


@contextmanager
def _opened(source: Source) -> Iterator[Any]:
    import pyarrow.parquet as pq

    with storage.store(source.path).open_read(source.path) as file:
        try:
            yield pq.ParquetFile(file, buffer_size=1 << 18, pre_buffer=False, page_checksum_verification=True)
        except (pa.ArrowException, OSError) as error:
            if getattr(error, "errno", None):
                raise
            cause = str(error).splitlines()[0]
            raise DataError(f"{source.shown} is not a Parquet file, or is damaged: {cause}") from None
