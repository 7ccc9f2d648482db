"""JSON lines: an object per line, with lists as several values and nested objects by dotted name.

Files of other JSON have the same suffixes, so each is read as its start says.
"""

import re
import sys
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from shardmill.errors import DataError
from shardmill.formats import streams
from shardmill.formats.base import Layout, Piece, Source
from shardmill.formats.json import json_arrays, json_frames, json_rows, json_wrappers
from shardmill.formats.lines import LinesFormat, LinesLayout, ParsedRows
from shardmill.formats.whole import with_whole_json
from shardmill.kernels.parsers import jsonl
from shardmill.names import Names
from shardmill.rows import BATCH_BYTES, Rows

_PEEK_BYTES = 1 << 16
_NAMED_AS_LINES = re.compile(r"\.(jsonl|ndjson)(\.\w+)?$", re.IGNORECASE)
_ARRAY_OF_OBJECTS = re.compile(rb"\s*\[\s*[{\]]")
_ARRAY_OF_ARRAYS = re.compile(rb"\s*\[\s*\[")
_LAID_OUT = re.compile(rb"\s*\{[ \t]*[\r\n]")
_SECOND_ROW = re.compile(rb"\}[ \t]*+[\r\n]\s*+\{")  # which one object can't hold


@dataclass(frozen=True)
class JsonLayout(LinesLayout):
    """Of a file that doesn't have a row on each line."""

    is_frame: bool = False
    rows: str | None = None  # the key that holds them
    numbers_rows: bool = False  # its rows share a line, so a row's "line" is its number


