"""From rows to the examples of their groups."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import apache_beam as beam

from shardmill.rows import Rows
from shardmill.steps import last, sorting, windows
from shardmill.steps.job import Job

from .exchange import Exchange, route_of
from .steps import Accumulate, Once, Work, each, making_tasks
from .trail import marked, trail_of


def _tasks(group: tuple[Any, Iterable[Any]]) -> Iterable[Any]:
    return group[1]


def _dealt(pipeline: beam.Pipeline, label: str, job: Job, function: Callable[..., Any], *found: Any) -> Any:
    """The tasks that `function` makes of whole collections, dealt among the workers."""
    tasks = pipeline | label >> Once(job, making_tasks(function), *map(beam.pvalue.AsIter, found))
    return tasks | f"{label}Deal" >> beam.GroupByKey() | f"{label}Tasks" >> beam.FlatMap(_tasks)


def _sorted(job: Job, runs: beam.PCollection, topic: str) -> beam.PCollection:
    """From what `sorting.stash` gives to the stretches."""
    sender = Accumulate(job, partial(sorting.Sender, route=route_of(runs.pipeline, job), topic=topic))
    tasks = _dealt(runs.pipeline, "Divide", job, partial(sorting.divide, topic=topic), runs)
    return (tasks | "Send" >> beam.ParDo(sender).with_outputs("Sent")).Sent | "Sort" >> Exchange(job, sorting.sort)


def last_rows(job: Job, rows: beam.PCollection) -> beam.PCollection:
    stretches = _sorted(job, rows | "Keys" >> each(job, last.stash_keys), "keys")
    tasks = rows.pipeline | "Chain" >> Once(job, making_tasks(last.placed), beam.pvalue.AsIter(stretches))
    held = tasks | "Judge" >> Work(job, partial(last.judge, route=route_of(rows.pipeline, job)))
    return held | "Save" >> Exchange(job, last.save)


def held_out(job: Job, rows: beam.PCollection) -> beam.PCollection:
    """Rows that come after `FindLastRows`, in their splits."""
    return marked(rows | "HoldOut" >> each(job, last.hold_out, Rows), trail_of(rows))


def window_tasks(job: Job, rows: beam.PCollection) -> tuple[beam.PCollection, Callable[..., Any]]:
    """Tasks, and the function that makes `Examples` of each."""
    stashed = rows | "EncodeRows" >> each(job, windows.stash_rows)
    return _dealt(rows.pipeline, "Chain", job, windows.tasks, stashed, _sorted(job, stashed, "rows")), windows.cut
