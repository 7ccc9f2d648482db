"""Blocks that wait in memory for their place in a shard."""

import threading
from collections.abc import Callable, Iterable
from typing import Any

from shardmill import storage
from shardmill.scratch import files
from shardmill.steps.shuffle import Block

BYTES_FOR_A_THREAD = 16 << 20


class WaitingBlocks:
    """Each goes by the path that it would have in scratch. It is put there for lack of room, or of a shard."""

    def __init__(self, scratch: str, splits: Iterable[str] = (), threads: int = 0) -> None:
        self._scratch, self._lock = scratch, threading.Lock()
        self._splits, self._room = set(splits), BYTES_FOR_A_THREAD * threads
        self._held: dict[str, tuple[str, Any]] = {}  # by path: the split and the bytes
        self._moved: dict[str, str] = {}  # by path: the stretch of a shard
        self._put_off: list[tuple[list[Any], Callable[[list[Any]], None]]] = []

    def keep(self, split: str, data: Any) -> str:
        path = storage.join(self._scratch, files.nameless(data))
        with self._lock:
            if split in self._splits and len(data) <= self._room:
                self._held[path], self._room = (split, data), self._room - len(data)
                return path
        return files.put_at(path, data)

    def data_of(self, block: Block) -> Any | None:
        return self._held.get(block.path, (None, None))[1]

    def move(self, block: Block, shard: str, start: int) -> None:
        """Once its bytes are in that file."""
        self._moved[block.path] = files.stretch(shard, start, block.size, block.path)
        self._release(block.path)

    def to_scratch(self, path: str) -> None:
        if path in self._held:
            files.put_at(path, self._held[path][1])
            self._release(path)

    def close(self, split: str) -> None:
        with self._lock:
            self._splits.discard(split)
            left = [path for path, (own, _) in self._held.items() if own == split]
        for path in left:
            self.to_scratch(path)

    def once_stored(self, values: list[Any], then: Callable[[list[Any]], None]) -> None:
        """Calls `then` once the blocks among the values are on the disk, and gives it those `located`."""
        with self._lock:
            if any(isinstance(each, Block) and each.path in self._held for each in values):
                self._put_off.append((values, then))
                return
        then(self.located(values))

    def located(self, values: Iterable[Any]) -> list[Any]:
        return [
            each._replace(path=self._moved.get(each.path, each.path)) if isinstance(each, Block) else each
            for each in values
        ]

    def _release(self, path: str) -> None:
        with self._lock:
            self._room += len(self._held.pop(path)[1])
            put_off, self._put_off = self._put_off, []
        for values, then in put_off:
            self.once_stored(values, then)
