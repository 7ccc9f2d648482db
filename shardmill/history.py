"""A dataset's *history*: the Arrow files in which a run keeps what later runs, and serving, need of its rows.

Each file has an *owner*, such as an operator, and an entry in the manifest. A task writes its file straight into the
staged dataset, and leaves a receipt there, from which publishing makes the manifest's list.
"""

import hashlib
import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardmill import storage
from shardmill.errors import DataError
from shardmill.kernels.fingerprint import fingerprints
from shardmill.kernels.records.crc import crc32c, crc_text
from shardmill.kernels.strings import Strings
from shardmill.manifest import HISTORY, Manifest, read_own_file
from shardmill.rows import Rows

Entry = dict[str, Any]

INPUT = "input"  # a column: which input a row came from, as `inputs_of` gives it
_RECEIPTS = "receipts"
_SLOTS_PER_HASH = 16


class Receipt(NamedTuple):
    """What one task has added."""

    owner: str
    task: str
    entry: Entry | None
    uses: list[int]
    late: int


@dataclass(frozen=True)
class Past:
    """The history that a run or a request starts from: all of it, or one owner's part."""

    folder: str = ""  # that has the files
    files: Sequence[Entry] = ()  # oldest first. Those that came from another dataset have a `run` below 0.
    inputs: Sequence[Entry] = ()  # of the runs below 0
    is_partial: bool = False  # the first runs are older than histories
    staged: str = ""  # the folder of this run's new files
    run: int = 0
    unpublished: frozenset[str] = frozenset()  # the paths of files that are read from there
    owner: str = ""

    @classmethod
    def stored(cls, folder: str, manifest: Manifest) -> "Past":
        held = manifest.get(HISTORY, {})
        return cls(folder, held.get("files", ()), held.get("inputs", ()), held.get("partial", HISTORY not in manifest))

    def as_data(self) -> dict[str, Any]:
        optional = {"inputs": list(self.inputs), "partial": self.is_partial}
        return {"files": list(self.files)} | {key: value for key, value in optional.items() if value}

    def of(self, owner: str) -> "Past":
        return replace(self, owner=owner, files=[each for each in self.files if each["owner"] == owner])

    def read(self, entry: Entry) -> pa.Table:
        table = pa.ipc.open_file(self.read_bytes(entry)).read_all()
        table.validate(full=True)
        if "without" in entry and INPUT in table.column_names:
            gone = pa.array([int(each, 16) for each in entry["without"]], pa.uint64())
            return table.filter(pc.invert(pc.is_in(table[INPUT].cast(pa.uint64()), gone)))
        return table

    def read_bytes(self, entry: Entry) -> bytes:
        folder = self.staged if entry["path"] in self.unpublished else self.folder
        if crc_text(crc32c(data := read_own_file(folder, entry["path"]))) != entry["crc32c"]:
            path = storage.join(folder, entry["path"])
            raise DataError(f"{path} has changed since it was written, so the dataset's history can't be trusted.")
        return data

    def with_hashes(self, hashes: np.ndarray, **notes: Any) -> Iterator[tuple[Entry, pa.Table]]:
        """The rows that have one of these sorted hashes, of files in the order of `hash` that note a `hash_range`."""
        low, high = hashes[0], hashes[-1]
        noted = (each for each in self.files if notes.items() <= each.items())
        if not (files := [each for each in noted if int(each["low"], 16) <= high and low <= int(each["high"], 16)]):
            return
        # One look into this rules out nearly every row, and is much quicker than a search.
        shift = np.uint64(max(int(high - low).bit_length() - (_SLOTS_PER_HASH * len(hashes)).bit_length(), 0))
        is_taken = np.zeros(int(high - low >> shift) + 1, np.bool_)
        is_taken[hashes - low >> shift] = True
        for entry in files:
            held = (table := self.read(entry))["hash"].to_numpy()
            start, stop = np.searchsorted(held, low), np.searchsorted(held, high, "right")
            places = start + np.flatnonzero(is_taken.take((held[start:stop] - low >> shift).view(np.int64)))
            yield entry, table.take(places[hashes[np.searchsorted(hashes, held[places])] == held[places]])

    def keep(
        self, task: str, table: pa.Table | None = None, uses: Iterable[int] = (), late: int = 0, **notes: Any
    ) -> Entry | None:
        """Add a table to the run's history, from any worker. A retry names the same `task`, and so adds nothing.

        `uses` are the runs that examples were computed from, `late` counts rows that are older than some of theirs,
        and `notes` go into the entry.
        """
        entry = None if table is None else self._write(table, self.run, notes)
        receipt = Receipt(self.owner, task, entry, sorted(set(map(int, uses))), int(late))
        name = hashlib.sha256(repr(receipt[:2]).encode()).hexdigest()[:32]
        storage.write(storage.join(self.staged, _RECEIPTS, name), json.dumps(receipt).encode())
        return entry

    def write(self, table: pa.Table, run: int, **notes: Any) -> Entry:
        """For `--keep-runs`: a file that takes the place of those of several runs, up to `run`."""
        return self._write(table, run, notes | {"merged": True})

    def receipts(self) -> list[Receipt]:
        folder = storage.join(self.staged, _RECEIPTS)
        paths = [storage.join(folder, name) for name in storage.store(folder).children(folder) if name[0] != "."]
        found = [file for file in storage.stat_many(paths) if file]
        texts = storage.read_many([file.path for file in found], [file.size for file in found]) if found else ()
        return sorted((Receipt(*json.loads(text.as_py())) for text in texts), key=lambda each: each[:2])

    def inherited(self, inputs: Sequence[Entry], below: int = 0) -> "Past":
        """As another dataset takes it, with its runs numbered below `below`. `inputs` are those of its own dataset."""
        inputs = [*self.inputs, *inputs]
        shift = max((each["run"] for each in (*self.files, *inputs)), default=0) + 1 - below

        def shifted(entries: Sequence[Entry]) -> list[Entry]:
            return [{k: v for k, v in each.items() if k != "origin"} | {"run": each["run"] - shift} for each in entries]

        return replace(self, files=shifted(self.files), inputs=shifted(inputs))

    def _write(self, table: pa.Table, run: int, notes: dict[str, Any]) -> Entry:
        sink, options = pa.BufferOutputStream(), pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
        with pa.ipc.new_file(sink, table.schema, options=options) as file:
            file.write_table(table.combine_chunks())
        data = sink.getvalue()
        path = f"{HISTORY}/{hashlib.sha256(data).hexdigest()[:16]}.arrow"
        storage.write(storage.join(self.staged, path), data)
        own = {"rows": len(table), "bytes": len(data), "crc32c": crc_text(crc32c(data))}
        return {"owner": self.owner, "run": run, "path": path, **own, **notes}


def hash_range(hashes: np.ndarray) -> dict[str, Any]:
    """Of sorted ones, as an entry's notes."""
    return {"low": f"{hashes[0]:016x}", "high": f"{hashes[-1]:016x}"}


def input_ids(paths: Iterable[str]) -> np.ndarray:
    return fingerprints(Strings.of([path.encode(errors="surrogateescape") for path in paths]))


def inputs_of(rows: Rows) -> np.ndarray:
    """For the column `INPUT`."""
    ids = input_ids(rows.files)
    return np.repeat(ids[:1], len(rows)) if rows.file_index is None else ids[rows.file_index]
