"""The same command goes on from a stopped run's work, and never from work that is stale or damaged."""

import errno
import os
import re
import shutil
import signal
from collections import Counter
from contextlib import contextmanager

import pytest

from beam_jobs.cli import main
from shardmill.operators.join import reading
from shardmill.scratch import partitions
from shardmill.steps import analyze, encode, read
from shardmill.steps.resuming import identity
from tests.support import resuming
from tests.support.conversions import write
from tests.support.detection import picture
from tests.support.forked import Command
from tests.support.resuming import Case, before_writing, case
from tests.support.scenarios import hidden_in

NAMELESS = "[0-9a-f]" * 32


@contextmanager
def failing(is_due):
    """The disk fails from the first file for which `is_due(number, path)`. Gives the paths that were written."""
    paths, has_failed = [], []

    def fail(number, path):
        if has_failed or is_due(number, path):
            has_failed.append(True)
            raise OSError(errno.EIO, "Input/output error", path)
        paths.append(path)

    with pytest.MonkeyPatch.context() as patches:
        before_writing(fail, patches.setattr)
        yield paths


def is_shard(_, path):
    """Or else, where all were written early, the first file that Publish stages."""
    return bool(re.search(r"/staged/([0-9a-f]{32}|\.shardmill-partial-.*)\Z", path))


def stop(job, is_due=is_shard):
    with failing(is_due):
        assert main(job.command) == 1


def after_records(count):
    seen = []
    return lambda _, path: "/Record/" in path and (seen.append(path) or len(seen) > count)


@pytest.fixture
def calls(monkeypatch):
    """How often the steps that take time are called."""
    counts = Counter()

    def count(owner, name):
        real = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *given, **more: counts.update([name]) or real(*given, **more))

    for owner, name in ((read, "_from_pieces"), (analyze.Analyzer, "add"), (encode, "_encoded"), (encode, "cut")):
        count(owner, name)
    return counts


@pytest.mark.parametrize(
    "kind", ["table append", "shaped shuffle", "group gzip append", "packed shuffle", "past append"]
)
def test_a_run_that_is_stopped_again_and_again_ends_with_the_same_bytes(tmp_path, monkeypatch, capsys, kind):
    monkeypatch.setattr(partitions, "PARTITION_BYTES", 30_000)
    monkeypatch.setattr(reading, "TABLE_BYTES", 1000)  # so the joined table is shuffled
    job = case(tmp_path, kind, *["--scratch", tmp_path / "scratch"] * ("gzip" in kind))
    with failing(lambda *_: False) as paths:
        job.settle()
    files = [is_shard(0, path) for path in paths].index(True)
    for part in (0.3, 0.6):
        stop(job, lambda number, path, part=part: number >= part * files or is_shard(number, path))
    is_later = after_records(1)
    stop(job, lambda number, path: is_later(number, path) or is_shard(number, path))
    capsys.readouterr()
    job.check_rerun()
    assert re.search(r"Reusing .* finished steps, and .* encoded rows\.\n", capsys.readouterr().err)
    assert not (tmp_path / "scratch").exists() or not os.listdir(tmp_path / "scratch")


@pytest.mark.parametrize("kind", ["table", "table gzip", "group"])
def test_only_what_is_left_is_done_again(tmp_path, calls, kind):
    job = case(tmp_path, kind, "--direct_num_workers=1").settle()
    whole = calls.copy()
    stop(job, after_records(4))
    calls.clear()
    job.check_rerun()
    left = whole["_encoded"] - 4
    assert 0 < left == calls["_encoded"] and not calls["add"]
    assert calls["_from_pieces"] <= (0 if "gzip" in kind else left + 1)  # the batches of a compressed file are cached


def test_finished_passes_are_left_out(tmp_path, calls):
    stop(job := case(tmp_path, "shaped").settle(), lambda _, path: "/vocabularies/" in path)
    (first,) = job.output.iterdir()
    assert list(first.glob(NAMELESS))
    stop(job, lambda _, path: "/vocabularies/" in path)
    assert not list(first.glob(NAMELESS))  # cached batches, which would take their room twice
    calls.clear()
    job.check_rerun()
    assert calls["_from_pieces"] == calls["add"] == calls["_encoded"]


@pytest.mark.parametrize("kind", ["table shuffle", "group"])
def test_a_run_that_failed_at_its_shards_says_so_and_encodes_nothing_again(tmp_path, capsys, calls, kind):
    job = case(tmp_path, kind).settle()
    stop(job)
    (work,) = job.output.iterdir()
    size = sum(path.stat().st_size for path in work.rglob("*") if path.is_file())
    said = re.search(rf"The finished work, (\S+)kB, waits in {work}\.\n.*--restart", capsys.readouterr().err)
    assert float(said[1]) == pytest.approx(size / 1000, 0.01)
    calls.clear()
    job.check_rerun()
    assert not calls and "all encoded rows" in capsys.readouterr().err


def _rewrite_keeping_size_and_time(job, _):
    before = (data := job.output.parent / "in" / "rows.csv").stat()
    write(data, data.read_text().replace("w1", "w2"))
    os.utime(data, ns=(before.st_atime_ns, before.st_mtime_ns))


