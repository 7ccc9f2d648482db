"""Submits a job to Dataflow, and watches it. The job never depends on the watching."""

import logging
import shlex
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import apache_beam as beam
from apache_beam.options.pipeline_options import (
    DebugOptions,
    GoogleCloudOptions,
    PipelineOptions,
    SetupOptions,
    TestOptions,
)
from apache_beam.runners.runner import PipelineState
from google.api_core.exceptions import GoogleAPIError
from google.auth.exceptions import GoogleAuthError

from beam_jobs.runners import dataflow_checks
from beam_jobs.runners.remote_errors import job_failure
from shardmill.errors import ShardmillError
from shardmill.publishing.workspace import Lease

# The lines of Beam's INFO log that users need. Airflow's operator reads the job's id from the first.
_SHOWN = ("Created job with id", "To access the Dataflow monitoring", "Job %s is in state", "A template was just")


def run(options: PipelineOptions, build: Callable[[beam.Pipeline], None], lease: Lease) -> bool:
    """False if the options only build the job."""
    with _short_log():
        with dataflow_checks.shipping(options):
            pipeline = beam.Pipeline(options=options)
            build(pipeline)
            result = _submit(pipeline)
        if options.view_as(TestOptions).dry_run:
            return False
        lease.is_handed_over = True  # a template needs the staged plan too
        if not result.has_job:
            return False
        state = _wait(pipeline.runner, result, options.view_as(GoogleCloudOptions))
    if state == PipelineState.DONE:
        return True
    lease.is_handed_over = False
    if state == PipelineState.FAILED and pipeline.runner.last_error_msg:
        raise job_failure(pipeline.runner.last_error_msg)
    raise ShardmillError(f"Dataflow job {result.job_id()} ended as {state.lower()}. Its page has the logs.")


def write_empty_template(options: PipelineOptions) -> None:
    """Google's Flex launcher fails unless it finds a job at `template_location`. This one needs no Shardmill."""
    if options.view_as(GoogleCloudOptions).template_location:
        options.view_as(SetupOptions).save_main_session = False
        options.view_as(DebugOptions).add_experiment("disable_logging_submission_environment")
        with _short_log():
            pipeline = beam.Pipeline(options=options)
            _ = pipeline | "NothingNew" >> beam.Impulse() | beam.Map(len)
            _submit(pipeline)


def _submit(pipeline: beam.Pipeline) -> Any:
    from apache_beam.runners.dataflow.internal.apiclient import DataflowJobAlreadyExistsError  # needs the gcp extra

    try:
        return pipeline.run()
    except (GoogleAPIError, GoogleAuthError, DataflowJobAlreadyExistsError) as error:
        raise ShardmillError(f"The job could not be submitted to Dataflow: {error}") from None


def _wait(runner: Any, result: Any, cloud: GoogleCloudOptions) -> str:
    cancel = ["gcloud", "dataflow", "jobs", "cancel", result.job_id(), "--project", cloud.project]
    goes_on = (
        "The job goes on, and will publish the dataset by itself. "
        f"To stop it, run: {shlex.join([*cancel, '--region', cloud.region])}"
    )
    try:
        # `wait_until_finish` runs this on a thread that hides its errors, and skips it for a job that failed at once.
        while True:
            runner.poll_for_job_completion(runner, result, duration=None)
            if result.is_in_terminal_state():
                return result.state
    except KeyboardInterrupt:
        print(goes_on, file=sys.stderr)
        raise
    except (GoogleAPIError, GoogleAuthError, OSError) as error:
        raise ShardmillError(f"Lost contact with Dataflow: {error}\n{goes_on}") from None


@contextmanager
def _short_log() -> Iterator[None]:
    """Beam's warnings and news of the job, on stderr. Its errors are left to the one message at the end."""
    logger, handler = logging.getLogger("apache_beam"), logging.StreamHandler()
    handler.addFilter(lambda record: record.levelno == logging.WARNING or str(record.msg).startswith(_SHOWN))
    level, propagate = logger.level, logger.propagate
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
        logger.propagate = propagate
