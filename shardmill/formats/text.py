"""Plain text: a row per line."""

import numpy as np
import pyarrow as pa

from shardmill.errors import UsageError
from shardmill.formats.base import Layout, Source
from shardmill.formats.lines import LinesFormat, ParsedRows
from shardmill.kernels import csv
from shardmill.rows import BATCH_ROWS, Rows


class Text(LinesFormat):
    suffixes = is_often_notes = (".txt", ".text")

    def describe(self, source: Source) -> Layout:
        columns = self.options.columns or ("text",)
        if len(columns) > 1:
            raise UsageError("input.columns: the text format has one column. For more, use `format: csv`.")
        return self.locate_rows(source, columns)

    def parse(self, source: Source, data: np.ndarray, is_last: bool, line: int) -> ParsedRows:
        parsed = csv.parse(data, is_last, csv.Dialect(), line, BATCH_ROWS)
        columns = {source.layout.columns[0]: parsed.columns[0].to_arrow(pa.large_string())}
        return ParsedRows(parsed.used, parsed.next_line, Rows(columns, parsed.lines, [source.path]))
