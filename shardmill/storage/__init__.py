"""All file access. A new store is a class with the methods of `Store` and a line in this table.

A zip or tar archive is a file, and also a folder that can only be read: `pets.zip/cats/1.jpg` is one of its members.
Arrow and NumPy are imported where they are used, so that reading a manifest needs neither.
"""

import importlib
import os
import posixpath
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import cache
from itertools import accumulate, groupby, pairwise
from typing import TYPE_CHECKING, Any, cast

from shardmill.errors import UsageError
from shardmill.storage import direct
from shardmill.storage.archives.store import ARCHIVE_SUFFIXES, ArchiveStore
from shardmill.storage.base import FileInfo, ReadStore, Store
from shardmill.storage.local import LocalStore
from shardmill.storage.observers import on_stat, on_write
from shardmill.storage.remote import credentials, gcs_encoding, urls
from shardmill.storage.unpacked import UnpackingFolder

if TYPE_CHECKING:
    import pyarrow as pa

_SCHEME = re.compile(r"[a-z][a-z0-9+]+://")
_ARCHIVE_SUFFIX = rf"\.(?i:{'|'.join(re.escape(suffix[1:]) for suffix in ARCHIVE_SUFFIXES)})"
_ARCHIVE_END = re.compile(_ARCHIVE_SUFFIX + r"\Z")
_ARCHIVE_FOLDER = re.compile(_ARCHIVE_SUFFIX + "/")
_LAST_ARCHIVE = re.compile(f"(.*{_ARCHIVE_SUFFIX})/", re.DOTALL)


def _cloud_store() -> Store:
    from shardmill.storage.remote.gcs import CloudStore  # Google's libraries take long to import

    return CloudStore()


def _lazy(module: str, name: str) -> Any:
    return cache(lambda: getattr(importlib.import_module(f"{__name__}.remote.{module}"), name)())


def _no_store() -> Store:
    raise UsageError("A bq:// table can be an input or a joined table, and not a file or a folder.")


_hub_store = _lazy("filesystems", "HubStore")
STORES: dict[str, Callable[[], Store]] = {
    "": cache(LocalStore),
    "gs://": cache(_cloud_store),
    "s3://": _lazy("filesystems", "S3Store"),
    "az://": _lazy("filesystems", "AzureStore"),
    "hf://": _hub_store,
    **dict.fromkeys(urls.SCHEMES, _lazy("web", "WebStore")),
    "bq://": _no_store,
}
_WRITABLE = ("", "gs://")


def _scheme(path: str) -> str:
    return found[0] if path[:1] != "/" and (found := _SCHEME.match(path)) else ""


def is_remote(path: str) -> bool:
    return path[:1] != "/" and _scheme(path) != ""


def is_absolute(path: str) -> bool:
    return path.startswith("/") or is_remote(path)


def is_read_only(path: str) -> bool:
    return _scheme(path) not in _WRITABLE


def writable(path: str | os.PathLike[str]) -> str:
    """As `absolute`, for a place to write to."""
    if is_read_only(path := absolute(path)):
        raise UsageError(f"{path}: only inputs can be on {_scheme(path)}. Write to a local or a gs:// folder.")
    return path


def store(path: str) -> Store:
    if (archive := _archive_above(path)) and (file := stat(archive)):  # else it is a folder with such a name
        return cast(Store, ArchiveStore(file, store(archive)))
    if archive and _archive_above(archive):
        return store(archive)
    return STORES[_scheme(path)]()


def _archive_above(path: str) -> str:
    """The innermost of the path's folders that has an archive's name, or ""."""
    return found[1] if (found := _LAST_ARCHIVE.match(path)) else ""


def is_archive(path: str) -> bool:
    """By its name alone, so that a spreadsheet, which is a zip inside, is none."""
    return path.lower().endswith(ARCHIVE_SUFFIXES)


def folder_name(name: str) -> str:
    """What an archive is called as a folder: `cats.tar.gz` is `cats`."""
    return _ARCHIVE_END.sub("", name) or name


def as_folder(archive: str) -> ReadStore:
    """The store in which an archive's own path is a folder."""
    return store(archive + "/")


def has_guessed_name(path: str) -> bool:
    """Whether the file is in an archive that doesn't tell how its name is encoded."""
    return isinstance(found := store(path), ArchiveStore) and found.has_guessed_name(path)


def forget() -> None:
    """From here on, files are looked up anew. Only the Hub's store remembers them."""
    if _hub_store.cache_info().currsize:
        _hub_store().forget()


