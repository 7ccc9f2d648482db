"""Which history a run starts from, and which runs were computed from which."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import cache
from itertools import groupby

from shardmill.errors import UsageError, counted, listed
from shardmill.formats.base import Source
from shardmill.history import Entry, Past, input_ids
from shardmill.manifest import Manifest, Stored
from shardmill.operators import kinds_in
from shardmill.plan.checksums import checksum_of
from shardmill.spec.model import Spec, VocabularyOptions, from_data

COUNTS = "vocabularies"  # as an owner: of the counts of tokens that are still below a growing vocabulary's `min_count`


def owners_in(spec: Spec) -> list[str]:
    """Those that keep a history."""
    has_counts = any(map(adds_counts, spec.vocabularies.values()))
    return [kind.name for kind in kinds_in(spec) if kind.remembers(spec)] + [COUNTS] * has_counts


def adds_counts(options: VocabularyOptions) -> bool:
    return options.grow and options.min_count > 1


def past_of(dataset: Stored) -> Past:
    past = Past.stored(*dataset)
    return replace(past, is_partial=past.is_partial and bool(owners_in(from_data(dataset.manifest["spec"]))))


def fitted_from(dataset: Stored, spec: Spec, sources: Sequence[Source]) -> Past:
    earlier = from_data(dataset.manifest["spec"])
    others = {kind.name for kind in kinds_in(spec) if not kind.takes_history(spec, earlier)}
    owners = set(owners_in(spec)).intersection(owners_in(earlier)) - others
    past = past_of(dataset).inherited(dataset.manifest["inputs"])
    for name in (kind.name for kind in kinds_in(spec) if kind.name in others and not kind.drops_rows):
        has_grown = spec.operators.get(name) != earlier.operators.get(name)
        if has_grown and past.of(name).files and (left := without_read_again(past, sources).inputs):
            raise UsageError(
                f"{name}: the history of {dataset.folder} lacks what the new ones need. Convert its inputs again too, "
                f"such as {left[0]['path']}."
            )
    past = replace(past, files=[each for each in past.files if each["owner"] in owners])
    return without_read_again(past, sources) if owners else Past()


def appended(dataset: Stored, dropped_runs: Collection[int], sources: Sequence[Source]) -> Past:
    past, inputs = past_of(dataset), dataset.manifest["inputs"]
    gone = [each for each in inputs if each["run"] in dropped_runs]
    kept = [each["path"] for each in inputs if each["run"] not in dropped_runs]
    copied = {each["origin"] for each in (*past.files, *past.inputs) if "origin" in each}
    past = _without_origins(past, {each for each in copied if not any(path.startswith(each + "/") for path in kept)})
    past = replace(past, files=_without(past.files, [*past.inputs, *inputs], gone))
    return without_read_again(replace(past, is_partial=past.is_partial and bool(kept)), sources)


def with_copied(own: Past, originals: Sequence[Stored], spec: Spec) -> Past:
    """Each original's history as it is today, in place of what earlier runs took from it."""
    past = _without_origins(own, {each.folder for each in originals})
    for kind in (kind for kind in kinds_in(spec) if not kind.merges_history and kind.remembers(spec)):
        if len(originals) > 1 or past.of(kind.name).files:
            raise UsageError(
                f"{kind.name}: each of these datasets was computed from its own rows alone, so their histories can't "
                "be merged. Convert their raw files into one dataset."
            )
    for original in reversed(originals):
        lowest = min((each["run"] for each in (*past.files, *past.inputs)), default=0)
        taken = past_of(original).inherited(original.manifest["inputs"], min(lowest, 0))
        mark, held = {"origin": original.folder}, set(map(_identity, past.files))
        past = replace(
            past,
            files=[*(each | mark for each in taken.files if _identity(each) not in held), *past.files],
            inputs=[*(each | mark for each in taken.inputs if taken.files), *past.inputs],
            is_partial=past.is_partial or taken.is_partial,
        )
    return past


