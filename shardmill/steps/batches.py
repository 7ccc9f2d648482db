"""The last pass of a conversion. One task takes a batch all the way to scratch, so that it can be recorded whole."""

import hashlib
import pickle
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from shardmill import operators
from shardmill.plan.chunks import Chunk
from shardmill.plan.resolve import input_schema
from shardmill.rows import Rows, chunk_at
from shardmill.scratch.files import discard
from shardmill.scratch.partitions import Partition
from shardmill.scratch.route import Route, Sent
from shardmill.scratch.threads import map_ahead
from shardmill.steps import encode, read, shuffle
from shardmill.steps.early.shards import early_shards
from shardmill.steps.early.turns import Turn
from shardmill.steps.forecast import forecast
from shardmill.steps.job import Job
from shardmill.steps.operating import cache, operate, sort
from shardmill.steps.resuming import checkpoints
from shardmill.steps.resuming.checkpoints import BLOCKS, FIT, TASKS, Batches, Recorder
from shardmill.steps.resuming.reused import BATCH, CUT, SHUFFLE, is_finished, reused

_STAGE = "Encoding"


@dataclass(frozen=True)
class Batch:
    """As it was read, or the parts of it that an earlier pass has cached."""

    turn: Turn
    rows: Rows | None = None
    cached: Sequence[cache.Cached] = ()


class Cut(NamedTuple):
    """One of an assembler's tasks."""

    key: Hashable
    task: Any
    among: int  # so many in all

    @property
    def turn(self) -> Turn:
        return Turn(self.key)


def to_read(job: Job, source: Iterable[Any], *_: object) -> Sequence[Any]:
    """Once all is fitted. `source` has chunks or cached batches."""
    if FIT in job.reached:
        return reused(job).to_read
    checkpoints.reach(job, FIT)
    source, by_chunk = list(source), dict[int, dict[int, list[cache.Cached]]]()
    for each in (each for each in source if isinstance(each, cache.Cached)):
        by_chunk.setdefault(chunk_at(each.batch), {}).setdefault(each.batch, []).append(each)
    if by_chunk and job.identity:
        checkpoints.save(job, Batches(by_chunk))
    tasks = sorted([parts for batches in by_chunk.values() for parts in batches.values()] or source, key=_number_of)
    if not operators.assembler_of(job.plan.spec.operators).waits:
        chunks = [each for each in tasks if isinstance(each, Chunk)] or job.plan.chunks
        early_shards(job).begin(map(_number_of, tasks), partial(forecast, job, chunks))
    return tasks


def _number_of(task: Chunk | list[cache.Cached]) -> int:
    return task.number if isinstance(task, Chunk) else task[0].batch


def batches_of(job: Job, task: Chunk | list[cache.Cached]) -> Iterator[Batch]:
    """Those that no stopped run has encoded."""
    if not isinstance(task, Chunk):
        yield Batch(Turn(_number_of(task)), cached=task)
        return
    positions: list[int] = []
    for rows in read.read(job, task, _STAGE):
        if not is_finished(job, (BATCH, rows.position)):
            yield Batch(Turn(task.number, len(positions), ends_task=False), rows)
        positions.append(rows.position)
    early_shards(job).take(Turn(task.number, len(positions)), [])
    if job.identity:
        checkpoints.save(job, Batches({task.number: dict.fromkeys(positions, ())}))


def to_cut(job: Job, held: Iterable[Any], in_order: Iterable[Any] = ()) -> Sequence[Cut]:
    if {TASKS, BLOCKS} & {*job.reached}:
        return reused(job).to_cut
    tasks = list(encode.tasks(job, held := list(held), in_order))
    # Another attempt may number its tasks otherwise, and its records must not pass for these.
    mark = hashlib.sha256(pickle.dumps(tasks)).digest()[:16] if job.identity else b""
    cuts = [Cut((CUT, mark, number), task, len(tasks)) for number, task in enumerate(tasks)]
    checkpoints.reach(job, TASKS, cuts)
    for stash in (each for each in held if isinstance(each, sort.Stash)):  # a later run goes on from the sorted rows
        discard(job.scratch, stash.path)
    early_shards(job).begin(cut.key for cut in cuts)
    return cuts


