"""`convert()`, and `python -m beam_jobs.convert`."""

import os
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from beam_jobs.commands.convert import add_arguments, parse_arguments, run
from shardmill.errors import UsageError

if TYPE_CHECKING:
    from shardmill import Dataset

__all__ = ["add_arguments", "convert", "parse_arguments", "run"]


def convert(
    inputs: Any = None,
    output: str | os.PathLike[str] | None = None,
    spec: Any = None,
    *,
    beam_args: Sequence[str] = (),
    **options: Any,
) -> "Dataset":
    """Convert files or a table in memory, and return the dataset.

    `inputs` is a file, folder or glob, or a list of them; a DataFrame, an Arrow table, a dict of arrays or a
    `(features, label)` tuple; or a dict of either kind by split. `spec` is a path or a dict. `options` are the
    command's flags with `_` between words, such as `text=["review"]` or `overwrite=True`, and `beam_args` are Beam's.
    """
    from beam_jobs import launch

    dataset = launch.convert(inputs, output, spec, beam_args, options).dataset
    if dataset is None:
        raise UsageError("These Beam options build the job without running it, so there is no dataset to return.")
    return dataset


if __name__ == "__main__":
    from beam_jobs import cli

    cli.run(["convert", *sys.argv[1:]])
