import os
import random

import pytest

from shardmill.kernels.files import read_files, statuses_of
from shardmill.storage.local import LocalStore


@pytest.fixture
def paths(tmp_path):
    """Files of many sizes, with odd names and times, among things that are no files."""
    choose = random.Random(0)
    names = ["a b", "é", os.fsdecode(b"\xff") if os.uname().sysname == "Linux" else "b", *map(str, range(30))]
    for name in names:
        (tmp_path / name).write_bytes(choose.randbytes(choose.choice([0, 1, 7, 5000, 300_000])))
        os.utime(tmp_path / name, ns=(0, choose.choice([-(10**17), -1, 0, 10**18 + 1, 10**19])))
    (tmp_path / "folder").mkdir()
    os.mkfifo(tmp_path / "pipe")
    links = {"link": "a b", "broken": "nothing", "loop": "loop", "to folder": "folder"}
    for name, target in links.items():
        (tmp_path / name).symlink_to(target)
    others = ["folder", "pipe", "nothing", "1/below", "x" * 5000]
    return ["", *(f"{tmp_path}/{name}" for name in (*names, *links, *others))]


def test_many_statuses_are_those_of_each_path_alone(paths):
    assert LocalStore().stat_many(paths) == list(map(LocalStore().stat, paths))
    assert statuses_of(paths).are_links.tolist() == list(map(os.path.islink, paths))


@pytest.mark.parametrize("wrong_by", [0, 1, -1])
def test_a_file_is_whole_only_with_the_size_that_is_given(paths, wrong_by):
    sizes = [max(0, os.path.getsize(path) + wrong_by) if os.path.isfile(path) else 1 for path in paths]
    contents, are_whole = read_files(paths, sizes)
    for path, size, content, is_whole in zip(paths, sizes, contents, are_whole, strict=True):
        assert is_whole == (os.path.isfile(path) and os.path.getsize(path) == size)
        assert not is_whole or content == LocalStore().read(path)


def test_no_paths_give_nothing_and_a_zero_byte_cannot_split_a_path():
    assert len(statuses_of([]).sizes) == len(read_files([], [])[0]) == 0
    with pytest.raises(ValueError, match="null byte"):
        read_files(["a\0b"], [0])
