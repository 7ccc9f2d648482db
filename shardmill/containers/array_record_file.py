"""One ArrayRecord file, from any tool: its records in order, or by their numbers."""

from collections.abc import Iterator
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import pyarrow as pa

from shardmill import storage
from shardmill.containers.tfrecord_file import BLOCK_BYTES
from shardmill.errors import DataError
from shardmill.kernels import riegeli
from shardmill.kernels.crc import crc32c
from shardmill.kernels.decode import Records
from shardmill.kernels.riegeli import MARKER, SPAN, Chunks
from shardmill.kernels.strings import offsets_of

SIGNATURE = bytes.fromhex("83af70d10d884a3f")  # the first bytes of every Riegeli file
MAGIC = 0x71930E704FDAE05E  # which tells an ArrayRecord file from other Riegeli files
_CODECS = {ord("z"): "zstd", ord("b"): "brotli", ord("s"): "snappy"}
_MOST_DECODED = 4 * BLOCK_BYTES


class Index(NamedTuple):
    """Each has one more number than there are chunks."""

    positions: np.ndarray  # of the chunks, and last of the index itself
    firsts: np.ndarray  # the number of each chunk's first record


class ArrayRecordFile:
    """As `TFRecordFile`. A part of the file starts and stops where chunks do."""

    def __init__(
        self, path: str, *, start: int = 0, stop: int | None = None, before: int = 0, longest: int | None = None
    ) -> None:
        self.path = path
        self._start, self._stop, self._before, self._longest = start, stop, before, longest
        self.size = self.crc32c = self.count = 0

    def __iter__(self) -> Iterator[Records]:
        self.size = self.crc32c = self.count = 0
        index_position, size = _locate_index(self.path)
        with storage.store(self.path).open_read(self.path) as file:
            file.seek(self._start)
            for chunks in self._chunks(file, index_position if self._stop is None else min(self._stop, index_position)):
                records = records_of(chunks, self.path)
                self._check_lengths(records)
                self.count += len(records)
                yield records
            if self._stop is None:
                for _ in self._chunks(file, size):  # the index is checked too
                    pass

    def _chunks(self, file: BinaryIO, stop: int) -> Iterator[Chunks]:
        position, data, needed = self._start + self.size, memoryview(b""), 0
        while position < stop:
            if len(data) < max(needed, 1):
                more = file.read(min(max(BLOCK_BYTES, needed - len(data)), stop - position - len(data)))
                if not more:
                    raise DataError(f"{self.path} is cut short, inside record {self._before + self.count + 1:,}.")
                self.size, self.crc32c = self.size + len(more), crc32c(more, self.crc32c)
                data = memoryview(b"".join([data, more]))
            chunks, consumed, fault, needed = riegeli.walk_chunks(data, position, _MOST_DECODED)
            if len(chunks.table):
                yield chunks
            if fault:
                how = "is damaged" if "checksum" in fault else "can't be read"
                raise DataError(f"{self.path} {how} at record {self._before + self.count + 1:,}: {fault}.")
            position, data = position + consumed, data[consumed:]

    def _check_lengths(self, records: Records) -> None:
        if self._longest and len(too_long := np.flatnonzero(records.stops - records.starts > self._longest)):
            number = self._before + self.count + too_long[0] + 1
            raise DataError(f"{self.path}: record {number:,} is longer than the limit of {self._longest >> 20} MB.")


def chunk_after(path: str, position: int) -> int:
    """Where the first chunk starts from the next multiple of 64 KB on. The marker there tells, without the index."""
    position += -position % SPAN
    marker = storage.read(path, position, position + MARKER)
    behind, ahead = (int.from_bytes(marker[at : at + 8], "little") for at in (8, 16))
    return position + ahead if behind else position


def read_index(path: str) -> Index:
    position, size = _locate_index(path)
    messages = _first_chunk(path, position, size - SPAN)
    if messages is None or (entries := riegeli.read_entries(messages[1:])) is None:
        raise DataError(f"{path} is damaged: its index is bad.")
    index = Index(np.append(entries[:, 0], position), offsets_of(entries[:, 2]))
    if index.positions[0] < 0 or (np.diff(index.positions) <= 0).any() or (entries[:, 2] < 0).any():
        raise DataError(f"{path} is damaged: its index is out of order.")
    return index


def records_of(chunks: Chunks, path: str) -> Records:
    data, table = chunks
    try:
        values = _values(chunks)
        if (table["count"] == 1).all():
            return values
        starts, stops = [], []
        for chunk, start in zip(table, values.starts, strict=True):
            stored = data[chunk["sizes_start"] : chunk["sizes_stop"]]
            sizes = riegeli.read_sizes(_decompressed(stored, chunk["codec"], chunk["decoded_sizes"]), chunk["count"])
            if sizes is None or sizes.sum() != chunk["decoded_size"]:
                raise ValueError("its records' sizes don't add up")
            starts.append((offsets := start + offsets_of(sizes))[:-1])
            stops.append(offsets[1:])
    except (OSError, ValueError) as error:
        raise DataError(f"{path} is damaged: a group of its records can't be decoded ({error}).") from None
    return Records(values.data, np.concatenate(starts), np.concatenate(stops))


def _values(chunks: Chunks) -> Records:
    """Each chunk's records, end to end."""
    data, table = chunks
    stored = Records(data, table["start"].copy(), table["stop"].copy())
    if not table["codec"].any():
        return stored
    is_zstd, sizes = table["codec"] == ord("z"), table["decoded_size"]
    is_other = ~is_zstd & (table["codec"] != 0)
    # Frames of zstd can be joined, so one call takes them all.
    parts = [stored[~is_zstd & ~is_other].packed().data]
    parts += [_decompressed(stored[is_zstd].packed().data, ord("z"), sizes[is_zstd].sum())] if is_zstd.any() else []
    parts += [_decompressed(data[c["start"] : c["stop"]], c["codec"], c["decoded_size"]) for c in table[is_other]]
    order, starts = np.argsort(is_zstd + 2 * is_other, kind="stable"), np.empty(len(table), np.int64)
    starts[order] = offsets_of(sizes[order])[:-1]
    return Records(np.concatenate(parts), starts, starts + sizes)


def _decompressed(data: np.ndarray, codec: int, size: Any) -> np.ndarray:
    if not codec:
        return data
    if codec not in _CODECS:
        raise ValueError("its compression is unknown")
    return np.frombuffer(pa.decompress(data, int(size), _CODECS[codec]), np.uint8)


def _locate_index(path: str) -> tuple[int, int]:
    """The index's position, which the file's last 64 KB give, and the file's size."""
    if (info := storage.stat(path)) is None:
        raise DataError(f"{path} is missing.")
    if info.size >= 2 * SPAN and info.size % SPAN == 0:
        messages = _first_chunk(path, info.size - SPAN, info.size - SPAN + 1024)
        if messages is not None and (fields := riegeli.read_entries(messages[:1])) is not None:
            position, magic, _ = fields[0].tolist()
            if magic == MAGIC and 0 < position < info.size - SPAN:
                return position, info.size
    raise DataError(f"{path} is cut short or damaged: it doesn't end as an ArrayRecord file does, with an index.")


def _first_chunk(path: str, start: int, stop: int) -> Records | None:
    chunks = riegeli.walk_chunks(storage.read(path, start, stop), start, 1).chunks
    return records_of(chunks, path) if len(chunks.table) else None
