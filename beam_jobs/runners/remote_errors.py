"""A remote worker's exception reaches the launcher only as text, inside the runner's own tracebacks."""

import re

from shardmill.errors import DataError, ShardmillError, UsageError

_OURS = re.compile(
    r"shardmill\.errors\.(\w+): (.+?)(?= \[while running |\n\n|\n\s+at |\nTraceback|\s*\Z)",
    re.DOTALL,
)
_KINDS = {"UsageError": UsageError, "UnknownColumn": UsageError, "DataError": DataError}


def job_failure(report: str) -> ShardmillError:
    """The error that a local run would have raised, or else the runner's whole report."""
    if found := _OURS.search(report):
        return _KINDS.get(found[1], ShardmillError)(found[2])
    return ShardmillError(f"The job failed: {report.strip()}")
