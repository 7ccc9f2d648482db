"""Describes what programs may rely on. Run with a release on PYTHONPATH, it prints that release's snapshot."""

import argparse
import dataclasses
import importlib
import inspect
import json
from unittest import mock

# Each documented name, with the members that the docs give it.
NAMES = {
    "shardmill:Dataset": [
        *("to_tf", "batches", "to_numpy", "to_torch", "splits", "num_examples", "files", "features", "vocabulary"),
        *("num_ids", "feature_spec", "compression_type", "encode", "transform", "export", "split_name"),
    ],
    "shardmill:ShardmillError": ["exit_code"],
    "shardmill:DataError": [],
    "shardmill:UsageError": [],
    "shardmill.dataset:Dataset": [],
    "shardmill.errors:ShardmillError": [],
    "shardmill.errors:DataError": [],
    "shardmill.errors:UsageError": [],
    "shardmill.reading.layout:MissingValueWarning": [],
    "shardmill.rows:Rows": ["__getitem__", "__len__", "file_of", "filter"],
    "shardmill.steps.encode:Examples": ["serialized"],
    "beam_jobs.convert:convert": [],
    "beam_jobs.jobs:open_job": [],
    "beam_jobs.jobs:UpToDate": [],
    "beam_jobs.launch:conversion": [],
    "transforms:ScanChunks": [],
    "transforms:ReadRows": [],
    "transforms:InferSpec": [],
    "transforms:BuildVocabularies": [],
    "transforms:EncodeExamples": [],
    "transforms:WriteShards": [],
    # Users copy the files of deploy/, which import these.
    "beam_jobs.cli:main": [],
    "beam_jobs.cli:run": [],
    "shardmill.manifest:parse": [],
    "shardmill.storage:absolute": [],
    "shardmill.storage:join": [],
    "shardmill.storage:read": [],
    "shardmill.storage:stat": [],
    "shardmill.errors:quoted": [],
    "shardmill.errors:suggestion": [],
}
FIELDS = {"shardmill.rows:Rows": ["columns", "split", "lines"], "shardmill.steps.encode:Examples": ["rejects"]}
_PUBLIC_BASES = {"Exception", "ValueError", "UserWarning", "ShardmillError", "UsageError"}
_PUBLIC_BASES |= {"PTransform", "WriteToTFRecord"}


def find(name):
    module, _, attribute = name.partition(":")
    return getattr(importlib.import_module(module), attribute)


def parameters(function):
    """`[name, kind, default]` for each, where the default is a repr, or None if there is none."""
    found = inspect.signature(function).parameters.values()
    return [[each.name, each.kind.name, None if each.default is each.empty else repr(each.default)] for each in found]


def describe(name):
    thing = find(name)
    entry = {}
    if inspect.isclass(thing):
        entry["bases"] = [base.__name__ for base in thing.__mro__[1:] if base.__name__ in _PUBLIC_BASES]
        members = {member: getattr(thing, member) for member in NAMES[name]}
        entry["members"] = {key: parameters(each) if callable(each) else None for key, each in members.items()}
    if dataclasses.is_dataclass(thing):  # users get these and `replace` them, and never build one
        entry["fields"] = [field.name for field in dataclasses.fields(thing) if field.name in FIELDS[name]]
    elif not (inspect.isclass(thing) and issubclass(thing, BaseException)):
        entry["parameters"] = parameters(thing)
    return entry


def flags(command):
    """Whether each of a command's flags takes a value."""
    with mock.patch.object(argparse.ArgumentParser, "print_help", autospec=True) as print_help:
        find("beam_jobs.cli:main")([command, "--help"])
    actions = print_help.call_args.args[0]._actions
    return {flag: action.nargs != 0 for action in actions for flag in action.option_strings}


def _snapshot():
    from beam_jobs import cli, jobs
    from shardmill.reading.options import Options
    from shardmill.spec import checks, model

    sections = {"": model.Spec, "input": model.Input, "features.x": model.Feature, "split": model.Split}
    sections |= {"features.x.tokenizer": model.Tokenizer, "vocabularies.x": model.VocabularyOptions}
    sections |= {"output": model.Output}
    return {
        "names": {name: describe(name) for name in NAMES},
        "commands": {command: flags(command) for command in cli.COMMANDS},
        "convert_options": [*jobs._RUN_OPTIONS, *jobs.FLAGS, "quiet"],
        "reader_options": dataclasses.asdict(Options()),
        "spec_keys": [f"{path}.{key}".lstrip(".") for path, kind in sections.items() for key in checks.keys_of(kind)],
    }


if __name__ == "__main__":
    print(json.dumps(_snapshot(), indent=1))
