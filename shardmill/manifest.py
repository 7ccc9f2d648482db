"""`manifest.json`, without which a folder is not a dataset. docs/dataset-format.md describes its keys."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from shardmill import storage
from shardmill.errors import DataError, listed, quoted
from shardmill.migrations import FORMAT_VERSION, migrate

MANIFEST = "manifest.json"
SPEC = "spec.yaml"
HISTORY = "history"  # a key, and a folder
LABEL_MAP = "label_map.pbtxt"
JOURNAL = ".shardmill-journal.json"

SPLIT_AGAIN = "split_again"  # a copy's `split` is of stored features, and not of raw columns
MIXED_STEPS = "mixed_steps"  # those by which a copy's originals chose rows, each in its own way
TRIAL = "trial"  # the dataset has only the first rows of its inputs
IGNORED = -100  # the label that PyTorch's and Hugging Face's losses skip

Manifest = dict[str, Any]

_INPUTS_AT_ONCE = 1000  # their text then stays in the processor's cache
_KEYS = (
    *("format_version", "compression", "rows", "splits", "features", "vocabularies", "statistics", "tokenizers"),
    *("rejects", "notices", "spec", "input_format", "fit_from", "runs", "files", "inputs"),
)


class Stored(NamedTuple):
    """A dataset."""

    folder: str
    manifest: Manifest


def load(folder: str) -> Manifest:
    try:
        return parse(storage.read(storage.join(folder, MANIFEST)), folder)
    except (FileNotFoundError, NotADirectoryError):
        if storage.stat(storage.join(folder, JOURNAL)):
            raise DataError(
                f"{folder} is being published, or its run was killed part-way. Run the convert command again."
            ) from None
        raise DataError(f"{folder} is not a dataset: it has no {MANIFEST}.") from None


def parse(text: bytes, folder: str) -> Manifest:
    where = storage.join(folder, MANIFEST)
    try:
        manifest = json.loads(text)
        if manifest["format_version"] > FORMAT_VERSION:
            raise DataError(
                f"{where} has format version {manifest['format_version']}, and this release reads up to "
                f"{FORMAT_VERSION}. Upgrade Shardmill."
            )
        migrate(manifest)
        escaping = [
            path for path in (*listed_files(manifest), *manifest.get("tokenizers", ())) if not is_plain_relative(path)
        ]
    except (ValueError, LookupError, TypeError, AttributeError):
        raise DataError(f"{where} is damaged, or is not Shardmill's.") from None
    if escaping:
        raise DataError(f"{where} lists {quoted(escaping[0], 200)}, which is outside the dataset's folder.")
    return manifest


def check_complete(manifest: Manifest, folder: str) -> None:
    """Reading shards takes only a few keys. Encoding rows, or extending the dataset, takes all."""
    if lacking := [key for key in _KEYS if key not in manifest]:
        raise DataError(f"{storage.join(folder, MANIFEST)} is damaged: it lacks {listed(lacking)}.")


def dump(manifest: Manifest) -> bytes:
    # Indenting is slow, so the list of inputs, which can be very long, gets one plain line each.
    head = json.dumps({key: value for key, value in manifest.items() if key != "inputs"}, indent=1)
    inputs = manifest["inputs"]
    parts = (json.dumps(inputs[start : start + _INPUTS_AT_ONCE]) for start in range(0, len(inputs), _INPUTS_AT_ONCE))
    lines = b",\n  ".join(part[1:-1].replace(', {"path": ', ',\n  {"path": ').encode() for part in parts)
    return b'%b,\n "inputs": [\n  %b\n ]\n}\n' % (head[:-2].encode(), lines)


def shards(manifest: Manifest) -> Iterator[dict[str, Any]]:
    for split in manifest["splits"].values():
        yield from split["shards"]


def ever_missing(manifest: Manifest) -> list[str]:
    """The features that any example has lacked: here, in a run that has been dropped, or where the ids came from."""
    of_splits = (name for split in manifest.get("splits", {}).values() for name in split.get("missing", ()))
    return sorted({*manifest.get("ever_missing", ()), *of_splits})


def listed_files(manifest: Manifest) -> list[str]:
    """Every file of the dataset but the manifest, by relative path."""
    vocabularies = manifest["vocabularies"].values()
    others = [*history_files(manifest), *manifest.get("files", ())]
    return [entry["path"] for entry in (*shards(manifest), *vocabularies)] + others


def history_files(manifest: Manifest) -> list[str]:
    return list(dict.fromkeys(entry["path"] for entry in manifest.get(HISTORY, {}).get("files", ())))


def read_own_file(folder: str, name: str) -> bytes:
    """One that the manifest lists, and that a later run may have removed."""
    try:
        return storage.read(path := storage.join(folder, name))
    except FileNotFoundError:
        raise DataError(
            f"{path} is missing. If a run has changed the dataset since it was opened, open it again."
        ) from None


def is_plain_relative(path: str) -> bool:
    return "\0" not in path and all(part not in ("", ".", "..") for part in path.split("/"))


def user_code_warning(folder: str) -> str:
    return f"The rows of {folder} went through a user's own Beam transform, which may have changed or dropped some."
