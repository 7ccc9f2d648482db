"""Declare: learns from every row what the operators must know of the input's columns."""

from shardmill.fitting.evidence import Evidence, examine
from shardmill.plan import recipe, shaping
from shardmill.rows import Rows
from shardmill.steps import infer, rejects
from shardmill.steps.job import Job


def gather(job: Job, rows: Rows, has_user_code: bool) -> Evidence:
    rejects.check_batch(job, rows.rejects)
    columns = {name: examine(rows, name, place, None, ()) for place, name in enumerate(rows.columns)}
    return Evidence(columns, rows=len(rows))


def conclude(job: Job, evidence: Evidence | None, has_user_code: bool = False) -> None:
    """`evidence` is None where the headers tell enough. The recipe follows at once, if it needs no row either."""
    shaping.SHAPING.save(job.scratch, shaping.resolve(job.plan, evidence, has_user_code))
    if not recipe.needs_rows(job.plan) and not job.plan.expected:
        infer.conclude(job, None)
