"""From rows as they were read to the stream that inference, fitting and encoding take."""

from functools import partial

import apache_beam as beam

from shardmill import operators
from shardmill.errors import UsageError
from shardmill.rows import Rows
from shardmill.steps import admit, operate
from shardmill.steps.job import Job

from .exchange import Exchange, route_of
from .steps import Accumulate, each
from .trail import marked, trail_of


def admitted(job: Job, rows: beam.PCollection) -> beam.PCollection:
    """The rows, checked if they come from a user's transform."""
    if (trail := trail_of(rows)).is_checked:
        return rows
    return marked(rows | "Admit" >> each(job, admit.admit, Rows), trail._replace(is_checked=True))


def operated(job: Job, rows: beam.PCollection) -> beam.PCollection:
    rows = admitted(job, rows)
    if "group" in job.plan.spec.operators and trail_of(rows).has_user_code:
        raise UsageError("`group` can't follow a transform of your own, which may give one batch twice.")
    if trail_of(rows).is_shaped or not operators.any_in(job.plan.spec):
        return rows
    return marked(rows | "Operate" >> each(job, operate.operate, Rows), trail_of(rows))


class FindLastRows(beam.PTransform):
    """Decides which rows `split.last` holds out. The verdicts go to scratch, and the output says they are there."""

    def __init__(self, job: Job) -> None:
        super().__init__()
        self._job = job

    def expand(self, rows: beam.PCollection) -> beam.PCollection:
        from .group import last_rows

        return last_rows(self._job, operated(self._job, rows))


def divided(job: Job, rows: beam.PCollection) -> beam.PCollection:
    """As `operated`, and in the splits that `split.last` gives."""
    if not job.plan.spec.split.last:
        return operated(job, rows)
    from .group import held_out

    return held_out(job, operated(job, rows))


class FindDuplicates(beam.PTransform):
    """Decides which rows `unique` keeps. The verdicts go to scratch, and the output says they are there."""

    def __init__(self, job: Job) -> None:
        super().__init__()
        self._job = job

    def expand(self, rows: beam.PCollection) -> beam.PCollection:
        job, route = self._job, route_of(rows.pipeline, self._job)
        if trail_of(rows).has_user_code:
            raise UsageError("`unique` can't follow a transform of your own, which may give one batch twice.")
        keys = rows | "Keys" >> beam.ParDo(Accumulate(job, partial(operate.KeySender, route=route))).with_outputs(
            "Sent"
        )
        verdicts = keys.Sent | "Judge" >> Exchange(job, partial(operate.judge, route=route))
        return verdicts | "Save" >> Exchange(job, operate.save_verdicts)
