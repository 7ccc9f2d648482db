"""All file access. A new store is a class with the methods of `Store` and a line in this table."""

import os
import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import accumulate, groupby, pairwise
from typing import Any

import pyarrow as pa

from shardmill.errors import UsageError
from shardmill.storage.base import FileInfo, Store
from shardmill.storage.local import LocalStore

_SCHEME = re.compile(r"[a-z][a-z0-9+]+://")


def _cloud_store() -> Store:
    from shardmill.storage.gcs import CloudStore  # Google's libraries take long to import

    return CloudStore()


STORES: dict[str, Callable[[], Store]] = {
    "": cache(LocalStore),
    "gs://": cache(_cloud_store),
}


def _scheme(path: str) -> str:
    return found[0] if path[:1] != "/" and (found := _SCHEME.match(path)) else ""


def is_remote(path: str) -> bool:
    return path[:1] != "/" and _scheme(path) != ""


def is_absolute(path: str) -> bool:
    return path.startswith("/") or is_remote(path)


def store(path: str) -> Store:
    return STORES[_scheme(path)]()


def absolute(path: str | os.PathLike[str], base: str = "") -> str:
    """The full, tidy form of a path that starts at `base`, or else at the working folder."""
    path = os.fspath(path)
    if not is_remote(path):
        path = posixpath.join(base, os.path.expanduser(path))
    if (scheme := _scheme(path)) not in STORES:
        raise UsageError(f"{path}: only local paths and {', '.join(filter(None, STORES))} are supported.")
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


def stat(path: str) -> FileInfo | None:
    return store(path).stat(path)


def stat_many(paths: Sequence[str]) -> list[FileInfo | None]:
    """As `Store.stat_many`, for paths that may be on different stores."""
    return [file for start, stop in _runs(paths) for file in store(paths[start]).stat_many(paths[start:stop])]


def read_many(paths: Sequence[str], sizes: Sequence[int]) -> pa.LargeBinaryArray:
    """As `Store.read_many`, for paths that may be on different stores."""
    parts = [store(paths[start]).read_many(paths[start:stop], sizes[start:stop]) for start, stop in _runs(paths)]
    return parts[0] if len(parts) == 1 else pa.chunked_array(parts, pa.large_binary()).combine_chunks()


def _runs(paths: Sequence[str]) -> Iterator[tuple[int, int]]:
    """The ranges of neighbours that are on one store."""
    return pairwise(accumulate((len(list(run)) for _, run in groupby(paths, _scheme)), initial=0))


def write(path: str, data: Any) -> None:
    store(path).write(path, data)
