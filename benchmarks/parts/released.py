"""The working tree's CPU time over the first release's, on every workload."""

import compileall
import statistics
import sys
from functools import partial
from pathlib import Path

from benchmarks import outputs
from benchmarks.bench import CHECKOUT, RELEASED, Bench
from benchmarks.measure import BenchError, Command, Run, cpu_ratios, in_pairs, measure, median
from benchmarks.report import Report

TREES = {"current": CHECKOUT, "released": RELEASED}


def prepare() -> None:
    if not (RELEASED / "built").exists():
        raise BenchError(f"{RELEASED} isn't built. Run this part with `make bench-released`.")
    for tree in TREES.values():
        for package in ("shardmill", "transforms", "beam_jobs"):
            compileall.compile_dir(tree / package, quiet=1)


def run(bench: Bench, report: Report) -> None:
    prepare()
    for workload in [*bench.workloads, *bench.added_workloads]:
        arguments = bench.arguments(workload)
        current, released = in_pairs(*(partial(convert, bench, side, arguments) for side in TREES), bench.pairs)
        ours, theirs = (outputs.digests(bench.output(side)) for side in TREES)
        if differing := sorted({name for name, _ in ours.items() ^ theirs.items()}):
            report.fail(f"{workload} differs from the release's in {', '.join(differing)}.")
            continue
        for side, runs in zip(TREES, (current, released), strict=True):
            report.row("Whole processes, medians", workload=workload, code=side, **vars(median(runs)))
        ratios = cpu_ratios(current, released)
        memory = median(current).peak_mb / median(released).peak_mb
        cpu = statistics.median(ratios)
        size = outputs.shard_mb(bench.output("current")) / outputs.shard_mb(bench.output("released"))
        report.row("Current over released", workload=workload, cpu=cpu, peak_memory=memory, size=size, each_pair=ratios)
        report.at_most(f"{workload}: output over the release's", size, 1.05)
        report.at_most(f"{workload}: CPU time over the release's", cpu, 1.05)


def convert(bench: Bench, side: str, arguments: list[str | Path]) -> Run:
    # -P keeps the working folder, which holds the current code, off the path.
    python: Command = ["env", f"PYTHONPATH={TREES[side]}", sys.executable, "-P"]
    command = [*python, "-m", "beam_jobs.convert", *arguments, "--output", bench.fresh(side)]
    return measure(f"{Path(arguments[0]).name}, {side}", command)
