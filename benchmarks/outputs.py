"""What a run left on disk, found without Shardmill's own readers."""

import gzip
import hashlib
import json
from pathlib import Path
from typing import Any

from benchmarks.measure import BenchError

Splits = dict[str, list[Path]]


def manifest(dataset: Path) -> dict[str, Any]:
    return json.loads((dataset / "manifest.json").read_text())


def shards(folder: Path) -> Splits:
    """The gzip shards by split, in order. Shardmill and every peer name them SPLIT-*.gz."""
    splits: Splits = {}
    for path in sorted(folder.glob("*-*.gz")):
        splits.setdefault(path.name.partition("-")[0], []).append(path)
    if not splits:
        raise BenchError(f"{folder} holds no shards.")
    return splits


def shard_mb(folder: Path) -> float:
    return sum(path.stat().st_size for paths in shards(folder).values() for path in paths) / 1e6


def digests(dataset: Path) -> dict[str, str]:
    """A digest of each split's records in order, whatever their shards and compressed bytes, and of each vocabulary."""
    found = {}
    for split, paths in shards(dataset).items():
        digest = hashlib.sha256()
        for path in paths:
            with gzip.open(path) as file:
                while block := file.read(1 << 20):
                    digest.update(block)
        found[f"split {split}"] = digest.hexdigest()
    for name, entry in manifest(dataset)["vocabularies"].items():
        found[f"vocabulary {name}"] = hashlib.sha256((dataset / entry["path"]).read_bytes()).hexdigest()
    return found


def expect_rows(dataset: Path, *, written: int, rejected: int = 0) -> None:
    found = manifest(dataset)["rows"]
    if (found["written"], found["rejected"]) != (written, rejected):
        raise BenchError(f"{dataset} should have {written} rows written and {rejected} rejected, and has {found}.")
