"""Analyze: counts tokens and sums up numbers, over the good rows of the splits that are fitted on."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from operator import attrgetter

import numpy as np

from shardmill.features import type_of
from shardmill.features.cells import RowErrors
from shardmill.features.encoder import Encoder
from shardmill.features.fitting.statistics import Summary
from shardmill.kernels.records.encode import Values
from shardmill.kernels.records.sequences import Step
from shardmill.kernels.table import TokenTable
from shardmill.operators import assembler_of
from shardmill.operators.assembler import Assembler, Assembly
from shardmill.plan.model import Plan
from shardmill.rows import Rows
from shardmill.scratch.compact import unpacked
from shardmill.scratch.partitions import Cargo
from shardmill.scratch.route import Route, Sent, fetch
from shardmill.spec.feature import Feature
from shardmill.spec.model import Spec
from shardmill.steps import forecast, rejects
from shardmill.steps.job import Job

# A worker sends its counts on at these sizes, which keeps its table to about 50 MB, besides the long tokens.
MOST_TOKENS = 1_000_000
MOST_TOKEN_BYTES = 32 << 20


@dataclass
class Statistics:
    summaries: dict[tuple[str, int], Summary] = field(default_factory=dict)  # by feature and place in its stack
    stowed: list[Cargo] = field(default_factory=list)  # more of the sum, which is not at hand

    def add(self, other: "Statistics") -> None:
        for key, summary in other.summaries.items():
            self.summaries.setdefault(key, Summary()).add(summary)
        self.stowed += other.stowed
        if len(self.stowed) > 1:
            stowed, self.stowed = self.stowed, []
            self.add(self.fetched(stowed))

    @classmethod
    def fetched(cls, stowed: Iterable[Cargo]) -> "Statistics":
        total = cls()
        for cargo in stowed:
            total.add(unpacked(fetch(cargo)))
        return total

    def put(self, key: tuple[str, int], summary: Summary) -> None:
        """As `add`, of a summary that nothing else holds."""
        if (held := self.summaries.setdefault(key, summary)) is not summary:
            held.add(summary)


def summarized(plan: Plan, spec: Spec) -> list[str]:
    fits = plan.baseline.fits
    return [name for name, each in spec.features.items() if fits(name) and type_of(each).needs_statistics(each)]


def needs_rows(plan: Plan) -> bool:
    """Known before inference, which never makes a feature that is fitted."""
    spec = plan.spec
    if plan.baseline.is_fitted and not plan.baseline.gained(spec):
        return any(plan.baseline.counts(name, options) for name, options in spec.vocabularies.items())
    is_open = spec.keeps_other_columns or any(each.type is None for each in spec.features.values())
    has_own_type = is_open and any(type_of(each).uses_vocabulary(each) for each in plan.inputs.features.values())
    return (
        has_own_type
        or bool(summarized(plan, spec))
        or any(type_of(f).uses_vocabulary(f) for f in spec.features.values())
    )


def _counted_once(spec: Spec) -> dict[str, Feature]:
    """Features that `take` parts of the same tokens count them once between them, as the one that keeps most does."""
    taken = {feature.columns for feature in spec.features.values() if feature.take is not None}
    kept: dict[object, str] = {}
    for name, each in sorted(spec.features.items(), key=lambda item: -(item[1].max_length or math.inf)):
        tokens = (each.columns, each.vocabulary, each.type, each.tokenizer, each.lowercase, each.separator)
        kept.setdefault(tokens if each.columns in taken else name, name)
    names = set(kept.values())
    return {name: each for name, each in spec.features.items() if name in names}


def assembler_with(job: Job, encoder: Encoder, lists: Mapping[str, Step]) -> Assembler:
    spec, splits, lacking = job.resolved.spec, job.resolved.splits, job.resolved.lacking
    divided, past = job.plan.divided_splits, job.plan.past
    run = Assembly(spec, splits, divided, lacking, job.staged(""), job.scratch, encoder, lists, past)
    return assembler_of(spec.operators)(run)


class Analyzer:
    """Takes a worker's batches one by one. Counts are exact, so when they are sent changes no result."""

    def __init__(self, job: Job, route: Route) -> None:
        self._job, self._resolved, self._route = job, job.resolved, route
        spec = job.resolved.spec
        self._encoder = assembler_of(spec.operators).encoder_for(spec)
        self._assembler = assembler_with(job, self._encoder, {})
        self._counts = TokenTable()
        groups = {
            name: group
            for group, (name, each) in enumerate(spec.vocabularies.items())
            if job.plan.baseline.counts(name, each)
        }
        # For each choice of splits, its features, each with its vocabulary's number.
        self._counted: dict[tuple[str, ...], dict[str, int]] = {}
        for name, feature in _counted_once(spec).items():
            if feature.vocabulary in groups:
                fit_on = spec.vocabularies[feature.vocabulary].fit_on or tuple(self._resolved.training)
                self._counted.setdefault(fit_on, {})[name] = groups[feature.vocabulary]
        self._summarized = summarized(job.plan, spec)

    def add(self, batch: Rows) -> Iterator[Sent | Statistics]:
        spec, statistics = self._resolved.spec, Statistics()
        rejects.check_batch(self._job, batch.rejects)
        # With no rejects allowed, a bad row fails the run when it is encoded, so there is no need to find it here.
        for rows in self._encoder.bounded(batch) if spec.max_rejects else [batch]:
            errors, masks = RowErrors(rows), rows.by_split()
            if spec.max_rejects or any(each.too_long == "drop" for each in spec.features.values()):
                self._assembler.check_rows(errors)
            forecast.count(self._job, rows, masks, errors.good)
            for fit_on, groups in self._counted.items():
                if (is_fitted := _in_splits(masks, fit_on) & errors.good).any():
                    yield from self._count(rows.filter(is_fitted), groups)
            if self._summarized and not masks.keys().isdisjoint(self._resolved.training):
                self._summarize(rows.filter(_in_splits(masks, self._resolved.training) & errors.good), statistics)
        if statistics.summaries:
            yield statistics

    def _read(self, name: str, errors: RowErrors) -> list[Values]:
        columns = self._encoder.read(name, errors, self._resolved.lacking.get(errors.rows.split, ()))
        if not errors.good.all():
            rejects.check_batch(self._job, errors.rejects())
        return columns

    def _count(self, rows: Rows, groups: dict[str, int]) -> Iterator[Sent]:
        for name, group in groups.items():
            (values,) = self._read(name, RowErrors(rows))
            self._counts.tally(group, values.data)
            if len(self._counts) > MOST_TOKENS or self._counts.token_bytes > MOST_TOKEN_BYTES:
                yield from self.flush()

    def _summarize(self, rows: Rows, statistics: Statistics) -> None:
        errors = RowErrors(rows)
        for name in self._summarized:
            with_sample = self._resolved.spec.features[name].quantiles is not None
            for place, values in enumerate(self._read(name, errors)):
                statistics.put((name, place), Summary.of(values.data, rows.position, with_sample))

    def flush(self) -> Iterator[Sent]:
        if len(self._counts):
            hashes, entries = attrgetter("hashes", "tokens")(self._counts.contents(as_entries=True))
            self._counts.clear()
            yield from self._route.send("counts", hashes, entries)


def _in_splits(masks: dict[str, np.ndarray], splits: Iterable[str]) -> np.ndarray:
    return np.any([masks[split] for split in splits if split in masks], axis=0)
