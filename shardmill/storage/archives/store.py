"""A zip or tar archive as a folder. A member's name is only ever a key in a table: nothing is written under it."""

import errno
import io
import marshal
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import cache, cached_property, lru_cache, partial
from typing import TYPE_CHECKING, Any, BinaryIO, NoReturn, TypeVar

from shardmill import limits
from shardmill.errors import DataError
from shardmill.storage import ranges
from shardmill.storage.archives import archive_options, tars, zips
from shardmill.storage.archives.archive_options import ArchiveOptions
from shardmill.storage.archives.members import Member
from shardmill.storage.base import FileInfo, ReadStore
from shardmill.storage.decompression import compression_in
from shardmill.storage.unpacked import Unpacked

if TYPE_CHECKING:
    import pyarrow as pa

ARCHIVE_SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tbz2", ".tar.xz", ".txz", ".tar.zst", ".tzst")

_SMALL_BYTES = 1 << 20  # a zip's member up to this size is inflated whole, whichever part is asked for
_SPAN_BYTES, _GAP_BYTES = 8 << 20, 32 << 10  # neighbours are fetched together
_listing_lock = threading.RLock()

T = TypeVar("T")


class _UnlockedProperty(cached_property[T]):
    """As from Python 3.12 on. In 3.11 all instances share a lock, on which nested archives would deadlock."""

    def __init__(self, make: Callable[[Any], T]) -> None:
        super().__init__(make)
        self.lock = nullcontext()


