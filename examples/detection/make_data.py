"""Generates pictures of shapes from a seed, with their boxes both as COCO and as Pascal VOC."""

import json
import random
import sys
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement

from PIL import Image, ImageDraw

CATEGORIES = {1: "square", 2: "circle", 5: "triangle"}  # as in COCO itself, the ids have gaps
IMAGES = {"train": 48, "val": 16}


def draw(chance):
    """A picture, and its shapes as (category, x, y, width, height, is_crowd). A crowd is a row of small ones."""
    size = chance.randrange(240, 480), chance.randrange(180, 360)
    pen = ImageDraw.Draw(picture := Image.new("RGB", size, tuple(chance.randrange(60) for _ in "rgb")))
    shapes = []
    for _ in range(chance.choice([0, 1, 2, 3, 5])):
        category, count = chance.choice(list(CATEGORIES)), chance.choice([1] * 7 + [6])
        side = chance.randrange(30, 120) if count == 1 else 20
        x, y = chance.randrange(size[0] - count * side + 1), chance.randrange(size[1] - side + 1)
        colour = tuple(chance.randrange(100, 256) for _ in "rgb")
        for left in range(x, x + count * side, side):
            right, bottom = left + side - 1, y + side - 1
            if CATEGORIES[category] == "triangle":
                pen.polygon([(left, bottom), (right, bottom), (left + side // 2, y)], colour)
            else:
                (pen.ellipse if CATEGORIES[category] == "circle" else pen.rectangle)([left, y, right, bottom], colour)
        shapes.append((category, x, y, count * side, side, int(count > 1)))
    return picture, shapes


def add(parent, tag, **children):
    element = SubElement(parent, tag)
    for name, value in children.items():
        SubElement(element, name).text = str(value)
    return element


def write_voc(path, name, size, shapes):
    SubElement(root := Element("annotation"), "filename").text = name
    add(root, "size", width=size[0], height=size[1], depth=3)
    for category, x, y, width, height, is_crowd in shapes:
        shape = add(root, "object", name=CATEGORIES[category], truncated=0, difficult=is_crowd)
        add(shape, "bndbox", xmin=x, ymin=y, xmax=x + width, ymax=y + height)
    ElementTree(root).write(path)


def main(folder, seed=0):
    """Writes `coco/` and `VOCdevkit/VOC2012/` below the folder, each laid out as the original is."""
    chance, coco, voc = random.Random(seed), Path(folder, "coco"), Path(folder, "VOCdevkit", "VOC2012")
    for each in (coco / "annotations", voc / "Annotations", voc / "JPEGImages", voc / "ImageSets" / "Main"):
        each.mkdir(parents=True, exist_ok=True)
    numbers = iter(chance.sample(range(1, 1_000_000), sum(IMAGES.values())))
    for split, count in IMAGES.items():
        (coco / split).mkdir(exist_ok=True)
        images, annotations = [], []
        for number in sorted(next(numbers) for _ in range(count)):
            (picture, shapes), name = draw(chance), f"{number:06}.jpg"
            picture.save(coco / split / name)
            picture.save(voc / "JPEGImages" / name)
            write_voc(voc / "Annotations" / f"{number:06}.xml", name, picture.size, shapes)
            images.append({"id": number, "file_name": name, "width": picture.width, "height": picture.height})
            annotations += [
                {"image_id": number, "category_id": category, "bbox": box, "area": box[2] * box[3], "iscrowd": is_crowd}
                for category, *box, is_crowd in shapes
            ]
        chance.shuffle(annotations)
        document = {
            "info": {"description": f"Generated shapes, seed {seed}"},
            "images": images,
            "annotations": [{"id": number} | each for number, each in enumerate(annotations, 1)],
            "categories": [{"id": number, "name": name} for number, name in CATEGORIES.items()],
        }
        (coco / "annotations" / f"instances_{split}.json").write_text(json.dumps(document))
        (voc / "ImageSets" / "Main" / f"{split}.txt").write_text("".join(f"{each['id']:06}\n" for each in images))
    return coco, voc


if __name__ == "__main__":
    main(sys.argv[1])
