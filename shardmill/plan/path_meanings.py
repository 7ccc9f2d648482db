"""What a file's path says: its split, its `key=value` columns, and where images have their label."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from urllib.parse import unquote

from shardmill import splits, storage
from shardmill.errors import UsageError, listed, quoted

_SHARD_END = re.compile(r"-\d+-of-\d+.*|\..*", re.DOTALL)
_WORD = re.compile(r"[^\W_]+")
_SHARD_WORDS = {"part", "shard", "chunk", "batch", "day", "run"}


@lru_cache(maxsize=64)
def partitions(folder: str, base: str) -> tuple[tuple[str, str], ...]:
    """From the `key=value` folders below the INPUT, and those that the INPUT's own path ends with."""
    above = base.rstrip("/").split("/")
    start = len(above) - storage.is_archive(above[-1])
    while start and "=" in above[start - 1]:
        start -= 1
    pairs = (storage.folder_name(part).split("=", 1) for part in folder.split("/")[start:] if "=" in part[1:])
    return tuple((unquote(key), unquote(value).replace("__HIVE_DEFAULT_PARTITION__", "")) for key, value in pairs)


def splits_of(names: list[str], base: str, names_are_labels: bool) -> tuple[list[str], set[int]]:
    """Each file's split, by its path below `base`, and which files are images right inside their split's folder."""
    named, unlabelled = list(_named_splits(names, names_are_labels)), set()
    if names_are_labels:
        is_any = any(named)
        for index, name in enumerate(names):
            parent = _parent_split(name.rpartition("/")[0])
            if parent and (named[index] == parent and _is_packed(name) or is_any and not named[index]):
                named[index] = parent
                unlabelled.add(index)
    advice = "Say which files are which in the spec: `files: {train: ..., test: ...}` under `input`."
    for name, found in zip(names, named, strict=True):
        if len(found) > 1:
            raise UsageError(f"{base}{name} is in two splits: its path names {listed(sorted(found))}.\n{advice}")
    if any(named) and not all(named):
        some, others = ([name for name, found in zip(names, named, strict=True) if bool(found) == n] for n in (1, 0))
        raise UsageError(f"Only some files name a split: {listed(some, 3)} do, and {listed(others)} don't.\n{advice}")
    return [next(iter(found), "train") for found in named], unlabelled


def _is_packed(name: str) -> bool:
    return any(map(storage.is_archive, name.split("/")[:-1]))


@lru_cache(maxsize=64)
def _parent_split(folder: str) -> set[str]:
    return splits.named_by_folders([storage.folder_name(folder.rpartition("/")[2])])


def _named_splits(paths: Iterable[str], names_are_labels: bool) -> Iterator[set[str]]:
    """By a folder, or else by a word in the file's name, or else by one in its archive's."""
    by_folder: dict[str, tuple[set[str], set[str]]] = {}
    for path in paths:
        folder, _, name = path.rpartition("/")
        if folder not in by_folder:
            parts = folder.split("/")[: -1 if names_are_labels else None]
            of_archives = splits.named_by_file("/".join(filter(storage.is_archive, parts)))
            by_folder[folder] = splits.named_by_folders(parts), of_archives
        of_folders, of_archives = by_folder[folder]
        yield of_folders or (set() if names_are_labels else splits.named_by_file(name)) or of_archives


def merged_variants(names: Sequence[str], of_files: Sequence[str]) -> Iterator[str]:
    """Notices for files that share a split's word, though their paths say that they are different things."""
    advice = "To take only some, or to keep them apart, name each split's files in the spec's `input.files`."
    configurations: dict[str, dict[tuple[str, ...], str]] = {}
    variants: dict[str, dict[tuple[str, ...], str]] = {}
    settled = "/"  # the last folder, if it names its files' split
    for name, split in zip(names, of_files, strict=True):
        folder, _, file = name.rpartition("/")
        if folder == settled:
            continue
        parts = folder.split("/")
        place = next((place for place, part in enumerate(parts) if splits.named_by_folders([part])), None)
        settled = "/" if place is None else folder
        if place is None and split not in splits.named_by_file(file):
            continue
        above = "/".join(part for part in parts[:place] if "=" not in part)
        configurations.setdefault(split, {}).setdefault(_words(above), above)
        if place is None:
            stem = _SHARD_END.sub("", file)
            variants.setdefault(split, {}).setdefault(_words(stem), stem)
    if merged := sorted({name for own in configurations.values() if len(own) > 1 for name in own.values()}):
        yield f"The folders {listed(merged)} each have their own splits, as configurations do, and are merged. {advice}"
    for split, own in variants.items():
        if len(own) > 1:
            yield f"{listed(own.values())} are merged into the split {quoted(split)}. {advice}"


def _words(name: str) -> tuple[str, ...]:
    """Without what only numbers a shard or a day."""
    words = _WORD.findall(name.lower())
    return tuple(word for word in words if word.isalpha() and len(word) > 1 and word not in _SHARD_WORDS)
