"""`file` and `image`: the bytes of the file that a cell names."""

import io
import os
import struct
from contextlib import suppress
from enum import IntEnum
from typing import Any

import numpy as np

from shardmill import limits, storage
from shardmill.errors import UsageError, quoted
from shardmill.features.base import COMMON_KEYS, FeatureType
from shardmill.features.cells import Cells, is_binary
from shardmill.kernels.encode import Values
from shardmill.kernels.strings import Strings

_IMAGE_FORMATS = ("JPEG", "PNG", "GIF", "BMP", "WEBP")  # those that TensorFlow decodes
_EXIF_ORIENTATION = 0x0112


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
        self._check(cells, contents)
        return cells.with_data(contents, is_missing)

    def outside_bytes(self, cells: Cells) -> np.ndarray:
        return np.zeros(len(cells.values)) if is_binary(cells.values.type) else _sizes(self._paths(cells))

    def _check(self, cells: Cells, contents: Strings) -> None:
        pass

    def _load(self, cells: Cells, is_named: np.ndarray) -> Strings:
        paths, root = self._paths(cells), self.feature.root
        if root is not None:
            leaves = np.array([bool(path) and not storage.is_inside(path, root) for path in paths], np.bool_)
            cells.refuse(leaves, "leaves the feature's `root`")
            paths = ["" if left else path for path, left in zip(paths, leaves, strict=True)]
        sizes = _sizes(paths)
        advice = "A relative path starts at the feature's `root`, or else at the folder of the file that names it"
        cells.refuse(is_named & (sizes < 0), "is not a file", advice)
        cells.refuse(sizes > limits.ROW_BYTES, limits.ROW_TOO_LONG)
        wanted = (sizes > 0) & (sizes <= limits.ROW_BYTES)
        paths = [path if is_wanted else "" for path, is_wanted in zip(paths, wanted, strict=True)]
        contents = storage.read_many(paths, (sizes * wanted).tolist())
        cells.refuse(wanted & np.asarray(contents.is_null()), "can't be read")
        return Strings.from_arrow(contents)

    def _paths(self, cells: Cells) -> list[str]:
        """Each row's full path, or "" if it has none that could be opened."""
        rows, paths = cells.faults.rows, []
        for row, written in enumerate(cells.text().to_pylist()):
            base = self.feature.root or os.path.dirname(rows.file_of(row))
            try:
                paths.append(storage.absolute(written, base) if written and "\0" not in written else "")
            except UsageError:
                paths.append("")
        return paths


def _sizes(paths: list[str]) -> np.ndarray:
    return np.array([info.size if info else -1 for info in storage.stat_many(paths)], np.int64)


class _Verdict(IntEnum):
    WHOLE = 0
    TURNED = 1
    BROKEN = 2
    TOO_LARGE = 3


class Image(File):
    def _check(self, cells: Cells, contents: Strings) -> None:
        verdicts = np.array([_verdict(content) if content else 0 for content in contents], np.int8)
        cells.refuse(verdicts == _Verdict.BROKEN, "is not a whole JPEG, PNG, GIF, BMP or WebP image")
        cells.refuse(verdicts == _Verdict.TOO_LARGE, limits.TOO_MANY_PIXELS, "Scale it down")
        places = np.flatnonzero(verdicts == _Verdict.TURNED)
        cells.faults.note(
            places // cells.width if cells.offsets is None else np.searchsorted(cells.offsets, places, "right") - 1,
            f"EXIF says to turn or flip images of {quoted(self.name)}",
            "image",
            advice="They keep their bytes, and TensorFlow ignores EXIF, so a model sees them as stored, not upright",
        )


def _verdict(content: bytes) -> _Verdict:
    import PIL.Image

    try:
        with PIL.Image.open(io.BytesIO(content), formats=_IMAGE_FORMATS) as image:
            if image.width * image.height > limits.IMAGE_PIXELS:
                return _Verdict.TOO_LARGE
            image.draft("L", (1, 1))  # a JPEG at an eighth of its size still reads every byte
            image.load()
            return _Verdict.TURNED if "exif" in image.info and _is_turned(image) else _Verdict.WHOLE
    except PIL.Image.DecompressionBombError:
        return _Verdict.TOO_LARGE
    except (OSError, ValueError, SyntaxError, EOFError):
        return _Verdict.BROKEN


def _is_turned(image: Any) -> bool:
    with suppress(OSError, ValueError, SyntaxError, struct.error):  # damaged EXIF doesn't spoil the pixels
        return image.getexif().get(_EXIF_ORIENTATION) in range(2, 9)
    return False
