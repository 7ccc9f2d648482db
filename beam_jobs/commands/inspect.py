"""`shardmill inspect`: what a dataset holds, from its manifest alone."""

import argparse
import json
import unicodedata
from collections.abc import Iterator, Sequence
from typing import Any

from shardmill.errors import counted, quoted, row_counts


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dataset", metavar="DATASET", help="a dataset's folder, local or gs://")
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(arguments: argparse.Namespace) -> int:
    from shardmill import Dataset

    dataset = Dataset(arguments.dataset)
    if arguments.json:
        # The list of inputs can be very long, and says nothing of what the dataset holds.
        shown = {key: value for key, value in dataset.manifest.items() if key != "inputs"}
        print(json.dumps({"path": dataset.path, **shown}, indent=1))
    else:
        print("\n".join(_describe(dataset.path, dataset.manifest)))
    return 0


def _describe(path: str, manifest: dict[str, Any]) -> Iterator[str]:
    splits = manifest["splits"]
    yield path
    if splits:
        rows = manifest["rows"]
        yield (
            f"{counted(rows['read'], 'row')} read, {row_counts({k: v for k, v in rows.items() if k != 'read'})}; "
            + "; ".join(f"{key}: {manifest[key]}" for key in ("container", "record", "compression") if key in manifest)
        )
    else:
        yield "An export: it has no shards."
    yield from _table(
        ("split", "examples", "shards", "bytes"),
        [
            (name, split["examples"], len(split["shards"]), sum(shard["bytes"] for shard in split["shards"]))
            for name, split in splits.items()
        ],
    )
    yield from _table(
        ("feature", "type", "stored as", "vocabulary", "ids", "missing"),
        [
            (name, each["type"], _stored_as(each), each.get("vocabulary"), each.get("num_ids"), _missing(splits, name))
            for name, each in manifest["features"].items()
        ],
    )
    yield from _table(
        ("vocabulary", "tokens", "unknown ids", "file"),
        [(name, each["size"], each["oov_buckets"], each["path"]) for name, each in manifest["vocabularies"].items()],
    )
    yield from _table(("rejected for", "rows"), list(manifest.get("rejects", {}).items()))
    yield from _table(("cut by max_length", "values"), list(manifest.get("cut", {}).items()))
    yield from _table(("notices",), [(notice,) for notice in manifest.get("notices", [])])


def _stored_as(feature: dict[str, Any]) -> str:
    sizes = ", ".join("variable" if size is None else str(size) for size in feature["shape"])
    return f"{feature['dtype']}[{sizes}]" if sizes else feature["dtype"]


def _missing(splits: dict[str, Any], name: str) -> int | None:
    return sum(split.get("missing", {}).get(name, 0) for split in splits.values()) or None


def _table(header: Sequence[str], rows: Sequence[Sequence[Any]]) -> Iterator[str]:
    """Numbers are set to the right, and a column with nothing in it is left out."""
    columns = []
    for title, values in zip(header, zip(*rows, strict=True), strict=False):
        if any(value is not None for value in values):
            cells = [title, *map(_cell, values)]
            width = max(map(_width, cells))
            is_numeric = any(isinstance(value, int) for value in values)
            gaps = [" " * (width - _width(cell)) for cell in cells]
            columns.append([gap + cell if is_numeric else cell + gap for cell, gap in zip(cells, gaps, strict=True)])
    if columns:
        yield ""
        yield from ("  ".join(line).rstrip() for line in zip(*columns, strict=True))


def _cell(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, int):
        return f"{value:,}"
    return value if value.isprintable() else quoted(value, 1000)


def _width(text: str) -> int:
    return sum(1 + (unicodedata.east_asian_width(character) in "WF") for character in text)