class JsonLines(LinesFormat):
    suffixes: ClassVar[tuple[str, ...]] = (".jsonl", ".ndjson", ".json")
    is_often_notes = (".json",)
    lists_columns = False
    spells_as_json = True
    trusts_suffix: ClassVar[bool] = True  # a .jsonl file of one line is one row, whatever it holds

    def describe(self, source: Source) -> Layout:
        return self._describe(source, is_lone=True)

    def describe_shard(self, source: Source) -> Layout:
        return self._describe(source, is_lone=False)

    def _describe(self, source: Source, is_lone: bool) -> Layout:
        layout, _ = self.peek(source, None)
        start = _start_of(source, layout, _PEEK_BYTES)
        is_named_as_lines = self.trusts_suffix and _NAMED_AS_LINES.search(source.name)
        if _ARRAY_OF_ARRAYS.match(start) and not is_named_as_lines:
            raise DataError(
                f"{source.shown} is a JSON array of arrays, which doesn't name its columns.\n"
                'Save each row as an object, as pandas does with `to_json(orient="records")`.'
            )
        if _ARRAY_OF_OBJECTS.match(start) or (start.lstrip().startswith(b"[") and not is_named_as_lines):
            is_one_line = not streams.LINE_END.search(start.strip().strip(b"[]").strip())
            return _with_keys(JsonLayout(**vars(layout), numbers_rows=is_one_line), start)
        if start.lstrip().startswith(b"{") and self._has_given_key(source, layout):
            return _wrapped(layout, start, self.options.rows)
        if start.lstrip().startswith(b"{") and not is_named_as_lines and not _SECOND_ROW.search(start.lstrip()):
            return self._describe_object(source, layout, start, is_lone)
        return _with_keys(JsonLayout(**vars(layout)) if _LAID_OUT.match(start) else layout, start)

    def _has_given_key(self, source: Source, layout: LinesLayout) -> bool:
        """Or is to have it. A dataset's later files may be laid out in any other way."""
        if (key := self.options.rows) is None or key == json_wrappers.NO_KEY:
            return False
        with closing(_blocks(source, layout, _PEEK_BYTES)) as blocks:
            return not self.options.is_inherited or json_wrappers.has_key(source, blocks, layout.encoding, key)

    def _describe_object(self, source: Source, layout: LinesLayout, start: bytes, is_lone: bool) -> Layout:
        """Of a file that may be one object."""
        data = start if len(start) < _PEEK_BYTES else _start_of(source, layout, json_frames.MOST_BYTES + 1)
        options, wanted, members, document = self.options, Names(self.wanted), None, None
        if len(data) <= json_frames.MOST_BYTES:
            document = json_frames.only_object(data)
        elif not _SECOND_ROW.search(data):
            json_frames.check_size(source.shown, start)
            members, is_lone = json_wrappers.first_members(source, data), True
        if document is not None and not self._wants_one_row(document):
            if frame := json_frames.frame_of(source.shown, document):
                noticed = replace(layout, notices=json_frames.notices_of(frame, wanted))
                return JsonLayout(**vars(noticed), is_frame=True, numbers_rows=True)
            if is_lone and options.rows is None and not options.is_inherited and not any(map(wanted.find, document)):
                json_wrappers.check_is_one_row(source.shown, document)
            members = json_wrappers.members_of(document)
        if members and options.rows != json_wrappers.NO_KEY:
            key = json_wrappers.key_of_rows(source.shown, members, wanted, is_lone, options.is_inherited)
            if key is not None:
                return _wrapped(layout, start, key)
        return JsonLayout(**vars(layout)) if document is not None or _LAID_OUT.match(start) else layout

    def _wants_one_row(self, document: dict[str, Any]) -> bool:
        """Whether the spec names the object's own parts, as that of a dataset does which took it for one row."""
        parts = (name.partition(".") for name in self.wanted)
        is_inside = any(isinstance(part := document.get(key), dict) and rest in part for key, _, rest in parts)
        return is_inside or {"columns", "data"} <= self.wanted or "schema.fields.name" in self.wanted

    def cut(self, index: int, source: Source, chunk_bytes: int) -> list[tuple[Piece, int]]:
        is_whole = isinstance(source.layout, JsonLayout)
        return super().cut(index, source, max(chunk_bytes, source.size) if is_whole else chunk_bytes)

    def is_slow_to_read(self, source: Source) -> bool:
        return True

    def read(self, source: Source, piece: Piece) -> Iterator[Rows]:
        for rows in self._read(source, piece):
            yield with_whole_json(rows, sorted(self.whole)) if self.whole else rows

    def read_together(self, sources: Sequence[Source]) -> Rows | None:
        rows = None if isinstance(sources[0].layout, JsonLayout) else super().read_together(sources)
        return with_whole_json(rows, sorted(self.whole)) if rows is not None and self.whole else rows

    def _read(self, source: Source, piece: Piece) -> Iterator[Rows]:
        layout = source.layout
        if not isinstance(layout, JsonLayout):
            yield from super().read(source, piece)
        elif layout.rows is not None:
            with closing(_blocks(source, layout, BATCH_BYTES)) as blocks:
                yield from json_wrappers.read(source, blocks, layout.rows, layout.rows == self.options.rows)
        elif layout.is_frame:
            document = json_frames.only_object(_start_of(source, layout, json_frames.MOST_BYTES + 1))
            if not (frame := document and json_frames.frame_of(source.shown, document)):
                raise DataError(f"{source.shown} is no longer the table that it was when the run began.")
            yield from json_arrays.read(source, json_frames.as_array(frame, Names(self.wanted)), 1, numbers_rows=True)
        else:
            with closing(_blocks(source, layout, BATCH_BYTES)) as blocks:
                yield from json_arrays.read(source, blocks, layout.first_line, layout.numbers_rows)

    def parse(self, source: Source, data: np.ndarray, is_last: bool, line: int) -> ParsedRows:
        parsed = json_rows.parse(source, data, is_last, line)
        return ParsedRows(parsed.used, parsed.next_line, json_rows.rows_of(source, data, parsed))


def _with_keys(layout: LinesLayout, start: bytes) -> LinesLayout:
    place = jsonl.OUTSIDE if isinstance(layout, JsonLayout) else jsonl.IN_LINES
    parsed = json_rows.split(np.frombuffer(start, np.uint8), len(start) < _PEEK_BYTES, 1, place)
    return replace(layout, first_keys=tuple(map(sys.intern, parsed.columns)))  # so that many files share each name


def _wrapped(layout: LinesLayout, start: bytes, key: str | None) -> JsonLayout:
    return JsonLayout(**vars(layout), rows=key, numbers_rows=not streams.LINE_END.search(start.strip()))


def _blocks(source: Source, layout: LinesLayout, size: int) -> Generator[bytes, None, None]:
    """From the first row on."""
    skip = layout.start
    with closing(streams.blocks(source.path, layout.compression, layout.encoding, size)) as blocks:
        for block in blocks:
            if len(block) > skip:
                yield block[skip:]
            skip = max(0, skip - len(block))


def _start_of(source: Source, layout: LinesLayout, size: int) -> bytes:
    """At least `size` bytes, or else the whole file."""
    start = bytearray()
    with closing(_blocks(source, layout, min(size, BATCH_BYTES))) as blocks:
        while len(start) < size and (block := next(blocks, b"")):
            start += block
    return bytes(start)
