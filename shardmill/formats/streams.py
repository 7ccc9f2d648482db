"""A text file as a stream of UTF-8 bytes, whatever its compression and encoding."""

import codecs
import io
import re
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import webencodings

from shardmill import storage
from shardmill.errors import DataError
from shardmill.formats import binary
from shardmill.kernels.strings import Strings
from shardmill.storage.decompression import COMPRESSED_SUFFIXES as COMPRESSED_SUFFIXES
from shardmill.storage.decompression import READ_ERRORS, decompressed
from shardmill.storage.decompression import compression_in as compression_in

LINE_END = re.compile(rb"\r\n?|\n")
TEXT_LINE_END = re.compile(r"\r\n?|\n")

_PEEK_BYTES = 1 << 16
_FEW_BYTES = 1 << 16  # to copy them is quicker than to call Arrow


class _SmallReads:
    """ISA-L asks for 512 KB at a time, which is much to download for a look at a header."""

    def __init__(self, file: Any) -> None:
        self._file, self.read = file, file.read

    def readinto(self, buffer: Any) -> int:
        return self._file.readinto(memoryview(buffer)[:_PEEK_BYTES])


def compression_of(path: str) -> str | None:
    return compression_in(storage.read(path, 0, 16))


@contextmanager
def open_bytes(path: str, compression: str | None, is_peek: bool = False) -> Iterator[BinaryIO]:
    with storage.store(path).open_read(path) as opened:
        file = _SmallReads(opened) if is_peek and compression == "gzip" else opened
        try:
            yield decompressed(file, compression) if compression else opened
        except READ_ERRORS as error:
            if compression is None or getattr(error, "errno", None):
                raise
            raise DataError(f"{path} is a truncated or damaged {compression} file: {error}.") from None


def first_bytes(path: str, size: int) -> bytes:
    """Inflated, if the file is compressed."""
    with open_bytes(path, compression_of(path), is_peek=True) as file:
        return file.read(size)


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
    if len(data) <= _FEW_BYTES and data.tobytes().isascii():
        return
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
