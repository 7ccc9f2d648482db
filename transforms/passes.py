"""The rows for one pass after another."""

import apache_beam as beam

from shardmill.plan import shaping
from shardmill.steps import keep
from shardmill.steps.job import Job

from .operate import operated
from .read import ReadRows
from .steps import each
from .trail import Trail, marked, trail_of


class _Shape(beam.PTransform):
    def __init__(self, job: Job) -> None:
        super().__init__()
        self._job = job

    def expand(self, rows: beam.PCollection) -> beam.PCollection:
        shaped = operated(self._job, rows)
        return marked(shaped, trail_of(shaped)._replace(is_shaped=True))


class Passes:
    """Where that is cheaper than reading again, the first pass also keeps its batches for the others."""

    def __init__(self, chunks: beam.PCollection, job: Job) -> None:
        self._source, self._job, self._is_to_keep = chunks, job, keep.is_worthwhile(job.plan, job.scratch)

    def rows(self, label: str, stage: str, after: beam.PCollection | None) -> beam.PCollection:
        job, is_shaped = self._job, shaping.is_shaped(self._job.plan.spec)
        rows = self._source | label >> ReadRows(job, after, stage)
        if self._is_to_keep:
            rows = rows | "Shape" >> _Shape(job) if is_shaped else rows
            self._source = marked(rows | "Keep" >> each(job, keep.keep), Trail((), is_shaped=is_shaped, is_kept=True))
            self._is_to_keep = False
        return rows
