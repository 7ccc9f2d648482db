"""Files that hold the same rows as another under a twin's name. Each such content is taken once."""

import os
import re
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping
from typing import Any

from shardmill import storage
from shardmill.errors import counted, listed
from shardmill.formats import streams
from shardmill.formats.base import Found
from shardmill.kernels.records.crc import crc32c, crc_text
from shardmill.plan.checksums import checksum_of_range

_COMPRESSED = "|".join(map(re.escape, streams.COMPRESSED_SUFFIXES))
# As compressors, browsers, wget and the file managers of Windows, macOS and GNOME name a second file.
_TWIN_MARK = re.compile(
    rf"^copy of |(?: ?\((?:\d+|(?:\w+ )?copy(?: \d+)?)\)|(?: - |[-_ ])copy(?: ?\d+)?)+(?=\.|$)"
    rf"|(?:{_COMPRESSED})(?=$|\.\d+$)|(?<=[a-z])\.\d+$",
    re.IGNORECASE,
)
_START_BYTES = 1 << 16
_READ_BYTES = 1 << 20

Entry = Mapping[str, Any]  # an input's place in the manifest


def without_twins(found: list[Found], converted: Mapping[str, Entry], notices: list[str]) -> list[Found]:
    """`converted` are the inputs that the dataset has already, by path. They are the ones that stay."""
    found = _without_unpacked(found, converted, notices)
    if twins := dict(_copies(found, converted)):
        pairs = ", ".join(" equals ".join(listed([os.path.basename(p)]) for p in pair) for pair in [*twins.items()][:3])
        notices.append(f"Took the rows of {counted(len(twins), 'file')} only once: {pairs}.")
    return [each for each in found if each.file.path not in twins] if twins else found


def _without_unpacked(found: list[Found], converted: Collection[str], notices: list[str]) -> list[Found]:
    """An archive often lies beside what was unpacked from it."""
    if not any(each.archive for each in found):
        return found
    loose = {each.file.path: each.file for each in found if not each.archive}
    twins: dict[str, str] = {}
    for (path, size, *_), archive in ((each.file, each.archive) for each in found if each.archive and loose):
        (folder, name), inside = os.path.split(archive), path[len(archive) + 1 :]
        for place in (storage.join(folder, inside), storage.join(folder, storage.folder_name(name), inside)):
            if place in loose and loose[place].size == size:
                storage.prepare([path])
                if checksum_of_range(path, 0, size) == checksum_of_range(place, 0, size):
                    twins[place if path in converted else path] = archive
    if twins:
        notices.append(
            f"Took {counted(len(twins), 'file')} only once, of those that lie both in and beside "
            f"{listed(dict.fromkeys(map(os.path.basename, twins.values())))}."
        )
    return [each for each in found if each.file.path not in twins]


def _copies(found: list[Found], converted: Mapping[str, Entry]) -> Iterator[tuple[str, str]]:
    """Each new file that repeats another of its folder, with that one."""
    paths = (*converted, *(each.file.path for each in found))
    if not (plain := {path: _plain_name(path) for path in filter(_may_be_marked, paths)}):
        return
    offered = {each.file.path: each for each in found}
    sizes = {path: entry["size"] for path, entry in converted.items()} | {p: e.file.size for p, e in offered.items()}

    def content(path: str) -> tuple[int, str]:
        if path in offered or (_is_compressed(path) and storage.stat(path)):
            return _content(path)
        return sizes[path], converted[path]["crc32c"]

    for alike in _alike([path for path, size in sizes.items() if size], lambda path: plain.get(path, path)):
        if converted.keys() >= set(alike):
            continue
        # Most are told apart at little cost, such as the thousands of "cat (N).jpg" that a renaming makes.
        if not any(map(_is_compressed, alike)):
            groups = _alike(alike, sizes.get)
        else:
            groups = _alike(alike, _start) if offered.keys() >= set(alike) else [alike]
        for equal in (equal for group in groups for equal in _alike(group, content)):
            first, *others = sorted(equal, key=lambda path: (path not in converted, len(path), path))
            for path in others:
                if path not in converted and (first not in offered or offered[first].split == offered[path].split):
                    yield path, first


def _alike(paths: list[str], key: Callable[[str], Hashable]) -> list[list[str]]:
    """The groups of two or more that have one key."""
    firsts: dict[Hashable, str] = {}
    groups: dict[str, list[str]] = {}
    for path in paths:
        if (first := firsts.setdefault(key(path), path)) != path:
            groups.setdefault(first, [first]).append(path)
    return list(groups.values())


def _may_be_marked(path: str) -> bool:
    """Far quicker than the pattern, for the many files that have no mark."""
    return "(" in path or "opy" in path or path.endswith(streams.COMPRESSED_SUFFIXES) or path[-1].isdigit()


def _plain_name(path: str) -> str:
    folder, _, name = path.rpartition("/")
    return f"{folder}/{_TWIN_MARK.sub('', name)}"


def _is_compressed(path: str) -> bool:
    return re.search(rf"({_COMPRESSED})(\.\d+)?$", path.lower()) is not None


def _start(path: str) -> int:
    storage.prepare([path])
    return crc32c(streams.first_bytes(path, _START_BYTES))


def _content(path: str) -> tuple[int, str]:
    """The size and the checksum of its bytes, uncompressed."""
    storage.prepare([path])
    size = crc = 0
    with streams.open_bytes(path, streams.compression_of(path)) as file:
        while data := file.read(_READ_BYTES):
            size, crc = size + len(data), crc32c(data, crc)
    return size, crc_text(crc)
