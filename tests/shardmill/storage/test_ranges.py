import io
import random

import pytest

from shardmill.storage import ranges

DATA = random.Random(0).randbytes(3 << 20)


def opened(most):
    sizes = []

    def fetch(start, stop):
        sizes.append(stop - start)
        return DATA[start:stop]

    return ranges.opened(fetch, len(DATA), most), sizes


@pytest.mark.parametrize("most", [0, 100, 1 << 20])
def test_it_acts_as_a_file_in_memory(most):
    rng, (file, _), expected = random.Random(most), opened(most), io.BytesIO(DATA)
    for _ in range(200):
        move = rng.choice([(rng.randrange(len(DATA) + 9), 0), (rng.randrange(70_000), 1), (-rng.randrange(50), 2)])
        assert file.seek(*move) == expected.seek(*move)
        count = rng.choice([0, 1, 10, 9000, 200_000, -1])
        assert (file.read(count), file.tell()) == (expected.read(count), expected.tell())


def test_a_look_is_a_small_request_and_a_pass_is_a_few_large_ones():
    file, sizes = opened(1 << 20)
    while file.read(1000):
        pass
    assert sizes[:4] == [1 << 16, 1 << 18, 1 << 20, 1 << 20] and sum(sizes) == len(DATA)
    file.seek(5)
    file.read(1000)
    assert sizes[-1] == 1 << 16