CHANGES = {
    "bytes": _rewrite_keeping_size_and_time,
    "files": lambda job, _: write(job.output.parent / "in" / "more.csv", resuming.table(9)),
    "spec": lambda job, _: job.command.append("--split=train=0.5,test=0.5"),
    "version": lambda _, patches: patches.setattr(identity, "version", lambda: "another"),
}


@pytest.mark.parametrize("change", CHANGES)
def test_nothing_is_reused_after_a_change(tmp_path, monkeypatch, capsys, change):
    stop(job := case(tmp_path, "table"))
    shutil.move(job.output, tmp_path / "stopped")
    CHANGES[change](job, monkeypatch)
    job.settle()
    shutil.move(tmp_path / "stopped", job.output)
    job.check_rerun()
    said = capsys.readouterr().err
    assert "is discarded, since" in said and "Reusing" not in said


@pytest.mark.parametrize("change", ["table", "named file", "missing file", None])
def test_a_joined_table_and_the_files_that_cells_name_are_inputs_too(tmp_path, capsys, change):
    data = write(tmp_path / "in" / "rows.csv", "key,path\n" + "".join(f"{n % 2},{n % 3}.bin\n" for n in range(60)))
    files = [write(tmp_path / "in" / f"{number}.bin", "old") for number in range(2)]
    table = write(tmp_path / "table.csv", "key,name\n0,a\n1,b\n")
    spec = "join: [{files: table.csv, key: key}]\nfeatures: {name: category, path: file}\nmax_rejects: 30"
    command = ["convert", data, "--spec", write(tmp_path / "spec.yaml", spec), "--chunk-bytes=200", "-o"]
    stop(job := Case([*map(str, command), str(tmp_path / "out")], tmp_path / "out", tmp_path / "none"))
    shutil.move(job.output, tmp_path / "stopped")
    if change:
        changed = {"table": table, "named file": files[0], "missing file": tmp_path / "in" / "2.bin"}[change]
        write(changed, "key,name\n0,c\n1,b\n")
    job.settle()
    shutil.move(tmp_path / "stopped", job.output)
    job.check_rerun()
    assert ("Reusing" in capsys.readouterr().err) == (change is None)


@pytest.mark.parametrize(
    ("kind", "piece"),
    [
        ("table", NAMELESS),
        ("table", "checkpoints/*/*"),
        ("table", "staged/vocabularies/*"),
        ("shaped", "verdicts-*"),
        ("group shuffle", NAMELESS),
    ],
    ids=lambda text: text[:16],
)
def test_damaged_and_missing_pieces_are_made_again(tmp_path, capsys, kind, piece):
    stop(job := case(tmp_path, kind).settle())
    pieces = sorted(job.output.glob(f".shardmill-*/{piece}"), key=lambda path: -path.stat().st_size)
    for number, path in enumerate(pieces[: 1 + len(pieces) * 3 // 4]):
        data = bytearray(path.read_bytes())
        data[len(data) // 2] ^= 1
        path.unlink() if number % 3 == 2 else path.write_bytes(data)
    job.check_rerun()
    assert "is damaged" in capsys.readouterr().err


def test_the_work_outlasts_a_mistyped_command_and_a_preview_but_not_a_restart(tmp_path, capsys):
    stop(job := case(tmp_path, "table").settle())
    waiting = hidden_in(job.output)
    assert main([*job.command, "--text=wrod"]) == 2 and main([*job.command, "--dry-run", "--restart"]) == 0
    assert hidden_in(job.output) == waiting
    job.check_rerun("--restart")
    assert "Reusing" not in capsys.readouterr().err


def test_a_run_that_fails_for_its_data_keeps_nothing(tmp_path, capsys):
    job = case(tmp_path, "table", "--max-rejects=20")
    assert main(job.command) == 1
    assert not job.output.exists() and "waits" not in capsys.readouterr().err


def test_another_output_that_shares_the_scratch_folder_leaves_the_work_alone(tmp_path, capsys):
    stop(job := case(tmp_path, "table", "--scratch", tmp_path / "scratch").settle())
    assert main([*job.command, "-o", str(tmp_path / "other")]) == 0
    job.check_rerun()
    assert "Reusing" in capsys.readouterr().err


def test_a_killed_run_is_gone_on_from(tmp_path, capsys):
    job = case(tmp_path, "table").settle()
    assert Command(*job.command, prepare=(resuming.die_at_file, 22)).finish()[0] == -signal.SIGKILL
    job.check_rerun()
    assert "encoded rows" in capsys.readouterr().err


def test_what_a_yolo_folder_says_of_its_lines_is_an_input_too(tmp_path, capsys):
    for number in range(3):
        write(tmp_path / "in" / "images" / f"{number}.jpg", picture(colour=(number, 0, 0)))
        write(tmp_path / "in" / "labels" / f"{number}.txt", "0 0.5 0.5 0.2 0.2 0.9 0.9\n")
    settings = write(tmp_path / "in" / "data.yaml", "names: [cat]\n")
    command = ["convert", str(tmp_path / "in"), "--chunk-bytes=200", "-o", str(tmp_path / "out")]
    stop(job := Case(command, tmp_path / "out", tmp_path / "none"))
    shutil.move(job.output, tmp_path / "stopped")
    write(settings, "names: [cat]\nkpt_shape: [1, 2]\n")
    job.settle()
    shutil.move(tmp_path / "stopped", job.output)
    job.check_rerun()
    assert "is discarded, since" in capsys.readouterr().err
