"""From Examples to a published dataset."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from typing import Any

import apache_beam as beam
from apache_beam.io import iobase, tfrecordio

from shardmill import storage
from shardmill.scratch.threads import Tasks
from shardmill.steps import batches, publish, row_accounting, sharding, shuffle
from shardmill.steps.early.shards import early_shards
from shardmill.steps.job import Job
from shardmill.steps.resuming import checkpoints
from shardmill.steps.resuming.reused import reused
from shardmill.steps.row_accounting import RowAccount, as_read
from shardmill.steps.write import StagedShard, write
from shardmill.tally import Tally

from .exchange import Exchange, route_of
from .provenance import Provenance, provenance_of
from .steps import Accumulate, Once, added_up, dealt, each, work


class _ShardWriter(iobase.Writer):
    """One element is one whole shard."""

    def __init__(self, job: Job) -> None:
        self._job, self._tasks = job, Tasks(job.context)
        self._staged: list[StagedShard] = []

    def write(self, shard: sharding.ShardContents) -> None:
        self._staged += self._tasks.start(lambda: [write(self._job, shard, early_shards(self._job).joined(shard))])

    def close(self) -> list[StagedShard]:
        return [*self._staged, *self._tasks.finish()]


class _ShardSink(tfrecordio._TFRecordSink):
    """The stock sink frames record by record in Python, deals them at random, and renames over old shards."""

    def __init__(self, job: Job) -> None:
        super().__init__(job.staged("shard"), beam.coders.BytesCoder(), "", 0, None, "uncompressed")
        self.skip_if_empty = True
        self._job = job

    def initialize_write(self) -> str:
        return self._job.work

    def open_writer(self, init_result: str, uid: str) -> _ShardWriter:
        return _ShardWriter(self._job)

    def pre_finalize(self, init_result: str, writer_results: Any) -> None:
        pass

    def finalize_write(self, init_result: str, writer_results: Iterable[list[StagedShard]], _: Any) -> list[str]:
        with self._job.context.working():
            publish.publish(self._job, chain.from_iterable(writer_results))
        return [self._job.output]


def _assign(job: Job, found: Iterable[shuffle.Block], tallies: list[Tally]) -> Iterator[sharding.ShardContents]:
    earlier, tally = reused(job).staged, Tally()
    (early := early_shards(job)).close()
    job.context.check()
    blocks = [*early.waiting.located(found), *(part for part in earlier if isinstance(part, shuffle.Block))]
    for part in (*tallies, *earlier):
        if isinstance(part, Tally):
            tally.add(part)
    if job.plan.spec.output.shuffle is not None:  # else the records tell as much
        checkpoints.reach(job, checkpoints.BLOCKS, [*blocks, tally])
    return sharding.assign(job, blocks, tally)


def _tallies(job: Job, staged: Any, provenance: Provenance) -> beam.PCollection:
    """A user's transform may drop or repeat a batch, so then the rows are also counted where they were read."""
    if not provenance.has_user_code:
        return staged.Tally
    read = [rows | f"AsRead{number}" >> beam.Map(as_read) for number, rows in enumerate(provenance.reads)]
    by_batch = (
        (*read, staged.RowAccount) | "Accounts" >> beam.Flatten() | beam.Map(_by_batch) | "ByBatch" >> beam.GroupByKey()
    )
    return (staged.Tally, by_batch | "Account" >> each(job, row_accounting.joined)) | "Tallies" >> beam.Flatten()


def _by_batch(account: RowAccount) -> tuple[int, RowAccount]:
    return account.batch, account


def _sweeps(job: Job, _: Any) -> list[str]:
    return publish.sweeps(job)


def _clean_up(job: Job, _: Any) -> list[str]:
    publish.clean_up(job)
    return [job.output]


class WriteShards(tfrecordio.WriteToTFRecord):
    """Writes batches of `Examples` as the job's shards and publishes the dataset. The output is its path."""

    def __init__(self, job: Job) -> None:
        super().__init__(job.staged("shard"))
        self._sink, self._job = _ShardSink(job), job

    def expand(self, examples: beam.PCollection) -> beam.PCollection:
        job, provenance = self._job, provenance_of(examples)
        stager = Accumulate(
            job, partial(shuffle.Stager, route=route_of(examples.pipeline, job), has_user_code=provenance.has_user_code)
        )
        staged = examples | "Stage" >> beam.ParDo(stager).with_outputs("Block", "Sent", "Tally", "RowAccount")
        return self._write(staged.Block, staged.Sent, _tallies(job, staged, provenance))

    def _write(self, found: beam.PCollection, sent: beam.PCollection, tallies: beam.PCollection) -> beam.PCollection:
        job, pipeline = self._job, found.pipeline
        if job.plan.spec.output.shuffle is not None:
            found = sent | "Shuffle" >> Exchange(job, batches.shuffled_blocks, is_kept=True)
        tally = added_up(tallies, job, Tally)
        shards = pipeline | "Assign" >> Once(job, _assign, beam.pvalue.AsIter(found), tally)
        done = super().expand(dealt(job, shards, "Shards"))
        if route_of(pipeline, job).is_by_engine and storage.is_remote(job.scratch):
            sweeps = pipeline | "PlanSweeps" >> Once(job, _sweeps, beam.pvalue.AsList(done))
            done = work("Sweep", job, publish.sweep, sweeps)
        return pipeline | "CleanUp" >> Once(job, _clean_up, beam.pvalue.AsList(done))


class WriteStaged(WriteShards):
    """For what `EncodeBatches` gives, which is in scratch or on its way to the shuffle already."""

    def expand(self, staged: Any) -> beam.PCollection:
        return self._write(*staged)
