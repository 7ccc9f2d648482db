"""From the files, folders and patterns that a user names to the input files, their format and their splits."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from operator import attrgetter
from typing import Any, NamedTuple
from urllib.parse import unquote

from shardmill import splits, storage
from shardmill.errors import DataError, UsageError, counted, listed
from shardmill.features import type_of
from shardmill.formats import FORMATS
from shardmill.formats.base import Source
from shardmill.formats.streams import COMPRESSED_SUFFIXES
from shardmill.manifest import MANIFEST
from shardmill.names import matches
from shardmill.spec.model import Spec

_STRAY_FOLDER = re.compile(r"\..*|_temporary|_delta_log|__MACOSX|__pycache__|\$RECYCLE\.BIN", re.DOTALL)
_STRAY_FILE = re.compile(
    r"\..*|~\$.*|.*~|_[^.]*|(readme|license|licence|changelog)(\.(md|txt|rst))?|.*\.(crc|ya?ml)|thumbs\.db|desktop\.ini",
    re.IGNORECASE | re.DOTALL,
)
_FORMAT_OF_SUFFIX = {suffix: name for name, kind in FORMATS.items() for suffix in kind.suffixes}


class _Found(NamedTuple):
    file: storage.FileInfo
    is_named: bool  # by its exact path
    split: str | None


def list_sources(spec: Spec, output: str, spec_path: str | None, notices: list[str]) -> tuple[str, list[Source]]:
    """The format, and the files in the order given, each folder's sorted by path."""
    files = spec.input.files
    groups: Mapping[Any, Sequence[str]] = files if isinstance(files, dict) else {None: files}
    patterns = [pattern for group in groups.values() for pattern in group]
    if not patterns:
        raise UsageError("No input is given. Name files or folders, or set `input.files` in the spec.")
    found: dict[str, _Found] = {}
    bases = []
    stray_folders: list[str] = []
    for split, group in groups.items():
        for pattern in group:
            base, is_named, matched = _expand(pattern, output, stray_folders)
            bases.append(base)
            for file in matched:
                if found.setdefault(file.path, _Found(file, is_named, split)).split != split:
                    raise UsageError(f"{file.path} is in two splits: {listed([found[file.path].split, split])}.")

    if stray_folders:
        names = sorted({os.path.basename(folder) for folder in stray_folders})
        notices.append(f"Skipped {counted(len(stray_folders), 'hidden or temporary folder')}: {listed(names)}.")
    format_name, taken = _choose_files(spec, list(found.values()), spec_path, notices)
    if not taken:
        raise DataError(f"No input file is in {listed(patterns)}.")
    base = os.path.commonprefix([folder.rstrip("/") + "/" for folder in bases]).rpartition("/")[0] + "/"
    names = [each.file.path.removeprefix(base) for each in taken]
    of_files, unlabelled = [each.split or "" for each in taken], set[int]()
    if None in groups:
        of_files, unlabelled = _splits_of(names, base, FORMATS[format_name].names_are_labels)
    return format_name, [
        Source(*file, name, split, _partitions(file.path.rpartition("/")[0], base), index in unlabelled)
        for index, ((file, _, _), name, split) in enumerate(zip(taken, names, of_files, strict=True))
    ]


def _expand(pattern: str, output: str, stray_folders: list[str]) -> tuple[str, bool, list[storage.FileInfo]]:
    store = storage.store(pattern)
    if file := store.stat(pattern):
        return os.path.dirname(pattern), True, [file]
    is_folder = store.is_folder(pattern)
    base = pattern if is_folder or "*" not in pattern else os.path.dirname(pattern.partition("*")[0])
    wanted = pattern.removeprefix(base).strip("/").split("/") if base != pattern else []

    def enter(folder: str) -> bool:
        parts = folder.removeprefix(base).strip("/").split("/")
        if folder == output or not _can_match(wanted, parts, is_folder=True):
            return False
        is_stray = _STRAY_FOLDER.fullmatch(parts[-1]) is not None
        if is_stray and not parts[-1].startswith(".shardmill") and folder not in stray_folders:
            stray_folders.append(folder)
        return not is_stray

    files = sorted(store.walk(base, enter), key=attrgetter("path")) if store.is_folder(base) else []
    files = _outside_datasets(files)
    if wanted:
        files = [file for file in files if _can_match(wanted, file.path.removeprefix(base).strip("/").split("/"))]
    if not files:
        raise DataError(f"No file matches {pattern}.")
    return base, False, files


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


def _outside_datasets(files: list[storage.FileInfo]) -> list[storage.FileInfo]:
    """Without the files of datasets that earlier runs wrote among the inputs."""
    paths = {file.path for file in files if file.path.endswith(("/" + MANIFEST, "/spec.yaml"))}
    folders = [path.removesuffix(MANIFEST) for path in paths if path.endswith(MANIFEST)]
    own = re.compile(
        r"vocabularies/.*|tokenizers/.*|(manifest|features|dataset_info)\.json|rejects\.jsonl|.*\.tfrecord.*"
    )
    for folder in (folder for folder in folders if folder + "spec.yaml" in paths):
        files = [
            file for file in files if not (file.path.startswith(folder) and own.fullmatch(file.path[len(folder) :]))
        ]
    return files


