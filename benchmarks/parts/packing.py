"""Packing three copies of `reviews` with GPT-2's tokenizer, which it downloads, against that tokenizer alone."""

import os
import time
from pathlib import Path

import numpy as np
import pyarrow.csv
import tensorflow as tf
import tokenizers

from benchmarks import outputs
from benchmarks.bench import Bench
from benchmarks.measure import BenchError
from benchmarks.report import Report

COPIES = 3
TEXTS_AT_ONCE = 4096
END = 50256
CHECKED_TEXTS = 2000


def run(bench: Bench, report: Report) -> None:
    files = sorted(bench.workload("reviews").glob("*.csv"))

    def link(folder: Path) -> None:
        for copy in range(COPIES):
            for file in files:
                os.link(file, folder / f"train_{copy}{file.name.removeprefix('train')}")

    data = bench.cached("reviews-three-times", bench.scale, link)
    one_row = bench.cached("one-review", 1, lambda folder: (folder / "train.csv").write_text("label,text\n1,fine\n"))
    tokenizer = tokenizers.Tokenizer.from_pretrained("openai-community/gpt2").compile()

    spec = ("--spec", bench.spec("packed"))
    start_up = min((bench.convert("one row", one_row, *spec) for _ in range(2)), key=lambda run: run.seconds)
    whole = bench.convert("packing", data, *spec)
    seconds, cpu_seconds, tokens = tokenize(tokenizer, files * COPIES)
    check(bench.output("shardmill"), tokenizer, files[0], tokens)

    own = whole.seconds - start_up.seconds, whole.cpu_seconds - start_up.cpu_seconds
    table = f"{tokens:,} tokens, from {COPIES * sum(file.stat().st_size for file in files) / 1e6:,.0f} MB"
    report.row(table, program="shardmill", **vars(whole), output_mb=outputs.shard_mb(bench.output("shardmill")))
    report.row(table, program="shardmill, less its start-up", seconds=own[0], cpu_seconds=own[1])
    report.row(table, program=f"tokenizers {tokenizers.__version__} alone", seconds=seconds, cpu_seconds=cpu_seconds)
    report.at_most("packing: time over the tokenizer's alone", own[0] / seconds, 1.5)


def tokenize(tokenizer: tokenizers.CompiledTokenizer, files: list[Path]) -> tuple[float, float, int]:
    """Only `encode_batch` is timed, on texts that are in memory. No id is taken from what it gives."""
    seconds = cpu_seconds = tokens = 0
    for file in files:
        texts = texts_of(file)
        for start in range(0, len(texts), TEXTS_AT_ONCE):
            began, cpu_began = time.perf_counter(), time.process_time()
            encodings = tokenizer.encode_batch(texts[start : start + TEXTS_AT_ONCE])
            seconds, cpu_seconds = seconds + time.perf_counter() - began, cpu_seconds + time.process_time() - cpu_began
            tokens += sum(map(len, encodings)) + len(encodings)
            del encodings
    return seconds, cpu_seconds, tokens


def texts_of(file: Path) -> list[str]:
    return pyarrow.csv.read_csv(file)["text"].to_pylist()


def check(folder: Path, tokenizer: tokenizers.CompiledTokenizer, first_file: Path, tokens: int) -> None:
    """The number of tokens and examples, and the first texts' ids as TensorFlow reads them."""
    manifest = outputs.manifest(folder)
    found = manifest["runs"][0]["tokens"]["train"], manifest["splits"]["train"]["examples"]
    if found != (tokens, -(-tokens // 1024)):
        raise BenchError(f"The tokenizer gives {tokens:,} tokens, and the dataset's tokens and examples are {found}.")
    wanted = np.concatenate([[*each.ids, END] for each in tokenizer.encode_batch(texts_of(first_file)[:CHECKED_TEXTS])])
    records = tf.data.TFRecordDataset(list(map(str, outputs.shards(folder)["train"])), "GZIP")
    batch = next(iter(records.batch(len(wanted) // 1024 + 1)))
    written = tf.io.parse_example(batch, {"inputs": tf.io.FixedLenFeature([1024], tf.int64)})["inputs"].numpy()
    if not np.array_equal(written.ravel()[: len(wanted)], wanted):
        raise BenchError("The packed ids differ from the tokenizer's.")
