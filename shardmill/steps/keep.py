"""Keeps shaped batches in scratch, where running the operators again would cost more than reading their result."""

import pickle
from collections.abc import Iterator

from shardmill import storage
from shardmill.plan import recipe, shaping
from shardmill.plan.model import Plan
from shardmill.rows import BATCH_BYTES, Rows
from shardmill.scratch.files import put
from shardmill.steps import survey
from shardmill.steps.job import Job


def is_worthwhile(plan: Plan) -> bool:
    """Whether more than one pass takes the stream."""
    return shaping.is_shaped(plan.spec) and (
        recipe.needs_rows(plan) or survey.needs_rows(plan) or bool(plan.spec.split.last)
    )


def keep(job: Job, rows: Rows) -> Iterator[str]:
    yield put(job.scratch, pickle.dumps(rows, pickle.HIGHEST_PROTOCOL))


def read(job: Job, path: str, stage: str) -> Iterator[Rows]:
    rows = pickle.loads(storage.read(path))
    job.watch.on_progress(stage, len(rows), BATCH_BYTES)
    yield rows
