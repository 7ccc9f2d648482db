"""From the plan to batches of rows."""

from functools import partial
from typing import Any

import apache_beam as beam

from shardmill.rows import Rows
from shardmill.steps import read, scan
from shardmill.steps.job import Job
from shardmill.steps.operating import cache
from shardmill.steps.resuming.reused import reused

from .provenance import Provenance, mark, provenance_of
from .steps import Once, deal, dealt, each, work


def _chunk_numbers(job: Job) -> range:
    return range(len(job.plan.chunks))


def _reused_chunks(job: Job) -> Any:
    return reused(job).chunks


def _listed(job: Job, chunks: Any, *_: object) -> Any:
    return chunks


class ScanChunks(beam.PTransform):
    """The job's input as chunks that each start at a row."""

    def __init__(self, job: Job) -> None:
        super().__init__()
        self._job = job

    def expand(self, begin: Any) -> beam.PCollection:
        job = self._job
        if job.reached:
            return begin | "Reuse" >> Once(job, _reused_chunks)
        scans = work("Scan", job, scan.scan, begin | "List" >> Once(job, _chunk_numbers))
        return begin | "AlignCuts" >> Once(job, scan.exact_chunks, beam.pvalue.AsIter(scans))


class ReadRows(beam.PTransform):
    """Batches of raw rows, as `shardmill.rows.Rows`, from a pipeline or from `ScanChunks`.

    With `after`, reading waits for that collection. Rows can then go straight into the step that needed it,
    where otherwise the runner would have to store them all.
    """

    _read_cached: Any = staticmethod(cache.read)

    def __init__(self, job: Job, after: beam.PCollection | None = None, stage: str = "Reading") -> None:
        super().__init__()
        self._job, self._after, self._stage = job, after, stage

    def expand(self, start: Any) -> beam.PCollection:
        chunks = start if isinstance(start, beam.PCollection) else start | ScanChunks(self._job)
        job, provenance = self._job, provenance_of(chunks)
        # `deal` takes side inputs. FnApiRunner stalls at a Flatten after a stage whose main input a later one reads.
        tasks = dealt(job, chunks, "Chunks") if self._after is None else deal("Wait", job, _listed, chunks, self._after)
        reader = self._read_cached if provenance.is_cached else read.read
        rows = tasks | "Read" >> each(job, partial(reader, stage=self._stage), Rows)
        return mark(rows, Provenance((rows,), is_shaped=provenance.is_shaped))


class ReadRowsToCache(ReadRows):
    """For a pass that caches its rows, and so is the last to read an earlier cache."""

    _read_cached = staticmethod(partial(cache.read, is_last=True))
