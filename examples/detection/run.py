"""Detection: COCO's boxes to batches of one static shape, as a detector takes them."""

import argparse
import runpy
from pathlib import Path

import tensorflow as tf

from beam_jobs.convert import convert

HERE = Path(__file__).parent
CORNERS = [f"image/object/bbox/{name}" for name in ("ymin", "xmin", "ymax", "xmax")]  # in TensorFlow's order
CLASS, CROWD = "image/object/class/label", "image/object/is_crowd"
MOST_BOXES = 100  # an image with more raises


def for_detector(batch):
    """A box is in shares of its image's size, so it still fits once the image is scaled."""
    is_box = batch[f"{CLASS}_mask"]
    return batch["image/encoded"] / 255, {
        "boxes": tf.stack([batch[name] for name in CORNERS], axis=-1),
        "classes": batch[CLASS],
        "is_target": is_box & (batch[CROWD] == 0),  # one box around a crowd is nothing to learn from
    }


def batches_of(dataset, split, **options):
    lists = [*CORNERS, CLASS, CROWD]
    return dataset.to_tf(
        split,
        features=["image/encoded", *lists],
        batch_size=8,
        image_size=(256, 256),
        pad_to=dict.fromkeys(lists, MOST_BOXES),
        pad_value={CLASS: -1},
        **options,
    ).map(for_detector)


def main(work, data=None):
    data = data or runpy.run_path(str(HERE / "make_data.py"))["main"](work / "data")[0]
    annotations = data / "annotations" / "instances_*.json"
    dataset = convert(annotations, work / "dataset", HERE / "spec.yaml", image_root=data, overwrite=True)
    print("classes:", dataset.manifest["classes"])

    images, targets = next(iter(batches_of(dataset, "train", shuffle=True, seed=0)))
    print("images:", images.shape, *(f"\n{name}: {tensor.shape}" for name, tensor in targets.items()))
    print("boxes to learn from, in each image:", tf.math.count_nonzero(targets["is_target"], axis=1).numpy())
    return dataset


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--data", type=Path, help="a folder with annotations/instances_*.json and the images (default: generated)"
    )
    parser.add_argument("--work", type=Path, default=Path("build/examples/detection"), help="where to write")
    main(**vars(parser.parse_args()))
