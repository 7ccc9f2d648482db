"""`shardmill schema`: a dataset's features, for TFX and TensorFlow Data Validation."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dataset", metavar="DATASET", help="a dataset's or an export's folder, local or gs://")


def run(arguments: argparse.Namespace) -> int:
    from shardmill import manifest, storage
    from shardmill.inspecting.schema import schema_text

    print(schema_text(manifest.load(storage.absolute(arguments.dataset))), end="")
    return 0
