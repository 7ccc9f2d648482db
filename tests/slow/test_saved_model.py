"""More seeds than `make test` takes, with each SavedModel loaded where there is only TensorFlow."""

import os
import pickle
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.shardmill.exporting import against_duckdb, agreement
from tests.shardmill.exporting.random_specs import random_case

SCRIPT = Path(agreement.__file__).with_name("ask_saved_model.py")
SEEDS = int(os.environ.get("EXPORT_SEEDS", "24"))


def test_saved_models_agree_with_transform_where_there_is_only_tensorflow(tmp_path):
    asks = {}
    for seed in range(SEEDS):
        (inputs := tmp_path / "inputs").mkdir()
        folder = str(tmp_path / f"model-{seed}")
        asks[folder] = agreement.asks_of(random_case(seed, inputs), folder)
        shutil.rmtree(inputs)
    requests, answers = tmp_path / "requests", tmp_path / "answers"
    requests.write_bytes(pickle.dumps({folder: [ask[:2] for ask in each] for folder, each in asks.items()}))
    subprocess.run([os.environ["TENSORFLOW_PYTHON"], "-I", SCRIPT, requests, answers], check=True)
    found = pickle.loads(answers.read_bytes())
    for folder, each in asks.items():
        print(folder)
        for ask, answer in zip(each, found[folder], strict=True):
            agreement.check(ask, answer)
    assert any(ask.expected is None for each in asks.values() for ask in each)


@pytest.mark.parametrize("seed", range(1, SEEDS + 1))
def test_random_expressions_give_what_duckdb_gives(seed):
    against_duckdb.compare_random(seed, count=50)
