"""An exchange through files, for the embedded runner, which holds in memory whatever crosses a stage."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from shardmill import storage
from shardmill.kernels import entries
from shardmill.kernels.strings import Spans, Strings
from shardmill.scratch import shares
from shardmill.scratch.files import put
from shardmill.scratch.shares import Share
from shardmill.scratch.watch import watch_of


class Spill(NamedTuple):
    """A file of entries in the order of their parts, after an index of where each starts."""

    topic: str
    prefix: tuple[int, ...]
    path: str
    size: int


def write(scratch: str, topic: str, keys: np.ndarray, items: Strings | Spans, prefix: tuple[int, ...] = ()) -> Spill:
    starts, data = shares.scattered(keys, items, len(prefix))
    return Spill(topic, prefix, put(scratch, starts, data), len(data))


def read(scratch: str, share: Share) -> tuple[np.ndarray, Spans]:
    """The share's keys and items, from its files or from the blobs that an engine brought."""
    index_size, found = 8 * ((1 << shares.BITS) + 1), []
    for cargo in share.cargo:
        watch_of(scratch).check()
        if isinstance(cargo, bytes):
            found.append(cargo)
            continue
        starts = np.frombuffer(storage.read(cargo, 8 * share.parts.start, 8 * share.parts.stop + 8), np.int64)
        if starts[-1] > starts[0]:
            found.append(storage.read(cargo, index_size + int(starts[0]), index_size + int(starts[-1])))
    return entries.locate(np.frombuffer(b"".join(found), np.uint8))


def narrowings(spills: Iterable[Spill]) -> Iterator[Spill | Share]:
    """For the spills of one topic: themselves, or else single parts to divide again."""
    spills = list(spills)
    if not shares.needs_two_divisions(sum(spill.size for spill in spills)):
        yield from spills
        return
    group_numbers = np.cumsum([spill.size for spill in spills]) // (shares.SHARE_BYTES << shares.BITS)
    for start, stop in pairwise([0, *(np.flatnonzero(np.diff(group_numbers)) + 1), len(spills)]):
        paths = [spill.path for spill in spills[start:stop]]
        yield from (Share(spills[0].topic, (), range(part, part + 1), paths) for part in range(1 << shares.BITS))


def narrow(scratch: str, item: Spill | Share) -> Spill:
    return item if isinstance(item, Spill) else write(scratch, item.topic, *read(scratch, item), (item.parts.start,))


def shares_of(spills: Iterable[Spill]) -> Iterator[Share]:
    """For the spills of one topic and prefix."""
    spills = list(spills)
    paths = [spill.path for spill in spills]
    for parts in shares.part_ranges(sum(spill.size for spill in spills)):
        yield Share(spills[0].topic, spills[0].prefix, parts, paths)
