"""Infer: gathers what every row says about its columns, and resolves the spec from that."""

from collections.abc import Iterator
from dataclasses import replace

from shardmill.features import type_of
from shardmill.features.cells import Faults
from shardmill.features.numbers import given_style
from shardmill.fitting.evidence import Evidence, Question, examine
from shardmill.names import Names
from shardmill.operators.split import divide
from shardmill.plan import recipe
from shardmill.plan.model import Plan
from shardmill.rows import Rows
from shardmill.scratch.files import Slot
from shardmill.spec.feature import Feature
from shardmill.steps import rejects
from shardmill.steps.job import Job

EVIDENCE = Slot[Evidence]("evidence")  # for `shardmill infer` to comment on


def _questions(job: Job) -> dict[str, Question] | None:
    return recipe.questions(job.plan)


def gather(job: Job, rows: Rows) -> Iterator[Evidence]:
    plan = job.plan
    rejects.check_batch(job, rows.rejects)
    asked = job.once(_questions)
    evidence = Evidence(rows=len(rows))
    for place, name in enumerate(rows.columns):
        question = _question_for_any(plan, name) if asked is None else asked.get(name)
        if question or asked is None:
            evidence.columns[name] = examine(rows, name, place, question, plan.spec.input.missing)
    if (column := plan.spec.split.column) is not None:
        options = replace(plan.spec.split, column=Names(rows.columns).find(column) or column)
        evidence.splits = set(divide(Faults(rows), options, ()))
    yield evidence


def _question_for_any(plan: Plan, column: str) -> Question:
    """Before the columns are known, a feature can be told only by its name."""
    feature = plan.spec.features.get(column, Feature())
    has_times = any("day_first" in type_of(each).keys for each in plan.spec.features.values())
    return Question(given_style(feature, plan.spec.input), feature.separator, has_times, plan.request.is_inspection)


def conclude(job: Job, evidence: Evidence) -> None:
    if job.plan.request.is_inspection:
        EVIDENCE.save(job.scratch, evidence)
    recipe.RECIPE.save(job.scratch, recipe.resolve(job.plan, evidence))
