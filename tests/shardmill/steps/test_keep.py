import gzip
import json
import random

import numpy as np
import pyarrow as pa
import pytest

from beam_jobs.convert import convert
from shardmill.errors import DataError
from shardmill.formats import streams
from shardmill.rows import Rows
from shardmill.scratch import compact
from shardmill.steps import keep, numbering
from tests.scenarios import contents_of
from tests.support import converted, manifest_of, write


def random_column(rng, count):
    longest = rng.choice([0, 3, 255, 256])
    texts = ["x" * rng.choice([longest, rng.randint(0, longest)]) for _ in range(count + 2)]
    cells = rng.choice([texts, [rng.choice([None, text]) for text in texts]])
    column = rng.choice([pa.array(cells, pa.large_string()), pa.array([[cell] for cell in cells])])
    return column[1:-1]


@pytest.mark.parametrize("seed", range(20))
def test_a_batch_comes_back_as_it_was(seed):
    rng = random.Random(seed)
    count = rng.choice([0, 1, 7, 100])
    columns = {f"c{number}": random_column(rng, count) for number in range(5)}
    rows = Rows(columns, np.arange(count), marks={"c0": pa.array([[1]] * count)})
    data = b"".join(compact.packed(rows))
    back = compact.unpacked(data)
    assert back.columns == columns and back.lines.tolist() == list(range(count))
    assert back.take([]).marks.keys() == {"c0"}  # which needs the columns to be the very ones that it describes
    with pytest.raises(DataError, match="damaged"):
        compact.unpacked(data[:-1])


@pytest.mark.parametrize("name", ["data.csv.gz", "data.jsonl.gz"])
def test_a_compressed_file_is_inflated_once_for_three_passes(tmp_path, monkeypatch, name):
    rows = [{"n": number, "word": f"w{number % 7}"} for number in range(500)]
    lines = map(json.dumps, rows) if "json" in name else ["n,word", *(f"{row['n']},{row['word']}" for row in rows)]
    text = "\n".join([*lines, "a,bad,row\n"])
    spec = {"features": {"n": {}, "word": "category"}, "max_rejects": 1}
    plain = converted(tmp_path / "plain", text, spec, name.removesuffix(".gz"))

    sizes, blocks = [], streams.blocks
    monkeypatch.setattr(streams, "blocks", lambda *given: sizes.append(given[-1]) or blocks(*given))
    kept = converted(tmp_path / "kept", gzip.compress(text.encode()), spec, name)
    assert sum(size > 1 << 20 for size in sizes) == 1  # the others look only at the start
    assert kept == plain and len(kept) == 500
    assert (
        manifest_of(tmp_path / "kept/out")["runs"][0]["rows"] == manifest_of(tmp_path / "plain/out")["runs"][0]["rows"]
    )


@pytest.mark.parametrize("seed", range(6))
def test_tokens_that_the_survey_kept_give_what_a_second_read_gives(tmp_path, monkeypatch, seed):
    rng = random.Random(seed)

    def line(number):
        words = " ".join(f"w{int(rng.paretovariate(0.4))}" for _ in range(rng.randrange(8)))
        amount = "oops" if seed % 2 and rng.random() < 0.01 else number
        return f"{amount},{words},{rng.choice(['', 'a', 'b', f'c{number}'])}\n"

    source = write(tmp_path / "a.csv", "n,words,kind\n" + "".join(map(line, range(3000))))
    spec = {
        "features": {
            "n": "int",
            "words": {"type": "text", "max_length": rng.choice([3, 100])},
            "kind": "category",
            "kind_as_text": {"type": "string", "from": "kind"},
        },
        "split": {"fractions": {"train": 0.7, "test": 0.3}},
        "max_rejects": 100 * (seed % 2),
    }
    monkeypatch.setattr(numbering, "MOST_TOKENS", rng.choice([50, 1_000_000]))
    renumbered, with_ids = [], numbering.Renumbering.with_ids
    monkeypatch.setattr(numbering.Renumbering, "with_ids", lambda *given: renumbered.append(1) or with_ids(*given))
    convert(source, tmp_path / "kept", spec=spec, chunk_bytes=10_000)
    assert len(renumbered) > 1

    monkeypatch.setattr(keep, "is_for_the_survey", lambda *_: False)
    renumbered.clear()
    convert(source, tmp_path / "again", spec=spec, chunk_bytes=10_000)
    assert not renumbered and contents_of(tmp_path / "kept") == contents_of(tmp_path / "again")
