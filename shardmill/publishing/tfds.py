"""The two files that let `tfds.builder_from_directory` open a dataset. TensorFlow Datasets is not imported."""

import json
import re
from typing import Any

from shardmill.containers import container_of
from shardmill.manifest import Manifest

_CLASSES = "tensorflow_datasets.core.features."
_DTYPES = {"int64": "int64", "float32": "float32", "bytes": "string"}
_TEMPLATE = "{SPLIT}-{SHARD_X_OF_Y}.{FILEFORMAT}"


def metadata_files(manifest: Manifest) -> dict[str, bytes]:
    """By file name; none where TFDS could not find the shards or name the splits."""
    splits = {name: split for name, split in manifest["splits"].items() if split["examples"]}  # TFDS can't read others
    container = container_of(manifest)  # which TFDS calls by the same name, and takes for the shards' suffix
    is_readable = "record" not in manifest and (container == "array_record" or manifest["compression"] == "none")
    if not (is_readable and splits and all(_can_find(name, split, container) for name, split in splits.items())):
        return {}
    missing = {name for split in splits.values() for name in split.get("missing", {})}
    features = {name: _tensor(feature, name in missing) for name, feature in manifest["features"].items()}
    documents = {
        "dataset_info.json": {
            "name": "shardmill",
            "version": "1.0.0",
            "fileFormat": container,
            "splits": [_split_info(name, split["shards"]) for name, split in splits.items()],
        },
        "features.json": {
            "pythonClassName": _CLASSES + "features_dict.FeaturesDict",
            "featuresDict": {"features": features},
        },
    }
    return {name: json.dumps(document, indent=1).encode() + b"\n" for name, document in documents.items()}


def _can_find(name: str, split: dict[str, Any], suffix: str) -> bool:
    count = len(split["shards"])
    digits = max(5, len(str(count)))
    paths = [f"{name}-{index:0{digits}d}-of-{count:0{digits}d}.{suffix}" for index in range(count)]
    # In TFDS, "all" is the union of the splits.
    is_usable = name != "all" and re.fullmatch(r"[\w-]+", name) and any(map(str.isalnum, name))
    return bool(is_usable) and paths == [shard["path"] for shard in split["shards"]]


def _split_info(name: str, shards: list[dict[str, Any]]) -> dict[str, Any]:
    return {
        "name": name,
        "filepathTemplate": _TEMPLATE,
        "numBytes": str(sum(shard["bytes"] for shard in shards)),
        "shardLengths": [str(shard["examples"]) for shard in shards],
    }


def _tensor(feature: dict[str, Any], is_ever_missing: bool) -> dict[str, Any]:
    """Images stay bytes, as `to_tf` gives them: TFDS's image feature can't decode every file that a dataset holds."""
    tensor: dict[str, Any] = {
        "dtype": _DTYPES[feature["dtype"]],
        "encoding": "none",
        "shape": {"dimensions": [str(-1 if size is None else size) for size in feature["shape"]]},
    }
    if is_ever_missing and None not in feature["shape"]:
        tensor["optional"] = True  # TFDS then gives the dtype's lowest value, and has no way to be told another
    return {"pythonClassName": _CLASSES + "tensor_feature.Tensor", "tensor": tensor}
