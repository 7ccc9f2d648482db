import pytest

from tests.shardmill.exporting import agreement, ask_saved_model
from tests.shardmill.exporting.random_specs import random_case


@pytest.mark.parametrize("seed", range(3))
def test_examples_encode_transform_and_the_saved_model_agree(seed, tmp_path):
    asks = agreement.asks_of(random_case(seed, tmp_path), tmp_path / "model")
    answers = ask_saved_model.answers(tmp_path / "model", [ask[:2] for ask in asks])
    for ask, answer in zip(asks, answers, strict=True):
        agreement.check(ask, answer)
