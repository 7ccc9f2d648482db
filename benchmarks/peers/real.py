"""The real workloads as an expert would convert them by hand: real.py DATA_DIR OUT_DIR.

It is the `polars` peer of converters.py with a feature for each column. polars infers the types from the first rows
alone. The one .csv.gz is inflated by ISA-L, and its parts are dealt to a process for each core.
"""

import multiprocessing
import os
import sys
from pathlib import Path

from converters import CORES, as_lists, framed

BATCH = 8192  # rows encoded at a time, so that their records stay in the cache
PART_BYTES = 16 << 20


def frame_of(part):
    import polars as pl

    if isinstance(part, bytes):
        return pl.read_csv(part, null_values="NA").with_columns(pl.col(pl.String).fill_null("NA"))
    return pl.read_parquet(part) if part.suffix == ".parquet" else pl.read_ndjson(part)


def examples(frame):
    import polars as pl
    import pyarrow as pa
    from tfx_bsl.coders.example_coder import RecordBatchToExamples

    columns = {each.name: (each.cast(pl.Binary) if each.dtype == pl.String else each).to_arrow() for each in frame}
    return RecordBatchToExamples(pa.record_batch({name: as_lists(cells) for name, cells in columns.items()}))


def with_gaps(frame):
    """By row number, the records that lack a feature, which tfx-bsl's encoder can't leave out of single rows."""
    import polars as pl

    lacking = frame.with_row_index().filter(pl.any_horizontal(pl.all().is_null()))
    found = {}
    for _, alike in lacking.group_by(pl.exclude("index").is_null()):
        present = alike.select(name for name in frame.columns if not alike[name].null_count())
        found.update(zip(alike["index"], examples(present), strict=True))
    return found


def write(task):
    os.environ["POLARS_MAX_THREADS"] = "1"
    from isal import igzip

    part, target = task
    frame = frame_of(part)
    mended = sorted(with_gaps(frame).items(), reverse=True)
    with igzip.open(target, "wb", compresslevel=1) as file:
        for first in range(0, len(frame), BATCH):
            records = examples(frame.slice(first, BATCH).fill_null(0))
            while mended and mended[-1][0] < first + BATCH:
                row, record = mended.pop()
                records[row - first] = record
            file.write(framed(records))


def parts_of(path):
    if path.suffix != ".gz":
        yield path
        return
    from isal import igzip

    with igzip.open(path) as file:
        header = file.readline()
        while rows := file.read(PART_BYTES):
            yield b"".join([header, rows, file.readline()])


def main(data, out):
    out.mkdir(parents=True, exist_ok=True)
    parts = (part for path in sorted(data.iterdir()) for part in parts_of(path))
    with multiprocessing.Pool(CORES) as pool:
        list(pool.imap(write, ((part, out / f"train-{number:05d}.gz") for number, part in enumerate(parts))))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
