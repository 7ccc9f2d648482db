"""One image's bytes: checked, and resized, turned or written in another format where its feature asks for that."""

import io
import struct
from contextlib import suppress
from enum import IntEnum
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from shardmill import limits
from shardmill.spec.feature import Feature

_FORMATS = ("JPEG", "PNG", "GIF", "BMP", "WEBP")  # those that TensorFlow decodes
_ORIENTATION = 0x0112
_QUALITY = 90
_ERRORS = (OSError, ValueError, SyntaxError, EOFError)
# By EXIF's orientation, the transposition that sets the pixels upright. From 5 on, it swaps the sides.
_TURNS = dict(
    enumerate(
        ["FLIP_LEFT_RIGHT", "ROTATE_180", "FLIP_TOP_BOTTOM", "TRANSPOSE", "ROTATE_270", "TRANSVERSE", "ROTATE_90"], 2
    )
)


class Verdict(IntEnum):
    WHOLE = 0
    NOT_UPRIGHT = 1
    BROKEN = 2
    TOO_LARGE = 3
    TOO_LONG_FOR_JPEG = 4


class Header(NamedTuple):
    height: int = 0
    width: int = 0
    format: str = ""


class Picture(NamedTuple):
    verdict: Verdict
    given: Header = Header()
    changed: bytes | None = None  # None: it keeps its bytes


def header_of(content: bytes) -> Header:
    """Empty for what is no image."""
    import PIL.Image

    with suppress(*_ERRORS, PIL.Image.DecompressionBombError), _opened(content) as image:
        return _header(image)
    return Header()


def prepared(content: bytes, feature: Feature) -> Picture:
    import PIL.Image

    try:
        with _opened(content) as image:
            return _prepared(image, feature)
    except PIL.Image.DecompressionBombError:
        return Picture(Verdict.TOO_LARGE)
    except _ERRORS:
        return Picture(Verdict.BROKEN)


def _opened(content: bytes) -> Any:
    import PIL.Image

    return PIL.Image.open(io.BytesIO(content), formats=_FORMATS)


def _header(image: Any) -> Header:
    # A phone's JPEG often has a second picture after it, and Pillow then calls it MPO.
    return Header(image.height, image.width, image.format.lower().replace("mpo", "jpeg"))


def _prepared(image: Any, feature: Feature) -> Picture:
    given = _header(image)
    if given.height * given.width > limits.IMAGE_PIXELS:
        return Picture(Verdict.TOO_LARGE)
    if given.format != "jpeg":
        image.load()  # its EXIF may follow its pixels
    orientation = _orientation(image)
    turn, left = (orientation, None) if feature.upright else (None, orientation)
    verdict = Verdict.NOT_UPRIGHT if left else Verdict.WHOLE
    size = _size_wanted(image.size, feature.resize, turn is not None and turn >= 5)
    if size == image.size and not turn and not _needs_encoding(image, given.format, feature):
        image.draft("L", (1, 1))  # a JPEG at an eighth of its size still reads every byte
        image.load()
        return Picture(verdict, given)
    is_jpeg = (feature.encode or given.format) == "jpeg"
    if is_jpeg and max(size) > limits.JPEG_SIDE:
        return Picture(Verdict.TOO_LONG_FOR_JPEG)
    return Picture(verdict, given, _written(_redrawn(image, size, turn, is_jpeg), is_jpeg, feature.quality, left))


def _orientation(image: Any) -> int | None:
    """None where the pixels are stored upright."""
    with suppress(*_ERRORS, struct.error):  # damaged EXIF doesn't spoil the pixels
        if "exif" in image.info and (found := image.getexif().get(_ORIENTATION)) in _TURNS:
            return int(found)
    return None


def _size_wanted(size: tuple[int, int], resize: int | tuple[int, ...] | None, is_sideways: bool) -> tuple[int, int]:
    """Width and height, before the turn."""
    if isinstance(resize, tuple):
        height, width = resize
        return (height, width) if is_sideways else (width, height)
    if resize is None or (longest := max(size)) <= resize:
        return size
    width, height = (max(1, (2 * side * resize + longest) // (2 * longest)) for side in size)
    return width, height


def _needs_encoding(image: Any, given: str, feature: Feature) -> bool:
    """A JPEG that is already as coarse as `quality` would only lose more by being written again."""
    if (feature.encode or given) != given:
        return True
    return given == "jpeg" and feature.quality is not None and _coarseness(image) < _coarseness_at(feature.quality)


def _coarseness(jpeg: Any) -> int:
    return sum(jpeg.quantization.get(0, ()))


@cache
def _coarseness_at(quality: int) -> int:
    import PIL.Image

    return _coarseness(_opened(_written(PIL.Image.new("L", (1, 1)), True, quality, None)))


def _redrawn(image: Any, size: tuple[int, int], turn: int | None, is_jpeg: bool) -> Any:
    import PIL.Image

    # A JPEG decodes at a half, a quarter or an eighth of its size for far less. Twice the result keeps it sharp.
    _, box = image.draft(None, (2 * size[0], 2 * size[1])) or (None, None)
    image = (_for_jpeg(image) if is_jpeg else _for_png(image)).resize(size, PIL.Image.Resampling.BICUBIC, box)
    return image.transpose(PIL.Image.Transpose[_TURNS[turn]]) if turn else image


def _for_jpeg(image: Any) -> Any:
    """With the colours that the readers give: 8 bits, and transparency dropped."""
    import PIL.Image

    if image.mode.startswith("I;16"):  # Pillow would clip these at 255
        return PIL.Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    image.info.pop("transparency", None)
    return _in_mode(image, "L" if image.mode in ("1", "L", "LA") else "RGB")


def _for_png(image: Any) -> Any:
    """A PNG's palette stays, and Pillow then takes the nearest pixel, so that a mask's classes don't blend."""
    if image.mode.startswith("I;16") or (image.mode == "P" and image.format == "PNG"):
        return image
    return _in_mode(image, ("L" if image.mode in ("1", "L", "LA") else "RGB") + "A" * image.has_transparency_data)


def _in_mode(image: Any, mode: str) -> Any:
    return image if image.mode == mode else image.convert(mode)


def _written(image: Any, is_jpeg: bool, quality: int | None, orientation: int | None) -> bytes:
    """Of all that the file said beside its pixels, only a turn that is still due goes with them."""
    import PIL.Image

    image.info = {key: value for key, value in image.info.items() if key == "transparency" and image.mode == "P"}
    options: dict[str, Any] = {"quality": quality or _QUALITY} if is_jpeg else {}
    if orientation:
        options["exif"] = PIL.Image.Exif()
        options["exif"][_ORIENTATION] = orientation
    image.save(file := io.BytesIO(), "JPEG" if is_jpeg else "PNG", **options)
    return file.getvalue()
