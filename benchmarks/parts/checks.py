"""What `checks` cost: a first run, which stores a profile, and a later one, which is compared with it."""

import shutil
import statistics
from functools import partial
from pathlib import Path

from benchmarks import outputs
from benchmarks.bench import Bench
from benchmarks.measure import BenchError, cpu_ratios, in_pairs, median
from benchmarks.report import Report

# Every limit is tested. Two are wide, as `clicks` has many rare tokens, and they cost the same at any value.
CHECKS = ["--checks", "min_rows=1,max_drift=0.1,max_unknown=99%,max_missing=99%,new_columns=fail"]


def run(bench: Bench, report: Report) -> None:
    for workload in bench.workloads:
        arguments, reference = bench.arguments(workload), bench.fresh("reference")
        compare(bench, report, workload, "first run", arguments)
        shutil.move(bench.output("checked"), reference)
        compare(bench, report, workload, "later run", [*arguments, "--fit-from", reference])


def compare(bench: Bench, report: Report, workload: str, kind: str, arguments: list[str | Path]) -> None:
    checked, plain = in_pairs(
        partial(bench.convert, f"{workload}, {kind}, checked", *arguments, *CHECKS, output="checked"),
        partial(bench.convert, f"{workload}, {kind}, plain", *arguments, output="plain"),
        bench.runs,
    )
    ours, theirs = (outputs.manifest(bench.output(side)) for side in ("checked", "plain"))
    if "profile" not in ours or ours["splits"] != theirs["splits"]:
        raise BenchError(f"{workload}: with checks there should be a profile, and the same shards as without.")
    seconds = {"plain": median(plain).seconds, "checked": median(checked).seconds}
    ratio, cpu = seconds["checked"] / seconds["plain"], statistics.median(cpu_ratios(checked, plain))
    report.row("Seconds, medians", workload=workload, run=kind, **seconds, ratio=ratio, cpu_ratio=cpu)
    report.at_most(f"{workload}, {kind}: time with checks over that without", ratio, 1.1)
