"""Write: joins blocks into one staged shard. Only a block that straddles two shards is compressed again."""

import uuid
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from shardmill import storage
from shardmill.containers import block_starts
from shardmill.containers.base import Container, Packed
from shardmill.containers.block_starts import BlockStart
from shardmill.errors import DataError
from shardmill.kernels.records.crc import crc32c, crc_text
from shardmill.kernels.strings import Strings
from shardmill.scratch import files
from shardmill.steps.job import Job
from shardmill.steps.sharding import Part, ShardContents
from shardmill.steps.shuffle import Block, container


class Joined(NamedTuple):
    path: str
    size: int
    crc: int
    starts: list[BlockStart]


class StagedShard(NamedTuple):
    split: str
    entry: dict[str, Any]  # for the manifest
    path: str


def write(job: Job, shard: ShardContents, early: Joined | None = None) -> StagedShard:
    blocks = (packed(job, part) for part in shard.parts)
    path, size, crc, starts = early or join(job, blocks, job.staged(uuid.uuid4().hex), [])
    examples = sum(part.stop - part.start for part in shard.parts)
    job.context.on_progress("Writing", examples, 0)
    entry = {"path": shard.name, "examples": examples, "bytes": size, "crc32c": crc_text(crc), "run": job.plan.run}
    entry["blocks"] = block_starts.as_text(block_starts.thinned(starts, examples, size))
    return StagedShard(shard.split, entry, path)


def join(job: Job, blocks: Iterable[Packed], path: str, starts: list[BlockStart]) -> Joined:
    crc = size = 0

    def contents() -> Iterator[Any]:
        nonlocal crc, size
        for data in job.once(container).join(blocks, starts, path):
            job.context.check()
            yield data
            crc, size = crc32c(data, crc), size + len(data)

    storage.write_large(path, contents())
    return Joined(path, size, crc, starts)


def packed(job: Job, part: Part) -> Packed:
    (block, start, stop), kind = part, job.once(container)
    return block.packed(_read(block)) if part.is_whole else kind.pack(_frames(block, kind).slice(start, stop))


def _read(block: Block) -> bytes:
    path, start, _ = files.place_of(block.path)
    if len(data := storage.read(path, start, start + block.size)) != block.size:
        raise DataError(f"{path}, a scratch file, is damaged. Run the command again.")
    return data


@lru_cache(maxsize=4)  # many small shards can come from one block
def _frames(block: Block, kind: Container) -> Strings:
    return kind.unpack(_read(block), block.examples)
