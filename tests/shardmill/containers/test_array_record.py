"""Held to Google's `array_record` package, in both directions."""

import random

import numpy as np
import pytest
from array_record.python.array_record_data_source import ArrayRecordDataSource
from array_record.python.array_record_module import ArrayRecordReader, ArrayRecordWriter

from shardmill.containers.array_record import ArrayRecord
from shardmill.containers.array_record_file import ArrayRecordFile, read_index
from shardmill.errors import DataError
from shardmill.kernels.decode import Records
from shardmill.kernels.encode import unframed
from shardmill.kernels.riegeli import framed


def some_records(seed, count=None):
    """Empty, short, compressible, incompressible, and longer than the distance between two markers."""
    chance = random.Random(seed)
    sizes = [chance.choice([0, 40, 300, 5000, 5000, 140_000]) for _ in range(count or chance.randrange(40))]
    return [
        (chance.randbytes(size) if chance.random() < 0.4 else b"abc" * size)[: chance.randint(0, size)]
        for size in sizes
    ]


def written(path, records, compression="zstd", cuts=()):
    container, bounds = ArrayRecord(compression), [0, *cuts, len(records)]
    blocks = [records[start:stop] for start, stop in zip(bounds, bounds[1:], strict=False) if stop > start]
    path.write_bytes(b"".join(container.join(container.pack(framed(Records.of(block))) for block in blocks)))
    return str(path)


def written_by_google(path, records, options):
    writer = ArrayRecordWriter(str(path), options)
    for record in records:
        writer.write(record)
    writer.close()
    return str(path)


def read(path, **part):
    return [record for block in ArrayRecordFile(path, **part) for record in block.to_objects()]


def read_by_google(path):
    reader = ArrayRecordReader(path)
    assert reader.ok()
    records = reader.read_all()
    assert reader.num_records() == len(records)
    reader.close()
    return records


@pytest.mark.parametrize("compression", ["zstd", "none"])
def test_the_package_reads_what_is_written_and_the_bytes_do_not_depend_on_blocks(tmp_path, compression):
    for seed in range(25):
        records = some_records(seed) if seed else []
        path = written(tmp_path / "a", records, compression)
        assert read_by_google(path) == read(path) == records
        written(tmp_path / "b", records, compression, cuts=[len(records) // 3, len(records) // 2])
        assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


def test_a_chunk_or_the_index_may_end_at_any_distance_from_a_marker(tmp_path):
    for size in range(65536 - 330, 65536 - 60):
        records = [b"x" * size, b"next"]
        path = written(tmp_path / "a", records, "none")
        assert read_by_google(path) == read(path) == records


def test_uncompressed_records_lie_as_the_package_puts_them(tmp_path):
    records = some_records(1, 60)
    ours = written(tmp_path / "ours", records, "none")
    theirs = written_by_google(tmp_path / "theirs", records, "group_size:1,uncompressed")
    end = read_index(ours).positions[-1]
    assert (tmp_path / "ours").read_bytes()[:end] == (tmp_path / "theirs").read_bytes()[:end]
    assert read_index(theirs).positions.tolist() == read_index(ours).positions.tolist()


def test_grain_finds_the_group_size_that_it_asks_for(tmp_path, caplog):
    records = some_records(2, 30)
    with ArrayRecordDataSource([written(tmp_path / "a", records)]) as source:
        assert [source[index] for index in (29, 0, 7)] == [records[29], records[0], records[7]]
    assert "group size" not in caplog.text
    assert (tmp_path / "a").stat().st_size < len(b"".join(records))


@pytest.mark.parametrize(
    "options",
    [
        "group_size:1",
        "",
        "group_size:7,brotli",
        "group_size:3,snappy",
        "group_size:5,uncompressed,pad_to_block_boundary",
    ],
)
def test_files_of_the_package_are_read(tmp_path, options):
    records = some_records(3, 50) + [b""] * 200_000 * (options == "")  # so many that their chunk is padded
    assert read(written_by_google(tmp_path / "a", records, options)) == records


def test_a_file_is_read_in_parts_between_its_chunks(tmp_path):
    records = some_records(4, 30)
    path = written_by_google(tmp_path / "a", records, "group_size:4")
    positions, firsts = read_index(path)
    assert (
        read(path, start=int(positions[2]), stop=int(positions[5])) == records[firsts[2] : firsts[5]] == records[8:20]
    )


def test_a_transposed_file_is_refused_by_name(tmp_path):
    with pytest.raises(DataError, match="can't be read at record 1: it was written with `transpose`"):
        read(written_by_google(tmp_path / "a", [b"\x08\x01"] * 3, "transpose"))


def test_a_block_gives_its_frames_back_to_be_cut():
    records, container = some_records(5, 20), ArrayRecord("zstd")
    frames = framed(Records.of(records))
    assert unframed(container.unpack(bytes(container.pack(frames).data), 20)) == records


def test_any_changed_byte_and_any_cut_is_found(tmp_path):
    path = tmp_path / "a"
    whole = np.fromfile(written(path, some_records(6, 25)), np.uint8)
    chance = random.Random(0)
    for place in [0, 30, 64, 65536, 65536 + 10, len(whole) - 1, *(chance.randrange(len(whole)) for _ in range(150))]:
        changed = whole.copy()
        changed[place] ^= 1 << chance.randrange(8)
        changed.tofile(path)
        with pytest.raises(DataError, match="damaged"):
            read(str(path))
    for size in (0, 100, 65536, len(whole) - 65536, len(whole) - 1):
        whole[:size].tofile(path)
        with pytest.raises(DataError, match="cut short"):
            read(str(path))
