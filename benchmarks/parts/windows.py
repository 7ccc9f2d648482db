"""Windows of 50 over 20 million events, of which one user has a tenth, beside the `polars` peer."""

from functools import partial

from benchmarks import events_data
from benchmarks.bench import CHECKOUT, Bench
from benchmarks.contest import Peer, contest
from benchmarks.report import RUNS_TABLE, Report


def run(bench: Bench, report: Report) -> None:
    data = bench.cached("events", bench.scale, partial(events_data.events, rows=round(events_data.ROWS * bench.scale)))
    peer = Peer("polars", [bench.peers_python, CHECKOUT / "benchmarks/peers/windows.py", data], bench.runs, True)
    ratios = contest(bench, report, "events", [data, "--spec", bench.spec("events")], [peer])
    report.at_least("windows: speed over polars's", ratios["polars"].speedup, 2)
    (ours,) = (row for row in report.tables[RUNS_TABLE] if row["program"] == "shardmill")
    report.at_most("windows: peak MB", ours["peak_mb"], 1500)
