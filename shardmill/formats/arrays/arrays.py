"""The format. A source is one table: a file's arrays of one split, or the largest of some .npy files side by side."""

import hashlib
import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from shardmill import storage
from shardmill.errors import DataError, listed
from shardmill.formats.arrays import hdf5, names, numpy_files, tables
from shardmill.formats.arrays.array import Array, as_column
from shardmill.formats.arrays.tables import Column
from shardmill.formats.base import Context, Format, Layout, Piece, Source, even_cuts
from shardmill.formats.columnar.durations import with_seconds
from shardmill.rows import BATCH_ROWS, Rows
from shardmill.spec.feature import Feature

_BATCH_VALUES = 1 << 19
_BAND_BYTES = 64 << 20


@dataclass(frozen=True)
class ArraysLayout(Layout):
    table: Sequence[Column] = ()  # those that are read. None for a file that another source reads.
    unread: tuple[str, ...] = ()
    files: tuple[str, ...] = ()  # all that the table's rows come from
    scratch: str = ""
    types: Mapping[str, str | None] = field(default_factory=dict)
    has_steps: bool = False

    @property
    def rows(self) -> int:
        return self.table[0].array.shape[0] if self.table else 0

    @property
    def row_bytes(self) -> int:
        return max(1, sum(each.array.item_bytes for each in self.table))

    @property
    def band(self) -> int:
        """How many rows to read at once at the least."""
        return max(1, min(max(each.array.band for each in self.table), _BAND_BYTES // self.row_bytes))


class Arrays(Format):
    suffixes = is_often_notes = (".npy", ".npz", ".h5", ".hdf5")
    outranks_notes = True
    magic = rb"\x93NUMPY|\x89HDF\r\n"
    has_types = True

    @staticmethod
    def name_for_split(name: str) -> str:
        """x_train.npy and y_train.npy are not two sets of splits, nor are images/train and masks/train."""
        if not name.lower().endswith(".npy"):
            return name
        return names.ROLE.sub("images", name[: name.rfind("/") + 1]) + names.of_file(name).split + ".npy"

    def arrange(self, sources: list[Source], context: Context) -> list[Source]:
        storage.prepare([source.path for source in sources])
        arranged: dict[str, list[Source]] = {source.path: [] for source in sources}
        loose: list[tables.File] = []

        def add(source: Source, table: list[Column]) -> None:
            read = tables.to_read(table, context)
            unread = tuple(name for each in table if each not in read for name in each.names)
            files, has_steps = tuple({each.array.path: 0 for each in read}), bool(context.spec.operators)
            layout = ArraysLayout(None, table=read, unread=unread, files=files, scratch=context.scratch)
            arranged[source.path].append(source.with_layout(replace(layout, has_steps=has_steps)))

        for source in sources:
            arrays = _arrays_in(source)
            if len(arrays) == 1 and not arrays[0].name:
                loose.append((source, arrays[0]))
                continue
            for split, table in tables.of_container(source, arrays, context).items():
                is_open = split and not isinstance(self.options.files, dict)
                add(source._replace(split=split) if is_open else source, table)
        by_path = {source.path: source for source in sources}
        if rowless := {source.path for source, array in loose if not array.shape or 0 in array.shape[1:]}:
            context.notices.append(f"Left out the arrays that have no item for each row: {listed(sorted(rowless))}.")
        for table in tables.side_by_side([each for each in loose if each[0].path not in rowless], context):
            add(by_path[max(table, key=lambda each: each.array.item_bytes).array.path], table)
        no_rows = ArraysLayout(None)
        return [each for source in sources for each in arranged[source.path] or [source.with_layout(no_rows)]]

    def check_not_rewritten(self, sources: Sequence[Source], converted: Collection[str]) -> None:
        for files in (source.layout.files for source in sources):
            old, new = ([path for path in files if (path in converted) == is_old] for is_old in (True, False))
            if old and new:
                raise DataError(
                    f"{new[0]} is a new column for the rows of {old[0]}, which was converted without it.\nTo take "
                    "those rows anew, add --replace with a pattern for all of that run's inputs."
                )

    def describe(self, source: Source) -> Layout:
        layout: ArraysLayout = source.layout
        if not layout.table:
            return layout
        shapes: dict[str, tuple[int, ...] | None] = {}
        types = {}
        for column in layout.table:
            for name, dtype in zip(column.names, column.array.field_dtypes().values(), strict=True):
                is_list = isinstance(dtype.base.metadata and dtype.base.metadata.get("vlen"), np.dtype)
                shapes[name], types[name] = None if is_list else (*column.array.shape[1:], *dtype.shape), _type(dtype)
        return replace(
            layout,
            columns=(*shapes, *layout.unread),
            shapes={name: shape for name, shape in shapes.items() if shape != ()},
            table=[each._replace(array=each.array.ready(_unpacked(layout, each.array))) for each in layout.table],
            types={} if layout.has_steps else types,  # a step may replace a column
        )

    def features_of(self, sources: Sequence[Source]) -> dict[str, Feature]:
        """Where the dtype settles the type, no pass has to infer it."""
        found: dict[str, set[str | None]] = {}
        for layout in (source.layout for source in sources):
            for column, told in zip(layout.columns or (), layout.types.values(), strict=False):
                found.setdefault(column, set()).add(told)
        return {column: Feature(type=told) for column, own in found.items() if len(own) == 1 and (told := own.pop())}

    def work_of(self, source: Source) -> int:
        return source.layout.rows * source.layout.row_bytes

    def cut(self, index: int, source: Source, chunk_bytes: int) -> list[tuple[Piece, int]]:
        """A piece is a range of rows."""
        layout: ArraysLayout = source.layout
        if self.work_of(source) <= chunk_bytes:
            return [(Piece(index, rows=layout.rows), self.work_of(source))]
        bands = even_cuts(0, -(-layout.rows // layout.band), max(1, chunk_bytes // (layout.band * layout.row_bytes)))
        cuts = [min(each * layout.band, layout.rows) for each in bands]
        return [
            (Piece(index, start, stop, rows=stop - start), (stop - start) * layout.row_bytes)
            for start, stop in pairwise(cuts)
        ]

    def read(self, source: Source, piece: Piece) -> Iterator[Rows]:
        layout: ArraysLayout = source.layout
        if not layout.rows:
            return
        most = max(1, min(BATCH_ROWS, _BATCH_VALUES // sum(each.array.item_values for each in layout.table)))
        step, end = math.ceil(most / layout.band) * layout.band, piece.stop or layout.rows
        with ExitStack() as stack:
            readers = [stack.enter_context(each.array.opened()) for each in layout.table]
            for start in range(piece.start, end, step):
                held = [read(start, min(start + step, end)) for read in readers]
                for first, last in pairwise(even_cuts(0, len(held[0]), most)):
                    yield self._rows(source, [values[first:last] for values in held], start + first + 1)

    def _rows(self, source: Source, held: list[np.ndarray], line: int) -> Rows:
        columns = []
        for column, values in zip(source.layout.table, held, strict=True):
            try:
                fields = [values[name] for name in values.dtype.names or ()] or [values]
                columns += [as_column(each, self.options.encoding) for each in fields]
            except UnicodeError:
                raise DataError(
                    f"{column.array.shown}: an item from {line:,} to {line + len(values) - 1:,} is not "
                    f"{self.options.encoding.upper()} text.\nName the encoding with --encoding, such as cp1252."
                ) from None
        named = with_seconds(dict(zip(source.layout.columns, columns, strict=False)), self.options)
        return Rows(named, line + np.arange(len(held[0])), [source.shown], typed_text=dict.fromkeys(named, True))


def _arrays_in(source: Source) -> list[Array]:
    start = storage.read(source.path, 0, 6)
    if start.startswith(b"\x80"):
        raise DataError(f"{source.path} is a pickle, and unpickling can run any code. Save the array with `np.save`.")
    if start.startswith(b"PK"):
        return numpy_files.in_npz(source.path, source.size)
    is_numpy = start == b"\x93NUMPY" or source.path.lower().endswith((".npy", ".npz"))
    return (numpy_files.in_npy if is_numpy else hdf5.in_hdf5)(source.path, source.size)


def _unpacked(layout: ArraysLayout, array: Array) -> str:
    return storage.join(layout.scratch, f"array-{hashlib.sha256(ascii((array.path, array.name)).encode()).hexdigest()}")


def _type(dtype: np.dtype) -> str | None:
    """float64 and uint64 may hold what the stored types can't, so inference looks at their values."""
    kind, is_narrow = dtype.base.kind, dtype.base.itemsize < 8
    return "int" if kind in "bi" or (kind == "u" and is_narrow) else "float" if kind == "f" and is_narrow else None
