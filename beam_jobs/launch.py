"""Sees a conversion through, from the user's arguments to the dataset."""

import sys
import tempfile
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from beam_jobs import jobs
from beam_jobs.progress import Progress
from beam_jobs.quiet import WhileInUse, import_beam_quietly
from beam_jobs.summary import Outcome
from shardmill import Dataset, storage
from shardmill.errors import UsageError
from shardmill.features.fitting.advice import remarks
from shardmill.plan.request import Request
from shardmill.plan.resolve.assumed import with_assumptions
from shardmill.publishing import workspace
from shardmill.scratch import memory
from shardmill.spec.feature import Tokenizer
from shardmill.spec.render import render
from shardmill.steps import scan
from shardmill.steps.infer import EVIDENCE
from shardmill.steps.job import Job
from shardmill.steps.resuming import recovery
from shardmill.storage.remote import billing

if TYPE_CHECKING:
    import apache_beam as beam

    from beam_jobs.runners import Runner
    from shardmill.inspecting.trial import Preview

_PREVIEWED_ROWS = 1000  # of each split's files
_rare_collections = WhileInUse(memory.collecting_rarely)


def conversion(pipeline: "beam.Pipeline", job: Job) -> None:
    """Adds the whole job to `pipeline`. The graph is imported late, since it imports Beam."""
    from beam_jobs import graph

    graph.conversion(pipeline, job)


def convert(inputs: Any, output: Any, spec_source: Any, beam_args: Sequence[str], options: dict[str, Any]) -> Outcome:
    with billing.charging(options.pop("billing_project", None)), _rare_collections:
        return _convert(inputs, output, spec_source, beam_args, options)


def _convert(inputs: Any, output: Any, spec_source: Any, beam_args: Sequence[str], options: dict[str, Any]) -> Outcome:
    is_quiet, scratch = options.pop("quiet", False), options.get("scratch")
    spec, request = jobs.understand(inputs, spec_source, options)
    # With no options of its own Beam has no say in the plan, so the input can be scanned while it is imported.
    runner = _runner(beam_args) if beam_args else None
    if runner:
        request = _checked(request, runner, output)
    if output and (runner is None or runner.is_embedded):
        scratch = scratch or workspace.scratch_on_this_machine(storage.absolute(output))
    try:
        with jobs.planned(output, spec, request, scratch) as (job, lease):
            memory.release_freed()
            memory.reuse_large_blocks()
            said = _say(job.plan.notices)
            job, notices = recovery.resume(job, lease, runner is None or runner.is_embedded)
            _say(notices)
            with Progress(job, is_quiet), nullcontext() if runner else scan.head_start(job):
                runner = runner or _runner(beam_args)
                has_run = runner.run(conversion, job, lease)
    except jobs.NotBilled as done:
        _say([*done.notices, str(done)])
        return Outcome(None)
    except jobs.UpToDate as done:
        if runner:
            runner.run_nothing()
        dataset = Dataset(output)
        _say(dataset.manifest["notices"] if done.is_kept_up else done.notices)
        return Outcome(dataset, is_changed=False, is_kept_up=done.is_kept_up)
    if not has_run:
        return Outcome(None)
    dataset = Dataset(output)
    _say(dataset.manifest["notices"][said:])
    return Outcome(dataset)


def is_local_dry_run(beam_args: Sequence[str]) -> bool:
    return bool(beam_args) and (runner := _runner(beam_args)).is_dry_run and runner.is_embedded


def preview(
    inputs: Any, output: Any, spec_source: Any, beam_args: Sequence[str], options: dict[str, Any], rows: int
) -> "Preview":
    """Converts the first rows in a temporary folder, on the embedded runner whichever was asked for."""
    from shardmill.inspecting import trial

    options.pop("quiet", None)
    with billing.charging(options.pop("billing_project", None)), tempfile.TemporaryDirectory() as folder:
        spec, request = jobs.understand(inputs, spec_source, options)
        limit, project = request.limit or max(_PREVIEWED_ROWS, rows), _runner(beam_args).project
        request = replace(request, limit=limit, project=project, is_dry_run=True)
        with jobs.planned(output or folder, spec, request, options.get("scratch"), stand_in=folder) as (job, lease):
            said = _say(job.plan.notices)
            _runner(()).run(conversion, job, lease)
            found = trial.preview(job, rows)
            _say(found.notices[said:])
            return found


def _runner(beam_args: Sequence[str]) -> "Runner":
    import_beam_quietly()
    from beam_jobs.runners import Runner

    return Runner(beam_args)


def _checked(request: Request, runner: "Runner", output: Any) -> Request:
    """As the runner's options change it, once they are known to suit the output."""
    request = replace(request, project=runner.project, is_dry_run=runner.is_dry_run)
    runner.check([storage.absolute(output)] if output else [])
    if output:
        runner.check_access(storage.writable(output))
    return request


def infer(inputs: Any, spec_source: Any, beam_args: Sequence[str], options: dict[str, Any]) -> str:
    with billing.charging(options.pop("billing_project", None)):
        return _infer(inputs, spec_source, beam_args, options)


def _infer(inputs: Any, spec_source: Any, beam_args: Sequence[str], options: dict[str, Any]) -> str:
    spec, request = jobs.understand(inputs, spec_source, options)
    runner, scratch = _runner(beam_args), options.get("scratch")
    if runner.is_dry_run:
        raise UsageError("infer has no --dry-run, since it reads every row. `shardmill preview` reads only a few.")
    from beam_jobs.graph import inference

    request = replace(request, is_inspection=True, project=runner.project)
    with tempfile.TemporaryDirectory() as folder, jobs.planned(folder, spec, request, scratch) as (job, lease):
        with Progress(job, is_quiet=not sys.stderr.isatty()):
            runner.run(inference, job, lease)
        plan, resolved, evidence = job.plan, job.resolved.spec, EVIDENCE.load(job.scratch)
        # Outside a dataset, a pretrained tokenizer goes by the name that it was given.
        given = {path: Tokenizer(pretrained=name) for name, path in plan.tokenizers.items()}
        features = {
            name: replace(each, tokenizer=given[each.pretrained]) if each.pretrained else each
            for name, each in resolved.features.items()
        }
        for name in (name for name, each in features.items() if each.template):  # and so does a chat's template
            features[name] = replace(features[name], template=getattr(spec.features.get(name), "template", None))
        comments = {name: remarks(feature, evidence) for name, feature in features.items()}
        notices = [*plan.notices, *job.resolved.notices]
        return render(with_assumptions(plan, replace(resolved, features=features)), notices, comments)


def _say(notices: Sequence[str]) -> int:
    for notice in notices:
        print(f"note: {notice}", file=sys.stderr)
    return len(notices)
