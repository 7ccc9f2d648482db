"""Delimited text."""

import re
from contextlib import closing
from dataclasses import replace

import numpy as np
import pyarrow as pa

from shardmill import limits
from shardmill.errors import DataError, counted
from shardmill.formats import streams
from shardmill.formats.base import Layout, Source
from shardmill.formats.header import DELIMITERS, Header, find_header
from shardmill.formats.lines import LinesFormat, LinesLayout, ParsedRows
from shardmill.kernels import csv
from shardmill.names import distinct
from shardmill.rows import BATCH_CELLS, BATCH_ROWS, Reject, Rows
from shardmill.spec.input import Input

_SAMPLE_BYTES = 1 << 15
_SAMPLE_LINES = 12
_WIDE_SAMPLE_BYTES = 2 << 20
_HEADER_BYTES = 32 << 20
_BLANK = b' \t\r\n,;|"'


class Csv(LinesFormat):
    suffixes = (".csv", ".tsv", ".tab", ".psv")

    def __init__(self, options: Input, wanted: frozenset[str] = frozenset()) -> None:
        super().__init__(options, wanted)
        self._by_first_line: dict[str, Header] = {}

    def describe(self, source: Source) -> Layout:
        located = self.locate_rows(source, None)
        sample = _sample(source, located, self.options.columns is None)
        first_line = sample[: end.end()] if (end := streams.TEXT_LINE_END.search(sample)) else ""
        # Shards that start with one header are read alike, and the search is made once.
        header = self._by_first_line.get(first_line) or self._find_header(source, located, sample)
        if header is None:  # nothing but blank rows, which are skipped
            delimiter = self.options.delimiter or max(DELIMITERS, key=sample.count)
            return replace(located, dialect=csv.Dialect(delimiter, self.options.quote, columns=2))
        # Not where the rows had a say: a lone name may be another file's title, and no rows show no spacing.
        if header.text == first_line != sample and len(header.names) > 1 and self.options.columns is None:
            self._by_first_line[first_line] = header
        names = distinct(header.names)
        pad = self.options.short_rows == "pad"
        skipped = located.first_line - 1 + header.title_lines
        assumed = {"delimiter": header.delimiter, "skip_rows": skipped or None}
        return replace(
            located,
            columns=tuple(names),
            unnamed=tuple(name for name, written in zip(names, header.names, strict=True) if not written),
            start=located.start + len(header.text.encode(errors="surrogateescape")),
            first_line=located.first_line + len(streams.TEXT_LINE_END.findall(header.text)),
            dialect=csv.Dialect(header.delimiter, self.options.quote, header.skip_spaces, len(names), pad),
            ends_at_last_value=len(names) == 1,
            assumed=assumed,
            notices=header.notices,
            may_have_comma_numbers=_may_have_comma_numbers(sample, header.delimiter),
        )

    def _find_header(self, source: Source, located: LinesLayout, sample: str) -> Header | None:
        try:
            header = find_header(sample, self.options, self.wanted)
        except DataError as error:
            raise DataError(f"{source.path}: {error}") from None
        if header:
            text = np.frombuffer(header.text.encode(errors="surrogateescape"), np.uint8)
            streams.check_utf8(text, source.path, located.first_line, located.encoding)
        return header

    def parse(self, source: Source, data: np.ndarray, is_last: bool, line: int) -> ParsedRows:
        layout: LinesLayout = source.layout
        names = layout.columns or ()
        parsed = csv.parse(data, is_last, layout.dialect, line, min(BATCH_ROWS, BATCH_CELLS // layout.dialect.columns))
        if parsed.open_quote_line:
            raise DataError(
                f"{source.path}, line {parsed.open_quote_line}: a quote opens here and is not closed, so it would "
                "swallow the rows below.\nClose it or, if quotes are plain text in this file, set `quote: none` "
                "under `input`."
            )
        columns = {name: cells.to_arrow(pa.large_string()) for name, cells in zip(names, parsed.columns, strict=False)}
        rejects = [_reject(source, *bad_row) for bad_row in parsed.bad_rows]
        rows = Rows(columns, parsed.lines, [source.path], rejects=rejects, blank_rows=parsed.blank_rows)
        return ParsedRows(parsed.used, parsed.next_line, rows)


def _sample(source: Source, layout: LinesLayout, has_header: bool) -> str:
    """Whole lines from the top of the file: enough to see past a title, or else the first that holds anything."""
    sample, skip, lines, whole, has_values = bytearray(), layout.start, 0, 0, False
    with closing(streams.blocks(source.path, layout.compression, layout.encoding, _SAMPLE_BYTES)) as blocks:
        for block in blocks:
            block, skip = block[skip:], max(0, skip - len(block))
            if end := max(block.rfind(b"\n"), block.rfind(b"\r", 0, -1)) + 1:
                has_values = has_values or bool((sample[whole:] + block[:end]).strip(_BLANK))
                lines += has_values * max(block.count(b"\n"), block.count(b"\r"))
                whole = len(sample) + end
            sample += block
            is_long = len(sample) > _WIDE_SAMPLE_BYTES
            if has_values and (is_long or (lines >= _SAMPLE_LINES and len(sample) > _SAMPLE_BYTES // 2)):
                del sample[whole if next(blocks, None) else len(sample) :]
                break
            if is_long and not has_header and sample[whole:].strip(_BLANK):
                break
            if len(sample) > _HEADER_BYTES:
                raise DataError(
                    f"{source.path}: the first line is longer than the limit of {_HEADER_BYTES >> 20} MB for a "
                    f"header. Any other row may have {limits.ROW_BYTES >> 20} MB, and {limits.COLUMNS:,} columns."
                )
    return sample.decode(errors="surrogateescape")


def _may_have_comma_numbers(sample: str, delimiter: str) -> bool:
    return delimiter == ";" or bool(re.search(r'"[-+ ]*\d[\d.]*,\d' if delimiter == "," else r",(?<=\d,)\d", sample))


def _reject(source: Source, line: int, last_line: int, cells: int, stray_cell: int) -> Reject:
    names = source.layout.columns or ()
    if stray_cell >= 0:
        column = names[stray_cell] if stray_cell < len(names) else None
        advice = 'Inside a quoted cell write a quote as "". If quotes are plain text, set `input.quote: none`'
        return Reject(source.path, line, column, "text follows the closing quote", "text after a quote", advice)
    extent = f" (to line {last_line})" if last_line > line else ""
    reason = f"the row{extent} has {counted(cells, 'cell')}, and the file has {counted(len(names), 'column')}"
    if cells > len(names):
        advice = "Put quotes around a cell that holds the delimiter, or name the right one with --delimiter"
        return Reject(source.path, line, None, f"too many cells: {reason}", "too many cells", advice)
    advice = (
        "If it is a footer or a cut line, leave it out with --max-rejects. "
        "If rows leave off their empty last cells, set `short_rows: pad` under `input`"
    )
    reason = f"too few cells: {reason} (see `short_rows`)"
    return Reject(source.path, line, names[cells] if names else None, reason, "too few cells", advice)
