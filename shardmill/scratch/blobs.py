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
    """Entries of some neighbouring parts. The first and the last part may have more in other blobs."""

    topic: str
    first_part: int
    starts: np.ndarray  # of each part in `data`, and the end
    data: bytes


def cut(topic: str, keys: np.ndarray, items: Strings | Spans) -> Iterator[Blob]:
    """Between any two entries, since rows that come in their keys' order all fall in one part."""
    starts, data = shares.scattered(keys, items)
    ends = entries.locate(data)[1].bounds[:, 1]
    cuts = ends[np.searchsorted(ends, np.arange(_BLOB_BYTES, len(data), _BLOB_BYTES))]
    for start, stop in pairwise(np.unique([0, *cuts, len(data)]).tolist()):
        first, past = int(np.searchsorted(starts, start, "right")) - 1, np.searchsorted(starts, stop)
        yield Blob(topic, first, starts[first : past + 1].clip(start, stop) - start, data[start:stop].tobytes())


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
