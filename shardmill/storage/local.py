"""The local disk. Publishers exclude each other with `flock`, so stamps need no checking."""

import errno
import fcntl
import os
import shutil
import stat
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import TYPE_CHECKING, Any, BinaryIO

from shardmill.cores import usable_cores
from shardmill.storage import durable
from shardmill.storage.base import FileInfo

if TYPE_CHECKING:
    import pyarrow as pa

_NOT_THERE = (errno.ENOENT, errno.ENOTDIR, errno.ENAMETOOLONG, errno.ELOOP)
_WORTH_THREADS = 32  # files to delete
_STATS_AT_ONCE = 4096  # between which Ctrl-C can act, on a slow disk


class LocalStore:
    def stat(self, path: str) -> FileInfo | None:
        try:
            status = os.stat(path)
        except OSError as error:
            if error.errno in _NOT_THERE:
                return None
            raise
        return FileInfo(path, status.st_size, status.st_mtime_ns) if stat.S_ISREG(status.st_mode) else None

    def stat_many(self, paths: Sequence[str]) -> list[FileInfo | None]:
        from shardmill.kernels.files import statuses_of

        found: list[FileInfo | None] = []
        for start in range(0, len(paths), _STATS_AT_ONCE):
            sizes, stamps, _ = statuses_of(some := paths[start : start + _STATS_AT_ONCE])
            each = zip(some, sizes.tolist(), stamps.tolist(), strict=True)
            # For what is no plain file, `stat` tells its absence from an error.
            found += [FileInfo(path, size, stamp) if size >= 0 else self.stat(path) for path, size, stamp in each]
        return found

    def is_folder(self, path: str) -> bool:
        return os.path.isdir(path)

    def children(self, folder: str) -> list[str]:
        return os.listdir(folder) if os.path.isdir(folder) else []

    def walk(self, folder: str, enter: Callable[[str], bool], above: tuple[str, ...] = ()) -> Iterator[FileInfo]:
        real = os.path.realpath(folder)
        if real in above:  # a link back to a parent
            return
        paths = []
        for entry in list(os.scandir(folder)):
            if entry.is_dir():
                if enter(entry.path):
                    yield from self.walk(entry.path, enter, (*above, real))
            elif entry.is_file() or entry.is_symlink():
                paths.append(entry.path)
        for path, file in zip(paths, self.stat_many(paths), strict=True):
            # A broken link is listed, so that reading it fails and its rows don't go missing unseen.
            yield file or FileInfo(path, os.lstat(path).st_size, 0)

    def open_read(self, path: str) -> BinaryIO:
        return open(path, "rb")

    def read(self, path: str, start: int = 0, stop: int | None = None) -> bytes:
        with open(path, "rb") as file:
            file.seek(start)
            return file.read(-1 if stop is None else stop - start)

    def read_many(self, paths: Sequence[str], sizes: Sequence[int]) -> "pa.LargeBinaryArray":
        from shardmill.kernels.files import read_files

        contents, are_whole = read_files(paths, sizes)
        return contents.to_arrow(valid=are_whole)

    @contextmanager
    def open_write(self, path: str) -> Iterator[BinaryIO]:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        try:
            with open(path, "wb") as file:
                yield file
        except OSError as error:
            error.filename = error.filename or path  # a failed write() names no file
            raise

    def write(self, path: str, data: Any, if_stamp: int | None = None, *, is_synced: bool = False) -> None:
        partial = os.path.join(os.path.dirname(path), f".shardmill-partial-{uuid.uuid4().hex}")
        try:
            with self.open_write(partial) as file:
                file.write(data)
            if is_synced:
                self.sync([partial])
            os.replace(partial, path)
        finally:
            self.delete(partial)

    def create(self, path: str, data: bytes) -> bool:
        if os.path.lexists(path):
            return False
        self.write(path, data, is_synced=True)
        self.sync([os.path.dirname(path)])
        return True

    def sync(self, paths: Iterable[str]) -> None:
        durable.sync(paths)

    def move(self, source: str, target: str, if_stamp: int | None = None) -> None:
        if os.path.exists(source):
            os.makedirs(os.path.dirname(target), exist_ok=True)
            os.replace(source, target)

    def delete(self, path: str, if_stamp: int | None = None) -> None:
        with suppress(FileNotFoundError, NotADirectoryError):
            os.unlink(path)

    def delete_tree(self, folder: str, prefix: str = "") -> None:
        with suppress(OSError, RuntimeError):  # no thread starts at a limit on them, or once the main one has ended
            paths = [os.path.join(folder, name) for name in self.children(folder) if name.startswith(prefix)]
            if prefix or (len(paths) >= _WORTH_THREADS and not os.path.islink(folder)):
                # Most of the time goes into freeing a large file's pages, which threads can share.
                with ThreadPoolExecutor(cores := usable_cores()) as pool:
                    pool.map(_unlink_all, (paths[first::cores] for first in range(cores)))
        if not prefix:
            shutil.rmtree(folder, ignore_errors=True)

    def prune(self, folder: str) -> None:
        with suppress(OSError):
            os.rmdir(folder)

    def lock(self, folder: str) -> AbstractContextManager[None]:
        os.makedirs(folder, exist_ok=True)
        return _locked(folder, fcntl.LOCK_EX)

    claim = lock

    def is_abandoned(self, folder: str) -> bool:
        try:
            with _locked(folder, fcntl.LOCK_EX | fcntl.LOCK_NB):
                return True
        except OSError:
            return False


def _unlink_all(paths: list[str]) -> None:
    for path in paths:
        with suppress(OSError):
            os.unlink(path)


@contextmanager
def _locked(folder: str, mode: int) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, mode)
        yield
    finally:
        os.close(descriptor)
