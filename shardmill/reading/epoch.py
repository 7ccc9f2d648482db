"""One epoch's records in the order that they are yielded, for the readers that don't use TensorFlow."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np

from shardmill.kernels.decode import Records
from shardmill.reading.parts import Stretch
from shardmill.reading.schedule import SHARDS_AT_ONCE, Schedule
from shardmill.reading.shards import read_shard


def read_epoch(schedule: Schedule, epoch: int) -> Iterator[Records]:
    """Blocks of any size. Every shard is read to its end, where it is checked, even if a remainder is dropped."""
    blocks = _shuffled(schedule, epoch) if schedule.options.shuffle else _in_order(schedule.stretches)
    left = schedule.examples
    for block in blocks:
        if left > 0:
            yield block[:left]
        left -= len(block)


def regroup(blocks: Iterable[Records], size: int) -> Iterator[Records]:
    """The same records, `size` at a time, and then the rest."""
    waiting: list[Records] = []
    room = size
    for block in blocks:
        start = 0
        while start < len(block):
            waiting.append(block[start : start + room])
            start, room = start + room, room - len(waiting[-1])
            if not room:
                group, waiting, room = Records.join(waiting), [], size
                yield group
    if waiting:
        yield Records.join(waiting)


def read_stretch(stretch: Stretch) -> Iterator[Records]:
    rows, seen = stretch.rows, 0
    for block in read_shard(stretch.shard):
        first = max(rows.start - seen, (rows.start - seen) % rows.step)
        kept = block[first : max(rows.stop - seen, 0) : rows.step]
        seen += len(block)
        if rows.step > 1:  # or a shuffle's window would keep the other parts' bytes alive
            packed = kept.packed()
            kept = Records(packed.data, packed.offsets[:-1], packed.offsets[1:])
        if len(kept):
            yield kept


def _in_order(stretches: Iterable[Stretch]) -> Iterator[Records]:
    for stretch in stretches:
        yield from read_stretch(stretch)


def _shuffled(schedule: Schedule, epoch: int) -> Iterator[Records]:
    random = np.random.default_rng(np.random.SeedSequence(schedule.seed, spawn_key=(epoch, *schedule.stream)))
    stretches = [schedule.stretches[index] for index in random.permutation(len(schedule.stretches))]
    sources = (regroup(read_stretch(stretch), schedule.draw) for stretch in stretches)
    for window in regroup(_in_turns(sources), schedule.window):
        yield window[random.permutation(len(window))]


def _in_turns(sources: Iterator[Iterator[Records]]) -> Iterator[Records]:
    open_sources = deque(islice(sources, SHARDS_AT_ONCE))
    while open_sources:
        source = open_sources.popleft()
        if (block := next(source, None)) is None:
            open_sources.extend(islice(sources, 1))
        else:
            yield block
            open_sources.append(source)
