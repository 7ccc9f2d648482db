"""What the operators need to know before they can run: the input's columns."""

from typing import NamedTuple

from shardmill.errors import UsageError
from shardmill.fitting.evidence import Evidence
from shardmill.operators.base import Context
from shardmill.operators.stream import Stream
from shardmill.plan.model import Plan
from shardmill.scratch.files import Slot
from shardmill.spec.model import Spec


class Shaping(NamedTuple):
    spec: Spec
    inputs: list[str]  # empty where only the rows tell, and no operator needs to know


SHAPING = Slot[Shaping]("shaping")


def outline(plan: Plan) -> Shaping:
    """As far as the headers tell."""
    return Shaping(plan.spec, [*plan.columns, *plan.expected])


def stream_of(plan: Plan, shaping: Shaping, folder: str = "") -> Stream:
    try:
        return Stream(shaping.inputs, Context(shaping.spec, folder, plan.divided))
    except UsageError as error:
        raise plan.in_spec(error) from None


def needs_rows(plan: Plan) -> bool:
    return bool(plan.spec.operators) and not plan.reader.lists_columns


def resolve(plan: Plan, evidence: Evidence | None, has_user_code: bool = False) -> Shaping:
    """`evidence` is None where the rows weren't needed."""
    return Shaping(plan.spec, plan.columns if evidence is None else columns_seen(plan, evidence, has_user_code))


def columns_seen(plan: Plan, evidence: Evidence, has_user_code: bool) -> list[str]:
    """The headers' columns, or else those that the rows had, in the order of their first appearance."""
    if plan.columns and not has_user_code:
        return plan.columns
    seen = sorted(evidence.columns, key=lambda name: evidence.columns[name].first)
    return list(
        dict.fromkeys(
            [*(name for name in plan.columns if name in evidence.columns or name in plan.named_columns), *seen]
        )
    )
