"""Shards that are written while their blocks are encoded are those that Write would have made."""

import errno
import random
import threading
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from beam_jobs.cli import main
from beam_jobs.convert import convert
from shardmill.steps import publish, sharding, write
from shardmill.steps.early import shards, turns, waiting
from tests.support.conversions import examples, shard_bytes
from tests.support.conversions import write as write_file
from tests.support.resuming import before_writing, case

ROWS = 3000
NUMBERS = {"features": {"id": "int", "word": "string"}}
FITTED = {"features": {"id": "int", "word": "category"}}


def lines(seed=0):
    chance = random.Random(seed)
    return ["id,word", *(f"{row},w{chance.randrange(10**4)}" for row in range(ROWS))]


@pytest.fixture
def late(monkeypatch):
    """The shards that were joined once all was encoded."""
    paths, real = [], write.join

    def join(job, blocks, path, starts):
        paths.extend([path] * ("/early-" not in path))
        return real(job, blocks, path, starts)

    monkeypatch.setattr(write, "join", join)
    return paths


def as_csv(folder, end="\n"):
    return write_file(folder / "a.csv", "\n".join(lines()) + end)


def as_parquet(folder):
    table = pa.table({"id": range(ROWS), "word": [line.split(",")[1] for line in lines()[1:]]})
    pq.write_table(table, folder / "a.parquet", row_group_size=300)
    return folder / "a.parquet"


@pytest.mark.parametrize(
    ("source", "spec", "options"),
    [
        (as_csv, NUMBERS, {"shards": 3}),
        (lambda folder: as_csv(folder, end=""), NUMBERS, {"shards": 4, "compression": "none"}),
        (as_parquet, NUMBERS, {"shards": 3, "compression": "zlib"}),
        (as_csv, FITTED | {"where": "id % 3 > 0"}, {"shards": 2, "split": "train=0.7,test=0.3"}),
        (as_csv, NUMBERS | {"where": "id % 3 > 0"}, {}),
        (as_csv, FITTED | {"group": {"by": "word", "order_by": "id"}}, {}),
    ],
    ids=["scanned", "no last line end", "parquet", "counted in fitting", "one shard", "groups"],
)
def test_no_shard_is_left_for_the_end_where_the_examples_can_be_foretold(tmp_path, late, source, spec, options):
    dataset = convert(source(tmp_path), tmp_path / "out", spec, chunk_bytes=4000, **options)
    assert not late
    assert len(examples(tmp_path / "out")) == dataset.manifest["splits"]["train"]["examples"] > 1000


def test_shards_of_the_default_size_are_foretold_too(tmp_path, late, monkeypatch):
    monkeypatch.setattr(sharding, "SHARD_BYTES", 40_000)
    convert(as_csv(tmp_path), tmp_path / "out", NUMBERS, chunk_bytes=4000, compression="none")
    assert len(shard_bytes(tmp_path / "out")) > 3 and not late
    assert [each["id"][0] for each in examples(tmp_path / "out")] == list(range(ROWS))


def test_with_no_forecast_a_large_split_is_soon_left_to_the_end(tmp_path, late, monkeypatch):
    monkeypatch.setattr(sharding, "SHARD_BYTES", 40_000)
    moved = []
    monkeypatch.setattr(waiting.WaitingBlocks, "move", lambda *given: moved.append(given))
    monkeypatch.setattr(turns.InTurn, "share_begun", lambda _: 0.1)  # whatever the encoding threads' lead
    convert(as_csv(tmp_path), tmp_path / "out", NUMBERS | {"where": "id > 0"}, chunk_bytes=4000, compression="none")
    assert len(late) == len(shard_bytes(tmp_path / "out")) > 3 and not moved


