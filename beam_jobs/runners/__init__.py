"""Chooses the Beam runner, and runs a job's pipeline on it."""

import argparse
import logging
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache

import apache_beam as beam
from apache_beam.options import pipeline_options
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.runners.portability.fn_api_runner import FnApiRunner
from apache_beam.runners.worker.statesampler import StateSampler

from beam_jobs.runners import dataflow_checks
from beam_jobs.runners.remote_errors import job_failure
from shardmill.errors import ShardmillError, UsageError
from shardmill.plan.make import shared_paths
from shardmill.plan.model import PLAN
from shardmill.publishing.workspace import Lease
from shardmill.steps.job import Job

Build = Callable[[beam.Pipeline, Job], None]

# DirectRunner would first try to download Prism, so these all mean the embedded runner.
_EMBEDDED = ("", "direct", "fnapi", "switchingdirect", "bundlebaseddirect")
_REFUSED = {"dask": "it gives wrong tagged outputs, and breaks WriteToTFRecord"}
_SAMPLING_MS = 5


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


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Runner:
    def __init__(self, beam_args: Sequence[str] = ()) -> None:
        self._beam_args = list(beam_args)
        with _beam_logs_off():
            self.options = PipelineOptions(self._beam_args)
            given = self.options.view_as(pipeline_options.StandardOptions).runner or ""
        self.name = given.rpartition(".")[2].lower().removesuffix("runner")
        if self.name in _REFUSED:
            raise UsageError(f"--runner {given} can't be used: {_REFUSED[self.name]}.")
        self.is_embedded = self.name in _EMBEDDED

    def check(self, paths: Iterable[str]) -> None:
        if self.name == "dataflow":
            dataflow_checks.check(self.options, paths)

    def run(self, build: Build, job: Job, lease: Lease) -> bool:
        """False if the options only build the job."""
        self.check(shared_paths(job, job.plan))
        if not self.is_embedded:
            PLAN.save(job.scratch, job.plan)  # for workers in other processes
            return self._run_remote(build, job, lease)
        with _beam_logs_off(), _short_sampler_sleeps():
            self._run_embedded(build, job)
        return True

    def _run_embedded(self, build: Build, job: Job) -> None:
        """On threads, whatever mode was asked for: the kernels release the GIL, and other modes open ports."""
        direct = self.options.view_as(pipeline_options.DirectOptions)
        is_given = any(word.startswith("--direct_num_workers") for word in self._beam_args)
        direct.direct_num_workers = (is_given and direct.direct_num_workers) or usable_cores()
        direct.direct_running_mode = "in_memory"
        self.options.view_as(pipeline_options.SetupOptions).save_main_session = False
        pipeline, watch, ended = beam.Pipeline(FnApiRunner(), self.options), job.watch, threading.Event()
        build(pipeline, job)

        def run_pipeline() -> None:
            try:
                FnApiRunner().run_pipeline(pipeline, self.options)
            except BaseException as error:
                watch.stop(error)  # only if no step has given the cause, unwrapped
            finally:
                ended.set()

        try:
            threading.Thread(target=run_pipeline, daemon=True).start()
            while not ended.wait(0.1):
                pass
        except KeyboardInterrupt as interrupt:
            watch.stop(interrupt)
            raise
        finally:
            watch.wait_until_idle()  # scratch is about to be removed
            ended.wait(5)
        if isinstance(watch.failure, MemoryError):
            raise ShardmillError("Out of memory. Fewer workers (--direct_num_workers) need less.") from None
        if watch.failure is not None:
            raise watch.failure

    def _run_remote(self, build: Build, job: Job, lease: Lease) -> bool:
        self.options.view_as(pipeline_options.DebugOptions).add_experiment("disable_logging_submission_environment")
        if self.name == "dataflow":
            from beam_jobs.runners import dataflow  # with Google's libraries, which a local run needn't load

            return dataflow.run(self.options, lambda pipeline: build(pipeline, job), lease)
        try:
            pipeline = beam.Pipeline(options=self.options)
        except ValueError as error:  # an unknown runner, or options that it refuses
            raise UsageError(str(error)) from None
        build(pipeline, job)
        with _job_errors_off():
            try:
                result = pipeline.run()
                lease.is_handed_over = True
                result.wait_until_finish()
            except Exception as error:
                lease.is_handed_over = False
                raise job_failure(str(error) or f"the runner did not answer ({type(error).__name__}).") from None
        return True


@contextmanager
def _short_sampler_sleeps() -> Iterator[None]:
    """Each stage ends by waiting for Beam's state sampler to wake, which takes up to 200 ms. No option sets that."""
    construct = StateSampler.__init__
    defaults, construct.__defaults__ = construct.__defaults__, (_SAMPLING_MS,)
    try:
        yield
    finally:
        construct.__defaults__ = defaults


@contextmanager
def _job_errors_off() -> Iterator[None]:
    """Beam copies a job server's tracebacks to the root logger, and then raises the same text."""

    def is_shown(record: logging.LogRecord) -> bool:
        return record.module != "portable_runner" or record.levelno < logging.ERROR

    logging.root.addFilter(is_shown)
    try:
        yield
    finally:
        logging.root.removeFilter(is_shown)


@contextmanager
def _beam_logs_off() -> Iterator[None]:
    """Beam logs a traceback for every failure, which the command reports better itself."""
    logger = logging.getLogger("apache_beam")
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        logger.setLevel(level)
