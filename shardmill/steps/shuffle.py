"""Takes Examples to scratch as compressed blocks, through a shuffle if one is asked for."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from shardmill.containers import CONTAINERS, DEFAULT
from shardmill.containers.base import Container, Packed
from shardmill.cuts import cut_at_multiples
from shardmill.kernels.fingerprint import fingerprints, mixed
from shardmill.kernels.strings import Strings
from shardmill.rows import BATCH_BYTES
from shardmill.scratch import partitions, spill
from shardmill.scratch.files import put
from shardmill.scratch.route import Outbox, Route, Sent
from shardmill.steps import checks, rejects, row_accounting
from shardmill.steps.encode import Examples
from shardmill.steps.job import Job
from shardmill.tally import Tally


class Block(NamedTuple):
    split: str
    order: tuple[int, ...]
    checksum: int  # of the records, as the compression's trailer needs it
    examples: int
    record_bytes: int
    shard_bytes: int  # the room that it will take in a shard
    size: int
    path: str
    set_aside: int = 0  # for `checks`: so many of its records follow it in the file

    def packed(self, data: Any) -> Packed:
        return Packed(data, self.checksum, self.record_bytes, self.examples)


Keep = Callable[[str, Any], str]  # takes a split and a block's bytes, and gives their path


def container(job: Job) -> Container:
    output = job.plan.spec.output
    return CONTAINERS[output.container or DEFAULT](output.compression or "gzip", output.compression_level)


def _block(job: Job, split: str, order: tuple[int, ...], frames: Strings, keep: Keep | None = None) -> Block:
    kind = job.once(container)
    data, checksum, record_bytes, examples = packed = kind.pack(frames)
    sample = checks.set_aside(job, split, order, frames)
    path = keep(split, data) if keep and not len(sample) else put(job.scratch, data, sample.joined)
    shard_bytes = kind.shard_bytes(frames, packed)
    return Block(split, order, checksum, examples, record_bytes, shard_bytes, len(data), path, len(sample))


class Stager:
    """Takes a worker's batches one by one."""

    def __init__(self, job: Job, route: Route, has_user_code: bool, keep: Keep | None = None) -> None:
        self._job, self._outbox, self._has_user_code = job, Outbox(route), has_user_code
        self._seed, self._keep = job.plan.spec.output.shuffle, keep

    def add(self, examples: Examples) -> Iterator[Block | Sent | Tally | row_accounting.RowAccount]:
        for split, order, places, frames in examples.records:
            if self._seed is None:
                yield _block(self._job, split, order, frames, self._keep)
            else:
                yield from self._outbox.add(split, mixed(places, self._seed), frames)
        tally = Tally(has_user_code=self._has_user_code)
        tally.add(examples.tally)
        if self._has_user_code and examples.source is not None:
            # What the batch held when it was read is counted from its `RowAccount`, since it may come twice or never.
            tally.rows, tally.blank_rows = Counter(), 0
            written = np.concatenate([np.empty(0, np.int64), *examples.written])
            yield row_accounting.as_encoded(examples.source, written, examples.rejects)
        else:
            rejects.keep(self._job, tally, examples.position, examples.rejects)
        yield tally

    @property
    def is_holding(self) -> bool:
        return self._outbox.is_holding

    def flush(self) -> Iterator[Sent]:
        return self._outbox.flush()


def shuffled_blocks(job: Job, partition: partitions.Partition) -> Iterator[Block]:
    keys, frames = spill.read(job.scratch, partition)
    order = np.argsort(keys)
    # Keys are distinct, since positions are, unless a user's transform made more rows.
    if (np.diff(keys[order]) == 0).any():
        order = np.lexsort((fingerprints(frames), keys))
    frames = frames.take(order)
    for start, stop in cut_at_multiples(np.cumsum(frames.lengths), BATCH_BYTES):
        part = frames.take(np.arange(start, stop)).packed()
        yield _block(job, partition.topic, (*partition.prefix, partition.parts.start, start), part)
