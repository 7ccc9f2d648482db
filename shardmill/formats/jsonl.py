"""JSON lines: an object per line, with lists as several values and nested objects by dotted name."""

from typing import ClassVar

import numpy as np

from shardmill.formats import json_rows
from shardmill.formats.base import Layout, Source
from shardmill.formats.lines import LinesFormat, ParsedRows


class JsonLines(LinesFormat):
    suffixes: ClassVar[tuple[str, ...]] = (".jsonl", ".ndjson", ".json")
    is_often_notes = (".json",)
    lists_columns = False
    spells_as_json = True

    def describe(self, source: Source) -> Layout:
        return self.locate_rows(source, None)

    def parse(self, source: Source, data: np.ndarray, is_last: bool, line: int) -> ParsedRows:
        parsed = json_rows.parse(source, data, is_last, line)
        return ParsedRows(parsed.used, parsed.next_line, json_rows.rows_of(source, data, parsed))
