"""Lists that are written as text, to their values and lengths."""

from typing import NamedTuple

import numpy as np

from shardmill import limits
from shardmill.kernels.native import kernel
from shardmill.kernels.strings import Strings, offsets_of

_split = kernel("split_lists", 14)

# Modes: the text is a cell and not JSON; its values hold no spaces; a list that is an item of a list stays text.
IN_CELL, SPACES_DIVIDE, KEEPS_TEXT = 1, 2, 4
NOT_A_LIST, TOO_DEEP, HOLDS_OBJECT = 1, 2, 3


class ParsedLists(NamedTuple):
    lengths: list[np.ndarray]  # of the lists of each level, outermost first; -1 for a null one
    values: Strings  # a null or absent one is empty
    is_numeral: np.ndarray  # of each value: it had no quotes
    faults: np.ndarray  # of each text, as are the rest
    depths: np.ndarray
    is_shallow: np.ndarray  # a value stood in place of a list, and was taken as a list of one
    filled: np.ndarray  # how many of its values are not empty


def parse_lists(texts: Strings, depth: int, mode: int, path: str = "") -> ParsedLists:
    """Each text as lists of exactly this depth. `path`, such as ".a.b", chooses a value from each JSON object."""
    assert 1 <= depth <= limits.NESTING and texts.offsets.dtype == np.int64
    name, cells = path.encode(), np.zeros((len(texts), 4), np.int32)
    scratch, counts = np.empty(2 * texts.lengths.max(initial=0), np.uint8), np.zeros(depth + 2, np.int64)
    given = (texts.offsets, texts.data, len(texts), name + b"\0", len(name), depth, mode, scratch, cells)
    _split(*given, counts, None, None, None, None)
    bounds = offsets_of(counts[:depth])
    lengths, is_numeral = np.empty(bounds[-1] + 1, np.int32), np.empty(counts[-2], np.bool_)
    values = Strings(np.zeros(counts[-2] + 1, np.int64), np.empty(counts[-1], np.uint8))
    _split(*given, np.append(bounds[:-1], [0, 0]), lengths, values.offsets, values.data, is_numeral)
    by_level = np.split(lengths[:-1], bounds[1:-1])
    return ParsedLists(by_level, values, is_numeral, cells[:, 0], cells[:, 1], cells[:, 2] > 0, cells[:, 3])


def depths_of(texts: Strings, mode: int) -> np.ndarray:
    """How many levels of lists each text has; 0 if it is no list."""
    cells, scratch = np.zeros((len(texts), 4), np.int32), np.empty(2 * texts.lengths.max(initial=0), np.uint8)
    counts, nowhere = np.zeros(limits.NESTING + 2, np.int64), [None] * 4
    _split(texts.offsets, texts.data, len(texts), b"\0", 0, limits.NESTING, mode, scratch, cells, counts, *nowhere)
    return cells[:, 1] * (cells[:, 0] == 0)
