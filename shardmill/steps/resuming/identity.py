"""A digest of all that decides what a run writes. Only a run with the same one may take over another's work."""

import hashlib
import json
import re
from collections.abc import Mapping, Sequence, Set
from dataclasses import is_dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from shardmill.formats.base import Source
from shardmill.kernels.strings import Strings
from shardmill.plan.model import Plan
from shardmill.publishing.folders import Folders
from shardmill.storage.local import LocalStore

_PACKAGES = ("shardmill", "transforms", "beam_jobs")
_SOURCES_AT_ONCE = 1000
# What is random in a run's paths. A nameless file's checksum, which ends its name, still counts.
_RANDOM = re.compile(r"\.shardmill-[0-9a-f]{32}(/[0-9a-f]{24})?")


def identity(plan: Plan, is_embedded: bool) -> str:
    return hashlib.sha256(f"{version()} {is_embedded} {described(plan)}".encode()).hexdigest()


def described(plan: Plan) -> str:
    """The whole plan but for what is named here, so that a new field can't be forgotten."""
    request, sources = replace(plan.request, is_rerun=False, restart=False, overwrite=False), plan.inputs.sources
    layouts = list({id(source.layout): source.layout for source in sources}.values())  # very many files may share one
    own = vars(plan) | dict.fromkeys(("request", "fingerprint", "older_work", "notices"))
    own["baseline"] = replace(plan.baseline, request=request)
    own["inputs"] = vars(plan.inputs) | {"reader": None, "sources": _digests(sources), "layouts": layouts}
    own["table_sources"] = _digests(plan.table_sources)
    return _as_text(own)


def _as_text(value: Any) -> str:
    return _RANDOM.sub("", json.dumps(value, default=_plain, check_circular=False))


def _digests(sources: Sequence[Source]) -> list[str]:
    """The text of very many files would be far larger than the processor's cache."""
    parts = (sources[start : start + _SOURCES_AT_ONCE] for start in range(0, len(sources), _SOURCES_AT_ONCE))
    return [hashlib.sha256(_as_text(_fields(part)).encode()).hexdigest() for part in parts]


def _fields(sources: Sequence[Source]) -> list[tuple[Any, ...]]:
    """Field by field, up to the layouts. A table that was staged is a new file each time, and has a checksum."""
    lasting = [each._replace(path=each.alias, stamp=0) if each.alias else each for each in sources]
    return list(zip(*lasting, strict=True))[: Source._fields.index("layout")]


def _plain(value: Any) -> Any:
    if isinstance(value, Folders):
        return value.output
    if is_dataclass(value):  # a dict among its fields may have keys that JSON has not
        fields = (list(each.items()) if isinstance(each, dict) else each for each in vars(value).values())
        return [type(value).__name__, *fields]
    if isinstance(value, Set):
        return sorted(map(repr, value))
    if isinstance(value, np.ndarray):
        return value.tolist()
    return list(value.items()) if isinstance(value, Mapping) else repr(value)


@cache
def version() -> str:
    """Of the code itself, since a checkout changes under one version number, and of the libraries beside pyarrow."""
    store, root = LocalStore(), Path(__file__).parents[3]
    found = (
        file for name in _PACKAGES for file in store.walk(str(root / name), lambda each: "__pycache__" not in each)
    )
    paths, sizes, *_ = zip(*sorted(file for file in found if file.path.endswith(".py")), strict=True)
    digest = hashlib.sha256(Strings.from_arrow(store.read_many(paths, sizes)).joined.data)
    libraries = sorted(
        each for each in store.children(str(Path(pa.__file__).parents[1])) if each.endswith(".dist-info")
    )
    return " ".join([digest.hexdigest(), *libraries])
