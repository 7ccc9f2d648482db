"""Runs a pipeline in this process, on one Beam worker whose steps share the run's threads."""

import os
import threading
from collections.abc import Callable
from functools import cache

import apache_beam as beam
from apache_beam.options.pipeline_options import DirectOptions, PipelineOptions, SetupOptions
from apache_beam.runners.portability.fn_api_runner import FnApiRunner
from apache_beam.utils.thread_pool_executor import shared_unbounded_instance

from beam_jobs.quiet import quiet_beam
from beam_jobs.runners.beam_patches import patched_beam
from shardmill.errors import ShardmillError
from shardmill.scratch.run_context import RunContext

# A forked child has none of the idle threads that Beam's shared pool counts on, and would wait for them for ever.
os.register_at_fork(after_in_child=shared_unbounded_instance().__init__)


def run(options: PipelineOptions, build: Callable[[beam.Pipeline], None], context: RunContext) -> None:
    """Whatever mode was asked for: the kernels release the GIL, and other modes open ports."""
    direct, ended = options.view_as(DirectOptions), threading.Event()
    direct.direct_num_workers, direct.direct_running_mode = 1, "in_memory"
    context.is_only_worker, context.may_repeat_tasks = True, bool(direct.direct_runner_bundle_repeat)
    options.view_as(SetupOptions).save_main_session = False

    def run_pipeline() -> None:
        try:
            FnApiRunner().run_pipeline(pipeline, pipeline.options)
        except BaseException as error:
            context.stop(error)  # only if no step has given the cause, unwrapped
        finally:
            ended.set()

    with quiet_beam, patched_beam:
        pipeline = beam.Pipeline(FnApiRunner(), options)
        os.rmdir(pipeline.local_tempdir)  # it serves other languages' transforms, and only `pipeline.run` removes it
        # Beam asks for a view at each type check, and parses the flags anew for each. Views share their values.
        vars(pipeline.options)["view_as"] = cache(pipeline.options.view_as)
        build(pipeline)
        try:
            threading.Thread(target=run_pipeline, daemon=True).start()
            while not ended.wait(0.1):
                pass
        except KeyboardInterrupt as interrupt:
            context.stop(interrupt)
            raise
        finally:
            context.wait_until_idle()  # scratch is about to be removed
            ended.wait(5)
    if isinstance(context.failure, MemoryError):
        raise ShardmillError("Out of memory. Fewer workers (--direct_num_workers) need less.") from None
    if context.failure is not None:
        raise context.failure
