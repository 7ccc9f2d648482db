"""Assign: gives blocks to shards whose example counts differ by at most one."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from shardmill import limits
from shardmill.errors import UsageError
from shardmill.plan.resolve.resolution import no_rows
from shardmill.scratch.files import Artifact
from shardmill.steps import checks, combine, rejects, shuffle
from shardmill.steps.job import Job
from shardmill.steps.shuffle import Block
from shardmill.tally import Tally

SHARD_BYTES = 128 << 20
_LEEWAY = 0.08
TALLY = Artifact[Tally]("tally")


class Part(NamedTuple):
    block: Block
    start: int
    stop: int

    @property
    def is_whole(self) -> bool:
        return self.stop - self.start == self.block.examples


class ShardContents(NamedTuple):
    split: str
    name: str
    parts: list[Part]


def assign(job: Job, found: Iterable[Block], tally: Tally) -> Iterator[ShardContents]:
    plan = job.plan
    if not tally.rows["read"] and not plan.baseline.allows_no_rows:
        raise no_rows(plan)
    rejects.check_total(job, tally)
    job.once(combine.assembler).check_tally(tally, plan.request.append)
    TALLY.save(job.scratch, tally)

    by_split: dict[str, list[Block]] = {split: [] for split in job.resolved.splits}
    for block in sorted(found):
        by_split.setdefault(block.split, []).append(block)
    checks.apportion(job, by_split)
    counts = {split: _count_for(job, split, own) for split, own in by_split.items()}
    if sum(counts.values()) > limits.SHARDS:
        raise UsageError(f"shards: {sum(counts.values()):,} in all is more than the limit of {limits.SHARDS:,}.")
    run, suffix = f"-a{plan.run:04d}" if plan.run else "", job.once(shuffle.container).suffix
    for split, count in counts.items():
        own = by_split[split]
        for number, parts in enumerate(divide(iter(own), sum(block.examples for block in own), count)):
            yield ShardContents(split, f"{split}{run}-{number:05d}-of-{count:05d}{suffix}", list(parts))


def _count_for(job: Job, split: str, own: list[Block]) -> int:
    examples, size = sum(block.examples for block in own), sum(block.shard_bytes for block in own)
    return shard_count(job, split, examples, size, own[0] if own else None)


def shard_count(job: Job, split: str, examples: int, size: int, first: Block | None) -> int:
    """Where the first block foretells the size well enough, that settles it, so that shards can be written early."""
    asked = job.plan.spec.output.shards
    if given := asked.get(split) if isinstance(asked, dict) else asked:
        return given

    def count(size: float) -> int:
        """Where there would be too many, they grow instead."""
        return min(math.ceil(size / SHARD_BYTES), limits.SHARDS * 9 // 10, examples)

    foretold = count(first.shard_bytes * examples / first.examples) if first else 0
    return foretold if count(size * (1 - _LEEWAY)) <= foretold <= count(size * (1 + _LEEWAY)) else count(size)


def divide(blocks: Iterator[Block], examples: int, count: int) -> Iterator[Iterator[Part]]:
    """Each shard's parts, which must be taken before the next shard's."""
    size, larger = divmod(examples, max(count, 1))
    block, used = None, 0

    def parts(wanted: int) -> Iterator[Part]:
        nonlocal block, used
        while wanted and (block := block if used else next(blocks, None)):
            taken = min(wanted, block.examples - used)
            yield Part(block, used, used + taken)
            wanted, used = wanted - taken, (used + taken) % block.examples

    return (parts(size + (number < larger)) for number in range(count))
