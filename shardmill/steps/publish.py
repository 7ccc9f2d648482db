"""Publish: writes the manifest and its companions, and hands them to the journal."""

import json
from collections import Counter
from collections.abc import Iterable
from typing import Any

from shardmill import manifest as manifests
from shardmill import storage
from shardmill.errors import ShardmillError, UsageError, counted, quoted
from shardmill.kernels.crc import crc_text
from shardmill.manifest import SPEC
from shardmill.operators.join import Join
from shardmill.plan import history
from shardmill.plan.assumed import for_later_runs, with_assumptions
from shardmill.plan.checksums import check_unchanged
from shardmill.plan.model import Plan
from shardmill.plan.shaping import SHAPING, Shaping, is_shaped
from shardmill.publishing import journal, tfds, workspace
from shardmill.rows import DROPPED
from shardmill.spec.model import Spec, to_data, uses_new_keys
from shardmill.spec.render import render
from shardmill.steps import combine, operate, scan, sharding
from shardmill.steps.job import Job
from shardmill.steps.rejects import Tally
from shardmill.steps.write import StagedShard

_REJECTS = "rejects.jsonl"
_ROW_COUNTS = ("read", "written", "rejected")
_ALL_ROW_COUNTS = (*_ROW_COUNTS, *DROPPED)


def publish(job: Job, shards: Iterable[StagedShard]) -> None:
    plan, shards = job.plan, sorted(shards, key=lambda shard: shard.entry["path"])
    check_unchanged(plan.sources)
    tally = sharding.TALLY.load(job.scratch)
    manifest = _manifest(job, shards, tally)

    new_files = []
    if not plan.is_append:
        spec_text = render(with_assumptions(plan, job.recipe.spec), manifest["notices"])
        files = {SPEC: spec_text.encode()} | tfds.metadata_files(manifest)
        for name, data in files.items():
            storage.write(job.staged(name), data)
        new_files += [*files, *manifest["tokenizers"]]
    if manifest["rejects"]:
        _stage_rejects(job, tally)
        new_files.append(_REJECTS)
    tables = list(dict.fromkeys(entry["path"] for entry in manifest.get("joins", ())))
    manifest["files"] = [*([SPEC, *manifest["tokenizers"]] if plan.is_append else []), *new_files, *tables]
    new_files += tables
    for path, count in Counter(manifests.listed_files(manifest)).most_common(1):
        if count > 1:  # as a split `train-a0001` and an append to `train` would have it
            raise UsageError(f"Two of the dataset's files would be named {quoted(path)}. Rename the split.")

    before = plan.earlier.manifest["vocabularies"] if plan.is_append and plan.earlier.manifest else {}
    vocabularies = [entry["path"] for name, entry in manifest["vocabularies"].items() if entry != before.get(name)]
    staged = {shard.entry["path"]: shard.path for shard in shards}
    staged |= {name: job.staged(name) for name in (*vocabularies, *new_files)}
    job.watch.check()
    journal.publish(job, plan.earlier, manifest, staged, plan.is_append, plan.fingerprint)


def clean_up(job: Job) -> None:
    if (intent := journal.intent_of(job.work)) is None:
        return  # a retry, after the plan has gone
    # No lock tells which runs are alive on Cloud Storage, but those that began earlier can no longer publish,
    # unless this run wrote the very manifest that they started from.
    is_changed = intent.digest != job.plan.earlier.digest
    if storage.is_remote(job.output) and is_changed and not journal.is_pending(job.output):
        for work in job.plan.older_work:
            workspace.remove(work)
    workspace.remove(job.work)


