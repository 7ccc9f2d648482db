"""Sorted rows lie in scratch as *stretches*. This works out what each needs to know of its neighbours."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from shardmill.grouping.windows import Gap
from shardmill.kernels.strings import offsets_of, runs_of
from shardmill.spec.group import Window


class Stretch(NamedTuple):
    order: tuple[int, ...]
    path: str
    rows: int
    size: int
    first_key: bytes  # of its first group
    last_key: bytes
    head: int  # how many of its rows are of its first group
    tail: int


class Part(NamedTuple):
    stretch: Stretch
    start: int
    stop: int


class Placed(NamedTuple):
    """A stretch, and its place among all the sorted rows."""

    stretch: Stretch
    rank: int  # of its first row
    before: int  # rows of its first group in earlier stretches
    after: int  # rows of its last group in later ones
    earlier: Sequence[Part] = ()  # those of `before` that its examples need
    gap: Gap | None = None

    @property
    def ends_first_group(self) -> bool:
        return self.stretch.head < self.stretch.rows or not self.after


def chained(stretches: Sequence[Stretch]) -> list[Placed]:
    """Of all the stretches, in their order."""
    before, after = [0] * len(stretches), [0] * len(stretches)
    joins = [place for place in range(1, len(stretches)) if stretches[place - 1].last_key == stretches[place].first_key]
    for place in joins:
        earlier = stretches[place - 1]
        before[place] = earlier.tail + before[place - 1] * (earlier.tail == earlier.rows)
    for place in reversed(joins):
        later = stretches[place]
        after[place - 1] = later.head + after[place] * (later.head == later.rows)
    ranks = accumulate((each.rows for each in stretches), initial=0)
    return list(map(Placed, stretches, ranks, before, after))


def with_earlier_rows(placed: Sequence[Placed], window: Window | None, reach: int | None) -> Iterator[Placed]:
    """An example is made by the stretch that has its last row. `reach` is the encoder's."""
    ranks = [each.rank for each in placed]

    def parts(start: int, stop: int) -> Iterator[Part]:
        while start < stop:
            stretch, rank, *_ = placed[bisect_right(ranks, start) - 1]
            yield Part(stretch, start - rank, min(stop - rank, stretch.rows))
            start = rank + stretch.rows

    for each in placed:
        rank, before = each.rank, each.before
        if window:  # also those of the windows just before its own, to tell which rows they have counted as written
            yield each._replace(earlier=list(parts(rank - min(before, 2 * (window.size - 1)), rank)))
        elif not each.ends_first_group:
            yield each
        elif reach is not None and before > 2 * reach:
            earlier = [*parts(rank - before, rank - before + reach), *parts(rank - reach, rank)]
            yield each._replace(earlier=earlier, gap=Gap(reach, before - 2 * reach))
        else:
            yield each._replace(earlier=list(parts(rank - before, rank)))


def group_bounds(placed: Placed, firsts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each of a stretch's groups starts and stops, counted from the stretch's first row. They may lie outside."""
    starts, stops = firsts.copy(), np.append(firsts[1:], placed.stretch.rows + placed.after)
    starts[0] = -placed.before
    return starts, stops


def window_ends(
    starts: np.ndarray, stops: np.ndarray, window: Window | None, lowest: int, past: int
) -> tuple[np.ndarray, np.ndarray]:
    """The last row of each window of these groups that ends from `lowest` to before `past`, and its group."""
    if window is None:
        groups = np.flatnonzero(stops <= past)
        return stops[groups] - 1, groups
    first_ends = starts + window.min_size - 1
    skipped = np.maximum(-((first_ends - lowest) // window.step), 0)
    counts = np.maximum(-((first_ends - np.minimum(stops, past)) // window.step) - skipped, 0)
    groups = np.repeat(np.arange(len(starts)), counts)
    return first_ends[groups] + window.step * runs_of(skipped, offsets_of(counts)), groups
