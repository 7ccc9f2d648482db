"""Brings entries with near keys together through scratch files, for merging counts and for shuffling.

A *parcel* is a file of entries in 1,024 parts, by ten bits of their keys. A *share* is a range of parts from
many parcels, small enough for one worker to hold. Where there are too many bytes for that, each part is first
spilled again by the next ten bits. Shares depend on the total size alone, never on how parcels were divided.
"""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from shardmill import storage
from shardmill.kernels import entries
from shardmill.kernels.strings import Spans, Strings
from shardmill.scratch.files import put
from shardmill.scratch.watch import watch_of

SHARE_BYTES = 48 << 20
BITS = 10
FEWEST_SHARES = 8
_SMALLEST_SHARE_BYTES = 1 << 20


class Parcel(NamedTuple):
    topic: str  # parcels of different topics never meet
    prefix: tuple[int, ...]  # the parts of earlier spills that all of its keys are in
    path: str
    size: int


class Share(NamedTuple):
    topic: str
    prefix: tuple[int, ...]
    first_part: int
    past_part: int
    paths: list[str]


def write(scratch: str, topic: str, keys: np.ndarray, items: Strings | Spans, prefix: tuple[int, ...] = ()) -> Parcel:
    starts, data = entries.scatter(keys, items, 64 - BITS * (len(prefix) + 1), 1 << BITS)
    return Parcel(topic, prefix, put(scratch, starts, data), len(data))


def read(scratch: str, share: Share) -> tuple[np.ndarray, Spans]:
    index_size, parts = 8 * ((1 << BITS) + 1), []
    for path in share.paths:
        watch_of(scratch).check()
        starts = np.frombuffer(storage.read(path, 8 * share.first_part, 8 * share.past_part + 8), np.int64)
        if starts[-1] > starts[0]:
            parts.append(storage.read(path, index_size + int(starts[0]), index_size + int(starts[-1])))
    return entries.locate(np.frombuffer(b"".join(parts), np.uint8))


def narrowings(scratch: str, parcels: Iterable[Parcel]) -> Iterator[Parcel | Share]:
    """For the parcels of one topic: themselves, or else the shares to spill again."""
    parcels = list(parcels)
    if sum(parcel.size for parcel in parcels) <= SHARE_BYTES << BITS:
        yield from parcels
        return
    group_numbers = np.cumsum([parcel.size for parcel in parcels]) // (SHARE_BYTES << BITS)
    for start, stop in pairwise([0, *(np.flatnonzero(np.diff(group_numbers)) + 1), len(parcels)]):
        paths = [parcel.path for parcel in parcels[start:stop]]
        yield from (Share(parcels[0].topic, parcels[0].prefix, part, part + 1, paths) for part in range(1 << BITS))


def narrow(scratch: str, item: Parcel | Share) -> Iterator[Parcel]:
    yield (
        item
        if isinstance(item, Parcel)
        else write(scratch, item.topic, *read(scratch, item), (*item.prefix, item.first_part))
    )


def shares(scratch: str, parcels: Iterable[Parcel]) -> Iterator[Share]:
    """For the parcels of one topic and prefix."""
    parcels = list(parcels)
    total, paths = sum(parcel.size for parcel in parcels), [parcel.path for parcel in parcels]
    count = max(-(-total // SHARE_BYTES), min(FEWEST_SHARES, total // _SMALLEST_SHARE_BYTES), 1)
    count = min(count, 1 << BITS)
    for first, past in pairwise((number << BITS) // count for number in range(count + 1)):
        yield Share(parcels[0].topic, parcels[0].prefix, first, past, paths)
