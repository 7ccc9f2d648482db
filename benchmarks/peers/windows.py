"""Windows of each user's events as an expert would cut them by hand: windows.py DATA_DIR OUT_DIR.

It does the job of workloads/events.yaml with all rows in memory. polars parses, counts and sorts on every core. Then
a process for each core copies its windows with NumPy, encodes them with tfx-bsl, and compresses them with ISA-L.
"""

import multiprocessing
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
from converters import CORES, as_lists
from google_crc32c import value as crc32c
from isal import igzip
from tfx_bsl.coders.example_coder import RecordBatchToExamples

WINDOW = 50
BATCH = 4096  # windows encoded at a time, so that their records stay in the cache


def sorted_events(paths):
    """Each event's user and its item's id, by user and then by time."""
    frame = pl.scan_csv(paths, schema={"user": pl.Int32, "ts": pl.UInt32, "item": pl.Categorical}).collect()
    counts = frame["item"].value_counts().with_columns(code=pl.col("item").to_physical())
    codes = counts.sort("count", pl.col("item").cast(pl.String), descending=True)["code"].to_numpy()
    ids = np.zeros(codes.max() + 1, np.int64)
    ids[codes] = np.arange(1, len(codes) + 1)  # 0 is the padding
    key = pl.col("user").cast(pl.Int64) * 2**32 + pl.col("ts")  # one column sorts much faster than two
    frame = frame.select("user", pl.col("item").to_physical(), key=key).sort("key", maintain_order=True)
    return frame["user"].to_numpy(), ids[frame["item"].to_numpy()]


def masked_checksums(items):
    crcs = np.fromiter(map(crc32c, items), np.uint32, len(items))
    return (crcs >> 15 | crcs << 17) + np.uint32(0xA282EAD8)


def as_binary(array):
    offsets = np.arange(0, array.nbytes + 1, array.itemsize, dtype=np.int32)
    return pa.Array.from_buffers(pa.binary(), len(array), [None, pa.py_buffer(offsets), pa.py_buffer(array)])


def framed(records):
    """As converters.py's, but with no Python code for each record."""
    bodies = pa.array(records, pa.binary())
    lengths, places = np.unique(pc.binary_length(bodies).to_numpy().astype("<u8"), return_inverse=True)
    length_checksums = masked_checksums([length.tobytes() for length in lengths])
    parts = as_binary(lengths[places]), as_binary(length_checksums[places]), bodies
    frames = pc.binary_join_element_wise(*parts, as_binary(masked_checksums(records)), b"")
    return frames.buffers()[2][: len(records) * 16 + int(lengths[places].sum())]


def write(users, ids, starts, target):
    histories = np.lib.stride_tricks.sliding_window_view(ids, WINDOW - 1)
    with igzip.open(target, "wb", compresslevel=1) as file:
        for first in range(0, len(starts), BATCH):
            own = starts[first : first + BATCH]
            columns = {
                "user": as_lists(pa.array(users[own].astype(np.int64))),
                "history": as_lists(pa.array(histories[own].ravel()), WINDOW - 1),
                "target": as_lists(pa.array(ids[own + WINDOW - 1])),
            }
            file.write(framed(RecordBatchToExamples(pa.record_batch(columns))))


def main(data, out):
    out.mkdir(parents=True, exist_ok=True)
    users, ids = sorted_events(sorted(data.glob("*.csv")))
    starts = np.flatnonzero(users[: 1 - WINDOW] == users[WINDOW - 1 :])
    fork = multiprocessing.get_context("fork")  # the workers share the arrays, and don't call polars
    workers = [
        fork.Process(target=write, args=(users, ids, own, out / f"train-{number:03d}.gz"))
        for number, own in enumerate(np.array_split(starts, CORES))
    ]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    sys.exit(any(worker.exitcode for worker in workers))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
