"""JSON documents."""

from shardmill.formats.jsonl import JsonLines


class Json(JsonLines):
    suffixes = (".json",)
    is_new = True
