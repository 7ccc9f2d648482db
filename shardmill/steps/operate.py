"""Operate: applies the spec's operators to a batch."""

from collections.abc import Iterator

from shardmill.operators.stream import Stream
from shardmill.plan import shaping
from shardmill.rows import Rows
from shardmill.steps.job import Job


def stream(job: Job) -> Stream:
    return shaping.stream_of(job.plan, shaping.SHAPING.load(job.scratch), job.staged(""))


def operate(job: Job, rows: Rows) -> Iterator[Rows]:
    return job.once(stream).apply(rows)