@pytest.mark.parametrize("seed", range(12))
def test_a_wrong_guess_or_a_lack_of_room_changes_no_byte(tmp_path, monkeypatch, seed):
    chance, rows = random.Random(seed), lines(seed)
    for odd in chance.sample(
        ["", '1,"two\nlines"', "bad,row", "2," + chance.randbytes(9000).hex()], chance.randint(0, 2)
    ):
        rows.insert(chance.choice([len(rows), chance.randrange(9, len(rows))]), odd)
    monkeypatch.setattr(sharding, "SHARD_BYTES", chance.choice([9000, 30_000, 10**6]))
    monkeypatch.setattr(waiting, "BYTES_FOR_A_THREAD", chance.choice([0, 3000, 10**6]))
    monkeypatch.setattr(shards, "REPEATED_BYTES", chance.choice([0, 5000, 10**6]))
    source, spec = write_file(tmp_path / "a.csv", "\n".join(rows) + "\n"), chance.choice([NUMBERS, FITTED])
    options = {"chunk_bytes": 4000, "max_rejects": 1, "shards": chance.choice([None, None, 1, 5])}
    options["split"] = chance.choice([None, "train=0.6,test=0.4"])
    convert(source, tmp_path / "early", spec, beam_args=["--direct_num_workers=3"], **options)
    monkeypatch.setattr(shards, "_is_possible", lambda job: False)
    convert(source, tmp_path / "late", spec, **options)
    for name in [*shard_bytes(tmp_path / "late"), "manifest.json"]:
        assert (tmp_path / "early" / name).read_bytes() == (tmp_path / "late" / name).read_bytes()


def test_a_wrong_guess_takes_little_more_than_twice_the_room(tmp_path, monkeypatch):
    sizes, real = [], publish.publish

    def measured(job, staged):
        sizes.append(sum(path.stat().st_size for path in Path(job.work).rglob("*") if path.is_file()))
        real(job, staged)

    monkeypatch.setattr(publish, "publish", measured)
    monkeypatch.setattr(shards, "REPEATED_BYTES", 10_000)
    source = write_file(tmp_path / "a.csv", "\n".join(lines()) + "\n" * 4)
    convert(source, tmp_path / "out", NUMBERS, chunk_bytes=4000, shards=16, compression="none")
    assert sizes[0] < 2.3 * sum(map(len, shard_bytes(tmp_path / "out").values()))


def test_a_disk_that_fails_under_a_writer_fails_the_run_and_leaves_no_thread(tmp_path, monkeypatch, capsys):
    def fail(_, path):
        if "/early-" in path:
            raise OSError(errno.ENOSPC, "No space left on device", path)

    job = case(tmp_path, "table").settle()
    with monkeypatch.context() as patches:
        before_writing(fail, patches.setattr)
        assert main(job.command) == 1
    assert "No space left" in capsys.readouterr().err
    assert not [each for each in threading.enumerate() if each.name == "shardmill-early"]
    job.check_rerun()


@pytest.mark.parametrize("harm", [None, "flip", "cut", "delete"])
def test_a_later_run_takes_its_blocks_from_the_early_shards_unless_they_are_damaged(
    tmp_path, monkeypatch, capsys, harm
):
    def fail(_, path):
        if "/staged/.shardmill-partial-" in path:  # Publish has begun
            raise OSError(errno.EIO, "Input/output error", path)

    job = case(tmp_path, "table").settle()
    with monkeypatch.context() as patches:
        before_writing(fail, patches.setattr)
        assert main(job.command) == 1
    path = max(job.output.glob(".shardmill-*/staged/early-*"), key=lambda path: path.stat().st_size)
    data = path.read_bytes()
    half = len(data) // 2
    harmed = {None: data, "flip": data[:half] + bytes([data[half] ^ 1]) + data[half + 1 :], "cut": data[:half]}
    path.write_bytes(harmed[harm]) if harm in harmed else path.unlink()
    job.check_rerun()
    said = capsys.readouterr().err
    assert ("is damaged" in said, "3,000 encoded rows" in said) == (bool(harm), not harm)
