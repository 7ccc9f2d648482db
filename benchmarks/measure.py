"""Time a whole process, and watch the memory of everything it starts. Needs Linux's /proc."""

import contextlib
import os
import re
import shlex
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import psutil

Command = Sequence[str | Path]
Result = TypeVar("Result")

SAMPLE_SECONDS = 0.05
SAMPLES_PER_LISTING = 5  # listing the children reads all of /proc, so it's done less often


class BenchError(Exception):
    """A program failed, or wrote the wrong thing."""


@dataclass(frozen=True)
class Run:
    seconds: float
    cpu_seconds: float
    peak_mb: float


def measure(label: str, command: Command) -> Run:
    finished = threading.Event()
    peaks = [0]
    with tempfile.TemporaryFile() as log:
        start = time.perf_counter()
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        watcher = threading.Thread(target=_watch, args=(psutil.Process(process.pid), finished, peaks), daemon=True)
        watcher.start()
        try:
            _, status, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - start
        finally:
            finished.set()
            watcher.join()
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            log.seek(0)
            ending = log.read()[-3000:].decode(errors="replace")
            raise BenchError(f"{shlex.join(map(str, command))} exited with {process.returncode}:\n{ending}")
    run = Run(seconds, usage.ru_utime + usage.ru_stime, max(peaks) / 1e6)
    print(f"  {label}: {run.seconds:.2f} s, {run.peak_mb:,.0f} MB", file=sys.stderr, flush=True)
    return run


def _watch(root: psutil.Process, finished: threading.Event, peaks: list[int]) -> None:
    pids = [root.pid]
    while not finished.wait(SAMPLE_SECONDS):
        if len(peaks) % SAMPLES_PER_LISTING == 0:
            with contextlib.suppress(psutil.NoSuchProcess):
                pids = [root.pid, *(child.pid for child in root.children(recursive=True))]
        peaks.append(_tree_bytes(pids))


def _tree_bytes(pids: list[int]) -> int:
    """Resident memory. Workers map the same libraries, so those count once."""
    private = mapped = high_water = 0
    for pid in pids:
        try:
            status = Path(f"/proc/{pid}/status").read_text()
        except (FileNotFoundError, ProcessLookupError):
            continue
        kilobytes = {name: int(size) for name, size in re.findall(r"(\w+):\s+(\d+) kB", status)}
        if kilobytes:  # a process that has just ended lists none
            private += kilobytes["RssAnon"]
            mapped = max(mapped, kilobytes["RssFile"] + kilobytes["RssShmem"])
            high_water = max(high_water, kilobytes["VmHWM"])  # catches a spike between two samples
    return 1024 * max(private + mapped, high_water)


def in_turns(sides: Mapping[str, Callable[[], Result]], rounds: int) -> dict[str, list[Result]]:
    """Run each side once a round, so that a slow spell of the machine falls on all of them."""
    results: dict[str, list[Result]] = {name: [] for name in sides}
    for _ in range(rounds):
        for name, side in sides.items():
            results[name].append(side())
    return results


def in_pairs(first: Callable[[], Run], second: Callable[[], Run], pairs: int) -> tuple[list[Run], list[Run]]:
    """Each side's runs. The sides take turns to lead, so that neither always follows the other."""
    runs: tuple[list[Run], list[Run]] = [], []
    for pair in range(pairs):
        for side in (pair % 2, 1 - pair % 2):
            runs[side].append((first, second)[side]())
    return runs


def cpu_ratios(runs: Sequence[Run], baselines: Sequence[Run]) -> list[float]:
    return [run.cpu_seconds / baseline.cpu_seconds for run, baseline in zip(runs, baselines, strict=True)]


def median(runs: Sequence[Run]) -> Run:
    return Run(
        statistics.median(run.seconds for run in runs),
        statistics.median(run.cpu_seconds for run in runs),
        statistics.median(run.peak_mb for run in runs),
    )


def seconds_of(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def on_cores(count: int) -> list[str]:
    """The prefix that confines a command to `count` of this process's cores."""
    allowed = sorted(os.sched_getaffinity(0))
    if len(allowed) < count:
        raise BenchError(f"This part needs {count} cores, and there are {len(allowed)}.")
    return ["taskset", "--cpu-list", ",".join(map(str, allowed[:count]))]
