"""The records of ArrayRecord shards, by their numbers."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from shardmill import storage
from shardmill.containers.array_record_file import read_index, records_of
from shardmill.errors import DataError
from shardmill.kernels.decode import Records
from shardmill.kernels.riegeli import pick_chunks
from shardmill.kernels.strings import offsets_of
from shardmill.reading.parts import Stretch
from shardmill.reading.shards import Shard, not_the_same

_REQUESTS_AT_ONCE = 16


class NumberedRecords:
    """Numbers the records of these stretches from 0. Threads may share one."""

    def __init__(self, stretches: Sequence[Stretch]) -> None:
        self._stretches = stretches
        self._firsts = offsets_of(np.array([len(stretch.rows) for stretch in stretches], np.int64))
        self._positions: dict[Shard, np.ndarray] = {}  # 8 bytes for each record of the shards that were touched

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_positions": {}}

    def take(self, numbers: np.ndarray) -> Records:
        order = np.argsort(numbers)
        ascending = numbers[order]
        cuts = np.searchsorted(ascending, self._firsts)
        wanted = []  # for each record: its shard, its number there, and its range of bytes
        for place in np.flatnonzero(np.diff(cuts)).tolist():
            shard, rows = self._stretches[place]
            own = rows.start + (ascending[cuts[place] : cuts[place + 1]] - self._firsts[place]) * rows.step
            wanted.append((shard, own, *self._ranges(shard, own)))
        starts, stops = (np.concatenate([each[column] for each in wanted]) for column in (2, 3))
        data = _read([(shard.path, *span) for shard, _, *ranges in wanted for span in _merged(*ranges)])
        offsets = offsets_of(stops - starts)
        if len(data) != offsets[-1]:
            raise DataError(f"{wanted[0][0].path}, or a shard beside it, was cut short while it was being read.")
        chunks = pick_chunks(Records(np.frombuffer(data, np.uint8), offsets[:-1], offsets[1:]), starts)
        if (sound := np.argmin(np.append(chunks.table["count"] == 1, False))) < len(numbers):
            path, row = [(shard.path, row) for shard, own, *_ in wanted for row in own][sound]
            raise DataError(f"{path} is damaged at record {row + 1:,}: its checksum is wrong.")
        return records_of(chunks, wanted[0][0].path)[np.argsort(order)]

    def _ranges(self, shard: Shard, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if (positions := self._positions.get(shard)) is None:
            positions, firsts = read_index(shard.path)
            if not firsts[-1] == len(positions) - 1 == shard.examples:
                raise not_the_same(shard, f"its index doesn't list {shard.examples:,} single records")
            self._positions[shard] = positions
        return positions[rows], positions[rows + 1]


def _merged(starts: np.ndarray, stops: np.ndarray) -> list[tuple[int, int]]:
    """Neighbours are read together."""
    is_gap = starts[1:] != stops[:-1]
    return list(zip(starts[np.append(True, is_gap)].tolist(), stops[np.append(is_gap, True)].tolist(), strict=True))


def _read(ranges: list[tuple[str, int, int]]) -> bytes:
    if len(ranges) == 1 or not storage.is_remote(ranges[0][0]):
        return b"".join([storage.read(*each) for each in ranges])
    with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
        return b"".join(pool.map(lambda each: storage.read(*each), ranges))
