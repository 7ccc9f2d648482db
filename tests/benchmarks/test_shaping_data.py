import csv
from collections import Counter

import pytest

from benchmarks import shaping_data


@pytest.mark.parametrize("rows", [10, 4096, 12_345])
def test_the_pairs_have_the_stated_number_of_distinct_keys(tmp_path, rows):
    shaping_data.pairs(tmp_path, rows)
    counts = Counter(
        (row["user"], row["item"])
        for path in tmp_path.iterdir()
        for row in csv.DictReader(path.read_text().splitlines())
    )
    assert (counts.total(), len(counts)) == (rows, shaping_data.distinct_pairs(rows))
