"""What deserves a look, with the subjects that share a problem gathered under one heading."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from shardmill.errors import counted
from shardmill.manifest import Manifest
from shardmill.profiling import drift
from shardmill.profiling.profile import Profile
from shardmill.profiling.subjects import Subject
from shardmill.report.labels import Labels
from shardmill.report.survey import SplitSurvey
from shardmill.report.wording import number, percent

MANY_UNKNOWN = 0.1
MOSTLY_MISSING = 0.5
_MEASURES = 3  # values, lengths and the missing share


class Case(NamedTuple):
    subject: Subject
    detail: str
    weight: float = 0


class Finding(NamedTuple):
    kind: str
    heading: str
    cases: list[Case]
    link: str | None = None  # a section of the page


def find(manifest: Manifest, splits: list[SplitSurvey], labels: Labels) -> list[Finding]:
    findings = [
        each._replace(cases=sorted(each.cases, key=lambda case: -case.weight))
        for each in (_about_subjects(splits, labels) if splits else ())
        if each.cases
    ]
    for name, split in manifest["splits"].items():
        if not split["examples"]:
            findings.append(Finding("empty", f"{name} has no examples", [], "splits"))
    if manifest["splits"] and (rows := manifest["rows"])["rejected"]:
        heading = (
            f"{counted(rows['rejected'], 'row')} rejected, {percent(rows['rejected'] / rows['read'])} of those read"
        )
        findings.append(Finding("rejects", heading, [], "rejects"))
    return findings


def _about_subjects(splits: list[SplitSurvey], labels: Labels) -> Iterator[Finding]:
    reference, *others = splits
    surprise = drift.surprise_for(_MEASURES * len(others) * len(reference.profiles))
    for split in others:
        drifts = (_drift(each, reference, split, labels, surprise) for each in split.profiles)
        yield Finding("drift", f"{split.name} drifts from {reference.name}", list(filter(None, drifts)))
    for split in splits:
        cases = [
            Case(subject, f"{percent(share)} of its tokens", share)
            for subject, profile in split.profiles.items()
            if (share := profile.share(profile.unknown)) >= MANY_UNKNOWN
        ]
        yield Finding("unknown", f"Many unknown tokens in {split.name}", cases)
    where = f"the sample of {reference.name}" if reference.is_sampled else reference.name
    cases = [Case(each, _constant(each, own, labels)) for each, own in reference.profiles.items() if own.is_constant]
    yield Finding("constant", f"Constant in {where}", cases)
    for split in splits:
        cases = [
            Case(subject, f"from {percent(profile.missing)} of examples", profile.missing)
            for subject, profile in split.profiles.items()
            if (profile.missing >= MOSTLY_MISSING if split is reference else _is_lost(subject, reference, split))
        ]
        yield Finding("missing", f"Missing in {split.name}", cases)
    for split in splits:
        cases = [
            Case(subject, f"{percent(profile.share(profile.infinite))} of its values", profile.infinite)
            for subject, profile in split.profiles.items()
            if profile.infinite
        ]
        yield Finding("infinite", f"Infinite values in {split.name}", cases)


def _is_lost(subject: Subject, reference: SplitSurvey, split: SplitSurvey) -> bool:
    """Whether the split lacks it altogether, and not by the chance of being small."""
    before, after = reference.profiles[subject], split.profiles[subject]
    chance = before.missing**after.missing_out_of * len(split.profiles)
    return after.missing == 1 and before.missing < MOSTLY_MISSING and chance < drift.FALSE_ALARMS


def _drift(
    subject: Subject, reference: SplitSurvey, split: SplitSurvey, labels: Labels, surprise: float
) -> Case | None:
    before, after = reference.profiles[subject], split.profiles[subject]
    if subject.is_own_path or _is_lost(subject, reference, split):
        return None

    def case(gap: float, what: str, now: str, was: str) -> Case:
        return Case(subject, f"{what} {now}, against {was} (gap {gap:.2f})", gap)

    if subject.is_ordered and (gap := drift.ordered_gap(before.values, after.values, surprise)):
        was, now, what = _telling_quantile(before, after)
        show = number if isinstance(now, np.floating) else lambda value: labels.of(subject, value)
        return case(gap, what, show(now), show(was))
    unknown_ids = labels.unknown_ids(subject)
    if not subject.is_ordered and (gap := drift.named_gap(before.values, after.values, unknown_ids, surprise)):
        values = drift.common_values([before.values, after.values], 200, unknown_ids)
        old, new = before.values.shares_of(values), after.values.shares_of(values)
        most = np.abs(old - new).argmax()
        return case(gap, f"“{labels.of(subject, values[most])}” is", percent(new[most]), percent(old[most]))
    if gap := drift.ordered_gap(before.lengths, after.lengths, surprise):
        length = f"{number(after.lengths.mean)} {subject.length_unit}"
        return case(gap, "mean length", length, number(before.lengths.mean))
    if gap := drift.share_gap(before.missing, before.missing_out_of, after.missing, after.missing_out_of, surprise):
        return case(gap, "missing from", percent(after.missing), percent(before.missing))
    return None


def _telling_quantile(before: Profile, after: Profile) -> tuple[np.generic, np.generic, str]:
    """The median, unless a tail has moved much further."""
    choices = [
        (before.values.quantile(share), after.values.quantile(share), name, weight)
        for share, name, weight in (
            (0.5, "median", 9),
            (0.25, "lower quartile", 3),
            (0.75, "upper quartile", 3),
            (0.05, "5th percentile", 1),
            (0.95, "95th percentile", 1),
        )
    ]
    return max(choices, key=lambda each: abs(float(each[0]) - float(each[1])) * each[3])[:3]


def _constant(subject: Subject, profile: Profile, labels: Labels) -> str:
    if subject.is_file or len(profile.values.values) != 1:
        return "the same in every example"
    return f"always “{labels.of(subject, profile.values.values[0])}”"
