"""`image`: a file that must decode, and that may be resized, turned or written in another format."""

import math

import numpy as np

from shardmill import limits
from shardmill.errors import quoted
from shardmill.features import boxes
from shardmill.features.cells import Cells
from shardmill.features.files import File
from shardmill.features.pictures import Picture, Verdict, prepared
from shardmill.kernels.strings import Strings

_UPRIGHT = (
    "TensorFlow ignores EXIF, so a model sees them as stored. `upright: true` on the feature turns them. "
    "It turns no box, so the `coco` and `voc` formats refuse it"
)


class Image(File):
    keys = File.keys | {"resize", "upright", "encode", "quality"}

    def outside_bytes(self, cells: Cells) -> np.ndarray:
        """A small file may be enlarged."""
        resize = self.feature.resize
        return super().outside_bytes(cells) + (math.prod(resize) if isinstance(resize, tuple) else 0)

    def _as_written(self, cells: Cells, contents: Strings) -> Strings:
        pictures = [prepared(content, self.feature) if content else Picture(Verdict.WHOLE) for content in contents]
        verdicts = np.array([picture.verdict for picture in pictures], np.int8)
        cells.refuse(verdicts == Verdict.BROKEN, "is not a whole JPEG, PNG, GIF, BMP or WebP image")
        cells.refuse(verdicts == Verdict.TOO_LARGE, limits.TOO_MANY_PIXELS, "Scale it down")
        too_long = f"has a side of more than the {limits.JPEG_SIDE:,} pixels that a JPEG can hold"
        cells.refuse(verdicts == Verdict.TOO_LONG_FOR_JPEG, too_long, "Set `resize`, or `encode: png`")
        places = np.flatnonzero(verdicts == Verdict.NOT_UPRIGHT)
        cells.faults.note(
            places // cells.width if cells.offsets is None else np.searchsorted(cells.offsets, places, "right") - 1,
            f"EXIF says to turn or flip images of {quoted(self.name)}",
            "image",
            advice=_UPRIGHT,
        )
        if cells.column == boxes.ENCODED and cells.is_one_each:
            boxes.note_other_sizes(cells.faults, [picture.given for picture in pictures])
        if not any(picture.changed for picture in pictures):
            return contents
        return Strings.of([picture.changed or content for picture, content in zip(pictures, contents, strict=True)])
