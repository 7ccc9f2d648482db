import re
from pathlib import Path

import pytest

from beam_jobs.convert import convert
from shardmill.features import TYPES
from shardmill.formats import FORMATS
from shardmill.operators import OPERATORS, join
from shardmill.spec import checks, group, model
from shardmill.spec.feature import Tokenizer
from tests.input_support import command
from tests.support import examples, shard_bytes, write

MANUAL = Path(__file__).parents[3] / "docs/spec.md"


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("featurs: {}", 'spec.yaml: featurs: unknown key. Did you mean "features"'),
        ("input: {delimeter: ';'}", 'spec.yaml: input.delimeter: unknown key. Did you mean "delimiter"'),
        ("features: {price: {type: flaot}}", 'spec.yaml: features.price.type: .* Did you mean "float"'),
        ("features: {price: {type: int, scale: z_score}}", "spec.yaml: features.price.scale: needs `type: float`"),
        ("features: {prise: int}", 'spec.yaml: features.prise: "prise" is not a column. Did you mean "price"'),
        ("input: {encoding: rot13}", "spec.yaml: input.encoding: expected a text encoding"),
        ("output: {shards: 100001}", "spec.yaml: output.shards: .*limit of 100,000"),
        ("drop: a\ndrop: b", 'spec.yaml: the key "drop" is given twice'),
        ("input:\n\tformat: csv", "spec.yaml: line 2: not YAML.*not tabs"),
        ("drop: !!python/name:os.getcwd", "spec.yaml: line 1: a spec is plain data, and can't use the tag"),
    ],
)
def test_a_wrong_spec_exits_with_2_and_says_where(tmp_path, capsys, spec, message):
    data, path = write(tmp_path / "a.csv", "price\n1\n"), write(tmp_path / "spec.yaml", spec)
    code, out, error = command(capsys, "convert", data, "--spec", path, "--output", tmp_path / "out")
    assert (code, out) == (2, "")
    assert re.search(message, error)


def test_the_manual_names_every_key():
    keys = {
        "Top level": {*checks.keys_of(model.Spec), *OPERATORS},
        "input": {*checks.keys_of(model.Input), "types"},
        "join": set(join.OWN_KEYS),
        "split": set(checks.keys_of(model.Split)),
        "group": {*checks.keys_of(group.Grouping), *checks.keys_of(group.Window)},
        "features": {*checks.keys_of(model.Feature), *checks.keys_of(Tokenizer), *TYPES},
        "vocabularies": set(checks.keys_of(model.VocabularyOptions)),
        "pack": set(checks.keys_of(model.Pack)),
        "output": set(checks.keys_of(model.Output)),
    }
    sections = dict(re.findall(r"^## (.*?)\n(.*?)(?=^## |\Z)", MANUAL.read_text(), re.M | re.S))
    first_cells = {title: "".join(re.findall(r"^\|[^|]*", text, re.M)) for title, text in sections.items()}
    assert {title: set(re.findall(r"`(\w+)`", cells)) for title, cells in first_cells.items()} == keys
    assert all(f"`{name}`" in sections["input"] for name in FORMATS)


def test_the_manuals_example_runs_and_so_does_the_spec_that_it_records(tmp_path):
    blocks = dict(re.findall(r"```(csv|yaml)\n(.*?)```", MANUAL.read_text(), re.DOTALL))
    write(tmp_path / "data/homes.csv", blocks["csv"])
    convert(None, tmp_path / "a", write(tmp_path / "spec.yaml", blocks["yaml"]))
    second = examples(tmp_path / "a")[1]
    assert (second["size"], second["rooms"], second["label"], second["near"]) == ([4.5, 6.0], [0], [99.5], ["bus"])
    convert(None, tmp_path / "b", tmp_path / "a/spec.yaml")
    assert shard_bytes(tmp_path / "a") == shard_bytes(tmp_path / "b")
