"""The `shardmill` command. Each subcommand is a module with `add_arguments(parser)` and `run(arguments)`.

Those modules import what is heavy inside `run`, so that `--help` stays quick.
"""

import argparse
import ctypes
import gc
import importlib
import os
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

from beam_jobs.quiet import leave_out_connectors
from shardmill.errors import ShardmillError, describe_os_error, without_secrets

COMMANDS = {
    "convert": "convert files to a TFRecord dataset",
    "preview": "show what convert would make of the first rows, and write nothing",
    "infer": "print the spec that convert would use, as commented YAML",
    "inspect": "show a dataset's splits, counts, features and vocabularies",
    "head": "print records as JSON lines",
    "schema": "print a schema.pbtxt for TFX and TensorFlow Data Validation",
    "verify": "check every checksum and count, and name each damaged shard",
    "report": "write DATASET/report.html and print its path",
}


class _Terminated(KeyboardInterrupt):
    """SIGTERM, which ends a run as Ctrl-C does."""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(without_secrets(message))


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command line and return its exit code."""
    try:
        return _dispatch(list(sys.argv[1:] if argv is None else argv))
    except SystemExit as stop:  # argparse, after --help or a usage message
        return int(stop.code or 0)
    except ShardmillError as error:
        _tell(f"error: {error}", error)
        return error.exit_code
    except BrokenPipeError:
        return 128 + signal.SIGPIPE
    except OSError as error:
        _tell(f"error: {describe_os_error(error)}", error)
        return 1
    except KeyboardInterrupt as interrupt:
        _tell("Interrupted.", interrupt)
        return 128 + (signal.SIGTERM if isinstance(interrupt, _Terminated) else signal.SIGINT)


def _tell(message: str, error: BaseException) -> None:
    print(message, *getattr(error, "__notes__", ()), sep="\n", file=sys.stderr)


def _dispatch(argv: list[str]) -> int:
    parser = _Parser(
        prog="shardmill", description="Turn CSV, text and image shards into training-ready TFRecord datasets."
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    parsers = {
        name: commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        for name, summary in COMMANDS.items()
    }
    name = parser.parse_args(argv[:1]).command
    module = importlib.import_module(f"beam_jobs.commands.{name}")
    module.add_arguments(parsers[name])
    parse = getattr(module, "parse_arguments", argparse.ArgumentParser.parse_args)
    return module.run(parse(parsers[name], argv[1:]))


def _keep_freed_memory() -> None:
    """Every batch frees and allocates the same large buffers. glibc would hand them back to the system each time."""
    mmap_threshold, trim_threshold, top_pad = -3, -1, -2  # as malloc.h numbers them
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):  # macOS has none
        for setting, megabytes in ((mmap_threshold, 32), (trim_threshold, 128), (top_pad, 64)):
            mallopt(setting, megabytes << 20)


def run(argv: Sequence[str] | None = None) -> NoReturn:
    """The process's entry point."""

    def terminate(*_: object) -> None:
        raise _Terminated

    signal.signal(signal.SIGTERM, terminate)
    _keep_freed_memory()
    gc.set_threshold(1_000_000)  # at the default, the collector takes a fifth of the time of imports and of planning
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # NumPy would start a thread for each core, to no use
    # Arrow's own allocator would keep freed buffers apart from NumPy's, and reserves 1 GB of address space.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    argv = sys.argv[1:] if argv is None else argv
    if not any(word.startswith("--runner") for word in argv):
        leave_out_connectors()
    code = main(argv)
    try:
        sys.stdout.flush()
    except BrokenPipeError:
        code = code or 128 + signal.SIGPIPE
    sys.stderr.flush()
    os._exit(code)  # unloading Beam takes over half a second, and nothing is left to tidy
