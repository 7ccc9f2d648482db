"""`file`: the bytes of the file that a cell names."""

import shlex
import threading
from functools import cached_property
from itertools import starmap
from typing import Any, ClassVar, NamedTuple

import numpy as np

from shardmill import limits, storage
from shardmill.features.base import COMMON_KEYS, FeatureType
from shardmill.features.cells import Cells, is_binary
from shardmill.features.roots import Roots, Sought, input_folders
from shardmill.kernels.records.encode import Values
from shardmill.kernels.strings import Strings
from shardmill.rows import Rows


class _Found(NamedTuple):
    paths: list[str]  # "" for a row that names none that may be opened
    is_outside: np.ndarray
    sizes: np.ndarray  # -1 where there is no file


class File(FeatureType):
    keys = COMMON_KEYS | {"root"}
    dtype = "bytes"
    stacks = False
    opens_files = True
    properties: ClassVar[dict[str, str]] = {}  # the type of each that a feature with `of` may have

    @staticmethod
    def header_of(content: bytes) -> Any:
        """What has the `properties` as attributes, also for no bytes."""

    def read(self, cells: Cells) -> Values:
        is_missing, contents = cells.strings().lengths == 0, self._contents(cells)
        cells.refuse(~is_missing & (contents.lengths == 0), "is an empty file")
        return cells.with_data(self._as_written(cells, contents), is_missing)

    def outside_bytes(self, cells: Cells) -> np.ndarray:
        if is_binary(cells.values.type):
            return np.zeros(len(cells.values))
        rows, keys, last = cells.errors.rows, _keys(cells), self._last
        found = self._look_for(keys, rows)
        last.origin, last.position, last.keys, last.found = rows.origin, rows.position, keys, found
        return found.sizes

    def _contents(self, cells: Cells) -> Strings:
        given = cells.strings()
        return given if is_binary(cells.values.type) else self._load(cells, given.lengths > 0)

    def _as_written(self, cells: Cells, contents: Strings) -> Strings:
        return contents

    def _load(self, cells: Cells, is_named: np.ndarray) -> Strings:
        paths, is_outside, sizes = self._found(cells)
        if is_outside.any():
            cells.refuse(is_outside, *self._why_outside(cells))
        advice = "A relative path starts at the feature's `root`, or else at the folder of the file that names it"
        cells.refuse(is_named & (sizes < 0), "is not a file", advice)
        cells.refuse(sizes > limits.ROW_BYTES, limits.ROW_TOO_LONG)
        wanted = (sizes > 0) & (sizes <= limits.ROW_BYTES)
        paths = [path if is_wanted else "" for path, is_wanted in zip(paths, wanted, strict=True)]
        contents = storage.read_many(paths, (sizes * wanted).tolist())
        cells.refuse(wanted & np.asarray(contents.is_null()), "can't be read")
        return Strings.from_arrow(contents)

    def _found(self, cells: Cells) -> _Found:
        """This thread has mostly just looked for the same files, to divide their batch by size."""
        rows, keys, last = cells.errors.rows, _keys(cells), self._last
        if rows.origin and getattr(last, "origin", None) is rows.origin:
            own = slice(start := rows.position - last.position, start + len(keys))
            if last.keys[own] == keys:
                return _Found._make(each[own] for each in last.found)
        return self._look_for(keys, rows)

    def _look_for(self, keys: list[tuple[str, str]], rows: Rows) -> _Found:
        roots = self._roots()

        def sought(written: str, file: str) -> Sought:
            if written == self.feature.default or written in (rows.trusted_paths or ()):
                return roots.of_program(written)
            is_request = rows.trusted_paths is not None
            return roots.of_request(written) if is_request else roots.of_cell(written, file)

        found = roots.find(list(starmap(sought, keys)))
        paths = ["" if is_outside else path for path, is_outside, _ in found]
        sizes = np.array([each.size for each in found], np.int64)
        return _Found(paths, np.array([each.is_outside for each in found], bool), sizes)

    def _why_outside(self, cells: Cells) -> tuple[str, str]:
        rows, root = cells.errors.rows, self.feature.root
        problem = "leaves the feature's `root`" if root else "leaves the input's folder"
        if rows.trusted_paths is not None:
            problem = problem if root else "is text, which names a file only below a feature's `root`"
            return f"{problem}. Pass the file's bytes, or a pathlib.Path", ""
        wider = self._roots().that_would_do([key for key in _keys(cells) if key[0]])
        if wider is None:
            return problem, "No one `root` holds all the files, once links are followed. Copy them into one folder"
        return problem, f"If these files belong in the dataset, give --root {shlex.quote(wider)} (the feature's `root`)"

    def _roots(self) -> Roots:
        return Roots(self.feature.root, self._input_folders, self.options.image_root)

    @cached_property
    def _last(self) -> threading.local:
        return threading.local()

    @cached_property
    def _input_folders(self) -> frozenset[str]:
        return input_folders(self.options)


def _keys(cells: Cells) -> list[tuple[str, str]]:
    """Each cell, and the file that holds it."""
    return [(written or "", cells.errors.rows.file_of(row)) for row, written in enumerate(cells.text().to_pylist())]
