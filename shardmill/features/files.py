"""`file`: the bytes of the file that a cell names."""

import os

import numpy as np

from shardmill import limits, storage
from shardmill.errors import UsageError
from shardmill.features.base import COMMON_KEYS, FeatureType
from shardmill.features.cells import Cells, is_binary
from shardmill.kernels.encode import Values
from shardmill.kernels.strings import Strings


class File(FeatureType):
    keys = COMMON_KEYS | {"root"}
    dtype = "bytes"
    stacks = False
    opens_files = True

    def read(self, cells: Cells) -> Values:
        given = cells.strings()
        is_missing = given.lengths == 0
        contents = given if is_binary(cells.values.type) else self._load(cells, ~is_missing)
        cells.refuse(~is_missing & (contents.lengths == 0), "is an empty file")
        return cells.with_data(self._as_written(cells, contents), is_missing)

    def outside_bytes(self, cells: Cells) -> np.ndarray:
        return np.zeros(len(cells.values)) if is_binary(cells.values.type) else _sizes(self._paths(cells)[0])

    def _as_written(self, cells: Cells, contents: Strings) -> Strings:
        return contents

    def _load(self, cells: Cells, is_named: np.ndarray) -> Strings:
        (paths, is_elsewhere), root = self._paths(cells), self.feature.root
        if root is not None:
            leaves = np.array([bool(path) and not storage.is_inside(path, root) for path in paths], np.bool_)
            cells.refuse(leaves, "leaves the feature's `root`")
            paths = ["" if left else path for path, left in zip(paths, leaves, strict=True)]
        cells.refuse(is_elsewhere, "is outside the feature's `root`, or on another host or bucket", "Set `root` to it")
        sizes = _sizes(paths)
        advice = "A relative path starts at the feature's `root`, or else at the folder of the file that names it"
        cells.refuse(is_named & (sizes < 0), "is not a file", advice)
        cells.refuse(sizes > limits.ROW_BYTES, limits.ROW_TOO_LONG)
        wanted = (sizes > 0) & (sizes <= limits.ROW_BYTES)
        paths = [path if is_wanted else "" for path, is_wanted in zip(paths, wanted, strict=True)]
        contents = storage.read_many(paths, (sizes * wanted).tolist())
        cells.refuse(wanted & np.asarray(contents.is_null()), "can't be read")
        return Strings.from_arrow(contents)

    def _paths(self, cells: Cells) -> tuple[list[str], np.ndarray]:
        """Each row's full path, or "" if it has none that could be opened, and which rows name a foreign host."""
        rows, paths, is_elsewhere = cells.faults.rows, [], np.zeros(len(cells.values), np.bool_)
        for row, written in enumerate(cells.text().to_pylist()):
            base = self.feature.root or os.path.dirname(rows.file_of(row))
            try:
                path = storage.absolute(written, base) if written and "\0" not in written else ""
            except UsageError:
                path = ""
            # A cell must not send requests, with the user's credentials, to a host of its own choosing.
            if storage.is_read_only(path) and not path.startswith(f"{self.feature.root or _host_of(base)}/"):
                path, is_elsewhere[row] = "", True
            paths.append(path)
        return paths, is_elsewhere


def _host_of(path: str) -> str:
    return "/".join(path.split("/")[:3]) if storage.is_remote(path) else ""


def _sizes(paths: list[str]) -> np.ndarray:
    return np.array([info.size if info else -1 for info in storage.stat_many(paths)], np.int64)
