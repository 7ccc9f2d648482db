"""An aircraft's next destination from its last twenty: a table of flights to histories, and a model of them."""

import argparse
import csv
import io
import random
import zipfile
from datetime import datetime, timedelta
from pathlib import Path

import keras
import numpy as np

from beam_jobs.convert import convert

SPEC = Path(__file__).with_name("spec.yaml")
# An aircraft's flights so far, and then the one to predict.
REQUEST = [
    {"tailnum": "N0NEW", "time_hour": f"2014-01-0{day}T15:00:00Z", "minute": 0, "dep_time": 1000, "dest": dest}
    for day, dest in enumerate(["LAX", "SFO", "LAX", "SFO"], 1)
] + [{"tailnum": "N0NEW"}]


def write_sample(folder):
    """Generated flights, in no order. Each aircraft mostly takes turns between two airports."""
    chance, rows = random.Random(0), []
    pairs = [("LAX", "SFO"), ("ATL", "MIA"), ("BOS", "DCA"), ("ORD", "DEN")]
    for aircraft in range(200):
        pair, start = chance.choice(pairs), chance.randrange(2)
        for day in range(start, chance.randrange(2, 60)):
            dest = pair[day % 2] if chance.random() < 0.9 else chance.choice(chance.choice(pairs))
            time = f"{(datetime(2013, 1, 1, 15) + timedelta(days=day)).isoformat()}Z"
            rows.append([f"N{aircraft}", time, chance.randrange(60), 1000 if chance.random() > 0.02 else "NA", dest])
    chance.shuffle(rows)
    csv.writer(text := io.StringIO()).writerows([REQUEST[0].keys(), *rows])
    folder.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(folder / "flights.csv.zip", "w") as archive:
        archive.writestr("flights.csv", text.getvalue())
    return folder


def read(dataset, split, **options):
    return dataset.to_tf(split, batch_size=256, label="next", pad_to=20, **options)


def train(dataset):
    keras.utils.set_random_seed(0)
    inputs = {
        "history": keras.Input([20], dtype="int64", name="history"),
        "history_mask": keras.Input([20], dtype="bool", name="history_mask"),
        "previous": keras.Input([], dtype="int64", name="previous"),
    }
    embed = keras.layers.Embedding(airports := dataset.num_ids("next"), 32)
    habit = keras.layers.GlobalAveragePooling1D()(embed(inputs["history"]), mask=inputs["history_mask"])
    hidden = keras.layers.Dense(64, "relu")(keras.layers.Concatenate()([habit, embed(inputs["previous"])]))
    model = keras.Model(inputs, keras.layers.Dense(airports, "softmax")(hidden))
    model.compile(keras.optimizers.Adam(0.005), "sparse_categorical_crossentropy", metrics=["accuracy"])
    training = read(dataset, "train", shuffle=True, seed=0)
    model.fit(training, validation_data=read(dataset, "valid"), epochs=3, shuffle=False, verbose=2)
    return model


def commonest(ids):
    """Of those that are equally common, the latest."""
    return ids[::-1][np.bincount(ids)[ids[::-1]].argmax()]


def accuracies(dataset, model):
    inputs, answers = dataset.to_numpy("test", label="next", pad_to=20)
    histories = [ids[mask] for ids, mask in zip(inputs["history"], inputs["history_mask"], strict=True)]
    guesses = {
        "the commonest destination in training": commonest(dataset.to_numpy("train", features=["next"])["next"]),
        "the aircraft's previous destination": inputs["previous"],
        "the commonest in the aircraft's history": np.array([commonest(ids) for ids in histories]),
        "the model": np.asarray(model(inputs)).argmax(axis=1),
    }
    return {name: np.mean(guess == answers) for name, guess in guesses.items()}


def ask(dataset, model, rows):
    """The likeliest next destination of each aircraft in these raw rows."""
    chances = np.asarray(model(dataset.transform(rows, pad_to=20)))
    airports = [*dataset.vocabulary("airports"), "an unknown airport"]
    return [airports[best] for best in chances.argmax(axis=1)]


def main(work, data=None):
    data = data or write_sample(work / "data")
    dataset = convert(data / "flights.csv.zip", work / "dataset", SPEC, overwrite=True)
    model = train(dataset)
    for name, accuracy in (scores := accuracies(dataset, model)).items():
        print(f"Accuracy on test of {name}: {accuracy:.1%}")
    print("After", *(row["dest"] for row in REQUEST[:-1]), "the model expects", *ask(dataset, model, REQUEST))
    return dataset, model, scores


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder with flights.csv.zip (default: a generated sample)")
    parser.add_argument("--work", type=Path, default=Path("build/examples/next_destination"), help="where to write")
    main(**vars(parser.parse_args()))
