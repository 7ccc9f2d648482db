"""Checksums of the inputs, by which a later `--append` tells a touched file from a changed one."""

from collections.abc import Sequence
from itertools import pairwise

from shardmill import storage
from shardmill.errors import DataError
from shardmill.formats.base import Source, even_cuts
from shardmill.kernels.crc import crc32c
from shardmill.kernels.files import checksum_each
from shardmill.kernels.strings import Strings

_READ_BYTES = 1 << 20


def checksum_of_range(path: str, start: int, stop: int) -> int:
    crc = 0
    for first, last in pairwise(even_cuts(start, stop, _READ_BYTES)):
        crc = crc32c(storage.read(path, first, last), crc)
    return crc


def checksums_of_files(sources: Sequence[Source]) -> list[int]:
    """Of whole files that are small enough to hold at once."""
    contents = storage.read_many([source.path for source in sources], [source.size for source in sources])
    return checksum_each(Strings.from_arrow(contents)).tolist()


def check_unchanged(sources: Sequence[Source]) -> None:
    if changed := storage.first_changed(sources):
        what = "changed" if storage.stat(changed) else "vanished"
        raise DataError(f"{changed} {what} during the run. Run again once it is complete.")
