"""`shardmill infer`."""

import argparse
import sys

from beam_jobs.commands.arguments import add_spec_arguments as add_arguments
from beam_jobs.commands.arguments import parse_arguments
from beam_jobs.quiet import import_beam_quietly

__all__ = ["add_arguments", "parse_arguments", "run"]


def run(arguments: argparse.Namespace) -> int:
    import_beam_quietly()
    from beam_jobs import launch

    options = vars(arguments).copy()
    inputs, spec, beam_args = map(options.pop, ("inputs", "spec", "beam_args"))
    sys.stdout.write(launch.infer(inputs or None, spec, beam_args, options))
    return 0
