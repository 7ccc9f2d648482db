"""TFRecord shards: framed records, plain or in one gzip or zlib stream."""

from collections.abc import Iterable, Iterator
from typing import Any, cast

from shardmill.containers.base import Container, Packed
from shardmill.containers.block_starts import FIRST, BlockStart
from shardmill.containers.compression import CODECS
from shardmill.containers.tfrecord_blocks import BlockFinder, TFRecordBlocks
from shardmill.containers.tfrecord_file import TFRecordFile
from shardmill.containers.tfrecord_frames import Deflated
from shardmill.kernels.records.encode import locate_frames
from shardmill.kernels.strings import Strings


class TFRecord(Container):
    compressions = ("gzip", "zlib", "none")
    keeps_blocks = True

    @property
    def suffix(self) -> str:
        return CODECS[self.compression].suffix

    def pack(self, frames: Strings) -> Packed:
        codec, records = CODECS[self.compression], frames.joined
        is_done = isinstance(frames, Deflated) and codec.header and self.level is None
        data = cast(Deflated, frames).block if is_done else codec.compress(frames, self.level)
        return Packed(data, codec.checksum(records), len(records), len(frames))

    def unpack(self, data: bytes, count: int) -> Strings:
        return locate_frames(CODECS[self.compression].decompress(data), count)

    def join(self, blocks: Iterable[Packed], starts: list[BlockStart], path: str) -> Iterator[Any]:
        codec = CODECS[self.compression]
        checksum, record_bytes = codec.checksum(b""), 0
        start = BlockStart(0, len(codec.header))
        yield codec.header
        for block in blocks:
            starts.append(start)
            start = BlockStart(start.example + block.examples, start.byte + len(block.data))
            yield block.data
            checksum = codec.join_checksums(checksum, block.checksum, block.record_bytes)
            record_bytes += block.record_bytes
        yield codec.trailer(checksum, record_bytes)

    def open(self, path: str) -> TFRecordFile:
        return TFRecordFile(path, self.compression)

    def open_blocks(self, path: str, start: BlockStart, stop: int) -> TFRecordBlocks:
        return TFRecordBlocks(path, self.compression, start, stop)

    def find_blocks(self, path: str, size: int) -> list[BlockStart]:
        return BlockFinder(path, self.compression, FIRST, size).starts()
