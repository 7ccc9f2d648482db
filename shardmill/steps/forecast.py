"""How many examples each chunk seems about to give. A wrong forecast costs time, and changes no result."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

import numpy as np

from shardmill import operators
from shardmill.plan.chunks import Chunk
from shardmill.rows import Rows, chunk_at
from shardmill.steps.job import Job

Forecast = Mapping[str, Counter[int]]  # by split and chunk


def _counted(job: Job) -> list[tuple[str, int, int]]:
    return []


def count(job: Job, rows: Rows, by_split: Mapping[str, np.ndarray], good: np.ndarray) -> None:
    """For the pass that fits, which sees the rows as they will be encoded."""
    if job.context.is_only_worker:  # no other run writes a shard early
        chunk = chunk_at(rows.position)
        job.once(_counted).extend((split, chunk, int(np.count_nonzero(own & good))) for split, own in by_split.items())


def forecast(job: Job, chunks: Iterable[Chunk]) -> Forecast:
    """Empty where nothing tells."""
    by_split = defaultdict[str, Counter[int]](Counter)
    for split, chunk, rows in job.once(_counted) or _as_scanned(job, chunks):
        by_split[split][chunk] += rows
    return by_split


def _as_scanned(job: Job, chunks: Iterable[Chunk]) -> list[tuple[str, int, int]]:
    plan = job.plan
    if any(kind.drops_rows for kind in operators.kinds_in(plan.spec)):
        return []
    counts = [
        (plan.inputs.sources[piece.source].split, chunk.number, 1 if plan.reader.is_one_row else piece.rows)
        for chunk in chunks
        for piece in chunk.pieces or plan.chunks[chunk.number].pieces
    ]
    return counts if all(rows >= 0 for _, _, rows in counts) else []
