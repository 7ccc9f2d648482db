"""Keeps batches in scratch, where parsing or shaping them again would cost more than reading the result."""

import os
import shutil
from collections.abc import Iterator

from shardmill import storage
from shardmill.features import type_of
from shardmill.features.surveyed import SurveyedRows
from shardmill.formats.lines import LinesFormat
from shardmill.plan import recipe, shaping
from shardmill.plan.model import Plan
from shardmill.rows import BATCH_BYTES, Rows
from shardmill.scratch import compact
from shardmill.scratch.files import put
from shardmill.steps import combine, survey
from shardmill.steps.job import Job
from shardmill.steps.numbering import Renumbering

# How much larger a batch may be in scratch than in its file, with a wide margin.
_MOST_GROWTH, _MOST_GROWTH_COMPRESSED = 10, 40


def is_worthwhile(plan: Plan, scratch: str) -> bool:
    """Plain delimited text and typed files are parsed again, which is quicker than writing them out."""
    if not (recipe.needs_rows(plan) or survey.needs_rows(plan) or plan.spec.split.last):
        return False
    only_parses_keys = plan.spec.operators.keys() == {"group"} and plan.spec.split.time is None
    if shaping.is_shaped(plan.spec) and not only_parses_keys:
        return True
    slow = sum(source.size for source in plan.sources if plan.reader.is_slow_to_read(source))
    return 2 * slow > _size(plan) and _has_room(plan, scratch)


def is_for_the_survey(plan: Plan, scratch: str) -> bool:
    """Whether the survey is to keep the batches, with their tokens numbered.

    That spares Encode the parsing and the search for each token, which pays while scratch stays in the page cache.
    """
    spec, features = plan.spec, plan.spec.features.values()
    if not (isinstance(plan.reader, LinesFormat) and survey.needs_rows(plan)):
        return False
    if spec.pack or spec.split.last or "group" in spec.operators:
        return False
    if any(each.take is not None or each.align is not None or type_of(each).opens_files for each in features):
        return False
    if is_worthwhile(plan, scratch):
        return not recipe.needs_rows(plan)  # else Infer comes first, and keeps them as they are
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    has_tokens = any(type_of(each).uses_vocabulary(each) for each in features)
    return has_tokens and 4 * _size(plan) <= memory and _has_room(plan, scratch)


def _size(plan: Plan) -> int:
    return sum(source.size for source in plan.sources)


def _has_room(plan: Plan, scratch: str) -> bool:
    compressed = sum(source.size for source in plan.sources if getattr(source.layout, "compression", None))
    most = _MOST_GROWTH_COMPRESSED * compressed + _MOST_GROWTH * (_size(plan) - compressed)
    return not storage.is_remote(scratch) and shutil.disk_usage(scratch).free > most


def keep(job: Job, rows: Rows) -> Iterator[survey.Kept]:
    yield survey.Kept(put(job.scratch, *compact.packed(rows)))


def read(job: Job, kept: survey.Kept, stage: str, is_last: bool = False) -> Iterator[Rows]:
    """`is_last` if nothing will read it again, not even a retry."""
    rows = compact.unpacked(storage.read(kept.path))
    if is_last:
        storage.store(kept.path).delete(kept.path)
    job.watch.on_progress(stage, len(rows) + len(rows.rejects), BATCH_BYTES)
    yield job.once(_renumbering).with_ids(rows) if isinstance(rows, SurveyedRows) else rows


def _renumbering(job: Job) -> Renumbering:
    fitted = job.once(combine.encoder).fitted
    assert fitted is not None
    return Renumbering(fitted, list(job.recipe.spec.vocabularies), job.watch.threads)
