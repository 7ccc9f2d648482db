"""Writes a large file past the system's cache. It is about to be synced, so a copy in memory would only cost time."""

import errno
import fcntl
import mmap
import os
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

_PIECE_BYTES = 4 << 20
_DIRECT = getattr(os, "O_DIRECT", 0)  # macOS has none


def write(descriptor: int, parts: Iterable[Any]) -> None:
    import numpy as np

    pages = mmap.mmap(-1, _PIECE_BYTES, mmap.MAP_PRIVATE)  # a direct write must start on one
    piece, held, start = np.frombuffer(pages, np.uint8), 0, 0  # NumPy copies without the GIL
    with suppress(OSError):  # not every file system offers it
        fcntl.fcntl(descriptor, fcntl.F_SETFL, _DIRECT)
    for left in (np.frombuffer(part, np.uint8) for part in parts):
        while taken := min(len(left), _PIECE_BYTES - held):
            piece[held : held + taken] = left[:taken]
            left, held = left[taken:], held + taken
            # It must be whole pages long too, so the last is written as far as it is filled, and then again.
            _write_all(descriptor, piece[: held + -held % mmap.PAGESIZE], start)
            done = held - held % mmap.PAGESIZE
            piece[: held - done] = piece[done:held]
            start, held = start + done, held - done
    os.ftruncate(descriptor, start + held)


def _write_all(descriptor: int, data: Any, start: int) -> None:
    while len(data):
        try:
            written = os.pwrite(descriptor, data.data, start)
            data, start = data[written:], start + written
        except OSError as error:  # a full disk or a limit may cut a write short, between two pages
            if error.errno != errno.EINVAL or not fcntl.fcntl(descriptor, fcntl.F_GETFL) & _DIRECT:
                raise
            fcntl.fcntl(descriptor, fcntl.F_SETFL, 0)
