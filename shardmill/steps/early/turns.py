"""Puts the blocks of tasks that run side by side into the input's order."""

from collections import deque
from collections.abc import Hashable, Iterable, Iterator
from typing import NamedTuple

from shardmill.steps.shuffle import Block


class Turn(NamedTuple):
    task: Hashable
    batch: int = 0
    ends_task: bool = True


class InTurn:
    def __init__(self, tasks: Iterable[Hashable]) -> None:
        self._tasks, self._batch = deque(tasks), 0
        self._count = len(self._tasks)
        self._ahead: dict[tuple[Hashable, int], tuple[Turn, list[Block]]] = {}

    def share_begun(self) -> float:
        """Of the tasks: those whose turn has come."""
        return min(self._count - len(self._tasks) + 1, self._count) / self._count

    def add(self, turn: Turn, blocks: list[Block]) -> Iterator[Block]:
        """Takes all the blocks of a turn, and gives those that no earlier turn holds back."""
        self._ahead[turn.task, turn.batch] = turn, blocks
        while self._tasks and (due := self._ahead.pop((self._tasks[0], self._batch), None)):
            self._batch += 1
            if due[0].ends_task:
                self._tasks.popleft()
                self._batch = 0
            yield from sorted(due[1])
