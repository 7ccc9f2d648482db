"""Compresses blocks one by one, in a form that joins into a single gzip or zlib stream.

A block is raw deflate data that ends on a byte. A shard is a header, blocks, and a trailer with their checksum.
TensorFlow silently stops after the first of several zlib streams, so whole streams can't simply be joined.
"""

import struct
from collections.abc import Callable
from typing import Any, NamedTuple

from isal import isal_zlib
from zlib_ng import zlib_ng

_RAW = -15
_LAST_BLOCK = b"\x03\x00"
_SEARCHING_LEVEL = 3
_TRIAL_BYTES = 32 << 10


def _level_by_trial(records: Any) -> int | None:
    """A level of zlib-ng's, or None for ISA-L, which is several times as fast and on ids and floats as small."""
    start = max(0, len(records) - _TRIAL_BYTES) // 2
    trial = memoryview(records)[start : start + _TRIAL_BYTES]
    quick = len(isal_zlib.compress(trial, 1))
    if quick > 0.95 * _TRIAL_BYTES:  # images, which are compressed already
        return 0
    return _SEARCHING_LEVEL if quick > 1.08 * len(zlib_ng.compress(trial, _SEARCHING_LEVEL)) else None


def _join_adler32(first: int, second: int, second_size: int) -> int:
    low = (first & 0xFFFF) + (second & 0xFFFF) - 1
    high = (first >> 16) + (second >> 16) + second_size * ((first & 0xFFFF) - 1)
    return high % 65521 << 16 | low % 65521


class Codec(NamedTuple):
    suffix: str
    header: bytes
    checksum: Callable[[Any], int]
    join_checksums: Callable[[int, int, int], int]
    trailer: Callable[[int, int], bytes]  # from the checksum and the size of all the records

    def compress(self, records: Any, level: int | None = None) -> Any:
        """`level` is zlib's. With none, the block's content chooses."""
        if not self.header:
            return records
        if level is None:
            level = _level_by_trial(records)
        compressor = isal_zlib.compressobj(1, wbits=_RAW) if level is None else zlib_ng.compressobj(level, wbits=_RAW)
        return compressor.compress(records) + compressor.flush(zlib_ng.Z_SYNC_FLUSH)

    def decompress(self, block: bytes) -> bytes:
        return isal_zlib.decompress(block + _LAST_BLOCK, _RAW) if self.header else block


CODECS = {
    "gzip": Codec(
        ".tfrecord.gz",
        b"\x1f\x8b\x08\0\0\0\0\0\0\xff",  # with no time, so that every run writes the same bytes
        isal_zlib.crc32,
        isal_zlib.crc32_combine,
        lambda checksum, size: _LAST_BLOCK + struct.pack("<II", checksum, size % 2**32),
    ),
    "zlib": Codec(
        ".tfrecord.zz",
        b"\x78\x01",
        isal_zlib.adler32,
        _join_adler32,
        lambda checksum, _: _LAST_BLOCK + struct.pack(">I", checksum),
    ),
    "none": Codec(".tfrecord", b"", lambda _: 0, lambda *_: 0, lambda *_: b""),
}