class Worker:
    """Takes a thread's batches, or an assembler's tasks, one by one. With `holds`, the assembler waits for them all.

    A cached batch is discarded once it is recorded.
    """

    def __init__(self, job: Job, route: Route, holds: bool = False) -> None:
        self._job, self._holds, self._early = job, holds, early_shards(job)
        self._stager = shuffle.Stager(job, route, False, self._early.waiting.keep)
        self._is_shuffled = job.plan.spec.output.shuffle is not None
        # What is sent through an engine's own shuffle ends with its job.
        self._recorder = Recorder(job, holds or not (self._is_shuffled and route.is_by_engine))
        self._used: list[cache.Cached] = []

    def add(self, task: Batch | Cut) -> Iterator[Any]:
        has_sent, blocks = False, []
        for item in self._recorder.taking(lambda: self._cut(task) if isinstance(task, Cut) else self._encode(task)):
            has_sent |= isinstance(item, Sent)
            blocks += [item] * isinstance(item, shuffle.Block)
            yield item
        self._early.take(task.turn, blocks)
        if has_sent:  # the rest follows at once, or the stager would always hold a part of some task
            yield from self._recorder.taking(self._stager.flush)
        if self._recorder.is_due and not self._stager.is_holding:
            self._record()

    def flush(self) -> Iterator[Any]:
        yield from self._recorder.taking(self._stager.flush)
        self._record()

    def _record(self) -> None:
        record, used, self._used = self._recorder.closed(), self._used, []

        def save(values: list[Any]) -> None:
            self._recorder.save(record._replace(values=values))
            for each in used:
                discard(self._job.scratch, each.path)

        self._early.waiting.once_stored(record.values, save)

    def _encode(self, batch: Batch) -> Iterator[Any]:
        job, count = self._job, 0
        for rows in _operated(job, batch):
            count += len(rows) + len(rows.rejects) + sum(rows.dropped.values())
            if self._holds:
                yield from encode.hold(job, rows)
            else:
                for examples in encode.encode(job, rows):
                    yield from self._stager.add(examples)
        self._recorder.finished((BATCH, batch.cached[0].batch if batch.rows is None else batch.rows.position), count)
        self._used += batch.cached

    def _cut(self, cut: Cut) -> Iterator[Any]:
        """A few rows may give very many examples, which idle threads then help to compress."""
        context, examples = self._job.context, encode.cut(self._job, cut.task)
        at_once = 1 if self._is_shuffled else context.threads // cut.among
        for items in map_ahead(context, at_once, lambda each: list(self._stager.add(each)), examples):
            yield from items
        self._recorder.finished(cut.key)


def _operated(job: Job, batch: Batch) -> Iterator[Rows]:
    kinds = [kind for kind in operators.kinds_in(job.plan.spec) if kind.changes_rows]
    parts = (
        [batch.rows]
        if batch.rows is not None
        else (rows for each in batch.cached for rows in cache.read(job, each, _STAGE))
    )
    is_due = kinds and not (batch.cached and input_schema.is_shaped(job.plan.spec))
    for part in parts:
        for rows in operate.operate(job, part) if is_due or part.halted_at is not None else [part]:
            yield from operate.operate_late(job, rows) if any(kind.is_late for kind in kinds) else [rows]


def shuffled_blocks(job: Job, partition: Partition) -> Iterator[shuffle.Block]:
    if not is_finished(job, key := (SHUFFLE, *partition[:3])):
        recorder = Recorder(job)
        yield from recorder.taking(partial(shuffle.shuffled_blocks, job, partition))
        recorder.finished(key)
        recorder.save(recorder.closed())
