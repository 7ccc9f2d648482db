"""Keeps batches in scratch, where parsing or shaping them again would cost more than reading the result."""

import shutil
from collections.abc import Iterator

from shardmill import storage
from shardmill.plan import recipe, shaping
from shardmill.plan.model import Plan
from shardmill.rows import BATCH_BYTES, Rows
from shardmill.scratch import compact
from shardmill.scratch.files import put
from shardmill.steps import survey
from shardmill.steps.job import Job

_MOST_GROWTH = 40  # of compressed text, with a wide margin


def is_worthwhile(plan: Plan, scratch: str) -> bool:
    """Plain delimited text and typed files are parsed again, which is quicker than writing them out."""
    if not (recipe.needs_rows(plan) or survey.needs_rows(plan) or plan.spec.split.last):
        return False
    only_parses_keys = plan.spec.operators.keys() == {"group"} and plan.spec.split.time is None
    if shaping.is_shaped(plan.spec) and not only_parses_keys:
        return True
    total = sum(source.size for source in plan.sources)
    slow = sum(source.size for source in plan.sources if plan.reader.is_slow_to_read(source))
    return (
        2 * slow > total and not storage.is_remote(scratch) and shutil.disk_usage(scratch).free > _MOST_GROWTH * total
    )


def keep(job: Job, rows: Rows) -> Iterator[str]:
    yield put(job.scratch, *compact.packed(rows))


def read(job: Job, path: str, stage: str) -> Iterator[Rows]:
    rows = compact.unpacked(storage.read(path))
    job.watch.on_progress(stage, len(rows) + len(rows.rejects), BATCH_BYTES)
    yield rows
