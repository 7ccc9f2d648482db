"""Histograms as inline SVG. Matplotlib picks bins and ticks and draws the shapes, but the page sets all text.

So labels use the reader's fonts, `$` is no formula, and a chart takes milliseconds.
"""

import io
import math
from collections.abc import Sequence
from datetime import UTC
from typing import Any, NamedTuple
from xml.etree import ElementTree

import numpy as np
from matplotlib import dates, ticker
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from matplotlib.patches import StepPatch

from shardmill.profiling.profile import Distribution
from shardmill.profiling.wording import fixed_point, percent

_BINS = 32
_MOST_BARS = 150
_TAIL = 0.01
_UNITS = ((3, "k"), (6, "M"), (9, "B"), (12, "T"))
_DAYS_WITH_DATES = (-700_000, 2_900_000)  # within the years 1 to 9999, with room for a tick on each side


class Shape(NamedTuple):
    colour: int
    path: str


class Chart(NamedTuple):
    shapes: list[Shape]  # in a box of 300 by 100
    ticks: list[tuple[float, str]]  # from 0 at the left to 100
    top: str  # what the full height stands for
    note: str = ""


class Plotter:
    """Keeps one figure for all charts, since making one costs more than drawing on it."""

    def __init__(self) -> None:
        self._figure = Figure(figsize=(300 / 72, 100 / 72), dpi=72, frameon=False)
        self._figure.set_layout_engine("none")  # whatever the user's matplotlibrc says
        self._canvas = FigureCanvasSVG(self._figure)

    def histogram(self, series: dict[int, Distribution], ticks_per_second: int | None = None) -> Chart:
        """Each colour's shares, on the same bins."""
        low, high, is_clipped = _range(list(series.values()))
        is_whole = all(each.values.dtype.kind == "i" for each in series.values())
        # Counting from `low` keeps large integers apart.
        origin = low if is_whole and max(abs(low), abs(high)) > 2**50 and high - low < 2**50 else 0
        edges = _edges(low - origin, high - origin, is_whole)
        heights = {
            colour: np.histogram(np.clip(each.values, low, high) - np.int64(origin), edges, weights=each.shares)[0]
            for colour, each in series.items()
        }
        top = max(each.max() for each in heights.values())
        ticks = _time_ticks(edges + origin, ticks_per_second) if ticks_per_second else _number_ticks(edges, is_whole)
        notes = ["The end bins include outliers."] * is_clipped
        notes += [f"Counted from {origin}."] * bool(origin and not ticks_per_second)
        return Chart(self._steps(heights, top), ticks, percent(top), " ".join(notes))

    def bars(self, heights: Sequence[float], colour: int, top: float) -> list[Shape]:
        """Bars from left to right, with gaps where there is room."""
        spaced = np.array([[0, *[height] * 6, 0] for height in heights]).ravel() if len(heights) <= 60 else heights
        return self._steps({colour: np.asarray(spaced)}, top)

    def timeline(self, sizes: dict[int, float], colour: int) -> Chart:
        """A bar for each run, or for the highest of a few neighbours."""
        heights = np.zeros(max(sizes) - (first := min(sizes)) + 1)
        heights[np.array(list(sizes)) - first] = list(sizes.values())
        bars = np.zeros(min(len(heights), _MOST_BARS))
        np.maximum.at(bars, np.arange(len(heights)) * len(bars) // len(heights), heights)
        ticks = _number_ticks(np.array([first - 0.5, max(sizes) + 0.5]), True)
        return Chart(self.bars(bars.tolist(), colour, heights.max()), ticks, f"{heights.max():.2f}")

    def _steps(self, heights: dict[int, np.ndarray], top: float) -> list[Shape]:
        for values in heights.values():
            edges = np.linspace(0, 300, len(values) + 1).round(1)
            self._figure.add_artist(StepPatch((values / (top or 1) * 98).round(1), edges, transform=None))
        svg = io.BytesIO()
        self._canvas.print_svg(svg, metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
        self._figure.artists.clear()
        paths = ElementTree.fromstring(svg.getvalue()).iterfind(".//{*}g/{*}path")
        return [Shape(colour, " ".join(path.attrib["d"].split())) for colour, path in zip(heights, paths, strict=True)]


def _range(series: list[Distribution]) -> tuple[Any, Any, bool]:
    """A tail is cut where it would squeeze all the rest into a few bins."""
    low, inner_low = (min(each.quantile(share).item() for each in series) for share in (0, _TAIL))
    high, inner_high = (max(each.quantile(share).item() for each in series) for share in (1, 1 - _TAIL))
    spread = inner_high - inner_low
    start = inner_low if 0 < spread < inner_low - low else low
    stop = inner_high if 0 < spread < high - inner_high else high
    return start, stop, (start, stop) != (low, high)


def _edges(low: float, high: float, is_whole: bool) -> np.ndarray:
    if is_whole and high - low < 2**40:
        width = (high - low) // _BINS + 1  # every bin holds as many integers as the next
        margin = 2 if high - low < 4 else 0
        return low - 0.5 + width * np.arange(-margin, (high - low) // width + 2 + margin)
    low, high = float(low), float(high)
    edges = np.array(ticker.MaxNLocator(_BINS, steps=[1, 2, 2.5, 5, 10]).tick_values(low, high))
    edges[0], edges[-1] = min(edges[0], low), max(edges[-1], high)
    return edges


def _number_ticks(edges: np.ndarray, is_whole: bool) -> list[tuple[float, str]]:
    locator = ticker.MaxNLocator(6, steps=[1, 2, 5, 10], integer=is_whole)
    values = np.array(locator.tick_values(edges[0], edges[-1]))
    values = np.where(np.abs(values) < (edges[-1] - edges[0]) * 1e-9, 0, values)
    return _placed(values, _tick_texts(values), edges)


def _tick_texts(values: np.ndarray) -> list[str]:
    """Each exact, and all in the one unit that makes them shortest."""
    step, largest = float(values[1] - values[0]), float(np.abs(values).max())
    power = math.floor(math.log10(step) + 0.01)  # a step is 1, 2 or 5 times a power of ten
    if not 1e-4 <= largest < 1e15:
        digits = math.floor(math.log10(largest) + 1e-9) - power + 1
        return [f"{each:.{digits}g}" for each in values]
    units = [(0, ""), *((scale, suffix) for scale, suffix in _UNITS if largest >= 5 * 10**scale)]
    choices = [
        [_in_unit(each / 10**scale, max(scale - power, 0), suffix) for each in values] for scale, suffix in units
    ]
    return min(choices, key=lambda texts: sum(map(len, texts)))


def _in_unit(value: float, decimals: int, suffix: str) -> str:
    return fixed_point(value, decimals) + suffix if value else "0"


def _time_ticks(edges: np.ndarray, ticks_per_second: int) -> list[tuple[float, str]]:
    days = edges / ticks_per_second / 86_400
    if days[0] < _DAYS_WITH_DATES[0] or days[-1] > _DAYS_WITH_DATES[1] or days[-1] - days[0] < 5 / 86_400:
        return []  # the table below the chart has the first and last time
    epoch = dates.date2num(np.datetime64(0, "s"))
    locator = dates.AutoDateLocator(UTC, minticks=2, maxticks=7)
    values = locator.tick_values(*dates.num2date(days[[0, -1]] + epoch, UTC))
    return _placed(values, dates.ConciseDateFormatter(locator, UTC).format_ticks(values), days + epoch)


def _placed(values: np.ndarray, texts: list[str], edges: np.ndarray) -> list[tuple[float, str]]:
    places = ((values - edges[0]) / (edges[-1] - edges[0]) * 100).round(1).tolist()
    ticks = [(place, text) for place, text in zip(places, texts, strict=True) if 0 <= place <= 100]
    # On a phone a character takes about 2.3% of the width, and a label at the edge leans inwards.
    room = 2.3 * max((len(text) for _, text in ticks), default=0) * 1.4
    return ticks[:: math.ceil(room / (ticks[1][0] - ticks[0][0]))] if ticks[1:] else ticks
