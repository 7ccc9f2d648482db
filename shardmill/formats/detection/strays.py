"""Files that the format would skip by their suffix, though they hold rows of the same table."""

import re
from collections.abc import Collection, Mapping, Sequence

from shardmill.errors import UsageError
from shardmill.formats import FORMATS, streams
from shardmill.storage import FileInfo

_JSON_ROWS = r"(?a)\s*(\[\s*\{|\{.*\}\s*\n\s*\{)"
_FIRST_KEY = re.compile(rb'\s*\{\s*"[^"]*"')
_ROTATED = re.compile(r"\.[\d_-]+(\.(gz|bz2|zst|xz))?\Z")  # as logrotate names the rows before today's
_PASSING = re.compile(r"\.(tmp|temp|part|partial|filepart|inprogress|_copying_|crdownload|download|bak|old|orig)\Z")
_UNREAD = re.compile(r"(\.orc|\.(csv|tsv|jsonl|ndjson)\.(lz4|lzo|snappy|br|z|deflate|7z|rar))\Z")
_SNIFFED_FILES = 20
_SNIFFED_BYTES = 4096


def refuse_rows(name: str, taken: Sequence[FileInfo], skipped: Sequence[FileInfo], notes: Collection[str]) -> None:
    """`notes` are the skipped .json and .txt files, which mostly describe a table. One with its stem is a copy."""
    stems, sizes = {_stem(each.path) for each in taken}, {each.path: each.size for each in taken}
    doubted = [
        path
        for path, size, *_ in skipped
        if (_stem(path) not in stems or _is_rotated(path, size, sizes)) and not _PASSING.search(path.lower())
    ]
    for path in (path for path in doubted if _UNREAD.search(path.lower())):
        raise _refusal(path, name, "Shardmill can't read it, so save it as they are")
    for path in sorted(doubted, key=lambda path: path not in notes)[:_SNIFFED_FILES]:
        if (path in notes and has_json_rows([path])) or _starts_alike(name, start_of(path), taken[0].path):
            raise _refusal(path, name, "Name each file to read")


def has_json_rows(paths: Sequence[str]) -> bool:
    return any(re.match(_JSON_ROWS, start_of(path).decode("utf-8-sig", "replace")) for path in paths[:_SNIFFED_FILES])


def _is_rotated(path: str, size: int, sizes: Mapping[str, int]) -> bool:
    """wget gives such a name to a second download, which has the same bytes."""
    table = _ROTATED.sub("", path)
    return table in sizes and (size != sizes[table] or start_of(path) != start_of(table))


def _starts_alike(name: str, start: bytes, table: str) -> bool:
    if magic := FORMATS[name].magic:
        return bool(re.match(magic, start, re.DOTALL))
    own, theirs = ((each.splitlines() or [b""])[0] for each in (start, start_of(table)))
    key = _FIRST_KEY.match(theirs)
    return own.startswith(key[0]) if key else bool(own) and own == theirs


def _refusal(path: str, name: str, remedy: str) -> UsageError:
    return UsageError(
        f"The input has files of several formats: {path} holds rows, beside {name} files. "
        f"{remedy}, or leave it out with --format {name}."
    )


def _stem(path: str) -> str:
    return path.rpartition("/")[2].partition(".")[0]


def start_of(path: str) -> bytes:
    return streams.first_bytes(path, _SNIFFED_BYTES)
