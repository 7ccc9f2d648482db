"""The Airflow operator that runs `shardmill convert`."""

import sys
from typing import Any

from airflow.providers.apache.beam.hooks.beam import BeamHook
from airflow.providers.apache.beam.operators.beam import BeamRunPythonPipelineOperator
from airflow.providers.common.compat.sdk import AirflowFailException

from shardmill.spec.data_checks import FAILED

_ADVICE = 'Correct the input and clear this task, or run the day with {"skip_checks": true}.'


class _ListeningHook(BeamHook):
    """Beam's operator raises the same error for every failure, so only the command's output tells them apart."""

    has_failed_checks = False

    def start_python_pipeline(self, *, process_line_callback: Any = None, **arguments: Any) -> None:
        def listen(line: str) -> None:
            self.has_failed_checks |= line.startswith(f"error: {FAILED}")
            if process_line_callback:
                process_line_callback(line)

        super().start_python_pipeline(process_line_callback=listen, **arguments)


class ConvertOperator(BeamRunPythonPipelineOperator):
    """A run that fails its checks is not tried again: the same rows would fail them again."""

    def __init__(self, **arguments: Any) -> None:
        command = {"py_interpreter": sys.executable, "py_options": ["-m"], "py_file": "beam_jobs.convert"}
        super().__init__(**command | arguments)

    def _init_pipeline_options(self, *arguments: Any, **options: Any) -> Any:
        made = super()._init_pipeline_options(*arguments, **options)  # which also makes the hook
        self.beam_hook = _ListeningHook(runner=self.runner)
        return made

    def execute(self, context: Any) -> Any:
        try:
            return super().execute(context)
        except Exception:
            if getattr(getattr(self, "beam_hook", None), "has_failed_checks", False):
                raise AirflowFailException(f"{FAILED}, as is logged above. {_ADVICE}") from None
            if message := self._failed_checks_on_dataflow():
                raise AirflowFailException(f"{message}\n{_ADVICE}") from None
            raise

    def _failed_checks_on_dataflow(self) -> str | None:
        if not (self.dataflow_hook and self.dataflow_job_id):
            return None
        from beam_jobs.runners.remote_errors import job_failure

        job = {"project_id": self.dataflow_config.project_id, "location": self.dataflow_config.location}
        messages = self.dataflow_hook.fetch_job_messages_by_id(job_id=self.dataflow_job_id, **job)
        errors = (str(job_failure(message.get("messageText", ""))) for message in messages)
        return next((error for error in errors if error.startswith(FAILED)), None)
