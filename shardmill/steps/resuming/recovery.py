"""In the launcher: finds what stopped runs have finished, checks it, and hands it to this run.

A run never writes in another's folder, since on Cloud Storage it can't tell whether that one is still alive. It copies
the named files, and reads the nameless ones where they are.
"""

import os
import pickle
import re
from collections import ChainMap
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import replace
from typing import Any

from shardmill import storage
from shardmill.errors import counted
from shardmill.kernels.records.crc import crc32c
from shardmill.operators import assembler_of
from shardmill.plan import checksums
from shardmill.publishing import stopped
from shardmill.publishing.folders import Folders
from shardmill.publishing.workspace import Lease
from shardmill.scratch.files import Artifact, checksum_in_name, place_of
from shardmill.steps.job import Job
from shardmill.steps.resuming import checkpoints
from shardmill.steps.resuming.checkpoints import BLOCKS, FIT, TASKS, Batches, Milestone, Record, Witness
from shardmill.steps.resuming.identity import identity
from shardmill.steps.resuming.reused import BATCH, CUT, FINISHED, REUSED, SHUFFLE, Reused

_SMALL_JOB_BYTES = 2 << 20  # one chunk of no more than this takes less time than the command's start
_THREADS = 16
_NAMELESS = re.compile(rb"\.shardmill-[0-9a-f]{32}/(?:[0-9a-f]{32}|staged/early-[0-9a-f]{32}\+\d+\+\d+\+[0-9a-f]{8})")
_CHANGED = "The work of a stopped run is discarded, since the inputs, the spec or the version have changed."


def resume(job: Job, lease: Lease, is_embedded: bool) -> tuple[Job, list[str]]:
    """The job, set to write down its finished work and to go on from that of stopped runs, and what to say of that."""
    plan = job.plan
    if plan.request.is_dry_run:
        return job, []
    is_small = len(plan.chunks) == 1 and plan.chunks[0].size <= _SMALL_JOB_BYTES
    job = job if is_small or plan.request.limit else replace(job, identity=identity(plan, is_embedded))
    runs = [run for run in lease.stopped if run.identity == job.identity]
    start = Milestone(
        (), {name: (file.stamp, None) for name, file in checkpoints.named_files(job).items()} if job.identity else {}
    )
    with ThreadPoolExecutor(_THREADS) as pool:
        recovery = _Recovery(job, [run.folders for run in runs], start, pool)
        is_current = bool(runs) and recovery.is_current()
        last = recovery.take_over() if is_current else None
        ended = [run.folders for run in runs if run.has_ended]
        for run in ended if last and FIT not in last.reached else ():
            recovery.drop_unused(run)
    others = [run for run in lease.stopped if last is None or run not in runs]
    is_damaged = is_current and last is None
    notices = ["The work of a stopped run is damaged, and is discarded." if is_damaged else _CHANGED] if others else []
    lease.go_on_from(runs if last else [])
    if job.identity:
        checkpoints.save(job, last or start)
    if last is None:
        return job, notices
    stopped.mark_resumable(job.work, job.identity, plan.baseline.found.digest)
    borrowed = tuple(run.work for run in ended)
    return replace(job, reached=last.reached, borrowed=borrowed), [recovery.notice(last)]


