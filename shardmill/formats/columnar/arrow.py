"""Arrow's file format, which is Feather too, and its stream format, which `save_to_disk` writes."""

import struct
from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO, NamedTuple

import pyarrow as pa

from shardmill.errors import DataError
from shardmill.formats.base import Layout, Piece, Source, even_cuts
from shardmill.formats.columnar import saved
from shardmill.formats.columnar.typed import TypedFormat, opened
from shardmill.rows import Rows

_FILE_MAGIC = b"ARROW1"
_CONTINUATION = b"\xff" * 4
_DICTIONARY_BATCH, _RECORD_BATCH = 2, 3  # kinds of message


class _Message(NamedTuple):
    stop: int
    kind: int
    rows: int


class Arrow(TypedFormat):
    """A piece is a range of a file's record batches, or of a stream's bytes."""

    suffixes = (".arrow", ".arrows", ".feather", ".ipc")
    magic = rb"ARROW1\0\0|FEA1|\xff{4}[\0-\xff]{3}\0"
    saved_files = staticmethod(saved.with_hugging_face_datasets)

    def describe(self, source: Source) -> Layout:
        with opened(source, "an Arrow") as file:
            if file.read(4) == b"FEA1":
                raise DataError(
                    f"{source.shown} is in Feather's version 1, which can't be streamed. Save it again with "
                    "`pyarrow.feather.write_feather`, or with R's `arrow::write_feather`."
                )
            return self.layout_of(source, _reader(file).schema)

    def cut(self, index: int, source: Source, chunk_bytes: int) -> list[tuple[Piece, int]]:
        pieces = []
        if source.size > chunk_bytes:
            with opened(source, "an Arrow") as file:
                cut = _cut_file if _is_file(file) else _cut_stream
                pieces = cut(file, index, source.size, chunk_bytes)
        return pieces if len(pieces) > 1 else super().cut(index, source, chunk_bytes)

    def scan(self, source: Source, piece: Piece) -> int | None:
        """The rows of a piece of a file. Those of a stream were counted as it was cut."""
        if piece.stop is None:
            return None
        with opened(source, "an Arrow") as file:
            if not _is_file(file):
                return None
            try:
                return sum(map(len, _of_file(file, piece, included_fields=[0])))
            except OSError:  # pyarrow 18 can't pick a column from a file in the legacy format
                return sum(map(len, _of_file(file, piece)))

    def align_cuts(self, source: Source, pieces: Sequence[Piece], scans: Sequence[Any]) -> list[Piece]:
        aligned, line = [], 1
        for piece, rows in zip(pieces, scans, strict=True):
            aligned.append(piece if rows is None else piece._replace(line=line, rows=rows))
            line += rows or 0
        return aligned

    def read(self, source: Source, piece: Piece) -> Iterator[Rows]:
        with opened(source, "an Arrow") as file:
            batches = _of_file(file, piece) if _is_file(file) else _of_stream(file, piece, source.size)
            yield from self.rows_of(source, batches, piece.line)


def _is_file(file: BinaryIO) -> bool:
    file.seek(0)
    return file.read(len(_FILE_MAGIC)) == _FILE_MAGIC


def _reader(file: BinaryIO, **options: Any) -> Any:
    is_file = _is_file(file)
    file.seek(0)
    opener = pa.ipc.open_file if is_file else pa.ipc.open_stream
    return opener(_Bounded(file), options=pa.ipc.IpcReadOptions(use_threads=False, **options))


class _Bounded:
    """A file that a damaged length can't make set aside more memory than it has bytes."""

    closed = False

    def __init__(self, file: BinaryIO) -> None:
        self._file, self.seek, self.tell = file, file.seek, file.tell
        self._size = file.seek(0, 2)
        file.seek(0)

    def read(self, size: int = -1) -> bytes:
        return self._file.read(min(size, self._size))


def _of_file(file: BinaryIO, piece: Piece, **options: Any) -> Iterator[pa.RecordBatch]:
    reader = _reader(file, **options)
    return map(reader.get_batch, range(piece.start, reader.num_record_batches if piece.stop is None else piece.stop))


def _of_stream(file: BinaryIO, piece: Piece, size: int) -> Iterator[pa.RecordBatch]:
    reader = _reader(file)  # which has read the schema, and goes on from wherever the file stands
    if piece.start:
        file.seek(piece.start)
    while (last := file.tell()) < (piece.stop or size):
        if (batch := next(reader, None)) is None:
            break
        yield batch
    if piece.stop in (None, size):
        file.seek(last)
        if file.read(9) not in (_CONTINUATION + bytes(4), bytes(4)):
            raise OSError("its stream is cut short, or more bytes follow its end.")


def _cut_file(file: BinaryIO, index: int, size: int, chunk_bytes: int) -> list[tuple[Piece, int]]:
    count = _reader(file).num_record_batches
    cuts = even_cuts(0, count, max(1, count * chunk_bytes // size))
    ranges = zip(cuts, cuts[1:], strict=False)
    return [(Piece(index, start, stop), size * (stop - start) // max(count, 1)) for start, stop in ranges]


def _cut_stream(file: BinaryIO, index: int, size: int, chunk_bytes: int) -> list[tuple[Piece, int]]:
    """No pieces where the batches need dictionaries that come before them."""
    pieces, start, at, line, rows = [], 0, 0, 1, 0
    while message := _message_at(file, at, size):
        if message.kind == _DICTIONARY_BATCH:
            return []
        if rows and message.stop - start > chunk_bytes:
            pieces.append((Piece(index, start, at, line), at - start))
            start, line, rows = at, line + rows, 0
        at, rows = message.stop, rows + message.rows
    return [*pieces, (Piece(index, start, size, line), size - start)]


def _message_at(file: BinaryIO, at: int, size: int) -> _Message | None:
    """From its header alone, since pyarrow would read its body too. None at the end, or at what pyarrow must judge."""
    file.seek(at)
    try:
        mark, length = struct.unpack("<4sI", file.read(8))
        if mark != _CONTINUATION or not 0 < length < size - at:
            return None
        header = file.read(length)
        root = _followed(header, 0)
        kind, body = _number(header, root, 1, "B"), _number(header, root, 3, "Q")
        rows = _number(header, _followed(header, _field(header, root, 2)), 0, "Q") if kind == _RECORD_BATCH else 0
    except struct.error:
        return None
    stop = at + 8 + length + body
    return _Message(stop, kind, rows) if stop < size else None


# A header is a FlatBuffer: a table starts with the distance back to the list of where its fields lie.


def _field(data: bytes, table: int, number: int) -> int:
    """Where a table's field lies, or 0 if it is left out."""
    places = table - struct.unpack_from("<i", data, table)[0]
    if 4 + 2 * number >= struct.unpack_from("<H", data, places)[0]:
        return 0
    (offset,) = struct.unpack_from("<H", data, places + 4 + 2 * number)
    return offset and table + offset


def _number(data: bytes, table: int, number: int, code: str) -> int:
    at = _field(data, table, number)
    return at and struct.unpack_from("<" + code, data, at)[0]


def _followed(data: bytes, at: int) -> int:
    return at + struct.unpack_from("<I", data, at)[0]
