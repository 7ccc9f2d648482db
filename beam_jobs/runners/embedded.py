"""Runs a pipeline in this process, on one Beam worker whose steps share the run's threads."""

import logging
import os
import threading
from collections.abc import Callable

import apache_beam as beam
from apache_beam.options.pipeline_options import DirectOptions, PipelineOptions, SetupOptions
from apache_beam.runners.portability.fn_api_runner import FnApiRunner
from apache_beam.runners.worker.statesampler import StateSampler
from apache_beam.utils.thread_pool_executor import shared_unbounded_instance

from shardmill.errors import ShardmillError
from shardmill.scratch.watch import Watch

_SAMPLING_MS = 5


class _BeamSettings:
    """Two settings of the whole process, changed while any of its threads converts.

    Beam logs a traceback for every failure, which the command reports better itself. And each stage ends by waiting
    for Beam's state sampler to wake, which takes up to 200 ms; no option sets that.
    """

    def __init__(self) -> None:
        self._lock, self._users = threading.Lock(), 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._before = _swap_settings(logging.CRITICAL, (_SAMPLING_MS,))
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                _swap_settings(*self._before)


def _swap_settings(level: int, sampling: tuple[int, ...] | None) -> tuple[int, tuple[int, ...] | None]:
    logger = logging.getLogger("apache_beam")
    before = logger.level, StateSampler.__init__.__defaults__
    logger.setLevel(level)
    StateSampler.__init__.__defaults__ = sampling
    return before


quiet_and_quick = _BeamSettings()

# A forked child has none of the idle threads that Beam's shared pool counts on, and would wait for them for ever.
os.register_at_fork(after_in_child=shared_unbounded_instance().__init__)


def run(options: PipelineOptions, build: Callable[[beam.Pipeline], None], watch: Watch) -> None:
    """Whatever mode was asked for: the kernels release the GIL, and other modes open ports."""
    direct, ended = options.view_as(DirectOptions), threading.Event()
    direct.direct_num_workers, direct.direct_running_mode = 1, "in_memory"
    options.view_as(SetupOptions).save_main_session = False

    def run_pipeline() -> None:
        try:
            FnApiRunner().run_pipeline(pipeline, options)
        except BaseException as error:
            watch.stop(error)  # only if no step has given the cause, unwrapped
        finally:
            ended.set()

    with quiet_and_quick:
        pipeline = beam.Pipeline(FnApiRunner(), options)
        build(pipeline)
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
