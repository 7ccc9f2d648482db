"""Tar archives. A compressed one can only be read from its start, so it is unpacked once, to one plain tar."""

import bz2
import errno
import lzma
import posixpath
import re
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO

import pyarrow as pa
from isal import igzip, isal_zlib

from shardmill.storage.members import LINK, Member, by_name, check_expansion, damaged, tidy_name, unreadable
from shardmill.storage.tar_headers import IMPOSSIBLE_SIZE, BadTar, Forwards, entries

_BLOCK_BYTES = 1 << 20
_DECODING_ERRORS: tuple[Any, ...] = (EOFError, OSError, isal_zlib.error, lzma.LZMAError)
_DECOMPRESSORS: dict[bytes, Callable[[Any], Any]] = {
    rb"\x1f\x8b": igzip.open,
    rb"BZh[1-9]1AY&SY": bz2.open,
    rb"\xfd7zXZ\0": lzma.open,
    rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18": lambda file: pa.CompressedInputStream(file, "zstd"),
}


def decompressor(start: bytes) -> Callable[[Any], Any] | None:
    return next((opener for magic, opener in _DECOMPRESSORS.items() if re.match(magic, start)), None)


def plain_blocks(path: str, file: BinaryIO, opener: Callable[[Any], Any]) -> Iterator[bytes]:
    """If a decompressor stops early without a word, `list_members` misses the archive's end mark."""
    size = 0
    try:
        stream = opener(file)
        while block := stream.read(_BLOCK_BYTES):
            size += len(block)
            check_expansion(path, file.tell(), size)
            yield block
    except _DECODING_ERRORS as error:
        if getattr(error, "errno", None):
            raise
        raise damaged(path, "tar", error) from None


def list_members(path: str, file: BinaryIO) -> dict[str, Member]:
    files: list[tuple[str, Member]] = []
    links: dict[str, str] = {}
    try:
        for entry in entries(Forwards(file, 0, can_seek=True), name_errors="surrogateescape"):
            name = _text(entry.name)
            if entry.issym() or entry.islnk():
                folder = posixpath.dirname(name) if entry.issym() else ""
                is_outside = entry.issym() and entry.linkname.startswith("/")
                links[name] = "" if is_outside else posixpath.normpath(posixpath.join(folder, _text(entry.linkname)))
            elif entry.issparse():
                files.append((name, unreadable("is stored as a sparse file. Pack it again without --sparse")))
            elif entry.isreg():
                files.append((name, Member(entry.size, entry.offset_data, entry.offset_data + entry.size)))
    except BadTar as error:
        raise damaged(path, "tar", error) from None
    except OSError as error:
        if error.errno != errno.EINVAL:  # which a seek past the largest possible file gives
            raise
        raise damaged(path, "tar", IMPOSSIBLE_SIZE) from None
    members = by_name(path, files)
    linked = [(name, members.get(tidy_name(target)) or unreadable(LINK)) for name, target in links.items()]
    return by_name(path, [*files, *linked]) if linked else members


def _text(name: str) -> str:
    """A name that isn't UTF-8 keeps its odd bytes as `%e9`."""
    return name if name.isascii() else re.sub("[\udc80-\udcff]", lambda odd: f"%{ord(odd[0]) & 255:x}", name)
