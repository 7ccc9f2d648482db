"""Runs a pipeline on Flink, or on any other runner that Beam knows by name."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions

from beam_jobs.runners.remote_errors import job_failure
from shardmill.errors import UsageError
from shardmill.publishing.workspace import Lease


def run(options: PipelineOptions, build: Callable[[beam.Pipeline], None], lease: Lease) -> None:
    try:
        pipeline = beam.Pipeline(options=options)
    except ValueError as error:  # an unknown runner, or options that it refuses
        raise UsageError(str(error)) from None
    build(pipeline)
    with _job_errors_off():
        try:
            result = pipeline.run()
            lease.is_handed_over = True
            result.wait_until_finish()
        except Exception as error:
            lease.is_handed_over = False
            raise job_failure(str(error) or f"the runner did not answer ({type(error).__name__}).") from None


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
