"""Which file a cell names, and whether it may be opened. Data must not choose a file outside its own folder."""

import os
import re
from functools import cache
from itertools import compress
from typing import NamedTuple
from urllib.parse import unquote

from shardmill import links, storage
from shardmill.errors import UsageError
from shardmill.kernels.files import statuses_of
from shardmill.spec.input import Input

_STEP_UP = re.compile(r"[/\\]\.\.([/\\;]|\Z)")  # as some web server reads it
_HUB_SNAPSHOT = re.compile(r"(.*/(?:datasets|models|spaces)--[^/]+)/snapshots/")
_ITSELF = "\0"  # in place of a folder, for a path that is resolved already


class Sought(NamedTuple):
    written: str
    folder: str = ""  # of the file that holds the cell
    allowed: tuple[str, ...] | None = None  # how its path must start, once links are followed


class Named(NamedTuple):
    path: str  # "" if the cell can name no file
    is_outside: bool
    size: int  # -1 where there is no file, or it is outside


class Roots:
    """For one batch, so that what it knows of symbolic links is fresh."""

    def __init__(self, root: str | None, inputs: frozenset[str], image_root: str | None) -> None:
        self._root, self._inputs, self._image_root = root, inputs, image_root
        self._real_folder, self._allowed = cache(os.path.realpath), cache(self._allowed_for)
        self._folder_of, self._resolved_folder = cache(os.path.dirname), cache(_resolved)

    def of_cell(self, written: str, file: str) -> Sought:
        """`file` holds the cell. A table in memory has none, and its paths are those of the working folder."""
        if written == file:  # an image that is itself an input
            return Sought(file, _ITSELF)
        folder = self._folder_of(file)
        return Sought(written, folder, self._allowed(folder))

    def of_request(self, written: str) -> Sought:
        return Sought(written, "", self._allowed("") if self._root else ())

    def of_program(self, written: str) -> Sought:
        """For a path that the user's own program or spec gives."""
        return Sought(written)

    def find(self, sought: list[Sought]) -> list[Named]:
        """A relative path starts at the root or, if no file is there, at the row's folder."""
        starts = list(map(self._starts, sought))
        found = self._looked_at(sought, [own[0] for own in starts])
        again = [place for place, each in enumerate(found) if each.size < 0 and each.path and len(starts[place]) > 1]
        others = self._looked_at([sought[place] for place in again], [starts[place][1] for place in again])
        for place, other in zip(again, others, strict=True):
            if other.size >= 0:
                found[place] = other
        return found

    def that_would_do(self, cells: list[tuple[str, str]]) -> str | None:
        """The narrowest root that holds the files of these cells, each given with the file that holds it."""
        named = self.find([self.of_cell(*cell) for cell in cells])
        folders = {self._real(self._root)} if self._root else set()
        for (written, file), (path, is_outside, _) in zip(cells, named, strict=True):
            if is_outside and self._root and path != (own := self._path(written, os.path.dirname(file))):
                if storage.is_remote(own) or not storage.stat(own):
                    return None  # the path starts at the root, so another root would not find it
                path = own
            if path:
                folders.add(os.path.dirname(self._real(links.public(path)).partition("?")[0]))
        common = os.path.commonprefix([folder.rstrip("/") + "/" for folder in folders]).rpartition("/")[0]
        if not any(map(storage.is_remote, folders)):
            return common or "/"
        return common if common.count("/") > 1 else None

    def _starts(self, sought: Sought) -> tuple[str, ...]:
        if not self._root or storage.is_absolute(sought.written):
            return (sought.folder,)
        return (sought.folder, self._root) if self._root == "/" else (self._root, sought.folder)

    def _looked_at(self, sought: list[Sought], starts: list[str]) -> list[Named]:
        paths = list(map(self._path, (each.written for each in sought), starts))
        doubted = [place for place, each in enumerate(sought) if paths[place] and each.allowed is not None]
        local = [paths[place] for place in doubted if not storage.is_remote(paths[place])]
        linked = set(compress(local, statuses_of(local).are_links.tolist()))
        are_outside = [False] * len(paths)
        for place in doubted:
            are_outside[place] = not self._is_in(paths[place], sought[place].allowed or (), paths[place] in linked)
        files = storage.stat_many(["" if is_out else path for path, is_out in zip(paths, are_outside, strict=True)])
        return list(map(Named, paths, are_outside, (file.size if file else -1 for file in files)))

    def _path(self, written: str, start: str) -> str:
        """Most cells share their folder with others, and that is resolved once."""
        if start == _ITSELF:
            return written
        folder, slash, name = written.rpartition("/")
        if name[:1] not in ".~" and "\0" not in name:
            resolved = self._resolved_folder(folder + slash or ".", start)
            if resolved.startswith("/"):
                return f"{resolved.rstrip('/')}/{name}"
        return _resolved(written, start)

    def _allowed_for(self, folder: str) -> tuple[str, ...]:
        """How the paths start that a file in this folder may name, once links are followed."""
        if self._root == "/":  # a cell still can't send requests, with the user's login, to a host of its choosing
            return "/", "gs://", "/".join(folder.split("/")[:3]) + "/"
        tops = [self._root] if self._root else [self._input_folder(folder), *filter(None, [self._image_root])]
        starts = [self._real(top).rstrip("/") + "/" for top in tops]
        # In Hugging Face's cache, each file of a snapshot is a link into its repository's `blobs`.
        return *starts, *(f"{found[1]}/blobs/" for start in starts if (found := _HUB_SNAPSHOT.match(start)))

    def _input_folder(self, folder: str) -> str:
        """The outermost INPUT that holds the folder."""
        above = (folder[: step.start()] for step in re.finditer("/", folder))
        return next((each for each in above if each in self._inputs), folder or os.getcwd())

    def _is_in(self, path: str, allowed: tuple[str, ...], is_link: bool) -> bool:
        if link := links.parse(path):
            return links.public(path).startswith(allowed) and not _STEP_UP.search(unquote(link.path))
        return self._real(path, is_link).startswith(allowed)

    def _real(self, path: str, may_be_link: bool = True) -> str:
        if storage.is_remote(path):
            return path
        folder, _, name = path.rpartition("/")
        return os.path.realpath(path) if may_be_link else f"{self._real_folder(folder or '/').rstrip('/')}/{name}"


def input_folders(options: Input) -> frozenset[str]:
    """Each INPUT, and the folder that each pattern starts in."""
    groups = options.files.values() if isinstance(options.files, dict) else [options.files]
    return frozenset(os.path.dirname(each.partition("*")[0]) if "*" in each else each for own in groups for each in own)


def _resolved(written: str, start: str) -> str:
    try:
        return storage.resolved(written, start) if written and "\0" not in written else ""
    except UsageError:
        return ""
