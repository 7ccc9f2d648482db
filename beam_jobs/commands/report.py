"""`shardmill report`: one HTML page about a dataset."""

import argparse
import os
import sys


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dataset", metavar="DATASET", help="a dataset's folder, local or gs://")


def run(arguments: argparse.Namespace) -> int:
    from shardmill import Dataset
    from shardmill.report.write import write_report

    path = write_report(Dataset(arguments.dataset))
    sys.stdout.buffer.write(os.fsencode(path) + b"\n")
    return 0
