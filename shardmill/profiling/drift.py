"""How far two splits are apart, from 0 to 1. A measure gives 0 for a gap that could be chance or is below `smallest`.

`surprise` is -ln of the chance of a false alarm that one comparison is allowed.
"""

import math
from typing import NamedTuple

import numpy as np

from shardmill.profiling.profile import Distribution, Profile
from shardmill.profiling.subjects import Subject

SMALLEST_GAP = 0.1
FALSE_ALARMS = 0.001  # for a whole report, or a run's checks
MEASURES = 3  # of each subject: its values, its lengths and its missing share
_MOST_GROUPS = 200
_FEWEST_EXPECTED = 5  # in a group, for the chi-squared approximation to hold


class Gap(NamedTuple):
    size: float
    measure: str  # "values", "lengths" or "missing"


def surprise_for(comparisons: int) -> float:
    return math.log(max(comparisons, 1) / FALSE_ALARMS)


def largest_gap(
    subject: Subject,
    before: Profile,
    after: Profile,
    unknown_ids: range,
    surprise: float,
    smallest: float = SMALLEST_GAP,
) -> Gap | None:
    """A subject's drift, or None if it has none."""
    if subject.is_own_path or subject.is_added:
        return None
    if subject.is_ordered:
        values = ordered_gap(before.values, after.values, surprise, smallest)
    else:
        values = named_gap(before.values, after.values, unknown_ids, surprise, smallest)
    missing = share_gap(before.missing, before.missing_out_of, after.missing, after.missing_out_of, surprise, smallest)
    lengths = ordered_gap(before.lengths, after.lengths, surprise, smallest)
    gaps = Gap(values, "values"), Gap(lengths, "lengths"), Gap(missing, "missing")
    gap = max(gaps, key=lambda each: round(each.size, 9))  # other strings have other lengths, by the very same gap
    return gap if gap.size else None


def ordered_gap(first: Distribution, second: Distribution, surprise: float, smallest: float = SMALLEST_GAP) -> float:
    """The Kolmogorov-Smirnov distance."""
    if not len(first.values) or not len(second.values):
        return 0
    values = np.union1d(first.values, second.values)
    gap = float(np.abs(np.cumsum(first.shares_of(values) - second.shares_of(values))).max())
    return _beyond_chance(gap, first.draws, second.draws, surprise, smallest)


def share_gap(
    first: float, first_draws: int, second: float, second_draws: int, surprise: float, smallest: float = SMALLEST_GAP
) -> float:
    return _beyond_chance(abs(first - second), first_draws, second_draws, surprise, smallest)


def named_gap(
    first: Distribution, second: Distribution, unknown_ids: range, surprise: float, smallest: float = SMALLEST_GAP
) -> float:
    """The total variation distance over the common values, with all the others as one, under a chi-squared test."""
    if not first.draws or not second.draws:
        return 0
    values = common_values([first, second], _MOST_GROUPS, unknown_ids)
    shares = np.array([first.shares_of(values), second.shares_of(values)])
    draws = np.array([first.draws, second.draws])
    shares = shares[:, draws @ shares / draws.sum() * draws.min() >= _FEWEST_EXPECTED]
    shares = np.column_stack([shares, np.maximum(1 - shares.sum(axis=1), 0)])
    pooled = np.maximum(draws @ shares / draws.sum(), _FEWEST_EXPECTED / draws.min())
    differences, freedom = shares[0] - shares[1], shares.shape[1] - 1
    chi_squared = (differences**2 / pooled).sum() / (1 / draws).sum()
    # Laurent and Massart's bound on the tail of chi-squared.
    is_real = chi_squared > freedom + 2 * math.sqrt(freedom * surprise) + 2 * surprise
    gap = float(np.abs(differences).sum() / 2)
    return gap if is_real and gap >= smallest else 0


def common_values(distributions: list[Distribution], count: int, unknown_ids: range) -> np.ndarray:
    """The commonest first. Unknown ids are left out: even a random split has more of them than the fitted one."""
    candidates = []
    for each in distributions:
        values, counts = each.values, each.counts
        if unknown_ids:
            is_known = (values < unknown_ids.start) | (values >= unknown_ids.stop)
            values, counts = values[is_known], counts[is_known]
        candidates.append(values[np.argsort(-counts, kind="stable")[:count]])
    values = np.unique(np.concatenate(candidates))
    weights = np.sum([each.shares_of(values) * math.sqrt(each.draws) for each in distributions], axis=0)
    return values[np.argsort(-weights, kind="stable")[:count]]


def _beyond_chance(gap: float, first_draws: float, second_draws: float, surprise: float, smallest: float) -> float:
    chance = math.sqrt((surprise + math.log(2)) / 2 * (1 / first_draws + 1 / second_draws))
    return gap if gap >= smallest and gap > chance else 0