def _manifest(job: Job, shards: list[StagedShard], tally: Tally) -> manifests.Manifest:
    plan, recipe, encoder = job.plan, job.recipe, job.once(combine.encoder)
    findings = combine.FINDINGS.load(job.scratch)
    earlier: dict[str, Any] = plan.earlier.manifest if plan.is_append and plan.earlier.manifest else {}

    def kept(entries: Iterable[dict[str, Any]]) -> list[dict[str, Any]]:
        return [entry for entry in entries if entry["run"] not in plan.dropped_runs]

    shaped, joined = SHAPING.load(job.scratch), job.once(operate.stream).find(Join) if plan.joins else None
    unmatched = [tally.notes.times(table.unmatched_text) for table in joined.tables] if joined else []
    runs = [*kept(earlier.get("runs", [])), _run(plan, shards, tally) | _where_any(unmatched=unmatched)]
    joins = [entry | {"unmatched": sum(run["unmatched"][n] for run in runs)} for n, entry in enumerate(shaped.joins)]
    by_split = {name: kept(split["shards"]) for name, split in earlier.get("splits", {}).items()}
    by_split |= {name: [] for name in recipe.splits if name not in by_split}
    for shard in shards:
        by_split.setdefault(shard.split, []).append(shard.entry)
    splits: dict[str, Any] = {
        name: {
            "examples": sum(shard["examples"] for shard in own),
            "missing": _summed(run["missing"].get(name, {}) for run in runs),
            "shards": own,
        }
        for name, own in by_split.items()
    }
    notices = [*plan.notices, *recipe.notices, *findings.notices, *tally.notes.notices()]
    if plan.inherited and plan.inherited.manifest.get("user_code") and not tally.has_user_code:
        notices.append(f"{manifests.user_code_warning(plan.inherited.folder)} This run's rows did not.")
    if tally.blank_rows:
        notices.append(f"Skipped {counted(tally.blank_rows, 'blank row')}.")
    if len(encoder.parts) == 1 and (empty := tally.missing.total()):
        notices.append(f"Wrote {counted(empty, 'empty example')}: a blank line or cell is a row with a missing value.")
    notices += [f"The split {quoted(name)} has no rows." for name, split in splits.items() if not split["examples"]]
    this_run = plan.run
    inputs = [
        {"path": source.shown, "size": source.size, "stamp": source.stamp, "crc32c": crc_text(crc), "run": this_run}
        for source, crc in zip(plan.sources, scan.CHECKSUMS.load(job.scratch), strict=True)
    ]
    earlier_inputs = [
        entry | {"stamp": plan.new_stamps.get(entry["path"], entry["stamp"])}
        for entry in kept(earlier.get("inputs", []))
    ]
    counted_keys = [key for key in _ALL_ROW_COUNTS if any(key in run["rows"] for run in runs)]
    rows = {key: sum(run["rows"].get(key, 0) for run in runs) for key in counted_keys}
    is_new = not plan.is_append and (uses_new_keys(with_assumptions(plan, recipe.spec)) or plan.reader.is_new)
    # Version 1 has one example for each row that is not rejected.
    is_new |= {rows["written"], rows["read"] - rows["rejected"]} != {
        sum(split["examples"] for split in splits.values())
    }
    return {
        "format_version": max(earlier.get("format_version", 1), 2 if is_new else 1),
        "compression": recipe.spec.output.compression,
        "rows": rows,
        "splits": splits,
        "features": encoder.describe(),
        "vocabularies": findings.vocabularies,
        "statistics": findings.statistics,
        **_where_any(joins=joins),
        "rejects": _summed(run["rejects"] for run in runs),
        **_where_any(cut=_summed(run.get("cut", {}) for run in runs)),
        **_where_any(user_code=any(run.get("user_code") for run in runs)),
        "notices": notices,
        **_origin(plan, recipe.spec, shaped),
        "runs": runs,
        "inputs": earlier_inputs + inputs,
    }


def _origin(plan: Plan, spec: Spec, shaped: Shaping) -> dict[str, Any]:
    """What the first run settles. An append's own parsing options hold for that run alone."""
    inherited = plan.inherited.manifest if plan.inherited else {}
    if plan.is_append:
        return {
            key: inherited[key]
            for key in ("spec", "input_format", "fit_from", "tokenizers", "columns", "inferred_types")
            if key in inherited
        }
    inferred, later = [*inherited.get("inferred_types", ()), *shaped.inferred], to_data(for_later_runs(plan, spec))
    if "join" in later:
        later["join"] = [{key: value for key, value in table.items() if key != "files"} for table in later["join"]]
    return {
        "spec": later,
        "input_format": plan.format,
        **_where_any(columns=is_shaped(spec) and shaped.inputs, inferred_types=inferred),
        "fit_from": plan.request.fit_from,
        "tokenizers": {path: inherited.get("tokenizers", {}).get(name, name) for name, path in plan.tokenizers.items()},
    }


def _run(plan: Plan, shards: list[StagedShard], tally: Tally) -> dict[str, Any]:
    rows, examples = tally.rows, sum(shard.entry["examples"] for shard in shards)
    is_whole = examples >= rows["written"] if tally.has_user_code else examples == rows["written"]
    if not is_whole or 2 * rows["read"] != rows.total():
        raise ShardmillError(f"The rows don't add up ({dict(rows)}, {examples} examples), so nothing is published.")
    missing: dict[str, dict[str, int]] = {}
    for (split, feature), count in sorted(tally.missing.items()):
        missing.setdefault(split, {})[feature] = count
    counts = {
        key: rows[key] for key in (_ALL_ROW_COUNTS if tally.has_user_code or is_shaped(plan.spec) else _ROW_COUNTS)
    }
    run = {"run": plan.run, "rows": counts, "rejects": _summed([tally.rejects]), "missing": missing}
    return run | history.replace_marks(plan) | _where_any(cut=_summed([tally.cut]), user_code=tally.has_user_code)


def _where_any(**values: Any) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value}


def _summed(counts: Iterable[dict[str, int]]) -> dict[str, int]:
    total: Counter[str] = Counter()
    for each in counts:
        total.update(each)
    return dict(sorted(total.items()))


def _stage_rejects(job: Job, tally: Tally) -> None:
    plan, path = job.plan, job.staged(_REJECTS)
    earlier = plan.earlier.manifest if plan.is_append else None
    with storage.store(path).open_write(path) as file:
        if earlier and earlier["rejects"] and storage.stat(storage.join(job.output, _REJECTS)):
            dropped = {entry["path"] for entry in earlier["inputs"] if entry["run"] in plan.dropped_runs}
            with storage.store(job.output).open_read(storage.join(job.output, _REJECTS)) as lines:
                file.writelines(line for line in lines if not dropped or json.loads(line)["file"] not in dropped)
        for _, part, _ in sorted(tally.reject_files):
            file.write(storage.read(part))
