"""Many JPEGs, many small documents and many columns, each beside a converter written for it alone."""

from functools import partial
from pathlib import Path

from benchmarks import added_data
from benchmarks.bench import CHECKOUT, WORKLOAD_FILES, Bench
from benchmarks.contest import Peer, contest
from benchmarks.measure import Command
from benchmarks.report import Report

WORKLOADS = {"jpegs": added_data.jpegs, "documents": added_data.documents, "columns": added_data.columns}
OPTIONS: dict[str, list[str | Path]] = {"documents": ["--spec", WORKLOAD_FILES / "documents.yaml"]}


def run(bench: Bench, report: Report) -> None:
    for workload, write in WORKLOADS.items():
        data = bench.cached(workload, bench.scale, partial(write, scale=bench.scale))
        command: Command = [bench.peers_python, CHECKOUT / "benchmarks/peers/added.py", workload, data]
        peer = Peer("pool", command, bench.runs, keeps_order=True)
        ratios = contest(bench, report, workload, [data, *OPTIONS.get(workload, [])], [peer])
        report.at_least(f"{workload}: speed over the peer's", ratios["pool"].speedup, 1)
