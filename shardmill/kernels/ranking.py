"""Sorts tokens as tensorflow-transform ranks them: by falling count, and then by falling bytes.

It is a radix sort from the top, so the *ranges* that it has still to sort are independent, and threads can share them.
A range is the fields of a `Stretch`. A token's first key is its count, and each later one has seven of its bytes.
"""

import cython
import numpy as np
from cython.cimports.shardmill.kernels.inline.compiler import prefetch

from shardmill.kernels.strings import Strings

if not cython.compiled:
    from shardmill.kernels.inline.radix import Stretch, split_stretch
    from shardmill.kernels.inline.types import Bytes, Int64s, MutableInt64s, MutableUInt64s, i64, u64

_KEY_BYTES = cython.declare(cython.const[i64], 7)  # a key's last byte says how many more its token has, up to 8


@cython.final
@cython.cclass
class Ranking:
    """Only the first `limit` places are put in order."""

    _order: MutableInt64s
    _keys: MutableUInt64s  # beside `_order`. The lowest comes first.
    _offsets: Int64s
    _data: Bytes
    _limit: i64

    def __init__(self, tokens: Strings, counts: np.ndarray, limit: int) -> None:
        self._order, self._keys = np.arange(len(tokens)), ~counts.view(np.uint64)
        self._offsets, self._data, self._limit = tokens.offsets, tokens.data, limit

    @property
    def order(self) -> np.ndarray:
        return self._order.base[: self._limit]

    def divide(self, longest: i64, ranges: np.ndarray | None = None) -> np.ndarray:
        """Sorts these ranges, or all, until none has over `longest` tokens. Gives those that are left, in no order."""
        if ranges is None:
            ranges = np.array([[0, len(self._order), 0, True]])
        sizes = ranges[:, 1] - ranges[:, 0]
        # Ranges have two tokens or more. Those to sort fill this from its start, and the rest from its end.
        held: i64[:, ::1] = np.empty((sizes.sum() // 2 + len(ranges) + 1, 4), np.int64)
        held.base[: len(ranges)] = ranges
        waiting: cython.pointer[Stretch] = cython.cast(cython.pointer[Stretch], cython.address(held[0, 0]))
        spare: MutableUInt64s = np.empty(2 * sizes.max(initial=0), np.uint64)
        count: i64 = len(ranges)
        left: i64 = len(held)
        with cython.nogil:
            while count:
                count -= 1
                own: Stretch = waiting[count]
                if own.start >= self._limit:
                    continue
                if own.stop - own.start <= longest:
                    left -= 1
                    waiting[left] = own
                    continue
                if not own.has_words:
                    if own.depth > 1 and ~self._keys[own.start] & 0xFF <= _KEY_BYTES:
                        continue  # the tokens are equal
                    self._load_keys(own.start, own.stop, (own.depth - 1) * _KEY_BYTES)
                count = split_stretch(self._order, self._keys, spare, own, waiting, count)
        return held.base[left:].copy()

    @cython.cfunc
    @cython.nogil
    def _load_keys(self, start: i64, stop: i64, depth: i64) -> cython.void:
        place: i64
        index: i64
        last: i64 = len(self._order) - 1
        for place in range(start, stop):
            prefetch(cython.address(self._offsets[self._order[min(place + 32, last)]]))
            ahead: i64 = self._offsets[self._order[min(place + 16, last)]] + depth
            if ahead < len(self._data):
                prefetch(cython.address(self._data[ahead]))
            at: i64 = self._offsets[self._order[place]] + depth
            size: i64 = min(self._offsets[self._order[place] + 1] - at, _KEY_BYTES + 1)
            key: u64 = size
            for index in range(min(size, _KEY_BYTES)):
                key |= cython.cast(u64, self._data[at + index]) << 56 - 8 * index
            self._keys[place] = ~key
