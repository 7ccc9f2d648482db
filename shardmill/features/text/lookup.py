"""A vocabulary's table of ids. Every thread that needs it helps to build it."""

import threading
from collections.abc import Callable
from functools import partial

import numpy as np

from shardmill.features.text import vocabulary
from shardmill.kernels.strings import Spans, Strings
from shardmill.kernels.table import TokenTable


class Step:
    """Work that is done once, by whichever thread comes first."""

    def __init__(self, work: Callable[[], object]) -> None:
        self._work: Callable[[], object] | None = work
        self._lock = threading.Lock()

    def do(self, waits: bool) -> bool:
        """Whether it is done. Unless it `waits`, it is left to another thread that is at it."""
        if self._work is not None and self._lock.acquire(waits):
            try:
                if self._work is not None:
                    self._work()
                    self._work = None
            finally:
                self._lock.release()
        return self._work is None


class Lookup:
    def __init__(self, folder: str, entry: vocabulary.Entry) -> None:
        self._folder, self._entry, self.is_built = folder, entry, False
        self._stages = [[Step(self._begin)], list[Step](), [Step(self._end)]]
        self._respelled: list[tuple[Spans, int]] = []

    def ids(self, tokens: Strings | Spans) -> np.ndarray:
        """Once it is built."""
        return self._table.find(0, tokens, self._entry["first_oov_id"], self._entry["oov_buckets"])

    def build(self, waits: bool) -> None:
        """Unless it `waits`, only as far as no other thread holds it up."""
        for steps in self._stages:
            are_done = [step.do(waits=False) for step in steps]
            if not (all(are_done) or (waits and all(step.do(waits=True) for step in steps))):
                return

    def _begin(self) -> None:
        text = vocabulary.read(self._folder, self._entry)
        self._table, steps, line = TokenTable.to_fill(self._entry["size"], len(text)), [], 0
        for start, stop, lines in vocabulary.pieces_of(text):
            steps.append(Step(partial(self._fill, text, start, stop, line)))
            line += lines
        self._stages[1][:] = steps

    def _fill(self, text: bytes, start: int, stop: int, line: int) -> None:
        lines, *others = vocabulary.spellings(text[start:stop])
        for tokens, first in self._known(lines, line):
            self._table.fill(tokens, first, start + int(tokens.bounds[0, 0]))
        self._respelled += [each for other in others for each in self._known(other, line)]

    def _known(self, lines: Spans, first: int) -> list[tuple[Spans, int]]:
        """Lines that stand for unknown ids are no tokens."""
        stop = max(self._entry["first_oov_id"] - first, 0)
        start = max(self._entry["first_oov_id"] + self._entry["oov_buckets"] - first, 0)
        parts = (lines.bounds[:stop], first), (lines.bounds[start:], first + start)
        return [(Spans(bounds, lines.data), own) for bounds, own in parts if len(bounds)]

    def _end(self) -> None:
        for tokens, first in sorted(self._respelled, key=lambda each: each[1]):
            self._table.assign(0, tokens, first)
        self._respelled, self.is_built = [], True
