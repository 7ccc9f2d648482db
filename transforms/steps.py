"""The few ways in which a plain function takes its place in the graph."""

import uuid
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import apache_beam as beam
from apache_beam.transforms.window import GlobalWindows

from shardmill.kernels.memory import reuse_freed_memory
from shardmill.scratch import spill
from shardmill.steps.job import Job

_END = object()


def watched(job: Job, produce: Callable[[], Iterable[Any] | None]) -> Iterator[Any]:
    """What a function yields, stopping between its items if the run has been stopped."""
    watch = job.watch
    with watch.working():
        items = iter(produce() or ())
    while True:
        with watch.working():
            item = next(items, _END)
        if item is _END:
            return
        yield item


class _Apply(beam.DoFn):
    def __init__(self, job: Job, function: Callable[..., Any], takes_element: bool) -> None:
        self._job, self._function, self._takes_element = job, function, takes_element

    def setup(self) -> None:
        reuse_freed_memory()

    def process(self, element: Any, *others: Any) -> Iterator[Any]:
        arguments = (element, *others) if self._takes_element else others
        return watched(self._job, lambda: self._function(self._job, *arguments))


def each(job: Job, function: Callable[..., Any], output: Any = Any) -> beam.PTransform:
    """`function(job, element)` for each element."""
    return beam.ParDo(_Apply(job, function, True)).with_output_types(output)


class Once(beam.PTransform):
    """`function(job, *side_inputs)`, on one worker, when those are complete."""

    def __init__(self, job: Job, function: Callable[..., Any], *side_inputs: Any) -> None:
        super().__init__()
        self._apply = beam.ParDo(_Apply(job, function, False), *side_inputs).with_output_types(Any)

    def expand(self, begin: Any) -> beam.PCollection:
        return begin | beam.Impulse() | "Run" >> self._apply


class Accumulate(beam.DoFn):
    """Feeds a bundle's elements to one object's `add`, and ends with its `flush`. Outputs are tagged by class name."""

    def __init__(self, job: Job, make: Callable[[Job], Any]) -> None:
        self._job, self._make = job, make

    def start_bundle(self) -> None:
        self._state: Any = None

    def process(self, element: Any) -> Iterator[Any]:
        def add() -> Iterator[Any]:
            self._state = self._state or self._make(self._job)
            return self._state.add(element)

        for item in watched(self._job, add):
            yield beam.pvalue.TaggedOutput(type(item).__name__, item)

    def finish_bundle(self) -> Iterator[Any]:
        state, self._state = self._state, None
        for item in watched(self._job, state.flush) if state else ():
            yield beam.pvalue.TaggedOutput(type(item).__name__, GlobalWindows.windowed_value(item))


class AddUp(beam.CombineFn):
    """For a class whose empty instance is zero, and whose `add` takes another in place."""

    def __init__(self, job: Job, kind: type) -> None:
        self._job, self._kind = job, kind

    def create_accumulator(self) -> Any:
        return self._kind()

    def add_input(self, total: Any, item: Any) -> Any:
        with self._job.watch.working():
            total.add(item)
        return total

    def merge_accumulators(self, totals: Iterable[Any]) -> Any:
        merged = self._kind()
        for total in totals:
            self.add_input(merged, total)
        return merged

    def extract_output(self, total: Any) -> Any:
        return total


def added_up(items: beam.PCollection, job: Job, kind: type) -> Any:
    """A side input with the sum of the items, or with nothing if there are none."""
    total = items | f"Add{kind.__name__}" >> beam.CombineGlobally(AddUp(job, kind)).without_defaults()
    return beam.pvalue.AsList(total)


def _first(element: Any, *_: Any) -> Any:
    return element


def waits_for(earlier: beam.PCollection | None) -> list[Any]:
    """Side inputs that hold a step back until `earlier` is complete."""
    return [] if earlier is None else [beam.pvalue.AsIter(earlier)]


def after(items: beam.PCollection, earlier: beam.PCollection | None) -> beam.PCollection:
    return items if earlier is None else items | "Wait" >> beam.Map(_first, *waits_for(earlier))


def as_task(element: Any, *_: Any) -> tuple[bytes, Any]:
    """With a key of its own, for `Work`."""
    return uuid.uuid4().bytes, element


def making_tasks(function: Callable[..., Iterable[Any]]) -> Callable[..., Iterable[Any]]:
    return partial(_mapped, as_task, function)


def _mapped(change: Callable[[Any], Any], function: Callable[..., Iterable[Any]], *arguments: Any) -> Iterable[Any]:
    return map(change, function(*arguments))


def _for_tasks(function: Callable[..., Any], job: Job, group: tuple[Any, Iterable[Any]]) -> Iterator[Any]:
    for task in group[1]:
        yield from function(job, task)


class Work(beam.PTransform):
    """Deals tasks among workers, and gives `function(job, task)` for each.

    This is a Reshuffle in a third of the transforms, which small jobs notice. The embedded runner deals groups
    in turn, so a key for each task also shares them evenly.
    """

    def __init__(self, job: Job, function: Callable[..., Any], output: Any = Any) -> None:
        super().__init__()
        self._apply = each(job, partial(_for_tasks, function), output)

    def expand(self, tasks: beam.PCollection) -> beam.PCollection:
        return tasks | beam.GroupByKey() | "Run" >> self._apply


def _by_place(run: spill.Parcel) -> tuple[str, spill.Parcel]:
    return f"{run.prefix}{run.topic}", run


def _for_group(function: Callable[..., Any], job: Job, group: tuple[Any, Iterable[Any]]) -> Iterable[Any]:
    return map(as_task, function(job.scratch, group[1]))


def _narrow(job: Job, item: spill.Parcel | spill.Share) -> Iterable[Any]:
    return map(_by_place, spill.narrow(job.scratch, item))


class Shares(beam.PTransform):
    """From spilled runs to their shares, as tasks."""

    def __init__(self, job: Job) -> None:
        super().__init__()
        self._job = job

    def expand(self, runs: beam.PCollection) -> beam.PCollection:
        return (
            runs
            | beam.Map(_by_place)
            | "ByTopic" >> beam.GroupByKey()
            | "PlanNarrowing" >> each(self._job, partial(_for_group, spill.narrowings))
            | "Narrow" >> Work(self._job, _narrow)
            | "ByPrefix" >> beam.GroupByKey()
            | "PlanShares" >> each(self._job, partial(_for_group, spill.shares))
        )
