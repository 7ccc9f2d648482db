"""Survey: counts tokens and sums up numbers, over the good rows of the splits that are fitted on."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from shardmill.features import type_of
from shardmill.features.cells import Faults
from shardmill.fitting.statistics import Summary
from shardmill.grouping.choose import encoder_for
from shardmill.kernels.table import TokenTable
from shardmill.plan.model import Plan
from shardmill.rows import Rows
from shardmill.scratch.route import Route, Sent
from shardmill.spec.feature import Feature
from shardmill.spec.model import Spec, VocabularyOptions
from shardmill.steps import pack, rejects
from shardmill.steps.job import Job

# A worker sends its counts on at these sizes, which keeps its table within 64 MB of slots.
MOST_TOKENS = 1_000_000
MOST_TOKEN_BYTES = 32 << 20


@dataclass
class Statistics:
    summaries: dict[tuple[str, int], Summary] = field(default_factory=dict)  # by feature and place in its stack

    def add(self, other: "Statistics") -> None:
        for key, summary in other.summaries.items():
            self.summaries.setdefault(key, Summary()).add(summary)


def is_counted(plan: Plan, options: VocabularyOptions) -> bool:
    return options.file is None if plan.inherited is None else plan.request.append and options.grow


def summarized(plan: Plan, spec: Spec) -> list[str]:
    features = spec.features if plan.inherited is None else {}
    return [name for name, feature in features.items() if type_of(feature).needs_statistics(feature)]


def needs_rows(plan: Plan) -> bool:
    """Known before inference, which never makes a feature that is fitted."""
    spec = plan.spec
    if plan.inherited is not None:
        return any(is_counted(plan, options) for options in spec.vocabularies.values())
    has_own_type = any(type_of(each).uses_vocabulary(each) for each in plan.own_features.values())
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


class Survey:
    """Takes a worker's batches one by one. Counts are exact, so when they are sent changes no result."""

    def __init__(self, job: Job, route: Route) -> None:
        self._job, self._recipe, self._route = job, job.recipe, route
        spec = job.recipe.spec
        self._encoder = encoder_for(spec)
        self._table = TokenTable()
        groups = {
            name: group for group, (name, each) in enumerate(spec.vocabularies.items()) if is_counted(job.plan, each)
        }
        # For each choice of splits, its features, each with its vocabulary's number or else None.
        self._work: dict[tuple[str, ...], dict[str, int | None]] = {}
        for name, feature in _counted_once(spec).items():
            if feature.vocabulary in groups:
                fit_on = spec.vocabularies[feature.vocabulary].fit_on or tuple(self._recipe.training)
                self._work.setdefault(fit_on, {})[name] = groups[feature.vocabulary]
        for name in summarized(job.plan, spec):
            self._work.setdefault(tuple(self._recipe.training), {})[name] = None

    def add(self, batch: Rows) -> Iterator[Sent | Statistics]:
        spec, statistics = self._recipe.spec, Statistics()
        rejects.check_batch(self._job, batch.rejects)
        # With no rejects allowed, a bad row fails the run when it is encoded, so there is no need to find it here.
        for rows in self._encoder.bounded(batch) if spec.max_rejects else [batch]:
            faults = Faults(rows)
            masks = rows.by_split()
            if spec.max_rejects:
                self._encoder.check_all(faults, self._recipe.lacking.get(rows.split, ()))
            if spec.max_rejects and spec.pack:
                pack.find_bad_rows(self._job, faults)
            for fit_on, features in self._work.items():
                if chosen := [masks[split] for split in fit_on if split in masks]:
                    fitted_rows = rows.filter(np.logical_or.reduce(chosen) & faults.good)
                    yield from self._observe(fitted_rows, features, statistics)
        if statistics.summaries:
            yield statistics

    def _observe(self, rows: Rows, features: dict[str, int | None], statistics: Statistics) -> Iterator[Sent]:
        faults = Faults(rows)
        for name, group in features.items():
            for place, values in enumerate(self._encoder.read(name, faults, self._recipe.lacking.get(rows.split, ()))):
                if group is None:
                    with_sample = self._recipe.spec.features[name].quantiles is not None
                    statistics.add(Statistics({(name, place): Summary.of(values.data, rows.position, with_sample)}))
                else:
                    self._table.count(group, values.data)
            if len(self._table) > MOST_TOKENS or self._table.token_bytes > MOST_TOKEN_BYTES:
                yield from self.flush()
        rejects.check_batch(self._job, faults.rejects())

    def flush(self) -> Iterator[Sent]:
        if len(self._table):
            counts, self._table = self._table.contents(as_entries=True), TokenTable()
            yield from self._route.send("counts", counts.hashes, counts.tokens)
