"""The kinds of file that shards are. A new one is a subclass of `Container` and a line in this table."""

from collections.abc import Mapping
from typing import Any

from shardmill.containers.array_record import ArrayRecord
from shardmill.containers.base import Container
from shardmill.containers.tfrecord import TFRecord

CONTAINERS: dict[str, type[Container]] = {
    "tfrecord": TFRecord,
    "array_record": ArrayRecord,
}
DEFAULT = "tfrecord"


def container_of(manifest: Mapping[str, Any]) -> str:
    return manifest.get("container", DEFAULT)
