"""A program written against the first release keeps working. `interface.json` is that release's snapshot."""

import dataclasses
import json
from pathlib import Path

import pytest

from beam_jobs.convert import convert
from shardmill import Dataset, UsageError, manifest
from tests.released.interface import find, flags, parameters

SNAPSHOT = json.loads(Path(__file__).with_name("interface.json").read_text())
DATASET = Path(__file__).parents[1] / "fixtures" / "format-1" / "dataset"
POSITIONAL = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")


def broken_calls(old, new):
    """Why a call that fits the old parameters may not fit the new ones, or may mean something else."""
    problems, kinds = [], {kind for _, kind, _ in new}
    by_name = {name: (place, kind, default) for place, (name, kind, default) in enumerate(new)}
    for place, (name, kind, default) in enumerate(old):
        if kind.startswith("VAR_"):
            problems += [] if kind in kinds else [f"{name} is gone"]
        elif name not in by_name:
            problems.append(f"{name} is gone")
        elif kind in POSITIONAL and (by_name[name][0] != place or by_name[name][1] not in POSITIONAL):
            problems.append(f"{name} has moved")
        elif default is not None and by_name[name][2] != default:
            problems.append(f"{name} has another default")
    known = {name for name, _, _ in old}
    added = [name for name, kind, default in new if name not in known and default is None and "VAR_" not in kind]
    return problems + [f"{name} is new and required" for name in added]


@pytest.mark.parametrize(
    ("new", "problem"),
    [
        (lambda a, b=1, c=2, *, d=3: 0, []),
        (lambda a: 0, ["b is gone"]),
        (lambda a, c=2, b=1: 0, ["b has moved"]),
        (lambda a, *, b=1: 0, ["b has moved"]),
        (lambda a, b=2: 0, ["b has another default"]),
        (lambda a, b=1, *, c: 0, ["c is new and required"]),
    ],
)
def test_only_additions_count_as_compatible(new, problem):
    assert broken_calls(parameters(lambda a, b=1: 0), parameters(new)) == problem


@pytest.mark.parametrize("name", SNAPSHOT["names"])
def test_a_name_is_at_its_path_and_takes_the_same_calls(name):
    thing, old = find(name), SNAPSHOT["names"][name]
    if "parameters" in old:
        assert broken_calls(old["parameters"], parameters(thing)) == []
    if "bases" in old:
        assert set(old["bases"]) <= {base.__name__ for base in thing.__mro__}
    if "fields" in old:
        assert set(old["fields"]) <= {field.name for field in dataclasses.fields(thing) if field.init}
    for member, old_parameters in old.get("members", {}).items():
        found = getattr(thing, member)
        assert not callable(found) if old_parameters is None else not broken_calls(old_parameters, parameters(found))


def test_a_dataset_has_its_path_and_manifest():
    dataset = Dataset(DATASET)
    assert dataset.path == str(DATASET)
    assert dataset.manifest["rows"] == json.loads((DATASET / manifest.MANIFEST).read_text())["rows"]


@pytest.mark.parametrize("command", SNAPSHOT["commands"])
def test_a_command_has_its_flags(command):
    assert SNAPSHOT["commands"][command].items() <= flags(command).items()


def refusal(output, *arguments, **options):
    with pytest.raises(UsageError) as caught:
        convert(None, output, *arguments, **options)
    return str(caught.value)


def test_convert_knows_its_options(tmp_path):
    without_input = refusal(tmp_path)
    assert refusal(tmp_path, **dict.fromkeys(SNAPSHOT["convert_options"])) == without_input
    assert refusal(tmp_path, made_up=None) != without_input


def test_the_readers_take_their_options_with_the_same_defaults():
    dataset, masks = Dataset(DATASET), {"masks": ["rooms", "listed"]}
    given = SNAPSHOT["reader_options"] | masks
    assert repr(list(dataset.batches(**given))) == repr(list(dataset.batches(**masks)))
    assert repr(dataset.to_numpy(**given)) == repr(dataset.to_numpy(**masks))
    assert dataset.to_tf(**given).element_spec == dataset.to_tf(**masks).element_spec


def test_a_spec_has_its_keys(tmp_path):
    def is_known(path):
        spec = None
        for key in reversed(path.split(".")):
            spec = {key: spec}
        return "unknown key" not in refusal(tmp_path, spec)

    assert [path for path in SNAPSHOT["spec_keys"] if not is_known(path)] == []
    assert not is_known("features.x.made_up")
