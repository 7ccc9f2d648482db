"""JSON lines: an object per line, with lists as several values and nested objects by dotted name."""

import numpy as np
import pyarrow as pa

from shardmill import limits
from shardmill.errors import DataError
from shardmill.formats.base import Layout, Source
from shardmill.formats.lines import LinesFormat, ParsedRows
from shardmill.kernels import jsonl
from shardmill.kernels.strings import Strings, offsets_of
from shardmill.rows import BATCH_CELLS, BATCH_ROWS, Reject, Rows

_ONE_PER_LINE = "The jsonl format needs one whole object on each line; `jq -c '.[]'` makes that of a JSON array"
_BAD_ROWS = {
    jsonl.NOT_JSON: ("not valid JSON", _ONE_PER_LINE),
    jsonl.NOT_AN_OBJECT: ("not a JSON object", _ONE_PER_LINE),
    jsonl.LONG_NAME: ("a key is longer than 4,096 bytes", ""),
    jsonl.REPEATED_KEY: ("a key is given twice", ""),
}
_PAST_LIMIT = {
    jsonl.TOO_DEEP: f"the JSON is nested deeper than the limit of {limits.NESTING}",
    jsonl.TOO_WIDE: f"the file {limits.TOO_MANY_COLUMNS}",
}


class JsonLines(LinesFormat):
    suffixes = (".jsonl", ".ndjson", ".json")
    is_often_notes = (".json",)
    lists_columns = False
    spells_as_json = True

    def describe(self, source: Source) -> Layout:
        return self.locate_rows(source, None)

    def parse(self, source: Source, data: np.ndarray, is_last: bool, line: int) -> ParsedRows:
        parsed = jsonl.parse(data, is_last, line, BATCH_ROWS, BATCH_CELLS, limits.COLUMNS)
        if parsed.fault:
            raise DataError(f"{source.path}, line {parsed.next_line}: {_PAST_LIMIT[parsed.fault]}.")

        column_of = parsed.cells[:, 1]
        # A stable sort of 16-bit keys is a radix sort.
        by_column = np.argsort(column_of.astype(np.uint16) if len(parsed.names) < 2**16 else column_of, kind="stable")
        texts, cells = parsed.texts.take(by_column), parsed.cells[by_column]
        bounds = offsets_of(np.bincount(column_of, minlength=len(parsed.names))).tolist()
        columns, typed_text = {}, {}
        for name, start, stop in zip(parsed.names, bounds, bounds[1:], strict=False):
            if start < stop:
                flags = cells[start:stop, 2]
                values = texts.slice(start, stop)
                columns[name] = _column(values, cells[start:stop, 0], flags, len(parsed.lines))
                typed_text[name] = bool((values.lengths[flags & jsonl.IS_STRING > 0]).any())
        rejects = [
            Reject(source.path, bad_line, None, _BAD_ROWS[fault][0], *_BAD_ROWS[fault])
            for bad_line, fault in parsed.bad_rows
        ]
        rows = Rows(
            columns, parsed.lines, [source.path], rejects=rejects, blank_rows=parsed.blank_rows, typed_text=typed_text
        )
        return ParsedRows(parsed.used, parsed.next_line, rows)


def _column(values: Strings, rows: np.ndarray, flags: np.ndarray, count: int) -> pa.Array:
    in_list = flags & jsonl.IN_LIST > 0
    if not in_list.any():
        lengths = np.zeros(count, np.int64)
        lengths[rows] = values.lengths
        return Strings(offsets_of(lengths), values.joined).to_arrow(pa.large_string())
    is_given = in_list | (values.lengths > 0)  # not a null in place of the list
    is_value = is_given & (flags & jsonl.EMPTY_LIST == 0)
    offsets = offsets_of(np.bincount(rows[is_value], minlength=count))
    lacks = np.bincount(rows[is_given], minlength=count) == 0
    items = values.to_arrow(pa.large_string()).filter(is_value)
    return pa.LargeListArray.from_arrays(offsets, items, mask=pa.array(lacks))
