"""Combine: merges the tokens' counts one partition at a time, ranks them, and saves what was fitted."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from shardmill import storage
from shardmill.errors import DataError, listed, quoted
from shardmill.features.encoder import Encoder
from shardmill.features.feature_lists import feature_lists
from shardmill.features.fitted import Fitted
from shardmill.features.fitting.statistics import Summary
from shardmill.features.text import vocabulary
from shardmill.kernels.records.sequences import Step
from shardmill.kernels.strings import Spans, offsets_of
from shardmill.kernels.table import TokenTable
from shardmill.operators import assembler_of, on_rows
from shardmill.operators.assembler import Assembler
from shardmill.plan.baseline.past import COUNTS, adds_counts
from shardmill.scratch import memory, spill
from shardmill.scratch.entries import Entries
from shardmill.scratch.files import Artifact
from shardmill.scratch.partitions import PARTITION_BYTES, Cargo, Partition
from shardmill.scratch.route import Route, fetch
from shardmill.scratch.threads import map_ahead
from shardmill.spec.model import VocabularyOptions
from shardmill.steps import analyze, rare_tokens
from shardmill.steps.copying import Copier
from shardmill.steps.job import Job

_RANKERS = 16  # tasks among which the vocabularies are dealt


class Counts(NamedTuple):
    """Total counts of some tokens, for the vocabularies of one ranker: an Arrow stream with a batch for each."""

    cargo: Cargo
    groups: list[int]


class Ranked(NamedTuple):
    name: str
    entry: vocabulary.Entry
    notices: list[str]


class FittedState(NamedTuple):
    vocabularies: dict[str, vocabulary.Entry]
    statistics: dict[str, list[dict[str, Any]]]
    notices: list[str]


FITTED_STATE = Artifact[FittedState]("fitted-state")


def _limit(options: VocabularyOptions) -> int | None:
    """How many candidates can fill the vocabulary, even if every line that it already has is among them."""
    if options.max_size is None or adds_counts(options):
        return None
    return options.max_size + len(vocabulary.leading_tokens(options))


def summed(counts: bytes) -> bytes:
    """Entries of counts, with one left for each token."""
    merged = _table_of(Entries.from_bytes(counts).spans()).contents(as_entries=True)
    return Entries(merged.hashes, merged.tokens).to_bytes()


def _table_of(counts: Spans) -> TokenTable:
    table = TokenTable(len(counts))
    table.merge(counts)
    return table


def merge(job: Job, partition: Partition, route: Route) -> Iterator[tuple[int, Counts]]:
    options = list(job.resolved.spec.vocabularies.values())
    _, groups, counts, tokens = _table_of(spill.read(job.scratch, partition)[1]).contents()

    min_counts = np.array([1 if adds_counts(each) else each.min_count for each in options])
    kept = np.flatnonzero((counts >= min_counts[groups]) & (tokens.lengths > 0))
    kept = kept[np.argsort(groups[kept].astype(np.min_scalar_type(len(options))), kind="stable")]
    totals = pa.table({"token": tokens.to_arrow().take(kept), "count": counts[kept]})
    bounds = offsets_of(np.bincount(groups[kept], minlength=len(options))).tolist()
    for ranker in range(min(_RANKERS, len(options))):
        own = range(ranker, len(options), _RANKERS)
        filled = [group for group in own if bounds[group] < bounds[group + 1] and options[group].max_size != 0]
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, totals.schema) as stream:
            for group in filled:
                part = vocabulary.best(totals[bounds[group] : bounds[group + 1]], _limit(options[group]))
                stream.write_batch(part.combine_chunks().to_batches()[0])
        yield ranker, Counts(route.stow(sink.getvalue()), filled)


def rankers(job: Job) -> Iterator[tuple[int, None]]:
    """So that a vocabulary for which nothing was counted is written too."""
    return ((ranker, None) for ranker in range(min(_RANKERS, len(job.resolved.spec.vocabularies))))


def rank(job: Job, task: tuple[int, Iterable[Counts | None]]) -> Iterator[Ranked]:
    ranker, parts = task
    named = list(job.resolved.spec.vocabularies.items())
    totals: dict[int, pa.Table] = {}
    for part in filter(None, parts):
        for group, batch in zip(part.groups, pa.ipc.open_stream(fetch(part.cargo)), strict=True):
            totals[group] = vocabulary.best(_with_batch(totals.get(group), batch), _limit(named[group][1]))
    spellings = Counter(name.casefold() for name, _ in named)
    for group in range(ranker, len(named), _RANKERS):
        name, options = named[group]
        text, notices = _text(job, name, options, _ranked(job, name, options, totals.pop(group, None)))
        path = vocabulary.path_of(name, spellings[name.casefold()] > 1)
        storage.write(job.staged(path), text)
        _release_if_large(len(text))
        yield Ranked(name, vocabulary.describe(path, text, options), notices)


def _with_batch(table: pa.Table | None, batch: pa.RecordBatch) -> pa.Table:
    return pa.table(batch) if table is None else pa.concat_tables([table, pa.table(batch)])


def _ranked(job: Job, name: str, options: VocabularyOptions, counts: pa.Table | None) -> pa.ChunkedArray:
    if counts and adds_counts(options):
        counts = rare_tokens.frequent(job.plan.past.of(COUNTS), name, counts, options.min_count)
    if not counts:
        return pa.chunked_array([], pa.large_binary())
    counts = counts.combine_chunks()
    _release_if_large(counts.nbytes)
    return vocabulary.ranked(counts, _shared(job))


def _shared(job: Job) -> Callable[..., Iterator[Any]]:
    return partial(map_ahead, job.context, job.context.threads)


def _release_if_large(size: int) -> None:
    """Or what counting and ranking have freed would add to the vocabulary's own peak."""
    if size > PARTITION_BYTES:
        memory.release_freed()


