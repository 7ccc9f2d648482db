"""Randomly damaged files give rows or a `DataError`, and nothing else. `FUZZ_SECONDS` runs each kind for that long."""

import itertools
import os
import random
import struct
import time
from contextlib import suppress

import pytest

from shardmill.errors import DataError
from shardmill.kernels.crc import crc32c
from tests.shardmill.formats.random_tables import random_rows, table_of
from tests.shardmill.formats.typed_support import arrow_bytes, avro_bytes, batches, example, sequence_example, tar_bytes

AVRO_FIELDS = {
    "u": ["null", "long", "string", {"type": "enum", "name": "E", "symbols": ["a", "b"]}],
    "m": {"type": "map", "values": {"type": "array", "items": ["null", "float"]}},
    "d": {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2},
    "f": {"type": "fixed", "name": "F", "size": 2},
    "b": "boolean",
}
AVRO_ROWS = [
    {"u": u, "m": {"k": [None, 0.5]}, "d": b"\xff\1", "f": b"ab", "b": True} for u in (None, -(2**40), "é") * 15
]


def changed(data, rng):
    data = bytearray(data)
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(data) + 1)
        new = rng.choice([rng.randbytes(1), rng.randbytes(1), b"\0", b"\xff" * 9, data[at // 2 : at // 2 + 9]])
        data[at : at + rng.choice([len(new), len(new), len(new), 0, 5])] = new
    return bytes(data)


def framed(record):
    def checked(data):
        crc = crc32c(data)
        return data + struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32)

    return checked(struct.pack("<Q", len(record))) + checked(record)


def damaged_files(name, rng):
    if name == "tfrecord":  # the records are changed inside their checksums, or the parser would never see them
        whole = [
            example(n=[1, -1], x=[0.5], s=["a", ""]),
            sequence_example({"n": [2]}, f=[[0.5], None], w=[["a"], ["b"]]),
        ]
        records = [each.SerializeToString(deterministic=True) for each in whole] * 2
        while True:
            data = b"".join(framed(changed(record, rng) if rng.random() < 0.6 else record) for record in records)
            yield changed(data, rng) if rng.random() < 0.2 else data
    table = table_of(random_rows(1, 8))
    files = {
        "avro": [
            avro_bytes(AVRO_FIELDS, AVRO_ROWS, codec=codec, sync_interval=200, sync_marker=b"s" * 16)
            for codec in ("null", "null", "deflate")
        ],
        "arrow": [arrow_bytes(table, is_stream, 3) for is_stream in (False, True)],
        "webdataset": [
            tar_bytes([(f"é{n}.{suffix}", '{"a": [1]}') for n in range(3) for suffix in ("json", "txt")]).rstrip(b"\0")
            + bytes(1526)
        ],
    }
    while True:
        yield changed(rng.choice(files[name]), rng)


@pytest.mark.parametrize("name", ["avro", "tfrecord", "arrow", "webdataset"])
def test_a_damaged_file_gives_rows_or_a_data_error(tmp_path, name):
    seconds = float(os.environ.get("FUZZ_SECONDS", 0))
    rng, end = random.Random(seconds), time.monotonic() + seconds
    files = damaged_files(name, rng)
    for data in (
        itertools.takewhile(lambda _: time.monotonic() < end, files) if seconds else itertools.islice(files, 200)
    ):
        with suppress(DataError):
            for rows in batches(tmp_path, data, name, rng.choice([len(data) // 3 + 1, 1 << 30])):
                for cells in rows.columns.values():
                    cells.validate(full=True)
                    assert len(cells) == len(rows)
