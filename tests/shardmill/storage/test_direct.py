import errno
import random
import resource
from itertools import pairwise

import numpy as np
import pytest

from shardmill import storage
from shardmill.storage import direct


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(direct, "_PIECE_BYTES", 8192)


@pytest.mark.parametrize("size", [0, 1, 4096, 8191, 8192, 8193, 16384, 100_001])
def test_a_file_is_its_parts_wherever_they_end(size, tmp_path):
    chance = random.Random(size)
    data = chance.randbytes(size)
    cuts = sorted([0, 0, size, *(chance.randint(0, size) for _ in range(5))])
    parts = [data[start:stop] for start, stop in pairwise(cuts)]
    storage.write_large(str(tmp_path / "file"), [*parts[:3], *(np.frombuffer(each, np.uint8) for each in parts[3:])])
    assert (tmp_path / "file").read_bytes() == data


def test_each_part_is_in_the_file_before_the_next_is_taken(tmp_path):
    chance, path = random.Random(0), tmp_path / "file"

    def parts():
        data = b""
        for size in (10, 4086, 1, 9000, 0, 20_000):
            yield (part := chance.randbytes(size))
            data += part
            assert path.read_bytes().startswith(data)

    storage.write_large(str(path), parts())
    assert path.stat().st_size == 33_097


def test_a_limit_between_two_pages_is_told_as_a_limit(tmp_path):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10_001, before[1]))
    try:
        with pytest.raises(OSError) as raised:
            storage.write_large(str(tmp_path / "file"), [bytes(50_000)])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert (raised.value.errno, raised.value.filename) == (errno.EFBIG, str(tmp_path / "file"))
