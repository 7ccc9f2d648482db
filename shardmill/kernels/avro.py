"""Avro's binary encoding to the buffers of columns."""

from collections.abc import Iterator
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from shardmill.kernels.native import address, kernel

_read = kernel("read_avro", 6)
_NUMBERS, _DATA = 5, 6  # places in a row of the table


class Kind(IntEnum):
    NOTHING, LONG, FIXED, BYTES, DECIMAL, RECORD, ARRAY, UNION = range(8)


class Node(NamedTuple):
    """A part of a schema, as far as its encoding goes."""

    kind: Kind
    size: int = 0  # the bytes of each value, or -1 where a length comes first; an enum's number of symbols
    children: tuple["Node", ...] = ()
    meaning: Any = None  # for the caller


class Stored(NamedTuple):
    """A node's values. Those of a union's branch are only the ones that took it."""

    length: int
    numbers: np.ndarray  # after a 0: a LONG's values, a UNION's branches, or where those of BYTES or an ARRAY end
    data: np.ndarray  # uint8; for a DECIMAL, 32 little-endian bytes each


class BadAvro(Exception):
    def __init__(self, row: int) -> None:
        self.row = row


class AvroDecoder:
    def __init__(self, root: Node) -> None:
        self._table = np.array(list(_preorder(root)), np.int64)

    def __len__(self) -> int:
        return len(self._table)

    def decode(self, data: Any, most_rows: int, most_bytes: int) -> tuple[list[Stored], int]:
        """Each node's values in preorder, and the bytes that they took."""
        data, used, counted = np.frombuffer(data, np.uint8), np.zeros(1, np.int64), self._table.copy()
        if (rows := _read(counted, data, len(data), most_rows, most_bytes, used)) < 0:
            raise BadAvro(-1 - rows)
        table, stored = self._table.copy(), []
        for row, (kind, _, _, count, size, _, _) in zip(table, counted.tolist(), strict=True):
            has_numbers = kind in (Kind.LONG, Kind.BYTES, Kind.ARRAY, Kind.UNION)
            numbers, content = np.zeros(1 + count * has_numbers, np.int64), np.empty(size, np.uint8)
            row[_NUMBERS], row[_DATA] = has_numbers and address(numbers) + 8, size and address(content)
            stored.append(Stored(count, numbers, content))
        _read(table, data, len(data), rows, most_bytes, used)
        return stored, int(used[0])


def _preorder(node: Node) -> Iterator[tuple[int, ...]]:
    if node.kind == Kind.ARRAY and len(node.children) != 1:
        raise ValueError("An array has one kind of item.")
    below = [row for child in node.children for row in _preorder(child)]
    size = len(node.children) if node.kind == Kind.UNION else node.size
    yield node.kind, size, 1 + len(below), 0, 0, 0, 0
    yield from below
