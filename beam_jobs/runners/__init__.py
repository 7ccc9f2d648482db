"""Chooses the Beam runner, and runs a job's pipeline on it."""

import argparse
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from functools import cache

import apache_beam as beam
from apache_beam.options import pipeline_options
from apache_beam.options.pipeline_options import PipelineOptions

from beam_jobs.quiet import quiet_beam
from beam_jobs.runners import embedded, portable
from beam_jobs.runners.remote_errors import job_failure as job_failure
from shardmill.cores import usable_cores
from shardmill.errors import ShardmillError as ShardmillError
from shardmill.errors import UsageError
from shardmill.plan.make import shared_paths
from shardmill.publishing.workspace import Lease
from shardmill.scratch.threads import thread_pool
from shardmill.steps.early.shards import early_shards
from shardmill.steps.job import Job

Build = Callable[[beam.Pipeline, Job], None]

# DirectRunner would first try to download Prism, so these all mean the embedded runner.
_EMBEDDED = ("", "direct", "fnapi", "switchingdirect", "bundlebaseddirect")
_REFUSED = {"dask": "it gives wrong tagged outputs, and breaks WriteToTFRecord"}


@cache
def beam_flags() -> dict[str, argparse.Action]:
    parser = pipeline_options._BeamArgumentParser(conflict_handler="resolve", add_help=False)
    for kind in PipelineOptions.__subclasses__():
        kind._add_argparse_args(parser)
    return parser._option_string_actions


def unknown_flags(beam_args: Sequence[str]) -> list[str]:
    """Only for the embedded runner: a job server or a service has options that Beam's Python doesn't list."""
    names = [word.partition("=")[0] for word in beam_args if word.startswith("--")]
    unknown = [name for name in names if name not in beam_flags()]
    return unknown if unknown and Runner(beam_args).is_embedded else []


class Runner:
    def __init__(self, beam_args: Sequence[str] = ()) -> None:
        self._beam_args = list(beam_args)
        with quiet_beam:
            self.options = PipelineOptions(self._beam_args)
            given = self.options.view_as(pipeline_options.StandardOptions).runner or ""
        self.name = given.rpartition(".")[2].lower().removesuffix("runner")
        if self.name in _REFUSED:
            raise UsageError(f"--runner {given} can't be used: {_REFUSED[self.name]}.")
        self.is_embedded = self.name in _EMBEDDED

    def check(self, paths: Iterable[str]) -> None:
        if self.name == "dataflow":
            from beam_jobs.runners import dataflow_checks

            dataflow_checks.check(self.options, paths)

    def check_access(self, output: str) -> None:
        """After `check`, and before the inputs are listed, which may take long."""
        if self.name == "dataflow":
            from beam_jobs.runners import dataflow_access

            dataflow_access.check(self.options, output)

    def run_nothing(self) -> None:
        """In place of `run`, where there is nothing to convert."""
        if self.name == "dataflow":
            from beam_jobs.runners import dataflow

            dataflow.write_empty_template(self.options)

    @property
    def project(self) -> str | None:
        is_given = any(word.startswith("--project") for word in self._beam_args)
        return self.options.view_as(pipeline_options.GoogleCloudOptions).project if is_given else None

    @property
    def is_dry_run(self) -> bool:
        is_given = any(word.startswith("--dry_run") for word in self._beam_args)
        return is_given and bool(self.options.view_as(pipeline_options.TestOptions).dry_run)

    @property
    def threads(self) -> int:
        """For the steps that run in this process."""
        is_given = any(word.startswith("--direct_num_workers") for word in self._beam_args)
        return (is_given and self.options.view_as(pipeline_options.DirectOptions).direct_num_workers) or usable_cores()

    def run(self, build: Build, job: Job, lease: Lease) -> bool:
        """False if the options only build the job."""
        self.check(shared_paths(job, job.plan))
        if self.is_dry_run and self.name != "dataflow":  # only Dataflow's runner knows the option
            return False
        if self.is_embedded:
            with closing(early_shards(job)), thread_pool(job.context, self.threads):
                embedded.run(self.options, lambda pipeline: build(pipeline, job), job.context)
            return True
        job.share_plan()
        self.options.view_as(pipeline_options.DebugOptions).add_experiment("disable_logging_submission_environment")
        if self.name == "dataflow":
            from beam_jobs.runners import dataflow  # with Google's libraries, which a local run needn't load

            return dataflow.run(self.options, lambda pipeline: build(pipeline, job), lease)
        portable.run(self.options, lambda pipeline: build(pipeline, job), lease)
        return True
