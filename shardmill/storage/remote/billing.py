"""The project that pays for requests to Cloud Storage, which a Requester Pays bucket insists on."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

VARIABLE = "SHARDMILL_BILLING_PROJECT"

_given: str | None = None
_of_runs: list[str] = []  # runs on several threads may end in any order


def project() -> str | None:
    return _given or os.environ.get(VARIABLE) or None


def charge(name: str | None) -> None:
    """For the whole process, since a run's requests come from many threads."""
    global _given
    _given = name or _given


@contextmanager
def charging(name: str | None) -> Iterator[None]:
    global _given
    if not (name := name or os.environ.get(VARIABLE)):
        yield
        return
    _of_runs.append(_given := name)
    try:
        yield
    finally:
        _of_runs.remove(name)
        _given = [None, *_of_runs][-1]
