import os
import random
import stat
import subprocess
import sys
import tarfile
import tempfile
import warnings
import zipfile

import pytest

from shardmill import limits, storage
from shardmill.errors import DataError
from tests.support.archives import packed
from tests.support.conversions import write

KINDS = ["a.zip", "A.ZIP", "a.tar", "a.tar.gz", "a.tgz", "a.tar.bz2", "a.tar.xz", "a.tar.zst"]
LARGE = b"".join(b"%d,some words\n" % number for number in range(80_000))


def everything(archive):
    files = list(storage.as_folder(str(archive)).walk(str(archive), lambda folder: True))
    paths = [file.path for file in files]
    contents = storage.read_many(paths, [file.size for file in files]).to_pylist()
    return {path.removeprefix(f"{archive}/"): content for path, content in zip(paths, contents, strict=True)}


@pytest.mark.parametrize(
    ("name", "method"),
    [(name, zipfile.ZIP_DEFLATED) for name in KINDS]
    + [("a.zip", method) for method in (zipfile.ZIP_STORED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)],
)
def test_every_range_of_every_member_is_what_was_packed(tmp_path, name, method):
    rng = random.Random(1)
    files = {f"é {n % 3}/{n}.bin": rng.randbytes(rng.choice([0, 1, 700, 9000])) for n in range(20)}
    files |= {"large.csv": LARGE, "zeros": bytes(3 << 20)}
    archive = packed(tmp_path / name, files, method)
    assert everything(archive) == files
    for member, content in files.items():
        start = rng.randrange(len(content) + 1)
        assert storage.read(f"{archive}/{member}", start, start + 500) == content[start : start + 500]
        with storage.store(f"{archive}/{member}").open_read(f"{archive}/{member}") as file:
            file.seek(start)
            assert file.read() == content[start:]
    assert storage.stat(f"{archive}/none") is None
    assert sorted(storage.as_folder(str(archive)).children(str(archive)))[:3] == ["large.csv", "zeros", "é 0"]


def test_a_folder_with_an_archives_name_is_a_folder(tmp_path):
    path = write(tmp_path / "a.zip" / "b.csv", "x")
    assert storage.read_many([str(path)], [1]).to_pylist() == [b"x"]


@pytest.mark.parametrize("name", ["a.zip", "a.tar"])
def test_names_are_only_names(tmp_path, name):
    outside = tmp_path / "outside.csv"
    assert everything(packed(tmp_path / name, {str(outside): "1", "./a\\b.csv": "2"})) == {
        str(outside)[1:]: b"1",
        "a/b.csv": b"2",
    }
    for number, bad in enumerate(["../outside.csv", "a/../../outside.csv", "..\\outside.csv"]):
        with pytest.raises(DataError, match="which is no name of a file inside it"):
            everything(packed(tmp_path / f"{number}{name}", {bad: "1"}))
    assert not outside.exists()


@pytest.mark.parametrize("name", ["a.zip", "a.tar"])
def test_a_name_that_is_there_twice_is_refused(tmp_path, name):
    with warnings.catch_warnings(action="ignore"), pytest.raises(DataError, match="a.csv is in the archive twice"):
        everything(packed(tmp_path / name, {"a.csv": "1", "./a.csv": "2"}))


def test_links_lead_only_to_other_members(tmp_path):
    secret = write(tmp_path / "secret", "no")
    with tarfile.open(packed(tmp_path / "a.tar", {"d/a": "yes"}), "a") as archive:
        for name, kind, target in [("hard", b"1", "d/a"), ("e/soft", b"2", "../d/a"), ("out", b"2", str(secret))]:
            entry = tarfile.TarInfo(name)
            entry.type, entry.linkname = kind, target
            archive.addfile(entry)
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        entry = zipfile.ZipInfo("out")
        entry.external_attr = (stat.S_IFLNK | 0o777) << 16
        archive.writestr(entry, str(secret))
    assert [storage.read(f"{tmp_path}/a.tar/{name}") for name in ("hard", "e/soft")] == [b"yes", b"yes"]
    for name in ("a.tar", "a.zip"):
        with pytest.raises(DataError, match="out is a link"):
            storage.read(f"{tmp_path}/{name}/out")


@pytest.mark.parametrize("name", ["a.zip", "a.tar", "a.tar.gz", "a.tar.bz2", "a.tar.xz", "a.tar.zst"])
def test_a_cut_or_changed_archive_gives_an_error_or_the_right_bytes(tmp_path, name):
    rng = random.Random(2)
    files = {f"{n}.csv": rng.randbytes(300).hex().encode() for n in range(4)}
    whole = packed(tmp_path / name, files).read_bytes()
    trials = [whole[:stop] for stop in (0, 1, 512, 1536, 3072, *rng.sample(range(len(whole)), 20))]
    for at in rng.sample(range(len(whole)), 100) if name not in ("a.tar", "a.tar.zst") else ():  # these have no CRC
        trials.append(whole[:at] + bytes([whole[at] ^ 1 << rng.randrange(8)]) + whole[at + 1 :])
    refused = 0
    for number, content in enumerate(trials):
        try:
            assert everything(write(tmp_path / f"{number}{name}", content)) == files
        except DataError as error:
            assert f"{number}{name}" in str(error)
            refused += 1
    assert refused > len(trials) // 3


