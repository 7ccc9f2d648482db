"""From a file, folder or pattern that a user names to the files that it stands for, those in archives too."""

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from operator import attrgetter
from typing import NamedTuple

from shardmill import storage
from shardmill.errors import DataError
from shardmill.formats.base import Layout
from shardmill.names import matches
from shardmill.storage.members import check_expansion

_STRAY_FOLDER = re.compile(r"\..*|_temporary|_delta_log|__MACOSX|__pycache__|\$RECYCLE\.BIN", re.DOTALL)
_STRAY_FILE = re.compile(
    r"\..*|~\$.*|.*~|_[^.]*|(readme|license|licence|changelog)(\.(md|txt|rst))?|.*\.(crc|ya?ml)|thumbs\.db|desktop\.ini",
    re.IGNORECASE | re.DOTALL,
)


class Found(NamedTuple):
    file: storage.FileInfo
    is_named: bool = False  # by its exact path
    split: str | None = None  # as the spec gives it
    archive: str = ""  # the outermost one that was opened to find it
    # Where a dataset or a table lists the file, what that says of it:
    format: str | None = None
    listed_split: str | None = None
    partitions: tuple[tuple[str, str], ...] | None = None
    layout: Layout | None = None


class Expanded(NamedTuple):
    base: str  # the folder that the pattern starts in
    found: list[Found]


@dataclass
class Finder:
    output: str
    is_opened: Callable[[str], bool]  # asked of each archive
    stray_folders: dict[str, None] = field(default_factory=dict)
    seen_folders: set[str] = field(default_factory=set)  # entered or not
    walked: dict[str, storage.FileInfo] = field(default_factory=dict)  # descriptions of datasets, matched or not
    _expanded_bytes: int = 0  # by the archive that is being opened, and those inside it

    def expand(self, pattern: str) -> Expanded:
        store, file = storage.store(pattern), storage.stat(pattern)
        if file and not (storage.is_archive(pattern) and self.is_opened(pattern)):
            return Expanded(os.path.dirname(pattern), [Found(file, is_named=True)])
        is_folder = file is not None or store.is_folder(pattern)
        base = pattern if is_folder or "*" not in pattern else os.path.dirname(pattern.partition("*")[0])
        wanted = pattern.removeprefix(base).strip("/").split("/") if base != pattern else []

        def can_match(path: str, is_folder: bool) -> bool:
            return not wanted or _can_match(wanted, path.removeprefix(base).strip("/").split("/"), is_folder)

        if storage.is_archive(base) and (file := storage.stat(base)):
            found = list(self._members(file, file, can_match))
        else:
            found = list(self._below(base, None, can_match)) if storage.store(base).is_folder(base) else []
        return Expanded(base, found)

    def _members(
        self, archive: storage.FileInfo, outermost: storage.FileInfo, can_match: Callable[[str, bool], bool]
    ) -> Iterator[Found]:
        if archive is outermost:
            self._expanded_bytes = 0
        if storage.stat(storage.join(archive.path, "[Content_Types].xml")):
            raise DataError(f"{archive.path} is an Office document, such as an Excel spreadsheet. Save it as CSV.")
        return self._below(archive.path, outermost, can_match)

    def _below(
        self, folder: str, outermost: storage.FileInfo | None, can_match: Callable[[str, bool], bool]
    ) -> Iterator[Found]:
        store = storage.as_folder(folder) if outermost else storage.store(folder)
        files = sorted(store.walk(folder, partial(self._enter, can_match)), key=attrgetter("path"))
        if outermost:
            self._expanded_bytes += sum(file.size for file in files if not storage.is_archive(file.path))
            check_expansion(outermost.path, outermost.size, self._expanded_bytes)
        archive = outermost.path if outermost else ""
        for file in files:
            path = file.path
            if path.endswith((".json", "/spec.yaml")):
                self.walked[path] = file
            is_archive = storage.is_archive(path) and file.size and not is_stray(path)
            if is_archive and can_match(path, True) and self.is_opened(path):
                yield from self._members(file, outermost or file, can_match)
            elif can_match(path, False):
                yield Found(file, False, None, archive)

    def _enter(self, can_match: Callable[[str, bool], bool], folder: str) -> bool:
        self.seen_folders.add(folder)
        if folder == self.output or not can_match(folder, True):
            return False
        name = folder.rpartition("/")[2]
        is_stray = _STRAY_FOLDER.fullmatch(name) is not None
        if is_stray and not name.startswith((".shardmill", "_delta_log")):
            self.stray_folders[folder] = None
        return not is_stray


def is_stray(path: str) -> bool:
    return _STRAY_FILE.fullmatch(path.rpartition("/")[2]) is not None


def path_matches(pattern: str, path: str) -> bool:
    """Whether the pattern names the file, or a folder above it."""
    return _can_match(pattern.rstrip("/").split("/"), path.split("/"))


def _can_match(wanted: list[str], parts: list[str], is_folder: bool = False) -> bool:
    for depth, pattern in enumerate(wanted):
        if pattern == "**":
            rest = wanted[depth + 1 :]
            return is_folder or any(_can_match(rest, parts[start:]) for start in range(depth, len(parts)))
        if depth == len(parts):
            return is_folder
        if not matches(pattern, parts[depth]):
            return False
    return True
