"""Zip archives. `zipfile` lists them, but its reader is slow, and can't be shared among threads without a lock."""

import stat
import struct
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import BinaryIO

from isal import isal_zlib

from shardmill.errors import DataError
from shardmill.storage.archives import member_names
from shardmill.storage.archives.archive_options import ArchiveOptions
from shardmill.storage.archives.members import LINK, Member, by_name, check_expansion, damaged, unreadable
from shardmill.storage.decompression import READ_ERRORS, Stream
from shardmill.storage.ranges import Fetch

_HEADER = struct.Struct("<4s22xHH")  # before each member: a signature, and the lengths of its name and its extras
_BLOCK_BYTES = 1 << 20
_IS_UTF8, _UNICODE_PATH = 1 << 11, b"up"  # a flag, and the id of an extra field
_DOS_SYSTEMS = (0, 10, 11, 14)  # FAT, NTFS in two numberings, and VFAT
_METHODS = {
    zipfile.ZIP_STORED: "",
    zipfile.ZIP_DEFLATED: "deflate",
    zipfile.ZIP_BZIP2: "bzip2",
    zipfile.ZIP_LZMA: "lzma",
}
_OTHER_METHODS = {9: "Deflate64", 93: "zstd", 95: "xz", 98: "PPMd"}


def list_members(path: str, file: BinaryIO, size: int, options: ArchiveOptions) -> dict[str, Member]:
    try:
        archive = zipfile.ZipFile(file)
    except (zipfile.BadZipFile, NotImplementedError, ValueError, OverflowError, struct.error) as error:
        raise damaged(path, "zip", error) from None
    entries = sorted(archive.infolist(), key=lambda entry: entry.header_offset)
    if entries and not 0 <= entries[0].header_offset <= entries[-1].header_offset < size:
        raise damaged(path, "zip", "its list of files points outside it")
    check_expansion(path, size, sum(entry.file_size for entry in entries))
    stops = [*(entry.header_offset for entry in entries[1:]), size]
    files = []
    for entry, stop, name in zip(entries, stops, _names(entries, options), strict=False):
        member = _member(entry, stop)
        files.append((name, member) if name else (entry.filename, member._replace(has_guessed_name=True)))
    return by_name(path, (each for each in files if not each[0].endswith(("/", "\\"))))


def _names(entries: list[zipfile.ZipInfo], options: ArchiveOptions) -> list[str | None]:
    """None where nothing tells a name's encoding. `zipfile` has read it as cp437, which keeps every byte."""
    names: list[str | None] = [entry.filename for entry in entries]
    unmarked: dict[int, bytes] = {}
    for place, entry in enumerate(entries):
        if not entry.flag_bits & _IS_UTF8 and (_UNICODE_PATH in entry.extra or not entry.orig_filename.isascii()):
            written = entry.orig_filename.encode("cp437")
            names[place] = None if options.name_encoding else _unicode_path(entry.extra, written)
            if names[place] is None:
                unmarked[place] = written
    is_from_dos = all(entries[place].create_system in _DOS_SYSTEMS for place in unmarked)
    known = dict(zip(unmarked, member_names.decoded([*unmarked.values()], options, is_from_dos) or (), strict=False))
    return [known.get(place, name) for place, name in enumerate(names)]


def _unicode_path(extra: bytes, written: bytes) -> str | None:
    """Info-ZIP's extra field: a version, the checksum of the name that it stands for, and that name in UTF-8."""
    while len(extra) >= 4:
        stop = 4 + int.from_bytes(extra[2:4], "little")
        if extra[:2] == _UNICODE_PATH and extra[4:9] == struct.pack("<BI", 1, isal_zlib.crc32(written)):
            return member_names.escaped(extra[9:stop] or written)
        extra = extra[stop:]
    return None


def _member(entry: zipfile.ZipInfo, stop: int) -> Member:
    if entry.flag_bits & 1:
        return unreadable("is encrypted. Unpack the archive with its password, and convert the folder")
    if stat.S_ISLNK(entry.external_attr >> 16):
        return unreadable(LINK)
    if (method := entry.compress_type) not in _METHODS:
        name = _OTHER_METHODS.get(method, f"method {method}")
        return unreadable(f"is compressed with {name}, which can't be read. Unpack the archive, and convert the folder")
    stop = min(stop, entry.header_offset + _HEADER.size + (2 << 16) + entry.compress_size)
    return Member(entry.file_size, entry.header_offset, stop, method, entry.compress_size, entry.CRC)


def data_start(path: str, member: Member, fetch: Fetch) -> int:
    signature, *lengths = _HEADER.unpack(fetch(member.start, member.start + _HEADER.size).ljust(_HEADER.size))
    start = member.start + _HEADER.size + sum(lengths)
    if signature != b"PK\3\4" or start + member.packed_size > member.stop:
        raise _damaged_member(path, "it is not where the archive's list says")
    return start


def blocks(path: str, member: Member, fetch: Fetch) -> Iterator[bytes]:
    """A member's bytes, and never more than its stated size. Its checksum is tested after the last."""
    start = data_start(path, member, fetch)
    stop, size, crc32 = start + member.packed_size, 0, 0
    packed = (fetch(at, min(at + _BLOCK_BYTES, stop)) for at in range(start, stop, _BLOCK_BYTES))
    for block in packed if member.method == zipfile.ZIP_STORED else _inflated(path, member, packed):
        size, crc32 = size + len(block), isal_zlib.crc32(block, crc32)
        if size > member.size:
            raise _damaged_member(path, "it is longer than the archive's list says")
        yield block
    if (size, crc32) != (member.size, member.crc32):
        raise _damaged_member(path, "its checksum (CRC) is wrong")


def blocks_in_memory(path: str, entry: zipfile.ZipInfo, archive: bytes) -> Iterator[bytes]:
    """As `blocks`, for an archive that has been read whole."""
    if (member := _member(entry, len(archive))).problem:
        raise _damaged_member(path, "a part of it is encrypted, or is packed in an unknown way")
    return blocks(path, member, lambda start, stop: archive[start:stop])


def _inflated(path: str, member: Member, packed: Iterator[bytes]) -> Iterator[bytes]:
    if member.method == zipfile.ZIP_LZMA:
        # A .lzma file has the same five bytes of settings, and then a length, which may be unknown.
        first = next(packed, b"")
        window = min(int.from_bytes(first[5:9], "little"), member.size)  # it is allocated, even if damaged
        packed = chain([first[4:5] + window.to_bytes(4, "little") + b"\xff" * 8 + first[9:]], packed)
    try:
        with suppress(EOFError):  # LZMA needs no mark at its end, and the checksum shows what is missing
            yield from Stream(_METHODS[member.method], packed, _BLOCK_BYTES)
    except READ_ERRORS as error:
        if getattr(error, "errno", None):
            raise
        raise _damaged_member(path, error) from None


def _damaged_member(path: str, cause: object) -> DataError:
    return DataError(f"{path} is damaged in its zip archive: {cause}.")
