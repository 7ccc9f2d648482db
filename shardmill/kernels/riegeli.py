"""Riegeli's chunks, of which an ArrayRecord file is made. c/riegeli.c describes them."""

from typing import Any, NamedTuple

import numpy as np

from shardmill.errors import DataError
from shardmill.kernels.decode import FRAME_OVERHEAD, Records
from shardmill.kernels.native import kernel
from shardmill.kernels.strings import Strings, offsets_of

_seal_chunk = kernel("seal_chunk", 5)
_write_chunks = kernel("write_chunks", 7)
_place_chunks = kernel("place_chunks", 8)
_walk_chunks = kernel("walk_chunks", 7)
_pick_chunks = kernel("pick_chunks", 6)
_read_sizes = kernel("read_sizes", 4)
_read_entries = kernel("read_entries", 5)
_frame_records = kernel("frame_records", 5)

SPAN, MARKER, HEADER = 1 << 16, 24, 40
_CHUNK_FIELDS = ("count", "decoded_size", "codec", "sizes_start", "sizes_stop", "decoded_sizes", "start", "stop")
_CHUNK = np.dtype([(name, np.int64) for name in _CHUNK_FIELDS])
_UNFINISHED = -1
_FAULTS = {
    -2: "the checksum of its header is wrong",
    -3: "its checksum is wrong",
    -4: "it was written with `transpose`, which Shardmill doesn't read",
    -5: "its group of records is over 2 GB",
}


def sealed(kind: str, data: bytes, count: int = 0, decoded_size: int = 0) -> np.ndarray:
    chunk = np.frombuffer(bytes(HEADER) + data, np.uint8).copy()
    _seal_chunk(chunk, ord(kind), len(data), count, decoded_size)
    return chunk


def chunk_each(records: Records, compressed: Strings) -> np.ndarray:
    """A chunk for each record. `compressed` has each record's zstd frame, or nothing in its place."""
    assert len(compressed) == len(records)
    chunks = np.empty(int((records.stops - records.starts).sum()) + 64 * len(records), np.uint8)
    spans = records.data, records.starts, records.stops, len(records)
    return chunks[: _write_chunks(*spans, compressed.data, compressed.offsets, chunks)]


class Placed(NamedTuple):
    data: np.ndarray  # as the file holds it
    entries: bytes  # for the file's index, end to end
    entry_sizes: bytes  # a byte for each


def place(chunks: Any, position: int, padding: int = 0) -> Placed:
    """`padding` is the most that the chunks can need, to have a byte for each record."""
    size, most = len(chunks), len(chunks) // HEADER
    file = np.zeros(size + padding + ((size + padding) // (SPAN - MARKER) + 3) * MARKER, np.uint8)
    entries, entry_sizes, state = np.empty(32 * most + 8, np.uint8), np.empty(most, np.uint8), np.zeros(2, np.int64)
    written = _place_chunks(chunks, size, position, file, len(file), entries, entry_sizes, state)
    if written < 0:
        raise DataError("A block of records in scratch is damaged. Run the command again.")
    return Placed(file[:written], entries[: state[1]].tobytes(), entry_sizes[: state[0]].tobytes())


class Chunks(NamedTuple):
    """Chunks that have records, and whose checksums are right."""

    data: np.ndarray
    table: np.ndarray  # of `_CHUNK`


class Walked(NamedTuple):
    chunks: Chunks
    consumed: int
    fault: str | None  # what is wrong with the next chunk
    needed: int  # the bytes that the next one takes, as far as is known, if they are not all there


def walk_chunks(data: Any, position: int, most_decoded: int) -> Walked:
    out, table = np.empty(len(data), np.uint8), np.empty(len(data) // HEADER + 1, _CHUNK)
    state = np.zeros(3, np.int64)
    count = _walk_chunks(data, len(data), position, most_decoded, out, table.view(np.int64), state)
    consumed, fault, needed = state.tolist()
    return Walked(Chunks(out, table[:count]), consumed, _FAULTS.get(fault), needed if fault == _UNFINISHED else 0)


def pick_chunks(ranges: Records, positions: np.ndarray) -> Chunks:
    """The chunk at the start of each range, up to the first that is damaged. The ranges lie end to end."""
    offsets, positions = np.append(ranges.starts, len(ranges.data)), np.ascontiguousarray(positions, np.int64)
    assert len(positions) == len(ranges)
    out, table = np.empty(len(ranges.data), np.uint8), np.zeros(len(ranges), _CHUNK)
    return Chunks(out, table[: _pick_chunks(ranges.data, offsets, positions, len(ranges), out, table.view(np.int64))])


def read_sizes(data: Any, count: int) -> np.ndarray | None:
    sizes = np.empty(count, np.int64)
    return None if _read_sizes(data, len(data), count, sizes) < 0 else sizes


def read_entries(messages: Records) -> np.ndarray | None:
    """A row of the first three fields of each, which are numbers."""
    fields = np.zeros((len(messages), 3), np.int64)
    return None if _read_entries(messages.data, messages.starts, messages.stops, len(messages), fields) < 0 else fields


def framed(records: Records) -> Strings:
    offsets = offsets_of(records.stops - records.starts + FRAME_OVERHEAD)
    frames = np.empty(offsets[-1], np.uint8)
    _frame_records(records.data, records.starts, records.stops, len(records), frames)
    return Strings(offsets, frames)
