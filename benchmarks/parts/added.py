"""Many JPEGs, many small documents and many columns, each beside a converter written for it alone."""

from benchmarks.bench import CHECKOUT, Bench
from benchmarks.contest import Peer, contest
from benchmarks.measure import Command
from benchmarks.report import Report


def run(bench: Bench, report: Report) -> None:
    for workload in bench.added_workloads:
        data, *options = bench.arguments(workload)
        command: Command = [bench.peers_python, CHECKOUT / "benchmarks/peers/added.py", workload, data]
        peer = Peer("pool", command, bench.runs, keeps_order=True)
        ratios = contest(bench, report, workload, [data, *options], [peer])
        report.at_least(f"{workload}: speed over the peer's", ratios["pool"].speedup, 1)
