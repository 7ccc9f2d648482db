"""How a run writes down its finished work.

A *milestone* says that a step has ended for the whole input. A *record* holds what some tasks of a later step gave.
Both list the named files that were written for them, with checksums, and a nameless file has its own in its name.
"""

import pickle
import re
import time
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from shardmill import storage
from shardmill.kernels.records.crc import crc32c
from shardmill.plan.checksums import checksum_of_range
from shardmill.publishing import stopped
from shardmill.publishing.destination import WORK_FOLDER
from shardmill.publishing.folders import Folders
from shardmill.scratch.files import checksum_in_name, nameless
from shardmill.steps.job import Job
from shardmill.storage import FileInfo, observers

FOLDER = "checkpoints"
SCAN, FIT, TASKS, BLOCKS = "Scan", "Fit", "Tasks", "Blocks"  # milestones, with those of the passes after the first

# Nameless files, what each run makes anew, and what is being written.
_NOT_NAMED = re.compile(r"(staged/(early-)?)?[0-9a-f]{32}|plan|unpacked-.*|(.*/)?\.shardmill-partial-.*")
_REMOTE_SECONDS = 60  # between a thread's records, where each costs a request


class Milestone(NamedTuple):
    reached: tuple[str, ...]  # this one last
    files: Mapping[str, tuple[int, int | None]]  # by name: its stamp and checksum, or None for those of planning
    chunks: Sequence[Any] = ()
    checksums: Sequence[int] = ()  # of the inputs
    values: Sequence[Any] = ()  # that the next step takes


class Record(NamedTuple):
    keys: list[Any]  # of its tasks
    rows: int
    values: list[Any]
    files: dict[str, int]


class Batches(NamedTuple):
    """All the batches of some chunks: by chunk and position, the parts that are cached, if any."""

    by_chunk: Mapping[int, Mapping[int, Sequence[Any]]]


class Witness(NamedTuple):
    """Files that a task found by itself, such as those that cells name, each with its size and stamp or None."""

    files: dict[str, Any]


def save(job: Job, value: Milestone | Record | Batches | Witness) -> None:
    data = pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
    storage.write(storage.join(job.scratch, FOLDER, type(value).__name__, nameless(data)), data)


def load(folders: Folders, kind: type) -> list[Any]:
    """All of one kind, with None for each that is damaged."""
    folder = storage.join(folders.scratch, FOLDER, kind.__name__)
    files = [file for file in _walk(folder) if checksum_in_name(file.path) is not None]
    contents = storage.read_many([file.path for file in files], [file.size for file in files]) if files else ()
    return [
        pickle.loads(data) if (data := each.as_py()) and crc32c(data) == checksum_in_name(file.path) else None
        for file, each in zip(files, contents, strict=True)
    ]


def _walk(folder: str) -> list[FileInfo]:
    store = storage.store(folder)
    try:
        return list(store.walk(folder, storage.join(folder, FOLDER).__ne__))
    except FileNotFoundError:  # the folder, or a file that another worker has just renamed
        return _walk(folder) if store.is_folder(folder) else []


def path_of(folders: Folders, name: str) -> str:
    return storage.join(folders.work if name.startswith("staged/") else folders.scratch, name)


def _name_of(job: Job, path: str) -> str | None:
    name = path.removeprefix(f"{job.scratch}/").removeprefix(f"{job.work}/")
    return name if name != path and not name.startswith(f"{FOLDER}/") and not _NOT_NAMED.fullmatch(name) else None


def named_files(job: Job) -> dict[str, FileInfo]:
    found = [*_walk(job.scratch), *(_walk(storage.join(job.work, "staged")) if job.work != job.scratch else ())]
    return {name: file for file in found if (name := _name_of(job, file.path)) and name not in stopped.NOTES}


def checksum_of(file: FileInfo) -> int:
    return checksum_of_range(file.path, 0, file.size) if file.crc32c is None else file.crc32c


def reach(job: Job, name: str, values: Sequence[Any] = (), **of_scan: Any) -> None:
    """Call it once the step has ended on every worker."""
    if not job.identity:
        return
    last = max(filter(None, load(job, Milestone)), key=lambda each: len(each.reached), default=None)
    if last is None or name in last.reached or not (last.reached or name == SCAN):  # damaged, or this is a retry
        return
    files = {
        name: last.files[name] if last.files.get(name, [None])[0] == file.stamp else (file.stamp, checksum_of(file))
        for name, file in named_files(job).items()
    }
    save(job, last._replace(reached=(*last.reached, name), files=files, values=values, **of_scan))
    if name == SCAN:
        stopped.mark_resumable(job.work, job.identity, job.plan.baseline.found.digest)


def witnessed(job: Job, task: Callable[[], Iterable[Any] | None]) -> Iterator[Any]:
    """What the task yields. The files that it has looked for are written down before any item is let go."""
    seen: dict[str, FileInfo | None] = {}

    def write_down() -> None:
        if files := {path: file and file[1:3] for path, file in seen.items() if not WORK_FOLDER.search(path)}:
            save(job, Witness(files))
        seen.clear()

    for item in observers.observed(observers.on_stat, seen.update, task):
        write_down()
        yield item
    write_down()


class Recorder:
    """Collects what one thread's tasks give, until that is complete enough for a record."""

    def __init__(self, job: Job, is_on: bool = True) -> None:
        self._job, self._is_on = job, is_on and bool(job.identity)
        self._seconds = _REMOTE_SECONDS if storage.is_remote(job.scratch) else 0
        self._begin()

    def _begin(self) -> None:
        self._held, self._since = Record([], 0, [], {}), time.monotonic()

    def taking(self, task: Callable[[], Iterable[Any]]) -> Iterator[Any]:
        if not self._is_on:
            yield from task()
            return
        for item in observers.observed(observers.on_write, self._written, lambda: witnessed(self._job, task)):
            self._held.values.append(item)
            yield item

    def _written(self, path: str, data: Any) -> None:
        if name := _name_of(self._job, path):
            self._held.files[name] = crc32c(data)

    def finished(self, key: Hashable, rows: int = 0) -> None:
        self._held = self._held._replace(keys=[*self._held.keys, key], rows=self._held.rows + rows)

    @property
    def is_due(self) -> bool:
        return time.monotonic() - self._since >= self._seconds

    def closed(self) -> Record:
        """Once all that the finished tasks give has been taken. The next tasks get a new one."""
        record = self._held
        self._begin()
        return record

    def save(self, record: Record) -> None:
        if self._is_on and record.keys:
            save(self._job, record)
