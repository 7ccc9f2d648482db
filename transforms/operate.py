"""From rows as they were read to the stream that inference, fitting and encoding take."""

import apache_beam as beam

from shardmill import operators
from shardmill.rows import Rows
from shardmill.steps import admit, operate
from shardmill.steps.job import Job

from .steps import each
from .trail import marked, trail_of


def admitted(job: Job, rows: beam.PCollection) -> beam.PCollection:
    """The rows, checked if they come from a user's transform."""
    if (trail := trail_of(rows)).is_checked:
        return rows
    return marked(rows | "Admit" >> each(job, admit.admit, Rows), trail._replace(is_checked=True))


def operated(job: Job, rows: beam.PCollection) -> beam.PCollection:
    rows = admitted(job, rows)
    if not operators.any_in(job.plan.spec):
        return rows
    return marked(rows | "Operate" >> each(job, operate.operate, Rows), trail_of(rows))
