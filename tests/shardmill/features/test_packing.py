import random

import numpy as np
import pytest

from shardmill.features import packing
from shardmill.kernels.packing import fill_bins
from shardmill.kernels.strings import offsets_of
from shardmill.spec.model import Pack
from tests.packing_support import first_fit_decreasing, packed_plainly


def random_lengths(chance, length):
    most = chance.choice([1, 3, length, 5 * length])
    return [
        chance.choice([length, chance.randint(1, most), chance.randint(1, most)]) for _ in range(chance.randint(1, 60))
    ]


@pytest.mark.parametrize("overflow", ["split", "whole"])
def test_examples_equal_those_of_plain_python_wherever_a_stretch_ends(overflow):
    for seed in range(300):
        chance = random.Random(seed)
        pack = Pack(chance.choice([1, 2, 7, 16]), overflow)
        offsets, size = offsets_of(np.array(random_lengths(chance, pack.length))), pack.length * chance.randint(1, 20)
        tokens, found = np.arange(1, offsets[-1] + 1), []
        for start in range(0, len(tokens), size):
            starts, sizes = packing.pieces(offsets, start, min(start + size, len(tokens)), pack)
            if len(starts):
                features, count = packing.packed(
                    {"ids": packing.Column(tokens[starts[0] :], 1)}, starts - starts[0], sizes, pack
                )
                found += [
                    {name: each.data.reshape(count, -1)[row].tolist() for name, each in features.items()}
                    for row in range(count)
                ]
        rows = [{"ids": row.tolist()} for row in np.split(tokens, offsets[1:-1])]
        assert found == packed_plainly(rows, pack.length, overflow, size), seed


def test_bins_are_those_of_first_fit_decreasing():
    for seed in range(200):
        chance = random.Random(seed)
        sizes = [chance.randint(1, chance.choice([5, 40])) for _ in range(chance.randint(0, 80))]
        assert fill_bins(np.array(sizes, np.int64), 40).tolist() == first_fit_decreasing(sizes, 40)
