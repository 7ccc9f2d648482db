"""Local copies of parts of remote files, for a reader that jumps about in them, and for the passes after the first."""

import errno
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

from shardmill import storage
from shardmill.formats.base import Source
from shardmill.storage import ranges

_BLOCK_BYTES = 8 << 20
_MOST_OF_FREE_SPACE = 0.25  # which leaves room for the run's other scratch files


class Downloads:
    """`folder` is a run's scratch folder on this machine. The copies stay there if `total_bytes` fit with ease."""

    def __init__(self, folder: str | None = None, total_bytes: int = 0) -> None:
        self._folder = folder
        self._keeps = folder is not None and total_bytes <= _MOST_OF_FREE_SPACE * shutil.disk_usage(folder).free
        self._kept: dict[tuple[str, range], _Copy] = {}

    @contextmanager
    def opened(self, source: Source, part: range) -> Iterator[BinaryIO]:
        """The whole file, in which no byte of `part` is downloaded twice."""
        if self._folder and self._keeps:
            copy = _Copy(source.path, part, os.path.join(self._folder, uuid.uuid4().hex))
            yield ranges.opened(self._kept.setdefault((source.path, part), copy).read, source.size, 0)
        else:
            with tempfile.NamedTemporaryFile(dir=self._folder, prefix="shardmill-") as file:
                yield ranges.opened(_Copy(source.path, part, file.name).read, source.size, 0)


class _Copy:
    """Filled a block at a time, as it is read."""

    def __init__(self, path: str, part: range, local: str) -> None:
        self._path, self._part, self._local = path, part, local
        self._held: set[int] = set()

    def read(self, start: int, stop: int) -> bytes:
        first, past = self._part.start, self._part.stop
        if start < first or stop > past:
            return storage.read(self._path, start, stop)
        for block in range(start - (start - first) % _BLOCK_BYTES, stop, _BLOCK_BYTES):
            if block not in self._held:
                self._download(block, min(block + _BLOCK_BYTES, past))
        with open(self._local, "rb") as file:
            file.seek(start - first)
            return file.read(stop - start)

    def _download(self, start: int, stop: int) -> None:
        if len(data := storage.read(self._path, start, stop)) != stop - start:
            raise OSError(errno.ESTALE, "The file has become shorter since the run began", self._path)
        try:
            with open(os.open(self._local, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
                file.seek(start - self._part.start)
                file.write(data)
        except OSError as error:
            raise OSError(error.errno, error.strerror, self._local) from None
        self._held.add(start)
