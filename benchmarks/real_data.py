"""Write the real workloads: copies of the public flights, as one .csv.gz, as Parquet and as JSON lines."""

import io
import zipfile
from pathlib import Path

import pyarrow as pa
import pyarrow.csv as pacsv
import pyarrow.parquet as pq
from zlib_ng import gzip_ng

COPIES = 30


def _csv(source: Path) -> bytes:
    with zipfile.ZipFile(source / "flights.csv.zip") as archive:
        return archive.read("flights.csv")


def _table(source: Path) -> pa.Table:
    """With the time left as text, so that all three formats hold the same examples."""
    options = pacsv.ConvertOptions(column_types={"time_hour": pa.string()})
    return pacsv.read_csv(io.BytesIO(_csv(source)), convert_options=options)


def _copied(content: bytes, folder: Path, suffix: str, copies: int) -> None:
    for copy in range(copies):
        (folder / f"train_{copy:03d}{suffix}").write_bytes(content)


def gzipped(folder: Path, source: Path, copies: int) -> None:
    header, newline, rows = _csv(source).partition(b"\n")
    with gzip_ng.open(folder / "train.csv.gz", "wb", compresslevel=6) as file:
        for part in [header + newline, *[rows] * copies]:
            file.write(part)


def parquet(folder: Path, source: Path, copies: int) -> None:
    pq.write_table(_table(source), file := io.BytesIO())
    _copied(file.getvalue(), folder, ".parquet", copies)


def json_lines(folder: Path, source: Path, copies: int) -> None:
    frame = _table(source).to_pandas(integer_object_nulls=True)
    _copied(frame.to_json(orient="records", lines=True).encode(), folder, ".jsonl", copies)


WORKLOADS = {"flights_gz": gzipped, "flights_parquet": parquet, "flights_jsonl": json_lines}
