"""A recommender's kinds of feature, with one value and with several, parsed in every form that TensorFlow has.

Each row is an example. It has no user ids, no times and no model. For histories, see ../next_destination.
"""

import argparse
from pathlib import Path

import tensorflow as tf

from beam_jobs.convert import convert

HERE = Path(__file__).parent
SAMPLE = "city,use_day,pay,poi\n北京,12,35.5,mall|park|zoo\n上海,3,0.1,park\n北京,40,120,\n深圳,7,8.25,zoo|mall\n"


def write_sample(folder):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "users.csv").write_text(SAMPLE, encoding="utf-8")
    return folder / "users.csv"


def main(work, data=None):
    data = data or write_sample(work / "data")
    dataset = convert(data, work / "strings", spec=HERE / "spec.yaml", overwrite=True)
    records = next(iter(tf.data.TFRecordDataset(dataset.files(), dataset.compression_type).batch(4)))

    # city, use_day and pay are fixed-length features. poi is variable-length, in the form that is asked for.
    parsed = {}
    for form in ("padded", "ragged", "sparse"):
        spec = dataset.feature_spec(sequences=form)
        one, batch = parsed[form] = tf.io.parse_single_example(records[0], spec), tf.io.parse_example(records, spec)
        print(f"poi, {form}:\n  one record: {one['poi']}\n  a batch: {batch['poi']}")

    categories = convert(data, work / "categories", spec=HERE / "categories.yaml", overwrite=True)
    hot = next(iter(categories.to_tf(batch_size=4, one_hot=["city"], multi_hot=["poi"])))
    for name in ("city", "poi"):
        print(name, [*categories.vocabulary(name), "(unknown)"], hot[name].numpy(), sep="\n")
    return parsed, categories, hot


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--data", type=Path, help="a CSV file with city, use_day, pay and poi (default: a made-up sample)"
    )
    parser.add_argument("--work", type=Path, default=Path("build/examples/recommendation"), help="where to write")
    main(**vars(parser.parse_args()))
