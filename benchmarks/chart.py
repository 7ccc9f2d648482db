"""Draw the README's chart from saved results: python -m benchmarks.chart RESULTS/convert.json TARGET.svg."""

import json
import sys
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from benchmarks.report import RUNS_TABLE

NAMES = {
    "shardmill": "Shardmill",
    "polars": "Hand-built, with polars",
    "expert": "Hand-built, with pyarrow",
    "tft": "tensorflow-transform",
    "beam": "Plain Beam",
    "loop": "Python loop",
}
OURS, THEIRS = "#1f6feb", "#aab2bd"


def draw(results: dict[str, Any]) -> Figure:
    seconds: dict[str, dict[str, float]] = {}
    for row in results["tables"][RUNS_TABLE]:
        seconds.setdefault(row["workload"], {})[row["program"]] = row["seconds"]
    bars = sum(map(len, seconds.values()))
    figure = Figure(figsize=(8, 0.6 + 0.25 * bars + 0.35 * len(seconds)), layout="constrained")
    for axes, (workload, times) in zip(figure.subplots(len(seconds), squeeze=False).flat, seconds.items(), strict=True):
        ours = times["shardmill"]
        colours = [OURS if name == "shardmill" else THEIRS for name in times]
        drawn = axes.barh([NAMES[name] for name in times], list(times.values()), color=colours)
        labels = [f"{t:,.1f} s" + ("" if name == "shardmill" else f"  ({t / ours:.1f}×)") for name, t in times.items()]
        axes.bar_label(drawn, labels, padding=4)
        axes.set_title(workload, loc="left", fontweight="bold", fontsize=10)
        axes.set(xlim=(0, 1.28 * max(times.values())), xticks=[])
        axes.invert_yaxis()
        axes.tick_params(length=0)
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    size = "" if results["scale"] == 1 else f", at {results['scale']:g} of full size"
    figure.suptitle(f"CSV to gzip TFRecords on {results['cores']} cores{size}: shorter is faster", fontsize=11)
    return figure


def main(source: Path, target: Path) -> None:
    if not source.is_file():
        sys.exit(f"{source} doesn't exist. Run `make bench BENCH_PARTS=convert` first.")
    results = json.loads(source.read_text())
    if results["failures"] or RUNS_TABLE not in results["tables"]:
        sys.exit(f"{source} comes from a run that failed. Run `make bench BENCH_PARTS=convert` again.")
    target.parent.mkdir(parents=True, exist_ok=True)
    # With a fixed salt and no date, the same results give the same file.
    with matplotlib.rc_context({"svg.hashsalt": "shardmill"}):
        draw(results).savefig(target, metadata={"Date": None})


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
