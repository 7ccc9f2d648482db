"""A hash table from a group and a token to an integer.

The slots are filled in the order in which tokens come, so common tokens share the processor's cache. An index with open
addressing leads to them. Each of its words has a slot's number in the bits of `mask`, and the token's hash in the rest.
Slot 0 stays empty, and stands for no token.
"""

import mmap
from contextlib import suppress

import cython
import numpy as np
from cython.cimports.libc.string import memcmp
from cython.cimports.shardmill.kernels.inline.compiler import prefetch

if not cython.compiled:
    from shardmill.kernels.inline.keys import Index, Key, Slots, hash_of, is_long, size_of
    from shardmill.kernels.inline.memory import copy_bytes, readable, store64
    from shardmill.kernels.inline.types import Bytes, MutableBytes, i64, u32

_SLOT = np.dtype([("key", [("head", "u8"), ("tail", "u8"), ("tag", "u8")]), ("value", "i8")])
_MAPPED_BYTES = 1 << 16


@cython.cclass
class HashTable:
    index: Index  # a power of two of words
    mask: u32
    slots: Slots
    count: i64
    total_size: i64  # of the tokens
    arena: MutableBytes  # the long tokens
    arena_used: i64

    def __init__(self, expected: i64 = 0) -> None:
        self.slots, self.arena = np.zeros(1, _SLOT), np.empty(0, np.uint8)
        _make_room(self, expected)


@cython.cfunc
@cython.inline
@cython.nogil
def like_place(table: HashTable, hashed: u32, place: u32) -> u32:
    """From `place` on, the first in the index that has this hash or is empty."""
    while table.index[place & table.mask] and table.index[place & table.mask] ^ hashed > table.mask:
        place += 1
    return place & table.mask


@cython.cfunc
@cython.inline
@cython.nogil
def probe(table: HashTable, key: Key, hashed: u32, data: Bytes, start: i64) -> u32:
    """The place in the index of the token at `start`, or the empty one where it belongs."""
    place: u32 = like_place(table, hashed, hashed)
    while table.index[place] and not holds(table, table.index[place], key, data, start):
        place = like_place(table, hashed, place + 1)
    return place


@cython.cfunc
@cython.inline
@cython.nogil
def holds(table: HashTable, word: u32, key: Key, data: Bytes, start: i64) -> cython.bint:
    """Whether this word of the index leads to the token at `start`."""
    held: Key = table.slots[word & table.mask].key
    is_like: cython.bint = held.head == key.head and held.tag == key.tag
    return is_like and (_is_in_arena(table, held, data, start) if is_long(key) else held.tail == key.tail)


@cython.cfunc
@cython.inline
@cython.nogil
def _is_in_arena(table: HashTable, held: Key, data: Bytes, start: i64) -> cython.bint:
    size: i64 = size_of(held)
    return memcmp(readable(table.arena, held.tail, size), readable(data, start, size), size) == 0


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(-1)
def insert(table: HashTable, key: Key, hashed: u32, data: Bytes, start: i64) -> i64:
    """The number of the token's slot, after a `reserve`. A new token gets the next one, with the value 0."""
    place: u32 = probe(table, key, hashed, data, start)
    if table.index[place]:
        return table.index[place] & table.mask
    size: i64 = size_of(key)
    if is_long(key):
        if table.arena_used + size > len(table.arena):
            _grow_arena(table, size)
        key.tail = table.arena_used
        table.arena_used = copy_bytes(table.arena, table.arena_used, data, start, size)
    table.count += 1
    table.total_size += size
    table.slots[table.count].key, table.slots[table.count].value = key, 0
    table.index[place] = hashed & ~table.mask | table.count
    return table.count


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(-1)
def reserve(table: HashTable, more: i64) -> cython.int:
    """Makes room for more tokens. That moves the index and the slots."""
    return 0 if table.count + more < len(table.slots) else _make_room(table, table.count + more)


@cython.cfunc
@cython.inline
@cython.nogil
def put_token(out: MutableBytes, at: i64, key: Key, arena: Bytes) -> i64:
    """Returns its end, and may write 16 bytes past that."""
    if is_long(key):
        return copy_bytes(out, at, arena, key.tail, size_of(key))
    store64(out, at, key.head)
    store64(out, at + 8, key.tail)
    return at + size_of(key)


@cython.cfunc
@cython.with_gil
@cython.exceptval(-1)
def _grow_arena(table: HashTable, more: i64) -> cython.int:
    arena: MutableBytes = np.empty(2 * len(table.arena) + more, np.uint8)
    copy_bytes(arena, 0, table.arena, 0, table.arena_used)
    table.arena = arena
    return 0


@cython.cfunc
@cython.with_gil
@cython.exceptval(-1)
def _make_room(table: HashTable, count: i64) -> cython.int:
    """The index is at most half full, and a small one far less, since that spares most second looks."""
    room: i64 = max(128, len(table.slots) * (4 if len(table.slots) < 1 << 20 else 2))
    while room <= count:
        room *= 2
    if room >= 1 << 31:
        raise MemoryError("A table can't hold so many tokens.")
    index: Index = _zeros(max(2 * room, min(8 * room, 1 << 16)), np.dtype(np.uint32))
    slots: Slots = _zeros(room, _SLOT)
    mask: u32 = len(index) - 1
    number: i64
    with cython.nogil:
        for number in range(1, table.count + 1):
            prefetch(cython.address(index[hash_of(table.slots[min(number + 16, table.count)].key) & mask]))
            slots[number] = table.slots[number]
            hashed: u32 = hash_of(slots[number].key)
            place: u32 = hashed & mask
            while index[place]:
                place = place + 1 & mask
            index[place] = hashed & ~mask | number
    table.index, table.mask, table.slots = index, mask, slots
    return 0


@cython.cfunc
def _zeros(count: i64, kind: np.dtype) -> object:
    """Many are mapped: they take memory only once used, give it back at once, and are quicker on large pages."""
    size: i64 = count * kind.itemsize
    if size < _MAPPED_BYTES:
        return np.zeros(count, kind)
    try:
        memory = mmap.mmap(-1, size, mmap.MAP_PRIVATE)
    except OSError:
        raise MemoryError("No memory is left for a table of tokens.") from None
    with suppress(AttributeError, OSError):  # not every system has large pages
        memory.madvise(mmap.MADV_HUGEPAGE)
    return np.frombuffer(memory, kind)
