"""Files in a run's scratch folder: named ones for typed values, and nameless ones for bulk data."""

import pickle
import re
import secrets
from dataclasses import dataclass
from functools import reduce
from typing import Any, Generic, TypeVar

from shardmill import storage
from shardmill.kernels.records.crc import crc32c, crc_text
from shardmill.scratch.run_context import run_context_of

T = TypeVar("T")

_NAMELESS = re.compile(r"(?:/[0-9a-f]{24}|\+)([0-9a-f]{8})\Z")
_STRETCH = re.compile(r"\+(\d+)\+(\d+)\+[0-9a-f]{8}\Z")


@dataclass(frozen=True)
class Artifact(Generic[T]):
    """A value that one step saves and later ones load, once in each process. The step that saves it declares it."""

    name: str

    def save(self, scratch: str, value: T) -> None:
        storage.write(storage.join(scratch, self.name), pickle.dumps(value, pickle.HIGHEST_PROTOCOL))
        self.hold(scratch, value)

    def hold(self, scratch: str, value: T) -> None:
        """As `save`, for this process alone."""
        run_context_of(scratch).loaded[self] = value

    def load(self, scratch: str) -> T:
        return run_context_of(scratch).once(self, lambda: pickle.loads(storage.read(storage.join(scratch, self.name))))


def nameless(*parts: Any) -> str:
    """A name for these bytes. It is random, so a retry never touches another attempt's file, and ends in their CRC."""
    return secrets.token_hex(12) + crc_text(reduce(lambda crc, part: crc32c(part, crc), parts, 0))


def checksum_in_name(path: str) -> int | None:
    return int(found[1], 16) if (found := _NAMELESS.search(path)) else None


def put(scratch: str, *parts: Any) -> str:
    """Write bytes to a new nameless file."""
    return put_at(storage.join(scratch, nameless(*parts)), *parts)


def put_at(path: str, *parts: Any) -> str:
    with storage.store(path).open_write(path) as file:
        for part in parts:
            file.write(memoryview(part))
    return path


def stretch(file: str, start: int, size: int, nameless_path: str) -> str:
    """What stands for a nameless file whose bytes lie within another file."""
    return f"{file}+{start}+{size}+{nameless_path[-8:]}"


def place_of(path: str) -> tuple[str, int, int | None]:
    """Of a nameless file or a `stretch`: the file, and where the bytes start and stop in it."""
    found = _STRETCH.search(path)
    return (path[: found.start()], int(found[1]), int(found[1]) + int(found[2])) if found else (path, 0, None)


def discard(scratch: str, path: str) -> None:
    """A file that no later task reads. Unless a task may be repeated, its room on disk and in memory is used again."""
    if not run_context_of(scratch).may_repeat_tasks and path.startswith(scratch):  # not another run's
        storage.store(path).delete(path)