def _suffix(path: str) -> str:
    """For a name with no dot, something that is no format's suffix."""
    stem, dot, ending = path.lower().rpartition(".")
    return "." + (stem.rpartition(".")[2] if dot + ending in COMPRESSED_SUFFIXES else ending)


def _choose_files(
    spec: Spec, found: list[_Found], spec_path: str | None, notices: list[str]
) -> tuple[str, list[_Found]]:
    own_files = {spec_path, *(options.file for options in spec.vocabularies.values())}

    def is_stray(each: _Found) -> bool:
        return each.file.path in own_files or bool(_STRAY_FILE.fullmatch(each.file.path.rpartition("/")[2]))

    kept = found if len(found) == 1 and found[0].is_named else [each for each in found if not is_stray(each)]
    name = spec.input.format or ("documents" if spec.input.lines else None)
    suffixes = [] if name and not FORMATS[name].suffixes else [_suffix(each.file.path) for each in kept]
    name = name or _detect_format(spec, set(suffixes))
    own = set(suffixes).intersection(FORMATS[name].suffixes)
    own = own - set(FORMATS[name].is_often_notes) or own
    if own:
        kept = [each for each, suffix in zip(kept, suffixes, strict=True) if each.is_named or suffix in own]
    if len(kept) < len(found):
        taken = {each.file.path for each in kept}
        skipped = [os.path.basename(each.file.path) for each in found if each.file.path not in taken]
        notices.append(
            f"Skipped {counted(len(skipped), 'file')} that the {name} format doesn't read: {listed(skipped)}."
        )
    return name, kept


def _detect_format(spec: Spec, suffixes: set[str]) -> str:
    names = {suffix: _FORMAT_OF_SUFFIX[suffix] for suffix in suffixes if suffix in _FORMAT_OF_SUFFIX}
    formats = {name for suffix, name in names.items() if suffix not in FORMATS[name].is_often_notes}
    if any(type_of(feature).opens_files for feature in spec.features.values()):
        formats = {name for name in formats if not FORMATS[name].is_one_row} or formats  # a table names the files
    if not formats and (spec.input.delimiter or len(spec.input.columns or ()) > 1):
        return "csv"
    formats = formats or set(names.values()) or {"csv"}
    if len(formats) > 1:
        raise UsageError(f"The input has files of several formats: {listed(sorted(formats))}. Choose with --format.")
    return formats.pop()


@lru_cache(maxsize=64)
def _partitions(folder: str, base: str) -> tuple[tuple[str, str], ...]:
    """From the `key=value` folders below the INPUT, and those that the INPUT's own path ends with."""
    above = base.rstrip("/").split("/")
    start = len(above)
    while start and "=" in above[start - 1]:
        start -= 1
    pairs = (part.split("=", 1) for part in folder.split("/")[start:] if "=" in part[1:])
    return tuple((unquote(key), unquote(value).replace("__HIVE_DEFAULT_PARTITION__", "")) for key, value in pairs)


def _splits_of(names: list[str], base: str, names_are_labels: bool) -> tuple[list[str], set[int]]:
    """Each file's split, by its path below `base`, and which files are images right inside their split's folder."""
    named, unlabelled = list(_named_splits(names, names_are_labels)), set()
    if names_are_labels and any(named):
        for index, name in enumerate(names):
            if name.count("/") == 1 and (own := splits.named_by_folders(name.split("/")[:1])):
                named[index] = own
                unlabelled.add(index)
    advice = "Say which files are which in the spec: `files: {train: ..., test: ...}` under `input`."
    for name, found in zip(names, named, strict=True):
        if len(found) > 1:
            raise UsageError(f"{base}{name} is in two splits: its path names {listed(sorted(found))}.\n{advice}")
    if any(named) and not all(named):
        some, others = ([name for name, found in zip(names, named, strict=True) if bool(found) == n] for n in (1, 0))
        raise UsageError(f"Only some files name a split: {listed(some, 3)} do, and {listed(others)} don't.\n{advice}")
    return [next(iter(found), "train") for found in named], unlabelled


def _named_splits(paths: Iterable[str], names_are_labels: bool) -> Iterator[set[str]]:
    by_folder: dict[str, set[str]] = {}
    for path in paths:
        folder, _, name = path.rpartition("/")
        if folder not in by_folder:
            by_folder[folder] = splits.named_by_folders(folder.split("/")[: -1 if names_are_labels else None])
        yield by_folder[folder] or (set() if names_are_labels else splits.named_by_file(name))
