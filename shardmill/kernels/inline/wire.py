"""Writing the fields of protocol buffers, and TFRecord's frames."""

import cython
import numpy as np

if not cython.compiled:
    from shardmill.kernels.inline.crc import masked_crc32c
    from shardmill.kernels.inline.memory import store32, store64
    from shardmill.kernels.inline.types import Bytes, MutableBytes, i64
    from shardmill.kernels.inline.varints import put_varint, varint_size

FRAME_HEADER = cython.declare(cython.const[i64], 12)  # the record's length, and the checksum of that
FRAME_BYTES = cython.declare(cython.const[i64], 16)  # with the record's checksum, which follows it


@cython.cfunc
def _size_crcs(count: i64) -> object:
    sizes: Bytes = np.arange(count, dtype=np.uint64).view(np.uint8)
    return np.array([masked_crc32c(sizes, 8 * size, 8 * size + 8) for size in range(count)], np.uint32)


_SIZE_CRCS = cython.declare(cython.uint[::1], _size_crcs(1024))  # for a short record, that call would be a large part


@cython.cfunc
@cython.inline
@cython.nogil
def field_size(size: i64) -> i64:
    """Of a tag, a length and that many bytes."""
    return 2 + size if size < 0x80 else 1 + varint_size(size) + size


@cython.cfunc
@cython.inline
@cython.nogil
def open_field(out: MutableBytes, at: i64, number: i64, size: i64) -> i64:
    """Writes the tag and the length. Returns where the bytes go."""
    out[at] = number << 3 | 2
    if size >= 0x80:
        return put_varint(out, at + 1, size)
    out[at + 1] = size
    return at + 2


@cython.cfunc
@cython.inline
@cython.nogil
def seal_frame(frames: MutableBytes, start: i64, stop: i64) -> cython.void:
    """Puts the length and the checksums around a record that is in place."""
    size: i64 = stop - start - FRAME_BYTES
    store64(frames, start, size)
    store32(frames, start + 8, _SIZE_CRCS[size] if size < len(_SIZE_CRCS) else masked_crc32c(frames, start, start + 8))
    store32(frames, stop - 4, masked_crc32c(frames, start + FRAME_HEADER, stop - 4))
