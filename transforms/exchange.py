"""Brings entries with one key together, for counts and for shuffles."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from typing import Any

import apache_beam as beam
from apache_beam.runners.direct import direct_runner
from apache_beam.runners.portability.fn_api_runner import FnApiRunner

from shardmill.scratch import blobs, spill
from shardmill.scratch.partitions import Partition
from shardmill.scratch.route import Route, Sent
from shardmill.steps.job import Job

from .steps import each, work

_HOLD_SHUFFLES_IN_MEMORY = (FnApiRunner, direct_runner.SwitchingDirectRunner, direct_runner.BundleBasedDirectRunner)
_UNMERGED_BYTES = 8 << 20
_ADDRESSED = tuple[str, bytes]


def route_of(pipeline: beam.Pipeline, job: Job) -> Route:
    return Route(job.scratch, is_by_engine=not isinstance(pipeline.runner, _HOLD_SHUFFLES_IN_MEMORY))


class Exchange(beam.PTransform):
    """From what was sent by the pipeline's `route_of` to `function(job, partition)` for each partition.

    `merge` makes entries fewer without changing their meaning. An engine applies it on both sides of its shuffle.
    Where a later run may go on from what was sent, that `is_kept`.
    """

    def __init__(
        self,
        job: Job,
        function: Callable[[Job, Partition], Any],
        merge: Callable[[bytes], bytes] | None = None,
        is_kept: bool = False,
    ) -> None:
        super().__init__()
        self._job, self._function, self._merge, self._is_kept = job, function, merge, is_kept

    def expand(self, sent: beam.PCollection) -> beam.PCollection:
        return self._by_engine(sent) if route_of(sent.pipeline, self._job).is_by_engine else self._by_files(sent)

    def _by_files(self, sent: beam.PCollection) -> beam.PCollection:
        by_topic = sent | beam.Map(_by_topic) | "ByTopic" >> beam.GroupByKey()
        narrowings = by_topic | "PlanNarrowing" >> beam.FlatMap(partial(_of_group, spill.narrowings))
        by_prefix = work("Narrow", self._job, _narrow, narrowings) | "ByPrefix" >> beam.GroupByKey()
        found = by_prefix | "PlanPartitions" >> beam.FlatMap(partial(_of_group, spill.partitions_of))
        return work("Deliver", self._job, self._function if self._is_kept else partial(_finish, self._function), found)

    def _by_engine(self, sent: beam.PCollection) -> beam.PCollection:
        found = sent | beam.Map(_parcel)
        sizes = beam.pvalue.AsDict(found | beam.Map(blobs.sizes_in) | "AddSizes" >> beam.CombinePerKey(sum))
        narrowed = (
            found
            | beam.FlatMap(blobs.to_parts, sizes).with_output_types(_ADDRESSED)
            | "ByPart" >> beam.GroupByKey()
            | beam.FlatMap(blobs.narrow).with_output_types(_ADDRESSED)
        )
        direct = found | beam.FlatMap(blobs.to_partitions, sizes).with_output_types(_ADDRESSED)
        gather = beam.CombinePerKey(_Merge(self._merge)) if self._merge else beam.GroupByKey()
        groups = (direct, narrowed) | beam.Flatten() | "ByPartition" >> gather
        return groups | "Deliver" >> each(self._job, partial(_deliver, self._function))


class _Merge(beam.CombineFn):
    """The accumulator is a list of blobs. It is merged whenever it has doubled, which keeps the work linear."""

    def __init__(self, merge: Callable[[bytes], bytes]) -> None:
        self._merge = merge

    def create_accumulator(self) -> list[bytes]:
        return []

    def add_input(self, held: list[bytes], blob: bytes) -> list[bytes]:
        held.append(blob)
        return self.compact(held) if sum(map(len, held)) > 2 * len(held[0]) + _UNMERGED_BYTES else held

    def merge_accumulators(self, accumulators: Iterable[list[bytes]]) -> list[bytes]:
        held: list[bytes] = []
        for blob in chain.from_iterable(accumulators):
            held = self.add_input(held, blob)
        return held

    def compact(self, held: list[bytes]) -> list[bytes]:
        return [self._merge(b"".join(held))] if len(held) > 1 else held

    def extract_output(self, held: list[bytes]) -> list[bytes]:
        return held


def _parcel(sent: Sent) -> Any:
    return sent.parcel


def _by_topic(sent: Sent) -> tuple[str, Any]:
    return sent.parcel.topic, sent.parcel


def _of_group(function: Callable[..., Iterable[Any]], group: tuple[Any, Iterable[Any]]) -> Iterable[Any]:
    return function(group[1])


def _narrow(job: Job, item: spill.Spill | Partition) -> Iterator[tuple[str, spill.Spill]]:
    narrowed = spill.narrow(job.scratch, item)
    yield f"{narrowed.prefix}{narrowed.topic}", narrowed


def _finish(function: Callable[[Job, Partition], Any], job: Job, partition: Partition) -> Iterator[Any]:
    yield from function(job, partition)
    spill.finished(job.scratch, partition)


def _deliver(function: Callable[[Job, Partition], Any], job: Job, group: tuple[str, Iterable[bytes]]) -> Any:
    return function(job, blobs.partition_of(group))
