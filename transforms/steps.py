"""The few ways in which a plain function takes its place in the graph."""

import pickle
import uuid
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import apache_beam as beam
from apache_beam.transforms.window import GlobalWindows

from shardmill.scratch.threads import Tasks, watched
from shardmill.steps.job import Job
from shardmill.steps.resuming.checkpoints import witnessed

from .provenance import mark, provenance_of


class Threaded(beam.DoFn):
    """`function(job, element)` for each element, on as many threads as the run has in this process."""

    def __init__(self, job: Job, function: Callable[..., Any]) -> None:
        self._job, self._function = job, function

    def start_bundle(self) -> None:
        self._tasks = Tasks(self._job.context)

    def process(self, element: Any) -> Iterator[Any]:
        task = partial(self._work, element)
        return map(self._output, self._tasks.start(partial(witnessed, self._job, task) if self._job.identity else task))

    def finish_bundle(self) -> Iterator[Any]:
        for output in map(self._output, self._last_items()):
            if isinstance(output, beam.pvalue.TaggedOutput):
                yield beam.pvalue.TaggedOutput(output.tag, GlobalWindows.windowed_value(output.value))
            else:
                yield GlobalWindows.windowed_value(output)

    def _work(self, element: Any) -> Iterable[Any]:
        return self._function(self._job, element)

    def _last_items(self) -> Iterator[Any]:
        return self._tasks.finish()

    def _output(self, item: Any) -> Any:
        """Called on Beam's own thread."""
        return item


def each(job: Job, function: Callable[..., Any], output: Any = Any) -> beam.PTransform:
    return beam.ParDo(Threaded(job, function)).with_output_types(output)


class Accumulate(Threaded):
    """Feeds a bundle's elements to the `add` of what `function(job)` makes, and ends with its `flush`.

    Each thread at work has one of its own. Outputs are tagged by class name.
    """

    def start_bundle(self) -> None:
        super().start_bundle()
        self._idle: list[Any] = []

    def _work(self, element: Any) -> Iterator[Any]:
        try:
            state = self._idle.pop()
        except IndexError:
            state = self._function(self._job)
        yield from state.add(element)
        self._idle.append(state)

    def _last_items(self) -> Iterator[Any]:
        yield from self._tasks.finish()
        while self._idle:
            yield from self._tasks.start(self._idle.pop().flush)
        yield from self._tasks.finish()

    def _output(self, item: Any) -> Any:
        return beam.pvalue.TaggedOutput(type(item).__name__, item)


class _Call(beam.DoFn):
    def __init__(self, job: Job, function: Callable[..., Any]) -> None:
        self._job, self._function = job, function

    def process(self, _: Any, *side_inputs: Any) -> Iterator[Any]:
        return watched(self._job.context, lambda: self._function(self._job, *side_inputs))


class Once(beam.PTransform):
    """`function(job, *side_inputs)`, on one worker, when those are complete."""

    def __init__(self, job: Job, function: Callable[..., Any], *side_inputs: Any) -> None:
        super().__init__()
        self._apply = beam.ParDo(_Call(job, function), *side_inputs).with_output_types(Any)

    def expand(self, begin: Any) -> beam.PCollection:
        return begin | beam.Impulse() | "Run" >> self._apply


class AddUp(beam.CombineFn):
    """For a class whose empty instance is zero, and whose `add` takes another in place."""

    def __init__(self, job: Job, kind: type) -> None:
        self._job, self._kind = job, kind

    def create_accumulator(self) -> Any:
        return self._kind()

    def add_input(self, total: Any, item: Any) -> Any:
        with self._job.context.working():
            total.add(item)
        return total

    def merge_accumulators(self, totals: Iterable[Any]) -> Any:
        merged = self._kind()
        for total in totals:
            self.add_input(merged, total)
        return merged

    def extract_output(self, total: Any) -> Any:
        return total


class _AddUpPickled(AddUp):
    def extract_output(self, total: Any) -> bytes:
        return pickle.dumps(total, pickle.HIGHEST_PROTOCOL)


def added_up(items: beam.PCollection, job: Job, kind: type, is_pickled: bool = False) -> Any:
    """A side input with the sum of the items, or with nothing if there are none.

    Beam's cache walks through a side input's objects, and then holds them. Bytes are far smaller.
    """
    adding = (_AddUpPickled if is_pickled else AddUp)(job, kind)
    return beam.pvalue.AsList(items | f"Add{kind.__name__}" >> beam.CombineGlobally(adding).without_defaults())


def _first(element: Any, *_: Any) -> Any:
    return element


def waits_for(earlier: beam.PCollection | None) -> list[Any]:
    """Side inputs that hold a step back until `earlier` is complete."""
    return [] if earlier is None else [beam.pvalue.AsIter(earlier)]


def after(items: beam.PCollection, earlier: beam.PCollection | None, label: str = "Wait") -> beam.PCollection:
    if earlier is None:
        return items
    return mark(items | label >> beam.Map(_first, *waits_for(earlier)), provenance_of(items))


def _with_own_key(task: Any) -> tuple[bytes, Any]:
    return uuid.uuid4().bytes, task


def _tasks_in(group: tuple[Any, Iterable[Any]]) -> Iterable[Any]:
    return group[1]


def dealt(job: Job, tasks: beam.PCollection, label: str) -> beam.PCollection:
    """Among the workers, if there are several. It is a Reshuffle with fewer transforms."""
    if job.context.is_only_worker:
        return tasks
    keyed = tasks | f"{label}AsTasks" >> beam.Map(_with_own_key)
    return keyed | f"{label}Deal" >> beam.GroupByKey() | f"{label}Tasks" >> beam.FlatMap(_tasks_in)


def work(
    label: str, job: Job, function: Callable[..., Any], tasks: beam.PCollection, output: Any = Any
) -> beam.PCollection:
    """`function(job, task)` for each task, on any worker."""
    return dealt(job, tasks, label) | label >> each(job, function, output)


def deal(label: str, job: Job, function: Callable[..., Any], *found: beam.PCollection) -> beam.PCollection:
    """The tasks that `function` makes of whole collections, dealt among the workers."""
    return dealt(job, found[0].pipeline | label >> Once(job, function, *map(beam.pvalue.AsIter, found)), label)
