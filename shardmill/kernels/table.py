"""A hash table of tokens, for counting them and for looking up their ids."""

import ctypes
import weakref
from typing import NamedTuple

import numpy as np

from shardmill.kernels.native import kernel
from shardmill.kernels.strings import Spans, Strings

_new = kernel("table_new", 1)
_free = kernel("table_free", 1)
_number = kernel("table_number_all", 7)
_assign = kernel("table_assign", 7)
_merge = kernel("table_merge", 5)
_find = kernel("table_find", 9)
_export = kernel("table_export", 8)
_count = kernel("count_numbers", 3)
_look_up = kernel("look_up_numbers", 4)

_ENTRY_HEADER = 12


class Contents(NamedTuple):
    hashes: np.ndarray
    groups: np.ndarray
    values: np.ndarray
    tokens: Strings

    def bare_tokens(self, chosen: np.ndarray) -> Spans:
        """Of these entries."""
        offsets = self.tokens.offsets
        return Spans(np.column_stack([offsets[chosen] + _ENTRY_HEADER, offsets[1:][chosen]]), self.tokens.data)


class TokenTable:
    """Maps (group, token) to an integer. Threads may share it for `find` alone."""

    def __init__(self, expected: int = 0) -> None:
        self.handle = _allocated(_new(expected))
        self._sizes = (ctypes.c_int64 * 2).from_address(self.handle)
        weakref.finalize(self, _free, self.handle).atexit = False  # a worker thread may still be in a kernel

    def __len__(self) -> int:
        return self._sizes[0]

    @property
    def token_bytes(self) -> int:
        return self._sizes[1]

    def number(self, group: int, tokens: Strings | Spans) -> np.ndarray:
        """A new token gets the next number."""
        numbers = np.empty(len(tokens), np.int32)
        _allocated(_number(self.handle, *tokens.located, group, numbers))
        return numbers

    def assign(self, group: int, tokens: Strings | Spans, first_id: int = 0) -> None:
        _allocated(_assign(self.handle, *tokens.located, group, first_id))

    def merge(self, entries: Strings | Spans) -> None:
        """Add the counts that `contents(as_entries=True)` gave."""
        _allocated(_merge(self.handle, *entries.located))

    def find(self, group: int, tokens: Strings | Spans, first_oov_id: int = 0, oov_buckets: int = 0) -> np.ndarray:
        ids = np.empty(len(tokens), np.int64)
        _find(self.handle, *tokens.located, group, first_oov_id, oov_buckets, ids)
        return ids

    def contents(self, as_entries: bool = False, counts: np.ndarray | None = None) -> Contents:
        """With `counts`, by number, the entries hold those in place of the numbers."""
        count, as_entries = len(self), as_entries or counts is not None
        hashes, groups, values = np.empty(count, np.uint64), np.empty(count, np.int64), np.empty(count, np.int64)
        offsets = np.empty(count + 1, np.int64)
        data = np.empty(self.token_bytes + as_entries * _ENTRY_HEADER * count, np.uint8)
        _export(self.handle, as_entries, counts, hashes, groups, values, offsets, data)
        return Contents(hashes, groups, values, Strings(offsets, data))


def count_numbers(numbers: np.ndarray, counts: np.ndarray) -> None:
    _count(numbers, len(numbers), counts)


def look_up_numbers(numbers: np.ndarray, table: np.ndarray) -> np.ndarray:
    """As `table[numbers]`, for int32 numbers that are all in an int64 table."""
    found = np.empty(len(numbers), np.int64)
    _look_up(numbers, len(numbers), table, found)
    return found


def _allocated(result: int) -> int:
    if result == -1:
        raise MemoryError("No memory is left for a table of tokens.")
    return result
