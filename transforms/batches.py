"""The command's own last pass, which a later run can go on from. No user's transform can stand within it."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import apache_beam as beam

from shardmill.operators import assembler_of
from shardmill.scratch.route import Sent
from shardmill.steps import batches
from shardmill.steps.job import Job
from shardmill.steps.resuming import checkpoints
from shardmill.steps.resuming.reused import reused
from shardmill.tally import Tally

from .encode import RowCounters, assemble
from .exchange import route_of
from .steps import Accumulate, Once, waits_for, work


def _reach(job: Job, *_: object, name: str) -> list[str]:
    checkpoints.reach(job, name)
    return ["done"]


def milestone(job: Job, name: str, done: beam.PCollection) -> beam.PCollection:
    """As `done`, once the run has written that down."""
    if not job.identity:
        return done
    return done.pipeline | f"Keep{name}" >> Once(job, partial(_reach, name=name), *waits_for(done))


class _Hold(Accumulate):
    def _output(self, item: Any) -> Any:
        return item


class _Stage(Accumulate):
    def __init__(self, job: Job, function: Callable[..., Any]) -> None:
        super().__init__(job, function)
        self._counters = RowCounters()

    def _output(self, item: Any) -> Any:
        if isinstance(item, Tally):
            self._counters.add(item)
        return super()._output(item)


def _held(job: Job) -> Iterable[Any]:
    return reused(job).held


def _sent(job: Job) -> Iterable[Sent]:
    return (each for each in reused(job).staged if isinstance(each, Sent))


class EncodeBatches(beam.PTransform):
    """From chunks or cached batches, once all is `fitted`, to blocks, entries for the shuffle, and tallies."""

    def __init__(self, job: Job, fitted: beam.PCollection | None) -> None:
        super().__init__()
        self._job, self._fitted = job, fitted

    def expand(self, source: beam.PCollection) -> Any:
        job, pipeline, assembler = self._job, source.pipeline, assembler_of(self._job.plan.spec.operators)
        worker = partial(batches.Worker, route=route_of(pipeline, job))
        listing = Once(job, batches.to_read, beam.pvalue.AsIter(source), *waits_for(self._fitted))
        tasks = work("Read", job, batches.batches_of, pipeline | "List" >> listing, batches.Batch)
        if assembler.waits:
            holder = beam.ParDo(_Hold(job, partial(worker, holds=True))).with_output_types(Any)
            held = self._with_reused(tasks | "EncodeRows" >> holder, "Held", _held)
            tasks = assemble(job, held, batches.to_cut)
        staged = tasks | "Encode" >> beam.ParDo(_Stage(job, worker)).with_outputs("Block", "Sent", "Tally")
        is_shuffled = job.plan.spec.output.shuffle is not None
        return staged.Block, self._with_reused(staged.Sent, "Sent", _sent) if is_shuffled else staged.Sent, staged.Tally

    def _with_reused(self, own: beam.PCollection, name: str, earlier: Callable[[Job], Any]) -> beam.PCollection:
        if checkpoints.FIT not in self._job.reached:
            return own
        return (own, own.pipeline | f"Reuse{name}" >> Once(self._job, earlier)) | f"All{name}" >> beam.Flatten()