def first_changed(files: Sequence[Sequence[Any]]) -> str | None:
    """Of files that start as a `FileInfo` does, one that is no longer so. For a member, that is its archive."""
    forget()
    paths = [file[0] for file in files]
    for start, stop in _runs(paths):
        if isinstance(found := store(paths[start]), ArchiveStore):
            if any(file[2] != found.outermost.stamp for file in files[start:stop]):
                return found.outermost.path
            continue
        for file, now in zip(files[start:stop], found.stat_many(paths[start:stop]), strict=True):
            if now is None or now[1:3] != file[1:3]:
                return file[0]
    return None


def unpacking_folder(scratch: str) -> UnpackingFolder:
    """While the result is held, this process finds in `scratch` what was unpacked there."""
    return UnpackingFolder(store(scratch), scratch)


def prepare(paths: Sequence[str]) -> None:
    """Unpack the large members of archives among these, and encoded objects, so that any range is quick to read."""
    tasks: list[Callable[[], Any]] = []
    for start, stop in _runs(paths):
        if preparations := getattr(store(paths[start]), "preparations", None):
            tasks += preparations(paths[start:stop])
    pool = ThreadPoolExecutor(os.cpu_count())
    try:
        for future in [pool.submit(copy_context().run, task) for task in tasks]:
            future.result()
    finally:
        pool.shutdown(cancel_futures=True)


def absolute(path: str | os.PathLike[str], base: str = "") -> str:
    """As `resolved`, for a path that the user gave. A link's login and query are kept apart from it."""
    return credentials.remember(resolved(path, base))


def resolved(path: str | os.PathLike[str], base: str = "") -> str:
    """The full, tidy form of a path that starts at `base`, or else at the working folder."""
    path = os.fspath(path)
    if not is_remote(path):
        path = posixpath.join(base, os.path.expanduser(path))
    if (scheme := _scheme(path)) not in STORES:
        raise UsageError(f"{path}: only local paths and {', '.join(filter(None, STORES))} are supported.")
    if scheme in urls.SCHEMES:
        return urls.tidy(path)
    return scheme + posixpath.normpath("/" + path.removeprefix(scheme)).lstrip("/") if scheme else os.path.abspath(path)


def join(folder: str, *names: str) -> str:
    return posixpath.join(folder, *names)


def is_inside(path: str, folder: str) -> bool:
    """Whether an absolute path is below the folder, once links are followed."""
    if not is_remote(path):
        path = os.path.realpath(path)
    if not is_remote(folder):
        folder = os.path.realpath(folder)
    return path.startswith(folder.rstrip("/") + "/")


def read(path: str, start: int = 0, stop: int | None = None) -> bytes:
    return store(path).read(path, start, stop)


def read_small_text(path: str, most: int) -> bytes:
    """Up to `most` bytes. Unlike a range, they are decoded where the store holds them gzipped."""
    return gcs_encoding.decoded(path, read(path, 0, most), most)


def stat(path: str) -> FileInfo | None:
    found = store(path).stat(path)
    if observer := on_stat.get():
        observer([(path, found)])
    return found


def stat_many(paths: Sequence[str]) -> list[FileInfo | None]:
    """As `Store.stat_many`, for paths that may be on different stores."""
    found = [file for start, stop in _runs(paths) for file in store(paths[start]).stat_many(paths[start:stop])]
    if observer := on_stat.get():
        observer(zip(paths, found, strict=True))
    return found


def read_many(paths: Sequence[str], sizes: Sequence[int]) -> "pa.LargeBinaryArray":
    """As `Store.read_many`, for paths that may be on different stores."""
    import pyarrow as pa

    parts = [store(paths[start]).read_many(paths[start:stop], sizes[start:stop]) for start, stop in _runs(paths)]
    return parts[0] if len(parts) == 1 else pa.chunked_array(parts, pa.large_binary()).combine_chunks()


def _runs(paths: Sequence[str]) -> Iterator[tuple[int, int]]:
    """The ranges of neighbours that are on one store."""
    joined = "\0".join(paths)
    has_members = _ARCHIVE_FOLDER.search(joined)
    if paths and not has_members and "://" not in joined:
        return iter([(0, len(paths))])
    runs = groupby(paths, (lambda path: _archive_above(path) or _scheme(path)) if has_members else _scheme)
    return pairwise(accumulate((len(list(run)) for _, run in runs), initial=0))


def write_large(path: str, parts: Iterable[Any]) -> None:
    """A file that this run will hardly read again. On a local disk, each part is in it before the next is taken."""
    with store(path).open_write(path) as file:
        if is_remote(path):
            for part in parts:
                file.write(memoryview(part))
        else:
            direct.write(file.fileno(), parts)


def write(path: str, data: Any) -> None:
    store(path).write(path, data)
    if observer := on_write.get():
        observer(path, data)
