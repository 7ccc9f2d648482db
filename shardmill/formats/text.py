"""Plain text: a row per line."""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa

from shardmill.errors import UsageError, quoted
from shardmill.formats import lookalikes
from shardmill.formats.base import Layout, Source
from shardmill.formats.lines import LinesFormat, ParsedRows
from shardmill.formats.sample import lines_of, split_rows
from shardmill.kernels import csv
from shardmill.rows import BATCH_ROWS, Rows

_SAMPLE_BYTES = 1 << 14
_DELIMITERS = ("\t", "\x01", "::", ",", ";", "|")


class PlainText(LinesFormat):
    suffixes = is_often_notes = (".txt", ".text")

    def describe(self, source: Source) -> Layout:
        columns = self.options.columns or ("text",)
        if len(columns) > 1:
            raise UsageError("input.columns: the text format has one column. For more, use `format: csv`.")
        layout, start = self.peek(source, columns)
        if self.options.format or self.options.is_inherited:
            return layout
        if len(start) > _SAMPLE_BYTES:
            start = start[: start.rfind(b"\n", 0, _SAMPLE_BYTES) + 1]
        return replace(layout, notices=_notices(source.path, start.decode(errors="replace")))

    def parse(self, source: Source, data: np.ndarray, is_last: bool, line: int) -> ParsedRows:
        parsed = csv.parse(data, is_last, csv.Dialect(), line, BATCH_ROWS)
        columns = {source.layout.columns[0]: parsed.columns[0].to_arrow(pa.large_string())}
        return ParsedRows(parsed.used, parsed.next_line, Rows(columns, parsed.lines, [source.path]))


def _notices(path: str, sample: str) -> tuple[str, ...]:
    """Where only the suffix says that a line is a row."""
    if kind := lookalikes.kind_of(path, sample):
        return (f"each line is read as a text, but it looks like {kind}",)
    first_line = re.split("[\r\n]", sample, maxsplit=1)[0].rstrip()
    for mark in _DELIMITERS:
        # In a sentence, a space follows the mark.
        if mark in first_line[:-1] and (mark == "\t" or f"{mark} " not in re.sub('"[^"]*"', "", first_line)):
            rows = split_rows(lines_of(sample), 0, csv.Dialect(mark, '"' * (mark != "\t")))
            alike = sum(len(row.cells) == len(rows[0].cells) > 1 for row in rows)
            if alike > 1 and alike >= 0.9 * len(rows):
                table = f"a table with {quoted(mark)} between its cells"
                return (f"each line is read as a text, but it looks like {table}; for that, use --format csv",)
    return ()