class _Recovery:
    def __init__(self, job: Job, runs: Sequence[Folders], start: Milestone, pool: Executor) -> None:
        self._job, self._runs, self._start, self._pool = job, runs, start, pool
        self._scratches = {os.path.basename(run.scratch): run.scratch for run in runs}
        self._milestones = [(run, each) for run, each in self._load(Milestone) if each and each.reached]
        self._sizes: dict[str, int] = {}  # of the files that have proved right
        self._finished: set[Any] = set()
        self._rows = self._damaged = 0

    def _load(self, kind: type) -> list[tuple[Folders, Any]]:
        return [(run, each) for run in self._runs for each in checkpoints.load(run, kind)]

    def is_current(self) -> bool:
        """Whether the inputs hold what they held. A file on a disk can be rewritten with its old size and time."""
        for _, witness in self._load(Witness):
            if witness is None:
                return False
            if [file and file[1:3] for file in storage.stat_many(list(witness.files))] != list(witness.files.values()):
                return False
        sources = self._job.plan.inputs.sources if self._milestones else []
        local = [number for number, source in enumerate(sources) if not storage.is_remote(source.path)]
        now = [int(text, 16) for text in self._pool.map(checksums.checksum_of, [sources[number] for number in local])]
        return all([each.checksums[number] for number in local] == now for _, each in self._milestones)

    def take_over(self) -> Milestone | None:
        """From the latest milestone that is whole, which it gives as this run has it."""
        job = self._job
        for run, milestone in sorted(self._milestones, key=lambda each: -len(each[1].reached)):
            self._finished, self._rows = set(), 0
            files = {name: crc for name, (_, crc) in milestone.files.items() if crc is not None}
            if not all(list(self._pool.map(lambda name: self._copy(run, name, files[name]), files))):  # noqa: B023
                self._damaged += 1
            elif found := self._after(milestone):
                REUSED.save(job.scratch, found._replace(chunks=milestone.chunks))
                FINISHED.save(job.scratch, frozenset(self._finished))
                for name in files:
                    job.context.loaded.pop(Artifact(name), None)
                own = checkpoints.named_files(job)
                copied = {name: (own[name].stamp, crc) for name, crc in files.items()}
                return milestone._replace(files={**self._start.files, **copied})
        return None

    def _after(self, milestone: Milestone) -> Reused | None:
        """The work that the milestone and the records after it stand for. None if any of its own is damaged."""
        name = milestone.reached[-1]
        if name == BLOCKS:
            return Reused(staged=milestone.values) if self._are_whole(milestone.values) else None
        if name == TASKS:
            keys = {task.key for task in milestone.values}
            staged = self._take(CUT, keys)
            to_cut = [task for task in milestone.values if task.key not in self._finished]
            return Reused(to_cut=to_cut, staged=[*staged, *self._take(SHUFFLE)]) if self._are_whole(to_cut) else None
        if name != FIT:
            return Reused()
        encoded, shuffled = self._take(BATCH), self._take(SHUFFLE)
        waits = assembler_of(self._job.plan.spec.operators).waits
        held, staged = (encoded, shuffled) if waits else ([], [*encoded, *shuffled])
        return Reused(to_read=self._to_read(milestone.chunks), held=held, staged=staged)

    def _take(self, kind: str, keys: set[Any] | None = None) -> list[Any]:
        """The values of the records that are whole, with no task twice."""
        records = self._load(Record)
        self._damaged += kind != SHUFFLE and sum(record is None for _, record in records)
        own = [(run, record) for run, record in records if record and record.keys[0][0] == kind]
        own = [(run, record) for run, record in own if keys is None or keys.issuperset(record.keys)]
        values = []
        for (_, record), is_whole in zip(own, self._pool.map(lambda each: self._is_whole(*each), own), strict=True):
            self._damaged += not is_whole
            if is_whole and self._finished.isdisjoint(record.keys):
                self._finished.update(record.keys)
                self._rows += record.rows
                values += record.values
        return values

    def _to_read(self, chunks: Iterable[Any]) -> list[Any]:
        """A chunk is read again unless each of its batches is encoded or cached."""
        known = [each.by_chunk for _, each in self._load(Batches) if each]
        by_chunk: Mapping[int, Mapping[int, Sequence[Any]]] = ChainMap(*map(dict, known))
        cached = {number: own for each in known for number, own in each.items() if all(own.values())}

        def left_of(chunk: Any) -> list[Any]:
            if (batches := cached.get(chunk.number, by_chunk.get(chunk.number))) is None:
                return [chunk]
            left = [list(parts) for position, parts in batches.items() if (BATCH, position) not in self._finished]
            return left if all(left) and all(map(self._is_right, self._named_in(pickle.dumps(left)))) else [chunk]

        return [task for own in self._pool.map(left_of, chunks) for task in own]

    def _is_whole(self, run: Folders, record: Record) -> bool:
        is_there = all(map(self._is_right, self._named_in(pickle.dumps(record.values))))
        return is_there and all(self._copy(run, name, crc) for name, crc in record.files.items())

    def _are_whole(self, values: Any) -> bool:
        are_whole = all(list(self._pool.map(self._is_right, self._named_in(pickle.dumps(values)))))
        self._damaged += not are_whole
        return are_whole

    def _named_in(self, data: bytes) -> set[str]:
        """The nameless files that a value refers to, whatever its type. One in no run's folder is given as ""."""
        names = (found.decode().split("/", 1) for found in set(_NAMELESS.findall(data)))
        return {storage.join(self._scratches[run], name) if run in self._scratches else "" for run, name in names}

    def _is_right(self, path: str) -> bool:
        if path and path not in self._sizes:
            whole, start, stop = place_of(path)
            if (file := storage.stat(whole)) and (stop or 0) <= file.size:
                crc = checksums.checksum_of_range(whole, start, stop) if stop else checkpoints.checksum_of(file)
                if crc == checksum_in_name(path):
                    self._sizes[path] = (stop or file.size) - start
        return path in self._sizes

    def _copy(self, run: Folders, name: str, crc: int) -> bool:
        try:
            data = storage.read(path := checkpoints.path_of(run, name))
        except FileNotFoundError:
            return False
        if crc32c(data) != crc or not all(map(self._is_right, self._named_in(data))):
            return False
        storage.write(checkpoints.path_of(self._job, name), data)
        self._sizes[path] = len(data)
        return True

    def drop_unused(self, run: Folders) -> None:
        """The nameless files of unfinished passes, such as cached batches, which this run needs the room for."""
        store = storage.store(run.scratch)
        paths = (storage.join(run.scratch, name) for name in store.children(run.scratch))
        unused = [path for path in paths if checksum_in_name(path) is not None and path not in self._sizes]
        list(self._pool.map(store.delete, unused))

    def notice(self, last: Milestone) -> str:
        steps = len([name for name in last.reached if name not in (TASKS, BLOCKS)])
        rows = "all" if last.reached[-1] in (TASKS, BLOCKS) else f"{self._rows:,}"
        encoded = f", and {rows} encoded rows" if rows != "0" else ""
        damaged = " What is damaged is made again." if self._damaged else ""
        size = stopped.size_text(sum(self._sizes.values()))
        return f"Reusing {size} of a stopped run's work: {counted(steps, 'finished step')}{encoded}.{damaged}"
