"""A hash table of tokens, for counting them and for looking up their ids."""

from typing import NamedTuple

import cython
import numpy as np
from cython.cimports.shardmill.kernels.inline.compiler import prefetch, swap_if

from shardmill.kernels.strings import Spans, Strings

if not cython.compiled:
    from shardmill.kernels.inline.hashes import fingerprint64
    from shardmill.kernels.inline.keys import Key, Slot, hash_of, is_long, key_of, size_of
    from shardmill.kernels.inline.memory import copy_bytes, load32, load64, store32, store64
    from shardmill.kernels.inline.slots import HashTable, holds, insert, like_place, probe, put_token, reserve
    from shardmill.kernels.inline.types import (
        Bytes,
        Int64s,
        MutableBytes,
        MutableInt64s,
        MutableUInt64s,
        i64,
        u32,
        u64,
    )

_ENTRY_HEADER = cython.declare(cython.const[i64], 12)  # of an exported entry: the group and the value, then the token

# Tokens go in batches. `numbers` are their slots, and `pending` are those still to be probed for.
_BATCH = cython.declare(cython.const[i64], 256)
_Batch = cython.struct(size=i64, keys=Key[256], hashes=u32[256], numbers=u32[256], pending=u32[256], pending_count=i64)
_BatchPointer = cython.typedef(cython.pointer[_Batch])


class Contents(NamedTuple):
    hashes: np.ndarray
    groups: np.ndarray
    values: np.ndarray
    tokens: Strings


