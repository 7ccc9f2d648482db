"""`timestamp`: int64 ticks since 1970, in UTC."""

import numpy as np
import pyarrow as pa

from shardmill.errors import quoted
from shardmill.features.base import LIST_KEYS, FeatureType
from shardmill.features.cells import Cells
from shardmill.kernels.encode import Values
from shardmill.kernels.numbers import MISSING, NOT_A_NUMBER, OK, OUT_OF_RANGE, Style, parse_numbers
from shardmill.kernels.strings import Strings
from shardmill.kernels.times import parse_times
from shardmill.spec.feature import TICKS_PER_SECOND

CLEAR_FORMATS = (
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%Y年%m月%d日"),
    *("%b %d, %Y", "%b %d %Y", "%d %b %Y", "%d-%b-%Y", "%a, %d %b %Y", "%a, %b %d, %Y"),
)
DAY_FIRST = ("%d/%m/%Y", "%d-%m-%Y")
MONTH_FIRST = ("%m/%d/%Y", "%m-%d-%Y")


class Timestamp(FeatureType):
    keys = LIST_KEYS | {"unit", "format", "day_first"}
    dtype = "int64"
    stacks = False

    def read(self, cells: Cells) -> Values:
        per_second = TICKS_PER_SECOND[self.feature.unit or "s"]
        if is_time(cells.values.type):
            ticks, status = _from_typed(cells.values, per_second)
        else:
            ticks, status = self._from_text(cells.strings(), per_second)
        if status.any():
            advice = (
                'Say how times are written with this feature\'s `format`, such as "%d/%m/%y", or `unit` for numbers'
            )
            cells.refuse(status == NOT_A_NUMBER, "is not a time that can be read for certain", advice)
            cells.refuse(status == OUT_OF_RANGE, "is out of range for its unit", "Set a coarser `unit`")
            if cells.offsets is not None:
                cells.refuse(status == MISSING, "is a missing value among times")
        if self.feature.unit is None:
            self._note_fractions(cells)
        return cells.with_data(ticks, status == MISSING)

    def _note_fractions(self, cells: Cells) -> None:
        if len(places := np.flatnonzero(self._has_fraction(cells))):
            rows = places if cells.offsets is None else np.searchsorted(cells.offsets, places, "right") - 1
            text = f"{quoted(self.name)} is written in whole seconds, and loses its fractions"
            advice = "Set this feature's `unit` to `ms`, `us` or `ns` to keep them, or to `s` to accept this"
            cells.faults.note(rows, text, "time", cells.values[places[0]].cast(pa.string()).as_py(), advice)

    def _has_fraction(self, cells: Cells) -> np.ndarray | bool:
        kind = cells.values.type
        if is_time(kind):
            is_finer = pa.types.is_timestamp(kind) and kind.unit != "s"
            return is_finer and cells.values.cast(pa.int64()).fill_null(0).to_numpy() % TICKS_PER_SECOND[kind.unit] != 0
        texts = cells.strings()
        written = texts.joined.tobytes()
        if not (b":" in written and (b"." in written or b"," in written)) and "%f" not in (self.feature.format or ""):
            return False
        ticks, status = self._from_text(texts, 10**9)
        found = (status == OK) & (ticks % 10**9 != 0)
        if len(far := np.flatnonzero(status == OUT_OF_RANGE)):
            found[far] = self._from_text(texts.take(far), 10**6)[0] % 10**6 != 0
        return found

    def _from_text(self, texts: Strings, per_second: int) -> tuple[np.ndarray, np.ndarray]:
        feature = self.feature
        by_order = () if feature.day_first is None else DAY_FIRST if feature.day_first else MONTH_FIRST
        ticks, status = parse_times(texts, [feature.format] if feature.format else CLEAR_FORMATS + by_order, per_second)
        if len(unread := np.flatnonzero(status == NOT_A_NUMBER)):
            rest = texts.take(unread)
            numbers, found = parse_numbers(rest, "int64", Style())
            found = np.zeros(len(rest), np.uint8) if found is None else found
            # With no unit, only seconds of recent decades count as a time: 20261225 is a date, and 2026 a year.
            is_ticks = (found == OK) & (feature.format is None)
            is_ticks &= True if feature.unit else (numbers >= 10**8) & (numbers < 10**11)
            ticks[unread], status[unread] = (
                numbers,
                np.select([is_ticks, found == MISSING], [OK, MISSING], NOT_A_NUMBER),
            )
            if not feature.format and not by_order:
                self._read_either_order(rest, unread, per_second, ticks, status)
        return ticks, status

    def _read_either_order(
        self, texts: Strings, places: np.ndarray, per_second: int, ticks: np.ndarray, status: np.ndarray
    ) -> None:
        """Where the column's order was never settled, take the dates that only one order can mean."""
        (by_day, day_status), (by_month, month_status) = (
            parse_times(texts, formats, per_second) for formats in (DAY_FIRST, MONTH_FIRST)
        )
        is_clear = ((day_status == OK) != (month_status == OK)) | ((day_status == OK) & (by_day == by_month))
        ticks[places[is_clear]] = np.where(day_status == OK, by_day, by_month)[is_clear]
        status[places[is_clear]] = OK


def is_time(kind: pa.DataType) -> bool:
    return pa.types.is_timestamp(kind) or pa.types.is_date(kind)


def _from_typed(times: pa.Array, per_second: int) -> tuple[np.ndarray, np.ndarray]:
    if pa.types.is_date(times.type):
        times = times.cast(pa.timestamp("ms"))
    ticks, stored = times.cast(pa.int64()).fill_null(0).to_numpy(), TICKS_PER_SECOND[times.type.unit]
    factor = max(1, per_second // stored)
    too_large = np.abs(ticks) > np.iinfo(np.int64).max // factor
    status = np.select([np.asarray(times.is_null()), too_large], [MISSING, OUT_OF_RANGE])
    return ticks // max(1, stored // per_second) * factor, status
