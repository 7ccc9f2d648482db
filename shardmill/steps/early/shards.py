"""The threads that write a run's shards early."""

import math
import threading
import uuid
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from queue import SimpleQueue

from shardmill import storage
from shardmill.containers.base import Packed
from shardmill.containers.block_starts import BlockStart
from shardmill.steps import shuffle, write
from shardmill.steps.early import guess
from shardmill.steps.early.turns import InTurn, Turn
from shardmill.steps.early.waiting import WaitingBlocks
from shardmill.steps.forecast import Forecast
from shardmill.steps.job import Job
from shardmill.steps.sharding import Part, ShardContents
from shardmill.steps.shuffle import Block

_MOST_SPLITS = 8
REPEATED_BYTES, _ONCE_FOR_A_REPEAT = 32 << 20, 8  # so many may be written twice, and one more for so many written once


class EarlyShards:
    """It does nothing until it has begun, nor in a run that does not allow it."""

    def __init__(self, job: Job) -> None:
        self.waiting = WaitingBlocks(job.scratch)
        self._job, self._lock, self._in_turn = job, threading.Lock(), InTurn(())
        self._queues: dict[str, SimpleQueue[Block | None]] = {}  # of the splits that are being written
        self._may_repeat: float = REPEATED_BYTES
        self._writers: list[threading.Thread] = []
        self._shards: dict[Hashable, write.Joined] = {}

    def begin(self, tasks: Iterable[Hashable], forecast: Callable[[], Forecast] = dict) -> None:
        """`tasks` are in the order of their blocks."""
        job = self._job
        if not _is_possible(job):
            return
        self._in_turn, by_split = InTurn(tasks), forecast()
        self.waiting = WaitingBlocks(job.scratch, job.resolved.splits, job.context.threads)
        for split in job.resolved.splits:
            self._queues[split] = queue = SimpleQueue[Block | None]()
            shards = guess.shards(job, iter(queue.get, None), by_split.get(split, Counter()), self._in_turn)
            writer = threading.Thread(target=self._write, name="shardmill-early", args=(split, shards), daemon=True)
            writer.start()
            self._writers.append(writer)

    def take(self, turn: Turn, blocks: list[Block]) -> None:
        with self._lock:
            for block in self._in_turn.add(turn, blocks) if self._queues else ():
                if block.split in self._queues:
                    self._queues[block.split].put(block)

    def close(self) -> None:
        """Once no task is at work. Every block is then on the disk."""
        with self._lock:
            queues, self._queues = self._queues, {}
        for queue in queues.values():
            queue.put(None)
        while self._writers:
            self._writers.pop().join()

    def joined(self, shard: ShardContents) -> write.Joined | None:
        return self._shards.get(_key(shard.parts))

    def _write(self, split: str, shards: Iterator[Iterator[Part]]) -> None:
        with self._stopping_the_run():
            for parts in map(self._while_worthwhile, shards):
                if (first := next(parts, None)) is None:
                    break
                self._write_shard(chain([first], parts))
        with self._lock:
            self._queues.pop(split, None)
        with self._stopping_the_run():
            self.waiting.close(split)

    def _while_worthwhile(self, parts: Iterator[Part]) -> Iterator[Part]:
        """A block that is in scratch already is written twice. A wrong guess would make that three times."""
        for part in parts:
            is_once = part.is_whole and self.waiting.data_of(part.block) is not None
            with self._lock:
                self._may_repeat += part.block.size // _ONCE_FOR_A_REPEAT if is_once else -part.block.size
                if self._may_repeat < 0:
                    self._may_repeat = -math.inf
                    return
            yield part

    def _write_shard(self, parts: Iterator[Part]) -> None:
        job, taken, starts = self._job, list[Part](), list[BlockStart]()
        path = job.staged(f"early-{uuid.uuid4().hex}")

        def blocks() -> Iterator[Packed]:
            for part in parts:
                taken.append(part)
                if part.is_whole and (data := self.waiting.data_of(part.block)) is not None:
                    yield part.block.packed(data)
                    self.waiting.move(part.block, path, starts[-1].byte)
                else:
                    self.waiting.to_scratch(part.block.path)
                    yield write.packed(job, part)

        joined = write.join(job, blocks(), path, starts)
        self._shards[_key(taken)] = joined

    @contextmanager
    def _stopping_the_run(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._job.context.stop(error)


def early_shards(job: Job) -> EarlyShards:
    return job.once(EarlyShards)


def _is_possible(job: Job) -> bool:
    spec = job.plan.spec
    return (
        job.context.is_only_worker
        and job.work == job.scratch
        and not storage.is_remote(job.work)
        and not (job.context.may_repeat_tasks or job.reached)
        and spec.output.shuffle is None
        and job.once(shuffle.container).keeps_blocks
        and not spec.checks  # whose sample of a block follows it in its file
        and len(job.resolved.splits) <= _MOST_SPLITS
    )


def _key(parts: Iterable[Part]) -> Hashable:
    """The same wherever the blocks lie."""
    return tuple(part._replace(block=part.block._replace(path="")) for part in parts)
