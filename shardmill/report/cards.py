"""One subject's card: its charts, its commonest values and a row of figures for each split."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from shardmill.errors import counted
from shardmill.manifest import Manifest
from shardmill.profiling.drift import common_values
from shardmill.profiling.profile import Distribution, Profile
from shardmill.profiling.subjects import Subject
from shardmill.report.charts import Chart, Plotter
from shardmill.report.labels import Labels
from shardmill.report.survey import SplitSurvey
from shardmill.report.wording import number, percent
from shardmill.spec.feature import TICKS_PER_SECOND

TOP_VALUES = 8
_MOST_BUCKETS_LISTED = 12


class Bars(NamedTuple):
    caption: str
    rows: list[tuple[str, list[float]]]  # a value, and its share in each split
    top: float
    has_values: list[bool]  # by split


class Card(NamedTuple):
    subject: Subject
    about: str
    bars: Bars | None
    charts: list[tuple[str, Chart]]
    figures: dict[str, list[str]]  # by heading, one for each split
    fitted: str  # for an export, which has nothing else to show


class CardMaker:
    def __init__(self, manifest: Manifest, splits: list[SplitSurvey], labels: Labels) -> None:
        self._manifest, self._splits, self._labels, self._plotter = manifest, splits, labels, Plotter()

    def card(self, subject: Subject) -> Card:
        profiles = [split.profiles[subject] for split in self._splits]
        bars, charts = None, []
        if values := _by_colour([each.values for each in profiles]):
            if not subject.is_ordered:
                common = common_values(list(values.values()), TOP_VALUES, self._labels.unknown_ids(subject))
                bars = self._bars(subject, "Commonest " + _noun(subject), common, profiles)
            elif (few := _few_values(subject, list(values.values()))) is not None:
                bars = self._bars(subject, "All values", few, profiles)
            else:
                is_time = subject.stored["type"] == "timestamp"
                per_second = TICKS_PER_SECOND[subject.spec.get("unit", "s")] if is_time else None
                charts.append(("Times, UTC" if is_time else "Values", self._plotter.histogram(values, per_second)))
        if lengths := _by_colour([each.lengths for each in profiles]):
            charts.append((f"Length in {subject.length_unit}", self._plotter.histogram(lengths)))
        fitted = "" if profiles else self._fitted(subject)
        return Card(subject, _about(subject), bars, charts, self._figures(subject, profiles), fitted)

    def _bars(self, subject: Subject, caption: str, values: np.ndarray, profiles: list[Profile]) -> Bars | None:
        shares = np.array([each.values.shares_of(values) for each in profiles]).T
        rows = [(self._labels.of(subject, value), row.tolist()) for value, row in zip(values, shares, strict=True)]
        return Bars(caption, rows, shares.max(), [len(each.values.values) > 0 for each in profiles]) if rows else None

    def _figures(self, subject: Subject, profiles: list[Profile]) -> dict[str, list[str]]:
        def of_values(show: Callable[[Distribution], str]) -> list[str]:
            return [show(each.values) if len(each.values.values) else "–" for each in profiles]

        def of_counts(counts: list[int]) -> list[str]:
            pairs = zip(profiles, counts, strict=True)
            return [percent(each.share(count)) if each.total else "–" for each, count in pairs]

        figures = {"missing": [percent(each.missing) for each in profiles]}
        if self._labels.unknown_ids(subject):
            figures["unknown"] = of_counts([each.unknown for each in profiles])
        if any(counts := [each.not_a_number for each in profiles]):
            figures["NaN"] = of_counts(counts)
        if any(counts := [each.infinite for each in profiles]):
            figures["infinite"] = of_counts(counts)
        if subject.stored["type"] == "timestamp":
            show: Callable[[Any], str] = partial(self._labels.of, subject)
            figures["first"] = of_values(lambda each: show(each.values[0]))
            figures["last"] = of_values(lambda each: show(each.values[-1]))
        elif subject.is_ordered:
            figures["min"] = of_values(lambda each: number(each.values[0]))
            figures["median"] = of_values(lambda each: number(each.quantile(0.5)))
            figures["mean"] = of_values(lambda each: number(each.mean))
            figures["max"] = of_values(lambda each: number(each.values[-1]))
        elif not subject.is_file:
            figures["distinct"] = of_values(lambda each: f"{len(each.values):,}")
        if subject.length_unit:
            lengths = [each.lengths for each in profiles]
            figures["mean length"] = [number(each.mean) if len(each.values) else "–" for each in lengths]
            figures["longest"] = [number(each.values[-1]) if len(each.values) else "–" for each in lengths]
        return figures

    def _fitted(self, subject: Subject) -> str:
        if "vocabulary" in subject.stored:
            size = self._manifest["vocabularies"][subject.stored["vocabulary"]]["size"]
            tokens = [self._labels.of(subject, each) for each in range(min(size, TOP_VALUES))]
            return f"First tokens: {', '.join(tokens)}" if tokens else ""
        columns = self._manifest.get("statistics", {}).get(subject.name, [])
        if len(columns) == 1 or (columns and subject.position is not None):
            fitted = columns[subject.position or 0]
            return "Fitted on " + ", ".join(f"{key} {number(fitted[key])}" for key in ("count", "min", "mean", "max"))
        return ""


def _by_colour(distributions: list[Distribution]) -> dict[int, Distribution]:
    return {colour: each for colour, each in enumerate(distributions) if len(each.values)}


def _few_values(subject: Subject, distributions: list[Distribution]) -> np.ndarray | None:
    most = _MOST_BUCKETS_LISTED if "num_ids" in subject.stored else TOP_VALUES
    values = np.unique(np.concatenate([each.values[: most + 1] for each in distributions]))
    return values if len(values) <= most else None


def _noun(subject: Subject) -> str:
    if "hash_buckets" in subject.spec:
        return "hash buckets"
    return {"text": "tokens", "image": "sizes"}.get(subject.stored["type"], "values")


def _about(subject: Subject) -> str:
    stored, spec = subject.stored, subject.spec
    parts = [stored["type"]]
    if stored["shape"] and None not in stored["shape"] and subject.position is None:
        parts.append("×".join(map(str, stored["shape"])) + " values, pooled")
    if "scale" in spec:
        parts.append(f"after {spec['scale']}")
    if "num_ids" in stored:
        noun = "hash bucket" if "hash_buckets" in spec else "quantile bucket" if "buckets" in spec else "id"
        parts.append(counted(stored["num_ids"], noun))
    return " · ".join(parts)
