"""Ten times each workload on two cores, plain and shuffled: time must follow the size, and memory must not."""

from pathlib import Path

import numpy as np

from benchmarks import outputs
from benchmarks.bench import Bench
from benchmarks.measure import BenchError, median, on_cores
from benchmarks.report import Report

FACTOR = 10
TIME_LIMIT = 10
MEMORY_LIMIT_MB = 1000
MODES = {"plain": [], "shuffled": ["--shuffle", "1", "--shards", "16"]}
VOCABULARY_ROWS = 8_000_000


def run(bench: Bench, report: Report) -> None:
    token_cost = vocabulary_cost(bench, report) if "clicks" in bench.workloads else 0.0
    for workload in bench.workloads:
        usual = bench.workload(workload)
        large = bench.generate(workload, bench.fresh("large"), bench.scale * FACTOR)
        rows = count_rows(large)
        for mode, options in MODES.items():
            label, arguments = f"{workload}, {mode}", ["--spec", str(bench.spec(workload)), *options]
            base = median([bench.convert(label, usual, *arguments, prefix=on_cores(2)) for _ in range(bench.runs)])
            grown = bench.convert(f"{label}, ten times", large, *arguments, prefix=on_cores(2))
            outputs.expect_rows(bench.output("shardmill"), written=rows)
            tokens = vocabulary_tokens(bench.output("shardmill"))
            ratio = grown.seconds / base.seconds
            report.row(
                "The usual size and ten times it",
                workload=workload,
                mode=mode,
                usual_seconds=base.seconds,
                large_seconds=grown.seconds,
                ratio=ratio,
                usual_peak_mb=base.peak_mb,
                large_peak_mb=grown.peak_mb,
                large_rows=rows,
                large_tokens=tokens,
            )
            allowance = max(0.0, token_cost) * tokens / 1e6 if workload == "clicks" else 0.0
            report.at_most(f"{label}: time at ten times the size over the usual", ratio, TIME_LIMIT)
            report.at_most(f"{label}: peak MB at ten times the size", grown.peak_mb, MEMORY_LIMIT_MB + allowance)
        bench.delete_outputs()


def vocabulary_cost(bench: Bench, report: Report) -> float:
    """Peak MB for each million tokens kept: two files of one size, which differ only in their distinct tokens."""
    rows = round(VOCABULARY_ROWS * bench.scale)
    few, many = rows // 8, rows
    peaks = []
    for distinct in (few, many):
        folder = bench.fresh("tokens")
        folder.mkdir()
        numbers = np.random.default_rng(0).permutation(rows) % distinct
        lines = numbers.astype(">u4").tobytes().hex("\n", 4)  # eight hex digits, as the tokens of clicks are
        (folder / "train.csv").write_text(f"token\n{lines}\n")
        label = f"{distinct:,} distinct tokens"
        peaks.append(bench.convert(label, folder, "--category", "token", prefix=on_cores(2)).peak_mb)
        if (found := vocabulary_tokens(bench.output("shardmill"))) != distinct:
            raise BenchError(f"The vocabulary should have {distinct} tokens, and has {found}.")
    cost = (peaks[1] - peaks[0]) / (many - few) * 1e6
    report.row("The cost of a vocabulary", tokens=[few, many], peak_mb=peaks, mb_per_million_tokens=cost)
    bench.delete_outputs()
    return cost


def vocabulary_tokens(dataset: Path) -> int:
    return sum(vocabulary["size"] for vocabulary in outputs.manifest(dataset)["vocabularies"].values())


def count_rows(folder: Path) -> int:
    return sum(path.read_bytes().count(b"\n") - 1 for path in folder.glob("*.csv"))
