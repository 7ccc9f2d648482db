"""`shardmill convert`."""

import argparse
import json
import time

from beam_jobs.commands.arguments import add_spec_arguments, flag, parse_arguments
from beam_jobs.quiet import import_arrow

__all__ = ["add_arguments", "parse_arguments", "run"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [INPUT...] --output DIR [options] [Beam options]"
    parser.epilog = "Other options go to Beam, such as --runner DataflowRunner or --direct_num_workers 4."
    parser.add_argument("--output", "-o", metavar="DIR", required=True, help="the dataset's folder, local or gs://")
    add_spec_arguments(parser)
    writing = parser.add_argument_group("writing")
    flag(writing, "--shards", metavar="N", help="exactly N files per split; default: about 128 MB each")
    flag(writing, "--record", metavar="example|sequence_example", help="the kind of record; default: example")
    flag(writing, "--container", metavar="tfrecord|array_record", help="the kind of shard; default: tfrecord")
    flag(writing, "--compression", metavar="gzip|zlib|zstd|none", help="default: gzip, or zstd in array_record")
    flag(writing, "--compression-level", metavar="N", help="0 to 9; default: a fast one")
    flag(writing, "--shuffle", metavar="SEED", help="shuffle each split globally; default: keep the input's order")
    flag(writing, "--overwrite", action="store_true", help="replace the dataset at DIR")
    flag(writing, "--append", action="store_true", help="add the inputs that the dataset at DIR doesn't have yet")
    flag(writing, "--replace", action="append", metavar="GLOB", help="with --append: drop what these inputs gave")
    flag(writing, "--keep-runs", metavar="N", help="with --append: drop all but the newest N runs")
    flag(writing, "--checks", metavar="min_rows=1000,max_drift=0.1", help="limits to keep, or nothing is published")
    flag(writing, "--skip-checks", action="store_true", help="publish this run without testing it")
    flag(writing, "--fit-from", metavar="DATASET", help="take that dataset's features, vocabularies and statistics")
    running = parser.add_argument_group("running")
    flag(running, "--scratch", metavar="DIR", help="where temporary files go; default: inside a local output")
    flag(running, "--billing-project", metavar="PROJECT", help="pays for requests to Requester Pays buckets")
    flag(running, "--chunk-bytes", metavar="N", help="input per unit of work; default: from 2 to 32 MB")
    flag(running, "--json", action="store_true", help="print the summary as one JSON object")
    flag(running, "--quiet", action="store_true", help="print no progress")


def run(arguments: argparse.Namespace) -> int:
    started, options = time.monotonic(), vars(arguments).copy()
    inputs, output, spec, beam_args, as_json = map(options.pop, ("inputs", "output", "spec", "beam_args", "json"))
    import_arrow()
    from beam_jobs import launch

    outcome = launch.convert(inputs or None, output, spec, beam_args, options)
    seconds = time.monotonic() - started
    print(json.dumps(outcome.as_data(seconds)) if as_json else outcome.as_text(seconds))
    return 0
