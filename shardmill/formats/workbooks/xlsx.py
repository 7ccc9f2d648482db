"""The second look at a .xlsx file. Regular expressions find the few cells that matter, faster than a parser could."""

import io
import posixpath
import re
import zipfile
from collections.abc import Iterator
from itertools import chain
from typing import Any
from xml.etree import ElementTree

import numpy as np

from shardmill import limits
from shardmill.formats.workbooks.corrections import UNCALCULATED, Corrections, Rule, check_size, rule_for
from shardmill.storage.archives import zips
from shardmill.storage.archives.members import check_expansion

WORKBOOK = "xl/workbook.xml"

_LETTERS = 26
_PLACE = re.compile(rb"""\br=["']([A-Z]+)(\d+)""")
_PREFIX = re.compile(rb"<(\w+:)?sheetData")
_ROW_NUMBER = re.compile(rb"""row [^>]*?\br=["'](\d+)""")
_WIDE_VALUE = re.compile(rb"""r="([A-Z]{2,3})\d+"[^>/]*>""")
_DOUBTED = re.compile(rb"<f\b[^>]*>(?:[^<]*</f>)?\s*(<v\s*/>|<v>0?</v>|)\s*</c>")
_CALCULATED = re.compile(rb"</f>\s*<v>(?!0?</v>)")
_ZERO = object()
_TRUE = ("1", "true")


class Xlsx:
    def __init__(self, path: str, content: bytes, keeps_percent: bool) -> None:
        self._path, self._content, self._zip = path, content, zipfile.ZipFile(io.BytesIO(content))
        check_expansion(path, len(content), sum(each.file_size for each in self._zip.infolist()))
        self._members = {name.replace("\\", "/").lower(): name for name in self._zip.namelist()}
        book = self._tree(WORKBOOK)
        targets = {each.get("Id"): each.get("Target", "") for each in self._tree("xl/_rels/workbook.xml.rels")}
        self._sheets = {
            each.get("name"): posixpath.join("/xl", targets[value])[1:]
            for each in book.iterfind("{*}sheets/*")
            for key, value in each.items()
            if key.endswith("}id")
        }
        # XlsxWriter stores 0 for every formula, and asks for all to be calculated anew.
        self._is_stale = any(each.get("fullCalcOnLoad") in _TRUE for each in book.iterfind("{*}calcPr"))
        is_1904 = any(each.get("date1904") in _TRUE for each in book.iterfind("{*}workbookPr"))
        styles = self._tree("xl/styles.xml")
        codes = {each.get("numFmtId"): each.get("formatCode") for each in styles.iterfind("{*}numFmts/*")}
        formats = [each.get("numFmtId", "0") for each in styles.iterfind("{*}cellXfs/*")]
        rules = {each: rule_for(int(each), codes.get(each), is_1904, keeps_percent) for each in set(formats)}
        self._rules: dict[bytes, Rule] = {b"%d" % n: rule for n, each in enumerate(formats) if (rule := rules[each])}
        for _ in self._blocks("xl/sharedStrings.xml"):  # calamine tests no checksum
            pass

    def corrections(self, sheet: str) -> Corrections:
        found, prefix, rows, columns = Corrections(), None, 0, _LETTERS
        zeros, is_calculated = list[tuple[int, int]](), not self._is_stale
        for block in self._blocks(self._sheets[sheet]):
            if prefix is None and (opening := _PREFIX.search(block)):
                prefix = opening[1] or b""
            if prefix:
                block = block.replace(b"<" + prefix, b"<").replace(b"</" + prefix, b"</")
            last_value = max(block.rfind(b"</v>"), block.rfind(b"</is>"), 0)
            if last_value and (last := _ROW_NUMBER.match(block, block.rfind(b"<row", 0, last_value) + 1)):
                rows = max(rows, int(last[1]))
            data = np.frombuffer(block, np.uint8)
            is_capital, has_formulas = data - ord("A") < _LETTERS, _follows(data == ord("<"), data == ord("f"))
            if _follows(is_capital, is_capital):
                columns = max([columns, *(_column(each) + 1 for each in set(_WIDE_VALUE.findall(block)))])
            check_size(self._path, sheet, rows, columns)
            for attributes, value in chain(self._formatted(block), _doubted(block) if has_formulas else ()):
                if not (place := _PLACE.search(attributes)):
                    raise ValueError("a cell has no address. Save it again with a spreadsheet program")
                check_size(self._path, sheet, int(place[2]), _column(place[1]) + 1)
                if value is not _ZERO:
                    found.put(int(place[2]) - 1, _column(place[1]), value)
                elif not is_calculated:
                    zeros.append((int(place[2]) - 1, _column(place[1])))
            is_calculated = is_calculated or (has_formulas and _CALCULATED.search(block) is not None)
        for row, column in () if is_calculated else zeros:
            found.put(row, column, UNCALCULATED)
        return found

    def _formatted(self, block: bytes) -> Iterator[tuple[bytes, Any]]:
        """The attributes and the right value of each cell whose format changes its meaning."""
        data = np.frombuffer(block, np.uint8)
        for start in {rule.start for rule in self._rules.values()}:
            if start == "-" and not _follows(data == ord(">"), data == ord("-")):
                continue
            styles = b"|".join(style for style, rule in self._rules.items() if rule.start == start)
            pattern = rb'\ss="(%b)"[^>/]*>\s*(?:<f\b[^>]*>(?:[^<]*</f>)?\s*)?<v>(?=%b)([^<]+)' % (
                styles,
                start.encode(),
            )
            for cell in re.finditer(pattern, block):
                attributes = _attributes(block, cell.start())
                if b' t="' not in attributes or b' t="n"' in attributes:
                    yield attributes, self._rules[cell[1]].value_of(float(cell[2]))

    def _tree(self, member: str) -> ElementTree.Element:
        name = self._members.get(member.lower())
        return ElementTree.fromstring(self._zip.read(name) if name else "<none/>")

    def _blocks(self, member: str) -> Iterator[bytes]:
        """Each ends between rows, or between shared strings."""
        if (name := self._members.get(member.lower())) is None:
            return
        held = b""
        for block in zips.blocks_in_memory(self._path, self._zip.getinfo(name), self._content):
            held += block
            end = found + 4 if (found := held.rfind(b"row>")) >= 0 else held.rfind(b"si>") + 1
            yield held[:end]
            if len(held := held[end:]) > limits.ROW_BYTES:
                raise ValueError(f"a row {limits.ROW_TOO_LONG}")
        yield held


def _doubted(block: bytes) -> Iterator[tuple[bytes, Any]]:
    """The attributes of each formula's cell that has no value, or a 0 that may stand for none."""
    for cell in _DOUBTED.finditer(block):
        attributes = _attributes(block, cell.start())
        if cell[1] == b"<v>0</v>":
            yield attributes, _ZERO
        elif not (b' t="str"' in attributes and cell[1]):  # a formula may give ""
            yield attributes, UNCALCULATED


def _follows(firsts: np.ndarray, seconds: np.ndarray) -> bool:
    """Whether a byte of one kind is right after one of another. It spares most blocks a search ten times as slow."""
    return bool((firsts[:-1] & seconds[1:]).any())


def _attributes(block: bytes, inside: int) -> bytes:
    """Of the cell that holds this place."""
    start = max(block.rfind(b"<c", 0, inside), 0)
    return block[start : block.find(b">", start)]


def _column(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * _LETTERS**place for place, letter in enumerate(reversed(letters))) - 1
