"""Asks SavedModels with nothing but TensorFlow. As a script, it reads requests and writes answers."""

import pickle
import sys
from importlib.util import find_spec
from pathlib import Path

import tensorflow as tf


def answers(folder, asks):
    """For each signature and its inputs: the outputs, or the message of the error."""
    model, found = tf.saved_model.load(str(folder)), []
    for signature, inputs in asks:
        try:
            outputs = model.signatures[signature](**{name: tf.constant(cells) for name, cells in inputs.items()})
            found.append({name: tensor.numpy() for name, tensor in outputs.items()})
        except tf.errors.InvalidArgumentError as error:
            found.append(error.message)
    return found


if __name__ == "__main__":
    assert not any(map(find_spec, ["shardmill", "duckdb", "pyarrow", "apache_beam"]))
    requests = pickle.loads(Path(sys.argv[1]).read_bytes())
    Path(sys.argv[2]).write_bytes(pickle.dumps({folder: answers(folder, asks) for folder, asks in requests.items()}))
