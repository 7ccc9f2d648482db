"""A text file as a stream of UTF-8 bytes, whatever its compression and encoding."""

import bz2
import codecs
import io
import lzma
import re
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import webencodings
from isal import igzip, isal_zlib

from shardmill import storage
from shardmill.errors import DataError
from shardmill.formats import binary
from shardmill.formats.members import Members
from shardmill.kernels.strings import Strings

COMPRESSED_SUFFIXES = (".gz", ".bz2", ".zst", ".xz")
LINE_END = re.compile(rb"\r\n?|\n")
TEXT_LINE_END = re.compile(r"\r\n?|\n")

_xz_decompressor = partial(lzma.LZMADecompressor, lzma.FORMAT_XZ)
_DECOMPRESSORS: dict[str, tuple[bytes, Callable[[Any], Any]]] = {
    "gzip": (rb"\x1f\x8b", igzip.open),
    "bzip2": (rb"BZh[1-9](1AY&SY|\x17rE8P)", lambda file: io.BufferedReader(Members(file, bz2.BZ2Decompressor))),
    "xz": (rb"\xfd7zXZ\0", lambda file: io.BufferedReader(Members(file, _xz_decompressor))),
    "zstd": (rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18", lambda file: pa.CompressedInputStream(file, "zstd")),
}
_READ_ERRORS: tuple[Any, ...] = (EOFError, OSError, isal_zlib.error, lzma.LZMAError)
_PEEK_BYTES = 1 << 16


class _SmallReads:
    """ISA-L asks for 512 KB at a time, which is much to download for a look at a header."""

    def __init__(self, file: Any) -> None:
        self._file, self.read = file, file.read

    def readinto(self, buffer: Any) -> int:
        return self._file.readinto(memoryview(buffer)[:_PEEK_BYTES])


def compression_of(path: str) -> str | None:
    return compression_in(storage.read(path, 0, 16))


def compression_in(start: bytes) -> str | None:
    return next((name for name, (magic, _) in _DECOMPRESSORS.items() if re.match(magic, start)), None)


@contextmanager
def open_bytes(path: str, compression: str | None, is_peek: bool = False) -> Iterator[BinaryIO]:
    with storage.store(path).open_read(path) as opened:
        file = _SmallReads(opened) if is_peek and compression == "gzip" else opened
        try:
            yield _DECOMPRESSORS[compression][1](file) if compression else opened
        except _READ_ERRORS as error:
            if compression is None or getattr(error, "errno", None):
                raise
            raise DataError(f"{path} is a truncated or damaged {compression} file: {error}.") from None


def decode(data: bytes, encoding: str, errors: str = "strict") -> tuple[str, str]:
    """The text and its encoding, which a byte-order mark overrules."""
    text, used = webencodings.decode(data, webencodings.Encoding(encoding, codecs.lookup(encoding)), errors)
    return text, used.codec_info.name


def encoding_of(path: str, compression: str | None, encoding: str) -> str:
    with open_bytes(path, compression, is_peek=True) as file:
        return encoding_in(path, file.read(binary.START_BYTES), encoding)


def encoding_in(path: str, start: bytes, encoding: str) -> str:
    """Of a file's first bytes, once decompressed. A file that is not text is refused."""
    start = start[: binary.START_BYTES]
    text, used = decode(start, encoding, "replace")
    if kind := binary.kind_of(path, text.encode() if used.startswith(("utf-16", "utf-32")) else start):
        raise DataError(f"{path} is not text: it is {kind}.")
    return used


def blocks(path: str, compression: str | None, encoding: str, size: int) -> Generator[bytes, None, None]:
    """The whole file in UTF-8, any byte-order mark included. A byte that doesn't decode comes as invalid UTF-8."""
    with open_bytes(path, compression, is_peek=size <= _PEEK_BYTES) as file:
        if encoding == "utf-8":
            yield from iter(lambda: file.read(size), b"")
            return
        text = io.TextIOWrapper(file, encoding, errors="shardmill-keep-invalid", newline="")
        while block := text.read(size):
            yield block.encode(errors="surrogatepass")


codecs.register_error("shardmill-keep-invalid", lambda error: ("\udcff", getattr(error, "end", 0)))


def check_utf8(data: np.ndarray, path: str, first_line: int, encoding: str) -> None:
    try:
        Strings(np.array([0, len(data)]), data).to_arrow(pa.large_string()).validate(full=True)
    except pa.ArrowInvalid:
        try:
            data.tobytes().decode()  # slower, but says where
        except UnicodeDecodeError as error:
            line = first_line + len(LINE_END.findall(error.object, 0, error.start))
            raise not_text(path, line, encoding) from None


def not_text(path: str, line: int, encoding: str) -> DataError:
    return DataError(
        f"{path}, line {line}: the bytes are not {encoding.upper()} text.\n"
        "Name the file's encoding with --encoding (the spec's `input.encoding`), such as cp1252 or gbk."
    )
