"""What every container provides."""

from collections.abc import Iterable, Iterator
from typing import Any, ClassVar, NamedTuple, Protocol

from shardmill.containers.block_starts import BlockStart
from shardmill.kernels.records.decode import Records
from shardmill.kernels.strings import Strings


class Packed(NamedTuple):
    """The bytes of a block: records that were compressed together, on whichever worker encoded them."""

    data: Any
    checksum: int  # of the records, if the shard's trailer needs one
    record_bytes: int
    examples: int


class ShardFile(Protocol):
    """Gives a shard's records. Once it has given all, these describe the whole file."""

    size: int
    crc32c: int
    count: int

    def __iter__(self) -> Iterator[Records]: ...


class Container:
    compressions: ClassVar[tuple[str, ...]]  # the first is the default
    has_index: ClassVar[bool] = False  # any record can be read alone
    keeps_blocks: ClassVar[bool] = False  # a shard holds their bytes as they are, and `join` adds each start in turn

    def __init__(self, compression: str, level: int | None = None) -> None:
        self.compression, self.level = compression, level

    @property
    def suffix(self) -> str:
        raise NotImplementedError

    def pack(self, frames: Strings) -> Packed:
        raise NotImplementedError

    def unpack(self, data: bytes, count: int) -> Strings:
        """The frames of a block that has to be cut."""
        raise NotImplementedError

    def shard_bytes(self, frames: Strings, packed: Packed) -> int:
        """The room that a block will take in a shard."""
        return len(packed.data)

    def join(self, blocks: Iterable[Packed], starts: list[BlockStart], path: str) -> Iterator[Any]:
        """The bytes of the shard that goes to `path`, part by part. `starts` gets where reading can start."""
        raise NotImplementedError

    def open(self, path: str) -> ShardFile:
        raise NotImplementedError

    def open_blocks(self, path: str, start: BlockStart, stop: int) -> Iterable[Records]:
        """The records from a block's start to the byte at which another starts, or at which the shard ends."""
        raise NotImplementedError

    def find_blocks(self, path: str, size: int) -> Iterable[BlockStart]:
        """Where `open_blocks` can start in a shard."""
        raise NotImplementedError