@cython.final
@cython.cclass
class TokenTable(HashTable):
    """Maps (group, token) to an integer. Threads may share it for `find` alone, or for `fill` alone."""

    def __len__(self) -> int:
        return self.count

    @property
    def token_bytes(self) -> int:
        return self.total_size

    def clear(self) -> None:
        """It keeps its memory, which is slow to get."""
        self.index.base.fill(0)
        self.count = self.total_size = self.arena_used = 0

    def tally(self, group: i64, tokens: Strings | Spans) -> None:
        """Adds one to the value of each token."""
        count: i64 = len(tokens)
        data: Bytes = tokens.data
        bounds: Int64s = tokens.bounds.ravel()
        step: i64 = tokens.step
        batch = cython.declare(_Batch)
        first: i64
        index: i64
        with cython.nogil:
            for first in range(0, count, 256):
                batch.size = min(_BATCH, count - first)
                _add_batch(cython.address(batch), self, group, data, bounds, step, first)
                for index in range(batch.size):
                    self.slots[batch.numbers[index]].value += 1

    def find(self, group: i64, tokens: Strings | Spans, first_oov_id: i64 = 0, oov_buckets: i64 = 0) -> np.ndarray:
        """An unknown token gets a bucket by its fingerprint, or -1 if there are none."""
        ids: MutableInt64s = np.empty(len(tokens), np.int64)
        data: Bytes = tokens.data
        bounds: Int64s = tokens.bounds.ravel()
        step: i64 = tokens.step
        batch = cython.declare(_Batch)
        first: i64
        index: i64
        with cython.nogil:
            for first in range(0, len(ids), 256):
                batch.size = min(_BATCH, len(ids) - first)
                _hash_batch(cython.address(batch), self, group, data, bounds, step, first)
                _try_first_places(cython.address(batch), self)
                for index in range(batch.size):
                    ids[first + index] = self.slots[batch.numbers[index]].value
                for index in batch.pending[: batch.pending_count]:
                    start: i64 = bounds[(first + index) * step]
                    word: u32 = self.index[probe(self, batch.keys[index], batch.hashes[index], data, start)]
                    if word:
                        ids[first + index] = self.slots[word & self.mask].value
                    elif oov_buckets > 1:
                        fingerprint: u64 = fingerprint64(data, start, start + size_of(batch.keys[index]))
                        ids[first + index] = first_oov_id + fingerprint % oov_buckets
                    else:
                        ids[first + index] = first_oov_id if oov_buckets else -1
        return ids.base

    def assign(self, group: i64, tokens: Strings | Spans, first_id: i64 = 0) -> None:
        """Gives the tokens ids that count up."""
        data: Bytes = tokens.data
        bounds: Int64s = tokens.bounds.ravel()
        step: i64 = tokens.step
        count: i64 = len(tokens)
        batch = cython.declare(_Batch)
        first: i64
        index: i64
        with cython.nogil:
            for first in range(0, count, 256):
                batch.size = min(_BATCH, count - first)
                _add_batch(cython.address(batch), self, group, data, bounds, step, first)
                for index in range(batch.size):
                    self.slots[batch.numbers[index]].value = first_id + first + index

    @classmethod
    def to_fill(cls, count: i64, size: i64) -> "TokenTable":
        """For so many tokens of group 0, from a text of so many bytes."""
        table: TokenTable = cls(count)
        table.count, table.arena, table.arena_used = count, np.empty(size, np.uint8), size
        return table

    def fill(self, tokens: Spans, first_id: i64, first_byte: i64) -> None:
        """As `assign`, for a stretch of that text's tokens. Each has its own slot, whichever thread is first."""
        data: Bytes = tokens.data
        bounds: Int64s = tokens.bounds.ravel()
        batch = cython.declare(_Batch)
        first: i64
        index: i64
        with cython.nogil:
            for first in range(0, len(bounds) // 2, 256):
                batch.size = min(_BATCH, len(bounds) // 2 - first)
                _hash_batch(cython.address(batch), self, 0, data, bounds, 2, first)
                for index in range(batch.size):
                    key: Key = batch.keys[index]
                    start: i64 = bounds[2 * (first + index)]
                    number: u32 = first_id + first + index + 1
                    if is_long(key):
                        key.tail = first_byte
                        first_byte = copy_bytes(self.arena, first_byte, data, start, size_of(key))
                    self.slots[number].key, self.slots[number].value = key, number - 1
                    _claim(self, key, batch.hashes[index], data, start, number)

    def number(self, tokens: Strings | Spans) -> np.ndarray:
        """Each token's place in `contents`, to which new ones are added."""
        places: MutableInt64s = np.empty(len(tokens), np.int64)
        data: Bytes = tokens.data
        bounds: Int64s = tokens.bounds.ravel()
        step: i64 = tokens.step
        batch = cython.declare(_Batch)
        first: i64
        index: i64
        with cython.nogil:
            for first in range(0, len(places), 256):
                batch.size = min(_BATCH, len(places) - first)
                _add_batch(cython.address(batch), self, 0, data, bounds, step, first)
                for index in range(batch.size):
                    places[first + index] = batch.numbers[index] - 1
        return places.base

    def merge(self, entries: Strings | Spans) -> None:
        """Adds the counts that `contents(as_entries=True)` gave."""
        data: Bytes = entries.data
        bounds: Int64s = entries.bounds.ravel()
        step: i64 = entries.step
        count: i64 = len(entries)
        batch = cython.declare(_Batch)
        first: i64
        index: i64
        with cython.nogil:
            for first in range(0, count, 256):
                batch.size = min(_BATCH, count - first)
                reserve(self, batch.size)
                for index in range(batch.size):
                    start: i64 = bounds[(first + index) * step]
                    stop: i64 = bounds[(first + index) * step + 1]
                    key: Key = key_of(load32(data, start), data, start + _ENTRY_HEADER, stop)
                    _put_key(cython.address(batch), index, key, cython.address(self.index[0]), self.mask)
                _insert_batch(cython.address(batch), self, data, bounds, step, first, _ENTRY_HEADER)
                for index in range(batch.size):
                    self.slots[batch.numbers[index]].value += load64(data, bounds[(first + index) * step] + 4)

    def contents(self, as_entries: bool = False) -> Contents:
        """Every token, in the order in which they came."""
        header: i64 = _ENTRY_HEADER if as_entries else 0
        hashes: MutableUInt64s = np.empty(self.count, np.uint64)
        groups: MutableInt64s = np.empty(self.count, np.int64)
        values: MutableInt64s = np.empty(self.count, np.int64)
        offsets: MutableInt64s = np.zeros(self.count + 1, np.int64)
        out: MutableBytes = np.empty(self.total_size + header * self.count + 16, np.uint8)
        done: i64
        with cython.nogil:
            for done in range(self.count):
                slot: Slot = self.slots[done + 1]
                hashes[done], groups[done], values[done] = hash_of(slot.key), slot.key.tag >> 32, slot.value
                at: i64 = offsets[done]
                if header:
                    store32(out, at, groups[done])
                    store64(out, at + 4, slot.value)
                offsets[done + 1] = put_token(out, at + header, slot.key, self.arena)
        return Contents(hashes.base, groups.base, values.base, Strings(offsets.base, out.base[: offsets[self.count]]))


@cython.cfunc
@cython.inline
@cython.nogil
def _claim(table: HashTable, key: Key, hashed: u32, data: Bytes, start: i64, number: u32) -> cython.void:
    """Puts a slot in the index, where other threads do the same. Of equal tokens, the last stays."""
    word: u32 = hashed & ~table.mask | number
    place: u32 = hashed & table.mask
    expected: u32 = 0
    while True:
        held: u32 = swap_if(cython.address(table.index[place]), expected, word)
        is_equal: cython.bint = held != 0 and held ^ hashed <= table.mask and holds(table, held, key, data, start)
        if held == expected or (is_equal and held > word):
            return
        place, expected = (place if is_equal else place + 1 & table.mask), held * is_equal


@cython.cfunc
@cython.nogil
def _hash_batch(
    batch: _BatchPointer, table: HashTable, group: u64, data: Bytes, bounds: Int64s, step: i64, first: i64
) -> cython.void:
    words: cython.p_uint = cython.address(table.index[0])
    mask: u32 = table.mask
    index: i64
    for index in range(batch.size):
        at: i64 = (first + index) * step
        _put_key(batch, index, key_of(group, data, bounds[at], bounds[at + 1]), words, mask)


@cython.cfunc
@cython.inline
@cython.nogil
def _put_key(batch: _BatchPointer, index: i64, key: Key, words: cython.p_uint, mask: u32) -> cython.void:
    hashed: u32 = hash_of(key)
    batch.keys[index], batch.hashes[index] = key, hashed
    prefetch(words + (hashed & mask))


@cython.cfunc
@cython.nogil
def _try_first_places(batch: _BatchPointer, table: HashTable) -> cython.void:
    """Most tokens are in their first place, but which ones follows no pattern. So this takes no branch for that.

    Each loop fetches what the next one needs, so that the waits for memory overlap.
    """
    words: cython.p_uint = cython.address(table.index[0])
    slots: cython.pointer[Slot] = cython.address(table.slots[0])
    mask: u32 = table.mask
    count: i64 = 0
    index: i64
    for index in range(batch.size):
        batch.numbers[index] = words[batch.hashes[index] & mask] & mask
        prefetch(slots + batch.numbers[index])
    for index in range(batch.size):
        held: Key = slots[batch.numbers[index]].key
        key: Key = batch.keys[index]
        batch.pending[count] = index
        count += (held.head ^ key.head | held.tail ^ key.tail | held.tag ^ key.tag) != 0
    batch.pending_count = count
    for index in batch.pending[:count]:
        batch.numbers[index] = words[like_place(table, batch.hashes[index], batch.hashes[index])] & mask
        prefetch(slots + batch.numbers[index])
    for index in batch.pending[: count if table.arena_used else 0]:
        held = slots[batch.numbers[index]].key
        prefetch(cython.address(table.arena[held.tail if is_long(held) else 0]))


@cython.cfunc
@cython.nogil
@cython.exceptval(-1)
def _add_batch(
    batch: _BatchPointer, table: HashTable, group: i64, data: Bytes, bounds: Int64s, step: i64, first: i64
) -> cython.int:
    """Finds each token's slot, and makes one for each that is new."""
    reserve(table, batch.size)
    _hash_batch(batch, table, group, data, bounds, step, first)
    return _insert_batch(batch, table, data, bounds, step, first, 0)


@cython.cfunc
@cython.nogil
@cython.exceptval(-1)
def _insert_batch(
    batch: _BatchPointer, table: HashTable, data: Bytes, bounds: Int64s, step: i64, first: i64, header: i64
) -> cython.int:
    _try_first_places(batch, table)
    index: i64
    for index in batch.pending[: batch.pending_count]:
        start: i64 = bounds[(first + index) * step] + header
        batch.numbers[index] = insert(table, batch.keys[index], batch.hashes[index], data, start)
    return 0