def test_a_damaged_header_is_not_the_end_of_a_tar_and_joined_tars_are_read_whole(tmp_path):
    first, second = (packed(tmp_path / f"{name}.tar", {name: "1", name * 2: "2"}).read_bytes() for name in "ab")
    assert list(everything(write(tmp_path / "joined.tar", first + second))) == ["a", "aa", "b", "bb"]
    with pytest.raises(DataError, match="truncated or damaged"):
        everything(write(tmp_path / "bad.tar", first[:1024] + b"x" + first[1025:]))


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_a_large_members_checksum_is_tested_before_its_ranges_are_read(tmp_path, method):
    content = bytearray(packed(tmp_path / "a.zip", {"a.csv": LARGE}, method).read_bytes())
    content[len(content) // 2] ^= 1
    member = f"{write(tmp_path / 'b.zip', bytes(content))}/a.csv"
    with storage.unpacking_folder(str(tmp_path / "scratch")).filling(), pytest.raises(DataError, match="is damaged"):
        storage.prepare([member])


def test_an_encrypted_member_is_refused(tmp_path):
    content = bytearray(packed(tmp_path / "a.zip", {"a.csv": "1"}).read_bytes())
    content[content.index(b"PK\1\2") + 8] |= 1
    with pytest.raises(DataError, match="a.csv is encrypted"):
        everything(write(tmp_path / "b.zip", bytes(content)))


def test_utf8_names_are_read_though_the_zip_does_not_say_so(tmp_path):
    content = packed(tmp_path / "a.zip", {"caf__/a": "1"}).read_bytes()
    assert list(everything(write(tmp_path / "mac.zip", content.replace(b"caf__", "café".encode())))) == ["café/a"]
    assert list(everything(write(tmp_path / "dos.zip", content.replace(b"caf__", b"caf\x82s")))) == ["cafés/a"]


@pytest.mark.parametrize("name", ["a.zip", "a.tar.gz"])
def test_an_archive_may_not_expand_past_the_limit(tmp_path, monkeypatch, name):
    monkeypatch.setattr(limits, "ARCHIVE_BYTES", 1 << 20)
    assert everything(packed(tmp_path / name, {"a": LARGE}))
    with pytest.raises(DataError, match="expands past the limit"):
        everything(packed(tmp_path / f"b{name}", {"a": bytes(8 << 20)}))


def test_archives_may_lie_three_deep(tmp_path):
    content = b"rows"
    for name in ("x", "d.zip", "c.tgz", "b.zip"):
        content = packed(tmp_path / ("c.tgz" if name == "d.zip" else "t.zip"), {name: content}).read_bytes()
    write(tmp_path / "b.zip", everything(write(tmp_path / "a.zip", content))["b.zip"])
    assert storage.read(f"{tmp_path}/b.zip/c.tgz/d.zip/x") == b"rows"
    with pytest.raises(DataError, match="limit of 3"):
        storage.read(f"{tmp_path}/a.zip/b.zip/c.tgz/d.zip/x")


def test_a_compressed_tar_is_unpacked_once_into_scratch_where_a_worker_finds_it(tmp_path, monkeypatch):
    files = {f"{number}.txt": str(number).encode() for number in range(300)}
    archive, scratch = packed(tmp_path / "a.tar.gz", files), str(tmp_path / "scratch")
    with storage.unpacking_folder(scratch).filling():
        assert everything(archive) == files
    assert all(name.startswith("unpacked-") for name in os.listdir(scratch))

    times = archive.stat()
    os.utime(write(archive, b"\x1f\x8b".ljust(times.st_size)), ns=(times.st_atime_ns, times.st_mtime_ns))
    storage.archives.store._members_of.cache_clear()
    monkeypatch.setattr(tempfile, "TemporaryFile", None)
    held = storage.unpacking_folder(scratch)
    assert held and everything(archive) == files


def test_nothing_is_written_into_an_archive(tmp_path):
    with pytest.raises(OSError, match="inside an archive"):
        storage.write(f"{packed(tmp_path / 'a.zip', {'a': '1'})}/b", b"")


READ_BY_THREADS = """
import sys
from concurrent.futures import ThreadPoolExecutor
from shardmill import storage

sys.setswitchinterval(1e-5)
with ThreadPoolExecutor(8) as pool:
    print(*pool.map(lambda path: storage.read(path, 0, 1).decode(), sys.argv[1:]), sep="")
"""


@pytest.mark.parametrize(("outer", "inner", "size"), [("a.zip", "b.tar", 1), ("a.tgz", "b.zip", (1 << 20) + 1)])
def test_threads_that_list_and_read_nested_archives_do_not_deadlock(tmp_path, outer, inner, size):
    content = packed(tmp_path / inner, dict.fromkeys("xyz", b"." * size)).read_bytes()
    archive = packed(tmp_path / outer, {f"{number}{inner}": content for number in range(20)})
    paths = [f"{archive}/{number}{inner}/{name}" for number in range(20) for name in "xyz"]
    random.Random(0).shuffle(paths)
    # In a process of its own, since a deadlock would hold this one's locks for good.
    assert subprocess.check_output([sys.executable, "-c", READ_BY_THREADS, *paths], timeout=30).strip() == b"." * 60
