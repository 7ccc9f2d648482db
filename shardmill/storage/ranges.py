"""A file object over a function that fetches ranges of bytes."""

import io
from collections.abc import Callable
from typing import Any, BinaryIO

Fetch = Callable[[int, int], bytes]  # from a start to a stop


def opened(fetch: Fetch, size: int, buffer_bytes: int = 1 << 18) -> BinaryIO:
    return io.BufferedReader(_RangeReader(fetch, size), buffer_bytes)


class _RangeReader(io.RawIOBase):
    def __init__(self, fetch: Fetch, size: int) -> None:
        self._fetch = fetch
        self._size = size
        self._position = 0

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
        return self._take(self._size)

    def _take(self, count: int) -> bytes:
        data = self._fetch(self._position, min(self._position + count, self._size))
        self._position += len(data)
        return data
