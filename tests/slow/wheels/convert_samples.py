"""Converts generated rows into the folder that is given, with whichever Shardmill this Python has."""

import csv
import json
import random
import sys
from pathlib import Path

from beam_jobs.convert import convert

WORDS = ["soup", "Épée", "北京", "a,b", 'say "hi"', "two\nlines", "don't", "x" * 70]
FEATURES = {
    "id": "int",
    "price": {"type": "float", "scale": "z_score", "default": "mean"},
    "ratio": "float",
    "city": "category",
    "review": "text",
    "placed": "timestamp",
}


def rows():
    chance = random.Random(0)
    for number in range(3000):
        yield {
            "id": chance.randrange(-(2**63), 2**63) >> chance.randrange(64),
            "price": None if number % 11 == 0 else chance.randrange(10**6) / 100,
            "ratio": float(f"{chance.random()}e{chance.randrange(-30, 30)}"),
            "city": chance.choice(WORDS),
            "review": " ".join(chance.choices(WORDS, k=chance.randrange(1, 12))),
            "placed": f"2026-01-{1 + number % 28:02}T{number % 24:02}:30:00Z",
        }


def convert_samples(folder):
    folder.mkdir()
    with open(folder / "rows.csv", "w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, FEATURES)
        writer.writeheader()
        writer.writerows(rows())
    (folder / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows()))
    convert(folder / "rows.csv", folder / "csv", {"features": FEATURES}, shuffle=1, split="train=0.8,test=0.2")
    convert(folder / "rows.jsonl", folder / "json", text="review")


if __name__ == "__main__":
    convert_samples(Path(sys.argv[1]))
