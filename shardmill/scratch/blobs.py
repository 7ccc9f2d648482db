"""An exchange through an engine's own shuffle. Entries travel many to a blob, never one to an element."""

import json
from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from shardmill.kernels import entries
from shardmill.kernels.crc import crc32c
from shardmill.kernels.strings import Spans, Strings
from shardmill.scratch import shares
from shardmill.scratch.shares import Share

_BLOB_BYTES = 1 << 20

Sizes = Mapping[str, np.ndarray]  # by topic: the bytes of each part, over the whole job
Addressed = tuple[str, bytes]  # a key to group by, and entries


class Blob(NamedTuple):
    """The entries of some neighbouring parts."""

    topic: str
    first_part: int
    starts: np.ndarray  # of each part in `data`, and the end
    data: bytes


def cut(topic: str, keys: np.ndarray, items: Strings | Spans) -> Iterator[Blob]:
    starts, data = shares.scattered(keys, items)
    for first, past in pairwise([0, *(np.flatnonzero(np.diff(starts[:-1] // _BLOB_BYTES)) + 1), len(starts) - 1]):
        own = starts[first : past + 1]
        if own[-1] > own[0]:
            yield Blob(topic, int(first), own - own[0], data[own[0] : own[-1]].tobytes())


def sizes_in(blob: Blob) -> tuple[str, np.ndarray]:
    sizes = np.zeros(1 << shares.BITS, np.int64)
    sizes[blob.first_part :][: len(blob.starts) - 1] = np.diff(blob.starts)
    return blob.topic, sizes


def to_shares(blob: Blob, sizes: Sizes) -> Iterator[Addressed]:
    """Nothing where the topic is so large that `to_parts` takes it."""
    if not shares.needs_two_divisions(total := int(sizes[blob.topic].sum())):
        yield from _addressed(blob, (), total)


def to_parts(blob: Blob, sizes: Sizes) -> Iterator[Addressed]:
    """Each part goes to as many groups as keep one to a share's size."""
    if shares.needs_two_divisions(int(sizes[blob.topic].sum())):
        for part, (start, stop) in enumerate(pairwise(blob.starts), blob.first_part):
            if data := blob.data[start:stop]:
                total = int(sizes[blob.topic][part])
                yield json.dumps([blob.topic, part, total, crc32c(data) % -(-total // shares.SHARE_BYTES)]), data


def narrow(group: tuple[str, Iterable[bytes]]) -> Iterator[Addressed]:
    topic, part, total, _ = json.loads(group[0])
    starts, data = shares.scattered(*entries.locate(np.frombuffer(b"".join(group[1]), np.uint8)), depth=1)
    return _addressed(Blob(topic, 0, starts, data.tobytes()), (part,), total)


def share_of(group: tuple[str, Iterable[bytes]]) -> Share:
    topic, prefix, first, past = json.loads(group[0])
    return Share(topic, tuple(prefix), range(first, past), group[1])


def _addressed(blob: Blob, prefix: tuple[int, ...], total: int) -> Iterator[Addressed]:
    last = len(blob.starts) - 1
    for parts in shares.part_ranges(total):
        first, past = (min(max(part - blob.first_part, 0), last) for part in (parts.start, parts.stop))
        if first < past and (data := blob.data[blob.starts[first] : blob.starts[past]]):
            yield json.dumps([blob.topic, prefix, parts.start, parts.stop]), data
