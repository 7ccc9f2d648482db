"""What a tiny job costs on a large machine, where the default is a worker for each core."""

import statistics
from functools import partial

from benchmarks import outputs
from benchmarks.bench import Bench
from benchmarks.measure import BenchError, cpu_ratios, in_pairs, median
from benchmarks.report import Report

MANY, FEW = 64, 2


def run(bench: Bench, report: Report) -> None:
    job = [bench.public_data("titanic"), "--text", "Name", "--category", "Sex", "--shuffle", "1"]
    on_many, on_few = (
        partial(bench.convert, f"{count} workers", *job, f"--direct_num_workers={count}", output=str(count))
        for count in (MANY, FEW)
    )
    on_few()  # warms the caches
    many, few = in_pairs(on_many, on_few, bench.pairs)
    if outputs.digests(bench.output(str(MANY))) != outputs.digests(bench.output(str(FEW))):
        raise BenchError(f"{MANY} workers and {FEW} wrote different datasets.")
    ratios = cpu_ratios(many, few)
    report.row("Whole processes, medians", workers=FEW, **vars(median(few)))
    report.row("Whole processes, medians", workers=MANY, **vars(median(many)), cpu_of_each_pair=ratios)
    report.at_most(f"CPU time on {MANY} workers over that on {FEW}", statistics.median(ratios), 1.3)