def _text(job: Job, name: str, options: VocabularyOptions, tokens: pa.ChunkedArray) -> tuple[bytes, list[str]]:
    plan, notices = job.plan, list[str]()
    if (start := plan.baseline.vocabulary(name)) is not None:
        return vocabulary.extended(start, tokens, options, _shared(job)) if len(tokens) else start, notices
    leading = vocabulary.leading_tokens(options)
    if options.file is not None:
        given = plan.given_tokens[options.file]
        tokens = pa.chunked_array([given], pa.large_binary())
        if given[: len(leading)] != leading:
            notices.append(
                f"The vocabulary {quoted(name)} starts with {quoted(', '.join(leading))}, as its options ask, so its "
                f"ids differ from the line numbers of {options.file}."
            )
    return vocabulary.extended(vocabulary.as_text(leading), tokens, options, _shared(job)), notices


def conclude(job: Job, ranked: Iterable[Ranked], statistics: analyze.Statistics) -> None:
    plan, spec = job.plan, job.resolved.spec
    by_name = {each.name: each for each in ranked}
    described = dict(plan.baseline.statistics)
    for name in analyze.summarized(plan, spec):
        feature = spec.features[name]
        summaries = [statistics.summaries.get((name, place), Summary()) for place in range(len(feature.columns))]
        for column, summary in zip(feature.columns, summaries, strict=True):
            if not summary.count:
                raise DataError(
                    f"The column {quoted(column)} has no value in the training split to fit {quoted(name)} on."
                    + (f" Its rows may all be bad, or left out by {listed(on_rows(spec))}." if on_rows(spec) else "")
                )
        described[name] = [summary.describe(feature.quantiles) for summary in summaries]
    notices = [notice for name in spec.vocabularies for notice in by_name[name].notices]
    FITTED_STATE.save(
        job.scratch, FittedState({name: by_name[name].entry for name in spec.vocabularies}, described, notices)
    )


def encoder(job: Job) -> Encoder:
    state = FITTED_STATE.load(job.scratch)
    spec, fitted = job.resolved.spec, Fitted(job.staged(""), state.vocabularies, state.statistics)
    return assembler_of(spec.operators).encoder_for(spec, fitted)


def lists_of(job: Job) -> dict[str, Step]:
    """The features that this job writes as a SequenceExample's feature lists."""
    if (record := job.plan.spec.output.record) is None:
        return {}
    return feature_lists(*job.plan.baseline.described(job.resolved.spec, job.once(encoder).describe()), record)


def assembler(job: Job) -> Assembler:
    usual = analyze.assembler_with(job, job.once(encoder), job.once(lists_of))
    return Copier(usual.run, job.plan.baseline.originals) if job.plan.keeps_records else usual
