"""`--labels` in the one form that Beam handles safely. It evaluates any label with a `{` as a Python literal."""

import unicodedata
from collections.abc import Iterable

import yaml

from shardmill.errors import quoted

_MOST_LABELS = 64
_MOST_CHARACTERS = 63
_LETTERS = ("Ll", "Lo")  # lower case, or of a script that has no case
_FORMS = 'Write key=value, or a JSON object such as {"team": "search"}.'
_RULE = f"up to {_MOST_CHARACTERS} lower-case letters, digits, _ or -"


def as_pairs(given: Iterable[str]) -> tuple[list[str], list[str]]:
    """The labels as `key=value`, and what Dataflow would refuse in them."""
    labels: dict[str, str] = {}
    problems = []
    for text in given:
        if (parsed := _parsed(text.strip())) is None:
            problems.append(f"--labels {quoted(text, 200)} can't be read. {_FORMS}")
        labels |= parsed or {}
    for key, value in labels.items():
        if not (key and _is_allowed(key) and unicodedata.category(key[0]) in _LETTERS):
            problems.append(f"--labels: the key {quoted(key)} must start with a letter, and be {_RULE}.")
        elif not _is_allowed(value):
            problems.append(f"--labels: the value {quoted(value)} of {quoted(key)} must be {_RULE}.")
    if len(labels) > _MOST_LABELS:
        problems.append(f"--labels: a job may have {_MOST_LABELS}, and these are {len(labels)}.")
    return [f"{key}={value}" for key, value in labels.items()], problems


def _parsed(text: str) -> dict[str, str] | None:
    if not text.startswith("{"):
        return dict(pair.strip().partition("=")[::2] for pair in text.split(",") if pair.strip())
    try:
        found = yaml.load(text, yaml.BaseLoader)  # JSON, or a dict as Python prints it, with every value as text
    except (yaml.YAMLError, RecursionError):
        return None
    if not isinstance(found, dict) or not all(isinstance(value, str) for value in found.values()):
        return None
    return dict((key, value) if value else key.partition("=")[::2] for key, value in found.items())


def _is_allowed(text: str) -> bool:
    kinds = map(unicodedata.category, text.replace("_", "").replace("-", ""))
    return len(text) <= _MOST_CHARACTERS and all(kind in _LETTERS or kind[0] == "N" for kind in kinds)
