"""The working tree against the first release, which `make test-released` builds. Each converts in one process."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from benchmarks.bench import CHECKOUT, RELEASED
from tests.slow.released.jobs import all_jobs, write_inputs
from tests.support import manifest_of, records

TREES = {"released": RELEASED, "current": CHECKOUT}
NAMES = list(all_jobs(Path()))
# The release can't convert these. They are listed so that a broken job can't pass as one of them.
REFUSED = {"public-csv-spectrum", "public-flights", "public-foreign", "public-gdp", "recipe-flights"}
REFUSED |= {"recipe-detection", "recipe-forecast", "recipe-language_model", "recipe-next_destination"}


class Sides:
    def __init__(self, folder):
        self.folder = folder
        write_inputs(folder / "inputs")
        (folder / "jobs.json").write_text(json.dumps(all_jobs(folder / "inputs"), default=str))
        with ThreadPoolExecutor() as pool:
            self.errors = dict(zip(TREES, pool.map(lambda side: self._run(side, "convert", side), TREES), strict=True))
        self.objections = self._run("released", "check", "current")

    def _run(self, side, action, whose):
        (self.folder / whose).mkdir(exist_ok=True)
        command = [sys.executable, "-P", Path(__file__).with_name("side.py"), action, "jobs.json", self.folder / whose]
        subprocess.run(command, cwd=self.folder, env=os.environ | {"PYTHONPATH": str(TREES[side])}, check=True)
        result = json.loads((self.folder / whose / f"{action}.json").read_text())
        assert result["tree"] == str(TREES[side])
        return result["errors"]

    def datasets(self, side, name):
        assert name not in self.errors[side], self.errors[side][name]
        job = self.folder / side / name
        return {path.parent.relative_to(job): path.parent for path in sorted(job.rglob("manifest.json"))}


@pytest.fixture(scope="module")
def sides(tmp_path_factory):
    return Sides(tmp_path_factory.mktemp("sides"))


def vocabularies(dataset):
    return {name: (dataset / each["path"]).read_bytes() for name, each in manifest_of(dataset)["vocabularies"].items()}


def test_the_release_refuses_only_the_listed_inputs(sides, public_data):
    assert set(sides.errors["released"]) == REFUSED, sides.errors["released"]


@pytest.mark.parametrize("name", [name for name in NAMES if name not in REFUSED])
def test_records_vocabularies_and_splits_equal_the_releases(sides, name):
    released, current = (sides.datasets(side, name) for side in TREES)
    assert released and list(current) == list(released)
    for ours, theirs in zip(current.values(), released.values(), strict=True):
        assert list(manifest_of(ours)["splits"]) == list(manifest_of(theirs)["splits"])
        assert vocabularies(ours) == vocabularies(theirs)
        for split in manifest_of(theirs)["splits"]:
            pairs = enumerate(zip(records(ours, split), records(theirs, split), strict=True))
            assert next((place for place, (one, other) in pairs if one != other), None) is None, split


# The one job left out filters its rows, which a later format version records.
@pytest.mark.parametrize("name", [name for name in NAMES if name not in {*REFUSED, "recipe-own_pipeline"}])
def test_the_release_verifies_the_dataset_and_accepts_its_spec(sides, name):
    assert sides.datasets("current", name)
    assert name not in sides.objections, sides.objections[name]