@dataclass(frozen=True)
class ArchiveStore:
    file: FileInfo
    outer: ReadStore = field(compare=False)
    options: ArchiveOptions = field(default_factory=archive_options.current)

    @_UnlockedProperty
    def outermost(self) -> FileInfo:
        """Members' own times are coarse, and often fixed. So their stamp is made of the archive's time and size."""
        if isinstance(self.outer, ArchiveStore):
            return self.outer.outermost
        return self.file._replace(stamp=self.file.stamp + self.file.size)

    def stat(self, path: str) -> FileInfo | None:
        member = self._members.get(self._name(path))
        return FileInfo(path, member.size, self.outermost.stamp) if member else None

    def stat_many(self, paths: Sequence[str]) -> list[FileInfo | None]:
        return list(map(self.stat, paths))

    def is_folder(self, path: str) -> bool:
        return not self._name(path) or next(self._below(path), None) is not None

    def children(self, folder: str) -> list[str]:
        return list(dict.fromkeys(name.partition("/")[0] for name, _ in self._below(folder)))

    def walk(self, folder: str, enter: Callable[[str], bool]) -> Iterator[FileInfo]:
        """In the archive's own order."""
        top, stamp = folder.rstrip("/"), self.outermost.stamp

        @cache
        def is_entered(below: str) -> bool:
            path = top
            return all(enter(path := f"{path}/{part}") for part in below.split("/") if part)

        for name, member in self._below(folder):
            if is_entered(name.rpartition("/")[0]):
                yield FileInfo(f"{top}/{name}", member.size, stamp)

    def open_read(self, path: str) -> BinaryIO:
        size = self._member(path).size
        return io.BytesIO(self.read(path)) if size <= _SMALL_BYTES else ranges.opened(partial(self.read, path), size)

    def read(self, path: str, start: int = 0, stop: int | None = None) -> bytes:
        member = self._member(path)
        stop = member.size if stop is None else min(stop, member.size)
        if start >= stop:
            return b""
        if not self._is_zip:
            return self._fetch(member.start + start, member.start + stop)
        if member.size <= _SMALL_BYTES:
            return _small_member(self, path)[start:stop]
        if stop - start == member.size:
            return b"".join(zips.blocks(path, member, self._fetch))
        if not member.method:  # stored as it is; `preparations` tests its checksum
            first = zips.data_start(path, member, self._fetch)
            return self._fetch(first + start, first + stop)
        return self._inflated(path).read(start, stop)

    def read_many(self, paths: Sequence[str], sizes: Sequence[int]) -> "pa.LargeBinaryArray":
        import pyarrow as pa

        """Damage raises: it must fail the run, not pass for a few bad rows."""
        found = zip(paths, sizes, self.stat_many(paths), strict=True)
        wanted = {path: self._member(path) for path, size, file in found if file and file.size == size}
        contents: dict[str, bytes] = {}
        for span in _spans(wanted):
            first = wanted[span[0]].start
            fetch = partial(_part, self._fetch(first, wanted[span[-1]].stop), first)
            for path in span:
                member = wanted[path]
                is_zip = self._is_zip
                contents[path] = b"".join(zips.blocks(path, member, fetch)) if is_zip else fetch(*member[1:3])
        return pa.array([contents.get(path) for path in paths], pa.large_binary())

    def has_guessed_name(self, path: str) -> bool:
        is_own = self._members[self._name(path)].has_guessed_name
        return is_own or (isinstance(self.outer, ArchiveStore) and self.outer.has_guessed_name(self.file.path))

    def preparations(self, paths: Sequence[str]) -> Iterator[Callable[[], Any]]:
        """The work to do once, before ranges of these members are read."""
        for path in paths:
            if (member := self._member(path)).size > _SMALL_BYTES and self._is_zip:
                check: Callable[[], Any] = partial(deque, zips.blocks(path, member, self._fetch), 0)
                yield self._inflated(path).keep if member.method else check

    def _refuse_change(self, path: str, *_: Any, **__: Any) -> NoReturn:
        raise OSError(errno.EROFS, "It is inside an archive", path)

    open_write = write = create = move = delete = delete_tree = prune = lock = claim = _refuse_change

    @_UnlockedProperty
    def _is_zip(self) -> bool:
        return self.file.path.lower().endswith(".zip")

    @_UnlockedProperty
    def _members(self) -> dict[str, Member]:
        if isinstance(self.outer, ArchiveStore):
            _ = self.outer._members  # now, since a thread that unpacks must not wait for a listing, which may unpack
        with _listing_lock:
            return _members_of(self)

    def _name(self, path: str) -> str:
        return path[len(self.file.path) + 1 :]

    def _below(self, folder: str) -> Iterator[tuple[str, Member]]:
        prefix = self._name(folder.rstrip("/") + "/")
        return ((name[len(prefix) :], member) for name, member in self._members.items() if name.startswith(prefix))

    def _member(self, path: str) -> Member:
        if (member := self._members.get(self._name(path))) is None:
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path)
        if member.problem:
            raise DataError(f"{path} {member.problem}.")
        return member

    def _inflated(self, path: str) -> Unpacked:
        return Unpacked(repr((self.file, path)), partial(zips.blocks, path, self._member(path), self._fetch))

    @_UnlockedProperty
    def _plain_tar(self) -> Unpacked | None:
        """Of a compressed tar."""
        path = self.file.path
        if self._is_zip or not (compression := compression_in(self.outer.read(path, 0, 16))):
            return None

        def blocks() -> Iterator[bytes]:
            with self.outer.open_read(path) as file:
                yield from tars.plain_blocks(path, file, compression)

        return Unpacked(repr(self.file), blocks)

    def _fetch(self, start: int, stop: int) -> bytes:
        return self._plain_tar.read(start, stop) if self._plain_tar else self.outer.read(self.file.path, start, stop)

    @contextmanager
    def _opened(self) -> Iterator[BinaryIO]:
        if self._plain_tar:
            yield ranges.opened(self._fetch, sys.maxsize, _SMALL_BYTES)  # reads past the true end are empty
        else:
            with self.outer.open_read(self.file.path) as file:
                yield file

    def list_members(self) -> dict[str, Member]:
        path, outer = self.file.path, self.outer
        for _ in range(limits.ARCHIVE_NESTING - 1):
            outer = getattr(outer, "outer", outer)
        if isinstance(outer, ArchiveStore):
            raise DataError(f"{path}: archives lie inside each other past the limit of {limits.ARCHIVE_NESTING}.")
        if self._is_zip:
            with self._opened() as file:
                return zips.list_members(path, file, self.file.size, self.options)
        # Listing a tar takes a pass over all of it, which the workers are spared.
        identity = f"list of {self.file!r} {self.options!r}"
        listing = Unpacked(identity, lambda: [marshal.dumps({n: (*m,) for n, m in members.items()})])
        if kept := listing.find():
            return {name: Member._make(member) for name, member in marshal.loads(kept).items()}
        with self._opened() as file:
            members = tars.list_members(path, file, self.options)
        listing.keep()
        return members


_members_of = lru_cache(maxsize=64)(ArchiveStore.list_members)


@lru_cache(maxsize=8)
def _small_member(archive: ArchiveStore, path: str) -> bytes:
    return archive.read_many([path], [archive._member(path).size])[0].as_py()


def _part(data: bytes, first: int, start: int, stop: int) -> bytes:
    return data[start - first : stop - first]


def _spans(members: dict[str, Member]) -> list[list[str]]:
    spans: list[list[str]] = []
    first = last = 0
    for path, member in sorted(members.items(), key=lambda item: item[1].start):
        if not spans or member.start - last > _GAP_BYTES or member.stop - first > _SPAN_BYTES:
            spans.append([])
            first = member.start
        spans[-1].append(path)
        last = member.stop
    return spans
