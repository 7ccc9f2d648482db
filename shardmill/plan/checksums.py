"""Checksums of the inputs, by which a later `--append` tells a touched file from a changed one."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from shardmill import storage
from shardmill.cuts import cut_at_multiples
from shardmill.errors import DataError
from shardmill.formats.base import Source, even_cuts
from shardmill.kernels.records.crc import crc32c, crc32c_of_each, crc_text
from shardmill.kernels.strings import Strings

_READ_BYTES = 1 << 20
_REQUEST_BYTES = 32 << 20  # a service counts requests


def checksum_of_range(path: str, start: int, stop: int) -> int:
    crc = 0
    for first, last in pairwise(even_cuts(start, stop, _bytes_at_once(path))):
        crc = crc32c(storage.read(path, first, last), crc)
    return crc


def checksums_of_files(sources: Sequence[Source]) -> np.ndarray:
    """Of whole files that are small."""
    paths, sizes = [source.path for source in sources], [source.size for source in sources]
    cuts = cut_at_multiples(np.cumsum(sizes), _bytes_at_once(paths[0]))
    parts = (Strings.from_arrow(storage.read_many(paths[start:stop], sizes[start:stop])) for start, stop in cuts)
    return np.concatenate(list(map(crc32c_of_each, parts)))


def _bytes_at_once(path: str) -> int:
    return _REQUEST_BYTES if storage.is_remote(path) else _READ_BYTES


def checksum_of(source: Source) -> str:
    if source.crc32c is not None:
        return crc_text(source.crc32c)
    storage.prepare([source.path])
    return crc_text(checksum_of_range(source.path, 0, source.size))


def entry_of(source: Source, crc: int) -> dict[str, Any]:
    """How a manifest lists an input."""
    return {"path": source.shown, "size": source.size, "stamp": source.stamp, "crc32c": crc_text(crc)}


def has_changed(source: Source, entry: dict[str, Any]) -> bool:
    if (source.size, source.stamp) == (entry["size"], entry["stamp"]):
        return False
    return source.size != entry["size"] or checksum_of(source) != entry["crc32c"]


def check_unchanged(sources: Sequence[Source]) -> None:
    if changed := storage.first_changed(sources):
        what = "changed" if storage.stat(changed) else "vanished"
        raise DataError(f"{changed} {what} during the run. Run again once it is complete.")
