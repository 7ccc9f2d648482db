"""The kinds of file that shards are. A new one is a subclass of `Container` and a line in this table."""

from shardmill.containers.base import Container
from shardmill.containers.tfrecord import TFRecord

CONTAINERS: dict[str, type[Container]] = {
    "tfrecord": TFRecord,
}
DEFAULT = "tfrecord"
