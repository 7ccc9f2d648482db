"""Real rows with no spec, in three formats, beside polars doing the same and beside the first release."""

from functools import partial

from benchmarks import outputs, real_data
from benchmarks.bench import CHECKOUT, Bench
from benchmarks.contest import Peer, contest
from benchmarks.measure import in_pairs, median
from benchmarks.parts import released
from benchmarks.report import Report


def run(bench: Bench, report: Report) -> None:
    copies = max(1, round(real_data.COPIES * bench.scale))
    for workload, write in real_data.WORKLOADS.items():
        data = bench.cached(workload, bench.scale, partial(write, source=bench.public_data("flights"), copies=copies))
        peer = Peer("polars", [bench.peers_python, CHECKOUT / "benchmarks/peers/real.py", data], bench.runs, True)
        ratios = contest(bench, report, workload, [data], [peer])
        report.at_least(f"{workload}: speed over polars's", ratios["polars"].speedup, 2)

    released.prepare()
    data = bench.cached("flights_gz", bench.scale, lambda _: None)
    runs = in_pairs(*(partial(released.convert, bench, side, [data]) for side in released.TREES), bench.runs)
    seconds = [median(each).seconds for each in runs]
    sizes = [outputs.shard_mb(bench.output(side)) for side in released.TREES]
    for side, each, size in zip(released.TREES, runs, sizes, strict=True):
        report.row("flights_gz beside the first release, medians", code=side, **vars(median(each)), output_mb=size)
    report.at_least("flights_gz: speed over the release's", seconds[1] / seconds[0], 2)
    report.at_most("flights_gz: output over the release's", sizes[0] / sizes[1], 1.05)
