"""Guesses how Assign will divide a split's blocks."""

import sys
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import accumulate, chain

from shardmill.rows import chunk_at
from shardmill.steps import sharding
from shardmill.steps.early.turns import InTurn
from shardmill.steps.job import Job
from shardmill.steps.sharding import Part
from shardmill.steps.shuffle import Block


def shards(job: Job, blocks: Iterator[Block], forecast: Counter[int], turns: InTurn) -> Iterator[Iterator[Part]]:
    """Each shard's parts. With no forecast of the examples by chunk, the only guess is that one shard holds all."""
    if (first := next(blocks, None)) is None:
        return

    def count_after(examples: int, size: int) -> int:
        """Of shards, if the examples to come are like those so far."""
        total = max(forecast.total() or int(examples / turns.share_begun()), examples)
        return sharding.shard_count(job, first.split, total, size * total // examples, first)

    count = count_after(first.examples, first.shard_bytes)
    blocks = _while_likely(chain([first], blocks), count_after, count)
    if count == 1:
        yield from sharding.divide(blocks, sys.maxsize, 1)
    elif forecast:
        yield from sharding.divide(_while_as_forecast(blocks, forecast), forecast.total(), count)


def _while_likely(blocks: Iterator[Block], count_after: Callable[[int, int], int], count: int) -> Iterator[Block]:
    examples = size = 0
    for block in blocks:
        examples, size = examples + block.examples, size + block.shard_bytes
        has_fair_sample = size > sharding.SHARD_BYTES // 8
        if has_fair_sample and count_after(examples, size) != count:
            return
        yield block


def _while_as_forecast(blocks: Iterator[Block], forecast: Counter[int]) -> Iterator[Block]:
    chunks = sorted(forecast)
    before = dict(zip(chunks, accumulate(map(forecast.__getitem__, chunks), initial=0), strict=False))
    examples, last = 0, None
    for block in blocks:
        if (chunk := chunk_at(block.order[0])) != last and before.get(chunk) != examples:
            return
        examples, last = examples + block.examples, chunk
        yield block
