import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from shardmill.features.fitted import Fitted
from shardmill.features.text import vocabulary
from shardmill.kernels.strings import Strings
from shardmill.spec.model import VocabularyOptions


@pytest.mark.parametrize("seed", range(6))
def test_threads_that_build_a_table_together_give_each_token_its_line(tmp_path, monkeypatch, seed):
    chance = random.Random(seed)
    monkeypatch.setattr(vocabulary, "_PIECE", chance.choice([50, 5000]))
    words = [f"{chance.choice(['', 'é', 'a long token '])}{chance.randrange(10**6):x}" for _ in range(20_000)]
    words = [*dict.fromkeys(words), "two\nlines"] if seed % 2 else words  # of a token that comes twice, the last counts
    chance.shuffle(words)
    options = VocabularyOptions(reserved=("[PAD]",), oov_buckets=1, grow=seed % 3 == 0)
    lines = [*vocabulary.leading_tokens(options), *words]
    (tmp_path / "words.txt").write_bytes(text := vocabulary.as_text(lines))
    entry = vocabulary.describe("words.txt", text, options)
    expected = {token: line for line, token in enumerate(lines)} | {"none": entry["first_oov_id"]}

    fitted, asked = Fitted(str(tmp_path), {"words": entry}, {}), Strings.of(list(expected))
    with ThreadPoolExecutor(4) as pool:
        for ids in pool.map(lambda _: fitted.ids("words", asked).tolist(), range(4)):
            assert ids == list(expected.values())
