"""`take`: which rows of a window, or items of a list, a feature holds."""

import re
from typing import Any, NamedTuple

import numpy as np

from shardmill.spec import checks

ALL = ":"
ENDLESS = 2**60  # more rows than any group has

_WORDS = {"first": "0", "last": "-1", "all": ALL}
_NUMBER = r"([-+]?\d{1,15})"
_FORM = re.compile(rf"{_NUMBER}|{_NUMBER}?:{_NUMBER}?(?::{_NUMBER}?)?", re.ASCII)


def check(value: Any, where: str) -> str:
    if isinstance(value, slice):
        value = ":".join("" if part is None else str(part) for part in (value.start, value.stop, value.step))
        value = value.removesuffix(":")
    written = "" if isinstance(value, (list, tuple)) else "".join(checks.text(value, where).lower().split())
    if not _FORM.fullmatch(_WORDS.get(written, written)) or not Take.of(written).step:
        raise checks.wrong(where, value, '`first`, `last`, an index, or a slice in quotes, such as ":-1" or "-10:"')
    return written


class Take(NamedTuple):
    """As Python's index or slice, of many lists at once."""

    start: int | None
    stop: int | None
    step: int
    is_index: bool
    most: int | None = None  # a `max_length` on what it gives

    @classmethod
    def of(cls, written: str | None) -> "Take":
        found = _FORM.fullmatch(_WORDS.get(written or ALL, written or ALL))
        assert found is not None
        index, start, stop, step = (None if part is None else int(part) for part in found.groups())
        if index is not None:
            return cls(index, index + 1 or None, 1, True)
        return cls(start, stop, 1 if step is None else step, False)

    def rows(self, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For lists of these lengths: the place of the first item that it takes, and how many it takes."""
        if self.step > 0:
            first = _placed(self.start, lengths, 0, np.zeros_like(lengths))
            span = _placed(self.stop, lengths, 0, lengths) - first
        else:
            first = _placed(self.start, lengths, -1, lengths - 1)
            span = first - _placed(self.stop, lengths, -1, np.full_like(lengths, -1))
        counts = span if abs(self.step) == 1 else -(-span // abs(self.step))
        return np.maximum(first, 0), np.clip(counts, 0, self.most)

    def counts(self, fewest: int, most: int) -> tuple[int, int]:
        """The least and the most that it takes of lists with lengths in this range."""
        turns = [abs(bound or 0) + near for bound in (self.start, self.stop) for near in (-1, 0, 1)]
        counts = self.rows(np.clip([fewest, most, *turns], fewest, most))[1]
        return int(counts.min()), int(counts.max())

    def takes_all(self, fewest: int, most: int) -> bool:
        lengths = np.array([fewest, most])
        return bool((self.rows(lengths)[1] == lengths).all())

    @property
    def reach(self) -> int | None:
        """How far from a list's two ends it looks. None if it takes ever more of a longer list."""
        near, far = self.rows(np.array([ENDLESS // 2, ENDLESS]))[1].tolist()
        return None if near < far else max(abs(self.start or 0), abs(self.stop or 0)) + 1 + far * abs(self.step)


def _placed(bound: int | None, lengths: np.ndarray, lowest: int, default: np.ndarray) -> np.ndarray:
    if bound is None:
        return default
    return np.maximum(lengths + bound, lowest) if bound < 0 else np.minimum(lengths + lowest, bound)
