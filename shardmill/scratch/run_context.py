"""What a run's threads share within one process."""

import threading
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from typing import Any, TypeVar

from shardmill.errors import ShardmillError

T = TypeVar("T")

_JOBS_HELD = 8  # by a worker process that outlives its jobs


class Stopped(ShardmillError):
    """Another worker failed, or the user interrupted the run."""


class RunContext:
    """Loaded values, progress, and the signal to stop.

    Beam's embedded runner reports nothing until it ends, and lets the other workers go on when one fails.
    """

    def __init__(self) -> None:
        self.loaded: dict[Hashable, Any] = {}
        self._loading = threading.RLock()
        self.is_in_launcher = False
        self.is_only_worker = False  # of the pipeline, and in the launcher
        self.may_repeat_tasks = True
        self.failure: BaseException | None = None
        self.on_progress: Callable[[str, int, int], None] = lambda stage, rows, size: None
        self.threads = 1  # a remote worker has its runner's own
        self.pool: Executor | None = None
        self._busy = 0
        self._changed = threading.Condition()

    def once(self, key: Hashable, make: Callable[[], T]) -> T:
        """A value that is made once per process."""
        if key not in self.loaded:
            with self._loading:
                if key not in self.loaded:
                    self.loaded[key] = make()
        return self.loaded[key]

    @contextmanager
    def working(self) -> Iterator[None]:
        with self._changed:
            self.check()
            self._busy += 1
        try:
            yield
        except Exception as error:
            if self.is_in_launcher:  # elsewhere the runner retries, and a retry must be able to run
                self.stop(error)
            raise
        finally:
            with self._changed:
                self._busy -= 1
                self._changed.notify_all()

    def check(self) -> None:
        if self.failure is not None:  # Beam reports the first error that it sees, so that should be the cause
            raise self.failure if isinstance(self.failure, Exception) else Stopped("The run was stopped.")

    def stop(self, cause: BaseException) -> None:
        with self._changed:
            self.failure = self.failure or cause

    def go_on_alone(self) -> None:
        """Once the pipeline has succeeded and its threads have ended, lets the launcher's own thread run steps."""
        self.failure, self.threads, self.pool = None, 1, None

    def wait_until_idle(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self._busy)


_contexts: dict[str, RunContext] = {}
_contexts_lock = threading.Lock()


def run_context_of(scratch: str) -> RunContext:
    """Of the run that has this scratch folder."""
    with _contexts_lock:
        if scratch not in _contexts:
            for old in [folder for folder, context in _contexts.items() if not context.is_in_launcher][:-_JOBS_HELD]:
                del _contexts[old]
            _contexts[scratch] = RunContext()
        return _contexts[scratch]
