"""The handle by which every step finds a run's files. It is all that the graph holds, whatever the input's size."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from shardmill.plan.model import PLAN, Plan
from shardmill.plan.recipe import RECIPE, Recipe
from shardmill.publishing.folders import Folders
from shardmill.scratch.watch import Watch, watch_of
from shardmill.storage import billing

T = TypeVar("T")


@dataclass(frozen=True)
class Job(Folders):
    billing_project: str | None = field(default_factory=billing.project)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A worker needs the billing project even to read the plan."""
        vars(self).update(state)
        billing.charge(self.billing_project)

    @property
    def watch(self) -> Watch:
        return watch_of(self.scratch)

    @property
    def plan(self) -> Plan:
        return PLAN.load(self.scratch)

    @property
    def recipe(self) -> Recipe:
        return RECIPE.load(self.scratch)

    def once(self, make: Callable[["Job"], T]) -> T:
        """What a module's function makes of the job, made once in each process."""
        return self.watch.once(make, lambda: make(self))
