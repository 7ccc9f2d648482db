"""What the PATH of `head` and `verify` names: a dataset, or TFRecord files that any tool wrote."""

import posixpath
import re
from typing import NamedTuple

from shardmill import manifest, storage
from shardmill.containers.any_file import open_records
from shardmill.dataset import Dataset
from shardmill.errors import DataError, ShardmillError

_TFRECORD_NAME = re.compile(r"tfrec|array.?record|\.records?\b|\d{5}-of-\d{5}", re.IGNORECASE)
_SIDE_FILE = re.compile(r"\.(json|jsonl|txt|md|yaml|yml|csv|html|pbtxt|idx|index|tfindex|crc)$", re.IGNORECASE)


class NamedFiles(NamedTuple):
    dataset: Dataset | None
    files: list[str]  # where PATH is not a dataset's folder
    skipped: list[str]  # files in a folder that are not TFRecords by name or by content


def find_files(path: str) -> NamedFiles:
    path = storage.absolute(path)
    store = storage.store(path)
    if store.stat(path):
        return NamedFiles(None, [path], [])
    if any(store.stat(storage.join(path, name)) for name in (manifest.MANIFEST, manifest.JOURNAL)):
        return NamedFiles(Dataset(path), [], [])
    found = _below(path) if store.is_folder(path) else _matching(path)
    is_wanted = {file: _is_tfrecord(file) for file in found}
    if not any(is_wanted.values()):
        raise DataError(f"{path} is not a dataset, and " + ("holds no TFRecord file." if found else "matches no file."))
    return NamedFiles(
        None, [file for file in found if is_wanted[file]], [file for file in found if not is_wanted[file]]
    )


def dataset_holding(file: str) -> tuple[Dataset, str] | None:
    """The dataset that lists a file as a shard, and its split."""
    folder, name = posixpath.split(file)
    try:
        dataset = Dataset(folder)
    except ShardmillError:
        return None
    for split, entry in dataset.manifest["splits"].items():
        if any(shard["path"] == name for shard in entry["shards"]):
            return dataset, split
    return None


def _is_tfrecord(path: str) -> bool:
    """A name that says so is enough, so that a file damaged at its very start is reported and not passed over."""
    name = posixpath.basename(path)
    if _SIDE_FILE.search(name):
        return False
    if _TFRECORD_NAME.search(name):
        return True
    try:
        return next(iter(open_records(path)), None) is not None
    except DataError:
        return False


def _below(folder: str) -> list[str]:
    found = storage.store(folder).walk(folder, _is_visible)
    return sorted(info.path for info in found if _is_visible(info.path))


def _matching(pattern: str) -> list[str]:
    """`*` and `?` match within a name, and `**` across folders."""
    fixed = re.split(r"[*?]", pattern)[0]
    if fixed == pattern:
        return []
    wildcards = {"**/": "(.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
    regex = re.compile("".join(wildcards.get(part, re.escape(part)) for part in re.split(r"(\*\*/?|[*?])", pattern)))

    def enter(folder: str) -> bool:
        return _is_visible(folder) and ("**" in pattern or folder.count("/") < pattern.count("/"))

    store, top = storage.store(pattern), posixpath.dirname(fixed)
    found = store.walk(top, enter) if store.is_folder(top) else ()
    return sorted(info.path for info in found if _is_visible(info.path) and regex.fullmatch(info.path))


def _is_visible(path: str) -> bool:
    return not posixpath.basename(path).startswith(".")
