"""A file object over a function that fetches ranges of bytes."""

import io
from collections.abc import Callable
from typing import Any, BinaryIO

Fetch = Callable[[int, int], bytes]  # from a start to a stop

_FIRST_BYTES = 1 << 16
_GROWTH = 4


def opened(fetch: Fetch, size: int, buffer_bytes: int = 1 << 18) -> BinaryIO:
    """It reads little ahead at first, and up to `buffer_bytes` while the reader keeps going forward.

    So a look at a header or a footer is a small request, and a pass over the file is a few large ones.
    """
    return io.BufferedReader(_RangeReader(fetch, size, buffer_bytes), min(buffer_bytes, io.DEFAULT_BUFFER_SIZE) or 1)


class _RangeReader(io.RawIOBase):
    def __init__(self, fetch: Fetch, size: int, most_ahead: int) -> None:
        self._fetch, self._size, self._most_ahead = fetch, size, most_ahead
        self._position = self._held_start = 0
        self._held = memoryview(b"")

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self._size}[whence]
        if position < 0:
            raise OSError(f"Can't seek to {position}.")
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        data = self._take(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def readall(self) -> bytes:
        return b"".join([self._take(self._size), self._take(self._size)])  # what is held, and the rest

    def _take(self, count: int) -> memoryview:
        if self._position >= self._size:
            return memoryview(b"")
        offset, held = self._position - self._held_start, len(self._held)
        if not 0 <= offset < held:
            ahead = min(max(_FIRST_BYTES, _GROWTH * held if 0 <= offset <= 2 * held else 0), self._most_ahead)
            self._held = memoryview(self._fetch(self._position, min(self._position + max(count, ahead), self._size)))
            self._held_start, offset = self._position, 0
        data = self._held[offset : offset + count]
        self._position += len(data)
        return data
