"""System calls for many local files at once. From Python, each call would give up the GIL and then wait for it."""

import os
from collections.abc import Sequence
from typing import NamedTuple

import cython
import numpy as np
from cython.cimports.libc import errno
from cython.cimports.posix import fcntl, stat, uio, unistd

from shardmill.kernels.strings import Strings, offsets_of

if not cython.compiled:
    from shardmill.kernels.inline.memory import writable
    from shardmill.kernels.inline.types import Bytes, Int64s, MutableBytes, MutableInt64s, i64, u8


class Statuses(NamedTuple):
    sizes: np.ndarray  # -1 for all but a regular file
    stamps: np.ndarray  # modification times, in nanoseconds
    are_links: np.ndarray


def statuses_of(paths: Sequence[str]) -> Statuses:
    """Sizes and stamps are those of what a link leads to."""
    found = Statuses(np.full(len(paths), -1, np.int64), np.zeros(len(paths), np.int64), np.zeros(len(paths), np.bool_))
    sizes: MutableInt64s = found.sizes
    stamps: MutableInt64s = found.stamps
    are_links: MutableBytes = found.are_links.view(np.uint8)
    names: Bytes
    starts: Int64s
    names, starts = _terminated(paths)
    status = cython.declare(stat.struct_stat)
    index: i64
    with cython.nogil:
        for index in range(len(sizes)):
            name: cython.p_const_char = cython.cast(cython.p_const_char, cython.address(names[starts[index]]))
            if stat.lstat(name, cython.address(status)):
                continue
            are_links[index] = stat.S_ISLNK(status.st_mode)
            if are_links[index] and stat.stat(name, cython.address(status)):
                continue
            # A time after the year 2255 has too many nanoseconds.
            if stat.S_ISREG(status.st_mode) and 0 <= status.st_mtim.tv_sec // 1000 < 9_000_000:
                sizes[index] = status.st_size
                stamps[index] = status.st_mtim.tv_sec * 1_000_000_000 + status.st_mtim.tv_nsec
    return found


def read_files(paths: Sequence[str], sizes: Sequence[int]) -> tuple[Strings, np.ndarray]:
    """Their bytes, and for each whether it could be read and has that size."""
    bounds = offsets_of(np.asarray(sizes, np.int64))
    contents, are_whole = np.empty(bounds[len(paths)], np.uint8), np.zeros(len(paths), np.bool_)
    offsets: Int64s = bounds
    data: MutableBytes = contents
    out: MutableBytes = are_whole.view(np.uint8)
    names: Bytes
    starts: Int64s
    names, starts = _terminated(paths)
    index: i64
    with cython.nogil:
        for index in range(len(out)):
            name: cython.p_const_char = cython.cast(cython.p_const_char, cython.address(names[starts[index]]))
            flags: cython.int = fcntl.O_RDONLY | fcntl.O_CLOEXEC | fcntl.O_NONBLOCK  # a pipe must not block
            file: cython.int = fcntl.open(name, flags)
            while file < 0 and errno.errno == errno.EINTR:
                file = fcntl.open(name, flags)
            if file >= 0:
                out[index] = _fills(file, data, offsets[index], offsets[index + 1])
                unistd.close(file)
    return Strings(bounds, contents), are_whole


@cython.cfunc
@cython.nogil
def _fills(file: cython.int, data: MutableBytes, at: i64, stop: i64) -> cython.bint:
    """It asks for one byte more than is wanted, which shows a longer file in the same call."""
    beyond: u8 = 0
    rooms = cython.declare(uio.iovec[2])
    rooms[1].iov_base = cython.address(beyond)
    rooms[1].iov_len = 1
    while True:
        rooms[0].iov_base = writable(data, at, stop - at) if at < stop else cython.address(beyond)
        rooms[0].iov_len = stop - at
        got: i64 = uio.readv(file, rooms, 2)
        if got < 0 and errno.errno != errno.EINTR:
            return False
        if got == 0 or got >= stop - at:
            return got == stop - at
        at += max(got, 0)


def _terminated(paths: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """The paths' bytes with a zero after each, and where each starts."""
    names = np.frombuffer(os.fsencode("\0".join(["", *paths, ""])), np.uint8)
    if len(starts := np.flatnonzero(names == 0) + 1) != len(paths) + 1:
        raise ValueError("embedded null byte")
    return names, starts
