"""One core against two. The time of a tiny input stands for start-up, and is taken off both."""

from functools import partial

from benchmarks.bench import Bench
from benchmarks.measure import in_turns, median, on_cores
from benchmarks.report import Report

TINY_SCALE = 0.0001


def run(bench: Bench, report: Report) -> None:
    for workload in bench.workloads:
        inputs = {"whole": bench.workload(workload), "tiny": bench.workload(workload, TINY_SCALE)}
        sides = {
            f"{size}_on_{cores}": partial(
                bench.convert,
                f"{workload}, {size} on {cores}",
                data,
                "--spec",
                bench.spec(workload),
                prefix=on_cores(cores),
            )
            for size, data in inputs.items()
            for cores in (1, 2)
        }
        runs = {name: median(own) for name, own in in_turns(sides, bench.runs).items()}
        seconds = {name: each.seconds for name, each in runs.items()}
        one, two = (seconds[f"whole_on_{cores}"] - seconds[f"tiny_on_{cores}"] for cores in (1, 2))
        speedup = one / two if min(one, two) > 0 else 0.0  # at a small scale, noise can exceed the work
        # Tells an idle core from a slow one, as a shared machine's often are.
        busy = (runs["whole_on_2"].cpu_seconds - runs["tiny_on_2"].cpu_seconds) / two if two > 0 else 0.0
        report.row(
            "Seconds by input and cores, medians", workload=workload, **seconds, speedup=speedup, busy_cores=busy
        )
        report.at_least(f"{workload}: two cores over one, start-up aside", speedup, 1.8)
