"""Reads bzip2 and xz files that hold several streams, as `cat` and parallel compressors make them."""

import io
from collections.abc import Callable
from typing import Any, BinaryIO

_READ_BYTES = 1 << 16


class Members(io.RawIOBase):
    """`bz2.open` and `lzma.open` end in silence at a later stream that is damaged, or at the padding before it."""

    def __init__(self, file: BinaryIO, new_decompressor: Callable[[], Any]) -> None:
        self._file, self._new_decompressor = file, new_decompressor
        self._member = new_decompressor()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while len(buffer):
            packed = b""
            if self._member.eof:
                if not (packed := self._start_of_next()):
                    break
                self._member = self._new_decompressor()
            elif self._member.needs_input and not (packed := self._file.read(_READ_BYTES)):
                raise EOFError("it ends inside a stream")
            if data := self._member.decompress(packed, len(buffer)):
                buffer[: len(data)] = data
                return len(data)
        return 0

    def _start_of_next(self) -> bytes:
        """Past any padding of zeros. Empty at the file's end."""
        packed = self._member.unused_data or self._file.read(_READ_BYTES)
        while packed and not packed.lstrip(b"\0"):
            packed = self._file.read(_READ_BYTES)
        return packed.lstrip(b"\0")
