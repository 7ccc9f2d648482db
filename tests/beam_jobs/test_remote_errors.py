import traceback

import apache_beam as beam
import pytest
from apache_beam.runners.portability.fn_api_runner import FnApiRunner

from beam_jobs.runners.remote_errors import job_failure
from shardmill.errors import DataError, UsageError


def report_of(error):
    """The text that Beam makes of an error in a worker."""

    def fail(_):
        raise error

    with pytest.raises(Exception) as caught, beam.Pipeline(FnApiRunner()) as pipeline:
        _ = pipeline | beam.Impulse() | beam.Map(fail)
    return "Error message from worker: " + "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize("kind", [DataError, UsageError])
def test_a_workers_error_is_found_in_the_runners_report(kind):
    message = 'a.csv, line 3, column "x": "4.5" is not an integer.\nSet `type: float`.'
    failure = job_failure(report_of(kind(message)))
    assert (type(failure), str(failure)) == (kind, message)


def test_any_other_failure_is_shown_whole():
    report = report_of(ZeroDivisionError("unforeseen"))
    assert str(job_failure(report)) == f"The job failed: {report.strip()}"
