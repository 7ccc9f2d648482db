"""One epoch's records in the order that they are yielded, for the readers that don't use TensorFlow."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np

from shardmill.kernels.decode import Records
from shardmill.reading.parts import Stretch
from shardmill.reading.schedule import SHARDS_AT_ONCE, Schedule
from shardmill.reading.shards import read_shard


def read_epoch(schedule: Schedule, epoch: int, skip: int = 0) -> Iterator[Records]:
    """Blocks of any size. Every shard is read to its end, where it is checked, even if a remainder is dropped.

    The first `skip` records are left out, and a shard that holds only such records need not be opened.
    """
    blocks = _shuffled(schedule, epoch, skip) if schedule.options.shuffle else _in_order(schedule.stretches, skip)
    left = schedule.examples - skip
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


def _in_order(stretches: Iterable[Stretch], skip: int) -> Iterator[Records]:
    for shard, rows in stretches:
        if rows[skip:]:
            yield from read_stretch(Stretch(shard, rows[skip:]))
        skip = max(0, skip - len(rows))


def _shuffled(schedule: Schedule, epoch: int, skip: int) -> Iterator[Records]:
    random = np.random.default_rng(np.random.SeedSequence(schedule.seed, spawn_key=(epoch, *schedule.stream)))
    stretches = [schedule.stretches[index] for index in random.permutation(len(schedule.stretches))]
    passed, skip = divmod(skip, schedule.window)
    for _ in range(passed):
        random.permutation(schedule.window)
    for window in regroup(_drawn(stretches, schedule.draw, passed * schedule.window), schedule.window):
        yield window[random.permutation(len(window))[skip:]]
        skip = 0


def _drawn(stretches: Iterable[Stretch], size: int, skip: int) -> Iterator[Records]:
    """`size` records from each in its turn. The turns that are skipped follow from the counts alone."""
    nothing = Records.of([])

    def turns(stretch: Stretch) -> Iterator[Records]:
        nonlocal skip
        rows = stretch.rows
        while rows and skip >= len(rows[:size]):
            skip, rows = skip - len(rows[:size]), rows[size:]
            yield nothing
        for block in regroup(read_stretch(Stretch(stretch.shard, rows)), size) if rows else ():
            block, skip = block[skip:], 0
            yield block

    return _in_turns(map(turns, stretches))


def _in_turns(sources: Iterator[Iterator[Records]]) -> Iterator[Records]:
    open_sources = deque(islice(sources, SHARDS_AT_ONCE))
    while open_sources:
        source = open_sources.popleft()
        if (block := next(source, None)) is None:
            open_sources.extend(islice(sources, 1))
        else:
            yield block
            open_sources.append(source)
