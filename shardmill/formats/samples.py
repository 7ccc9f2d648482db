"""The samples of a WebDataset tar: runs of files that share a stem. The tar is read forwards only."""

import re
import tarfile
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

from shardmill import limits

_NAME = re.compile(r"((?:.*/)?[^./]+)\.([^/]*)", re.DOTALL)
_END_MARK = bytes(tarfile.BLOCKSIZE)
_READ_BYTES = 1 << 20


class BadTar(Exception):
    pass


class Sample(NamedTuple):
    key: str
    start: int  # of its first header in the tar
    last_start: int  # of its last
    files: list[tuple[str, bytes | None]]  # by suffix; None for a link or a sparse file
    skipped: list[str]  # files before its end that belong to no sample


class _Forwards:
    """What `tarfile` needs of a file, from a stream that may not be able to seek."""

    def __init__(self, stream: BinaryIO, at: int, can_seek: bool) -> None:
        self._stream, self._at, self._can_seek = stream, at, can_seek
        self._unread = self.last = b""

    def tell(self) -> int:
        return self._at

    def read(self, size: int) -> bytes:
        if not 0 <= size <= limits.ROW_BYTES:
            raise BadTar(f"a file in it {limits.ROW_TOO_LONG}" if size > 0 else "a file has a negative size")
        data, self._unread = self._unread[:size], self._unread[size:]
        while len(data) < size and (more := self._stream.read(size - len(data))):
            data += more
        self._at, self.last = self._at + len(data), data
        return data

    def seek(self, to: int) -> None:
        if to < self._at:
            raise BadTar("a file has a negative size")
        if self._can_seek and not self._unread and to - self._at > tarfile.RECORDSIZE:
            self._at = self._stream.seek(min(to, self._stream.seek(0, 2)))  # a damaged size may be past any file
        while self._at < to and self.read(min(to - self._at, _READ_BYTES)):
            pass

    def skip_end_marks(self) -> bool:
        """Whether anything follows them, as where `cat` has joined tars."""
        while (data := self.read(tarfile.RECORDSIZE)) and not (rest := data.lstrip(b"\0")):
            pass
        if data:
            kept = data[(len(data) - len(rest)) // tarfile.BLOCKSIZE * tarfile.BLOCKSIZE :]
            self._unread, self._at = kept + self._unread, self._at - len(kept)
        return bool(data)


def samples(stream: BinaryIO, start: int, stop: int | None, can_seek: bool, with_content: bool) -> Iterator[Sample]:
    """From `start`, where the stream stands, up to a header at `stop`."""
    file, sample, skipped, size = _Forwards(stream, start, can_seek), None, list[str](), 0
    for entry in _entries(file):
        if stop is not None and entry.offset >= stop:
            break
        if entry.isdir():
            continue
        if not (name := _NAME.fullmatch(entry.name)) or entry.name.startswith("__MACOSX/"):
            skipped.append(entry.name)
            continue
        if sample and name[1] != sample.key:
            yield sample
            sample = None
        if sample is None:
            sample, size = Sample(name[1], entry.offset, entry.offset, [], []), 0
        content = b"" if entry.isreg() and not entry.issparse() else None
        if with_content and content is not None:
            if (size := size + entry.size + tarfile.BLOCKSIZE) > limits.ROW_BYTES:
                raise BadTar(f"a row {limits.ROW_TOO_LONG}")
            if len(content := file.read(entry.size)) < entry.size:
                raise BadTar("it is cut short")
        sample.files.append((name[2].lower(), content))
        sample.skipped.extend(skipped)
        sample, skipped = sample._replace(last_start=entry.offset), []
    if sample:
        yield sample._replace(skipped=sample.skipped + skipped)


def _entries(file: _Forwards) -> Iterator[tarfile.TarInfo]:
    """`tarfile` takes a damaged header, or the end of the file, for the archive's end. So what ended it is checked."""
    try:
        while True:
            archive = tarfile.TarFile(fileobj=file, encoding="utf-8", errors="backslashreplace")  # type: ignore[arg-type]
            while entry := archive.next():
                archive.members.clear()  # type: ignore[attr-defined]  # or it would hold them all
                yield entry
            if file.last != _END_MARK:
                raise BadTar("it is cut short, or a header is damaged")
            if not file.skip_end_marks():
                return
    except (tarfile.TarError, ValueError, OverflowError, IndexError, RecursionError) as error:
        raise BadTar(str(error)) from None


def first_header(file: BinaryIO, start: int, stop: int) -> int | None:
    """The first block in a range of a plain tar that looks like a header."""
    first = file.seek(-(-start // tarfile.BLOCKSIZE) * tarfile.BLOCKSIZE)
    for at in range(first, stop, tarfile.BLOCKSIZE):
        if file.read(tarfile.BLOCKSIZE)[257:262] == b"ustar":
            return at
    return None
