"""HDF5 files, through h5py. No link or reference to another file is followed."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import product, repeat
from typing import Any

import numpy as np
from isal import isal_zlib

from shardmill import storage
from shardmill.errors import DataError
from shardmill.extras import imported
from shardmill.formats.arrays.array import Array, Read

_DEFLATED = [1], [2, 1]  # by HDF5's numbers for filters, of which 2 is the shuffle
_SMALLEST_CHUNK_BYTES = 8 << 10
_CHUNK_ERRORS: tuple[Any, ...] = (RuntimeError, OSError, ValueError, isal_zlib.error)


class Hdf5Array(Array):
    @contextmanager
    def opened(self) -> Iterator[Read]:
        with _opened(self.path) as file:
            stored = file[self.name]
            is_deflated = _is_deflated(stored)

            def read(start: int, stop: int) -> Any:
                with _damage_told(f"{self.shown}, from item {start + 1:,} on,"):
                    return _inflated(stored, start, stop) if is_deflated else stored[start:stop]

            yield read


def _is_deflated(stored: Any) -> bool:
    """Whether it has plain numbers in chunks that are worth a call each, with no filter but deflate and a shuffle."""
    if stored.compression != "gzip" or stored.dtype.kind not in "iuf":
        return False
    is_plain = stored.id.get_type() == imported("h5py", "hdf5").h5t.py_create(stored.dtype)
    is_large = math.prod(stored.chunks) * stored.dtype.itemsize >= _SMALLEST_CHUNK_BYTES
    filters = stored.id.get_create_plist()
    return is_plain and is_large and [filters.get_filter(n)[0] for n in range(filters.get_nfilters())] in _DEFLATED


def _inflated(stored: Any, start: int, stop: int) -> np.ndarray:
    """HDF5 would inflate under a lock that all threads share, and with zlib, which is slower than ISA-L."""
    shape, sides, dtype, is_shuffled = stored.shape, stored.chunks, stored.dtype, stored.shuffle
    values, size = np.empty((stop - start, *shape[1:]), dtype), math.prod(sides) * dtype.itemsize
    firsts = map(range, repeat(0), shape[1:], sides[1:])
    lock = imported("h5py._objects", "hdf5").phil
    for corner in product(range(start - start % sides[0], stop, sides[0]), *firsts):
        try:
            with lock:  # h5py takes it for its other calls but not for this one, and HDF5 is not safe for threads
                skipped_filters, packed = stored.id.read_direct_chunk(corner)
            inflater = isal_zlib.decompressobj()
            content = inflater.decompress(packed, size + 1)
        except _CHUNK_ERRORS:
            skipped_filters = True
        if skipped_filters or len(content) != size or not inflater.eof:  # never written, or damaged: HDF5 knows which
            return stored[start:stop]
        chunk = np.frombuffer(content, np.uint8)
        chunk = (chunk.reshape(dtype.itemsize, -1).T.ravel() if is_shuffled else chunk).view(dtype).reshape(sides)
        room = values[max(corner[0] - start, 0) : corner[0] + sides[0] - start]
        room = room[:, *(slice(first, first + side) for first, side in zip(corner[1:], sides[1:], strict=True))]
        room[...] = chunk[max(start - corner[0], 0) :][*map(slice, room.shape)]
    return values


def in_hdf5(path: str, size: int) -> list[Array]:
    h5py, arrays = imported("h5py", "hdf5"), list[Array]()

    def add(name: str, link: Any) -> None:
        if isinstance(link, h5py.ExternalLink):
            raise DataError(f"{path}: {name} is a link to another file, which is not followed. Convert that file.")
        if not isinstance(link, h5py.HardLink):  # a second name
            return
        if "pandas_type" in (stored := file[name]).attrs:
            raise DataError(f"{path} is a store of pandas', which may hold pickles. Save the table with `to_parquet`.")
        if isinstance(stored, h5py.Dataset):
            shape, band = stored.shape or (), (stored.chunks or (1,))[0]
            arrays.append(Hdf5Array(path, name, shape, stored.dtype, _problem(h5py, stored), band))

    with _opened(path) as file, _damage_told(path):
        links: list[tuple[str, Any]] = []
        file.visititems_links(lambda *named: links.append(named))
        for name, link in links:
            add(name, link)
    return arrays


def _problem(h5py: Any, stored: Any) -> str:
    if stored.external or stored.is_virtual:
        return "has its values in other files, which are not opened"
    dtypes = [stored.dtype[name] for name in stored.dtype.names or ()] or [stored.dtype]
    if any(h5py.check_ref_dtype(each.base) for each in dtypes):
        return "holds references, and no values"
    filters = stored.id.get_create_plist()
    for code, *_, name in map(filters.get_filter, range(filters.get_nfilters())):
        if not h5py.h5z.filter_avail(code):
            return f"is compressed by a plugin that h5py lacks: {name.decode(errors='replace')[:40] or code}"
    return ""


@contextmanager
def _opened(path: str) -> Iterator[Any]:
    with storage.store(path).open_read(path) as raw:
        with _damage_told(path):
            file = imported("h5py", "hdf5").File(raw, "r")
        with file:
            yield file


@contextmanager
def _damage_told(where: str) -> Iterator[None]:
    try:
        yield
    except (OSError, RuntimeError, KeyError, TypeError, UnicodeError, OverflowError) as error:
        if getattr(error, "filename", None):
            raise
        raise DataError(f"{where} is not HDF5, or is damaged: {str(error).rstrip('.')}.") from None