def _identity(entry: Entry) -> str:
    """The same in each dataset that has taken it, as by `--fit-from`."""
    return repr([(key, each) for key, each in entry.items() if key not in ("run", "origin", "without")])


def without_read_again(past: Past, sources: Sequence[Source]) -> Past:
    """An input of another dataset is known by its path or by its bytes. A copy still holds its original's rows."""
    paths, gone, kept = {source.shown for source in sources}, list[Entry](), list[Entry]()
    sizes = {each["size"] for each in past.inputs if "origin" not in each and each["path"] not in paths}
    contents = {(source.size, checksum_of(source)) for source in sources if source.size in sizes}
    for entry in past.inputs:
        is_read = "origin" not in entry and (entry["path"] in paths or (entry["size"], entry["crc32c"]) in contents)
        (gone if is_read else kept).append(entry)
    return replace(past, files=_without(past.files, past.inputs, gone), inputs=kept)


def _without(files: Sequence[Entry], inputs: Sequence[Entry], gone: Sequence[Entry]) -> list[Entry]:
    """The files, less the rows of the inputs that are `gone`."""
    counts = Counter(each["run"] for each in inputs)

    @cache
    def lost(run: int, is_merged: bool) -> tuple[list[str], bool]:
        """The ids of the inputs that such a file loses, and whether those are all that it had."""
        runs = {each for each in counts if each <= run} if is_merged else {run}
        paths = [each["path"] for each in gone if each["run"] in runs]
        return [f"{each:016x}" for each in input_ids(paths).tolist()], len(paths) == sum(counts[each] for each in runs)

    kept = []
    for entry in files:
        ids, is_whole = lost(entry["run"], "merged" in entry) if gone else ([], False)
        if not (ids and is_whole):
            kept.append(entry | {"without": [*entry.get("without", ()), *ids]} if ids else entry)
    return kept


def _without_origins(past: Past, folders: Collection[str]) -> Past:
    files, inputs = ([each for each in part if each.get("origin") not in folders] for part in (past.files, past.inputs))
    return replace(past, files=files, inputs=inputs)


def notice_of_partial(folder: str, spec: Spec) -> str:
    owners = listed("min_count" if each == COUNTS else each for each in owners_in(spec))
    return (
        f"{folder} was begun by a release that kept no history, so its first runs don't count for {owners}. To get a "
        "whole history, convert all the files again, with --overwrite and without --fit-from."
    )


def notices_of_unusable(dataset: Stored, spec: Spec, sources: Sequence[Source]) -> list[str]:
    """For `--fit-from` with more features."""
    earlier, past = from_data(dataset.manifest["spec"]), past_of(dataset).inherited(dataset.manifest["inputs"])
    kinds = (kind for kind in kinds_in(spec) if not (kind.drops_rows or kind.takes_history(spec, earlier)))
    return [
        f"The history of {dataset.folder} lacks the new features, so `{kind.name}` sees only this run's rows."
        for kind in kinds
        if without_read_again(past.of(kind.name), sources).files
    ]


def as_ranges(runs: Iterable[int]) -> str:
    """Such as "0-14 17". Those of other datasets are left out, since none can be replaced."""
    pairs = enumerate(sorted({run for run in runs if run >= 0}))
    spans = ([run for _, run in span] for _, span in groupby(pairs, lambda pair: pair[1] - pair[0]))
    return " ".join(f"{span[0]}-{span[-1]}" if span[1:] else str(span[0]) for span in spans)


def check_replaceable(manifest: Manifest, dropped: Collection[int]) -> None:
    stale = set(dropped)
    for run in manifest["runs"] if dropped else ():
        spans = ([*map(int, span.split("-"))] for span in run.get("computed_from", "").split())
        if any(span[0] <= each <= span[-1] for span in spans for each in stale):
            stale.add(run["run"])
    if later := stale.difference(dropped):
        paths = [each["path"] for each in manifest["inputs"] if each["run"] in later]
        raise UsageError(
            f"--replace: {counted(len(later), 'later run')} used the rows that it would drop, and must be replaced "
            f"too.\nAdd patterns for {listed(paths)}, and convert those again."
        )
