"""A tagger of people and places, trained on a tag for each word's first token. It downloads BERT's tokenizer."""

import argparse
import json
import random
from pathlib import Path

import keras

from beam_jobs.convert import convert

SPEC = Path(__file__).with_name("spec.yaml")
LENGTH, IGNORED = 48, -100
SENTENCES = [
    "PER flew to LOC on Monday .",
    "The train from LOC was late , said PER .",
    "We met PER and PER in LOC .",
    "Is LOC far from LOC ?",
    "Nobody told PER about the parcel .",
    "It rained all week .",
]


def write_sample(folder, seed=0):
    """Generated sentences and tags. The names are random syllables, so only its sentence tells what one is."""
    chance = random.Random(seed)

    def name():
        return "".join(chance.choice("bdgklmnrstvz") + chance.choice("aeiou") for _ in range(chance.randint(2, 3)))

    def row():
        tagged = []
        for word in chance.choice(SENTENCES).split():
            if word in ("PER", "LOC"):
                tagged += [(name().title(), f"{place}-{word}") for place in chance.choice(["B", "BI"])]
            else:
                tagged.append((word, "O"))
        return {"tokens": [word for word, _ in tagged], "tags": [tag for _, tag in tagged]}

    folder.mkdir(parents=True, exist_ok=True)
    for split, count in {"train": 2000, "test": 200}.items():
        (folder / f"{split}.jsonl").write_text("".join(json.dumps(row()) + "\n" for _ in range(count)))
    return folder


def tagged(dataset, model, sentences):
    """The likeliest tag of each word, for lists of words."""
    batch, names = dataset.transform({"tokens": sentences}, pad_to=LENGTH), dataset.vocabulary("tags")
    best = model.predict_on_batch({"ids": batch["ids"]}).argmax(axis=2)
    is_first = (batch["starts"] != IGNORED) & batch["starts_mask"]
    return [[names[each] for each in row[chosen]] for row, chosen in zip(best, is_first, strict=True)]


def main(work, data=None):
    dataset = convert((data or write_sample(work / "data")) / "*.jsonl", work / "dataset", spec=SPEC, overwrite=True)
    form = {"features": ["ids"], "label": "tags", "pad_to": LENGTH, "pad_value": {"tags": IGNORED}}

    keras.utils.set_random_seed(0)
    state = keras.layers.Embedding(dataset.num_ids("ids"), 16)(ids := keras.Input([LENGTH], dtype="int64", name="ids"))
    for _ in range(2):
        state = keras.layers.Conv1D(48, 9, padding="same", activation="relu")(state)
    model = keras.Model({"ids": ids}, keras.layers.Dense(len(dataset.vocabulary("tags")))(state))
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True, ignore_class=IGNORED)
    model.compile(keras.optimizers.Adam(0.01), loss)
    training = dataset.to_tf("train", batch_size=32, shuffle=True, seed=0, **form)
    model.fit(training.map(lambda batch, tags: ({"ids": batch["ids"]}, tags)), epochs=3, shuffle=False, verbose=2)

    batch, tags = dataset.to_numpy("test", **form)
    best, wanted = (
        model.predict({"ids": batch["ids"]}, verbose=0).argmax(axis=2)[tags != IGNORED],
        tags[tags != IGNORED],
    )
    accuracy = (best == wanted).mean()
    print(f"Words tagged rightly on test: {accuracy:.1%}, against {(wanted == 0).mean():.1%} for the commonest tag")
    words = ["Kobame", "Zu", "flew", "to", "Daligo", "on", "Monday", "."]
    print(*map("{}/{}".format, words, tagged(dataset, model, [words])[0]))
    return dataset, model, accuracy


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--data",
        type=Path,
        help="a folder with train.jsonl and test.jsonl, with lists `tokens` and `tags` (default: generated ones)",
    )
    parser.add_argument("--work", type=Path, default=Path("build/examples/tagging"), help="where to write")
    main(**vars(parser.parse_args()))
