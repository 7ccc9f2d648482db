"""The next six hours' temperatures from the last day's weather: a table of readings to windows, and a model of them."""

import argparse
import csv
import math
import random
from datetime import datetime, timedelta
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from beam_jobs.convert import convert

SPEC = Path(__file__).with_name("spec.yaml")
PAST, AHEAD = 24, 6  # hours


def write_sample(folder):
    """Generated readings with a few gaps. Days are warmer than nights, and a north wind cools the next hour."""
    chance, drift, direction = random.Random(0), 0, 0
    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / "weather.csv", "w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["origin", "time_hour", "temp", "humid", "pressure", "wind_dir", "wind_speed"])
        for hour in range(24 * 200):
            drift = 0.98 * drift - 0.5 * math.cos(math.radians(direction)) + chance.gauss(0, 0.3)
            direction = (direction + round(chance.gauss(0, 20))) % 360
            time = f"{(datetime(2013, 5, 15) + timedelta(hours=hour)).isoformat()}Z"
            temp = round(60 + drift - 8 * math.sin(hour * math.pi / 12), 1)
            pressure = chance.randrange(1000, 1030) if chance.random() > 0.1 else "NA"
            if chance.random() > 0.003:
                writer.writerow(["EWR", time, temp, chance.randrange(30, 90), pressure, direction, 10])
    return folder


def without_gaps(batch, ahead):
    """A window counts rows. Where a reading is missing it spans more hours, and is no forecast of the next six."""
    is_whole = batch["end"] - batch["start"] == (PAST + AHEAD - 1) * 3600
    return {name: tf.boolean_mask(batch[name], is_whole) for name in ("weather", "past")}, ahead[is_whole]


def read(dataset, split, batch_size=128, **options):
    return dataset.to_tf(split, batch_size=batch_size, label="ahead", **options).map(without_gaps)


def train(dataset):
    """The model sees and predicts differences from the latest temperature, which look alike in every season."""
    keras.utils.set_random_seed(0)
    inputs = {"weather": keras.Input([PAST, 6], name="weather"), "past": keras.Input([PAST], name="past")}
    now = inputs["past"][:, -1:]
    seen = keras.layers.Concatenate()([keras.layers.Flatten()(inputs["weather"]), (inputs["past"] - now) / 5])
    model = keras.Model(inputs, now + keras.layers.Dense(AHEAD)(keras.layers.Dense(32, "relu")(seen)))
    model.compile(keras.optimizers.Adam(0.003), "mean_absolute_error")
    training = read(dataset, "train", shuffle=True, seed=0)
    model.fit(training, validation_data=read(dataset, "valid"), epochs=6, shuffle=False, verbose=2)
    return model


def errors(dataset, model):
    """Each forecast's mean absolute error on the test split, for each hour ahead."""
    ((inputs, ahead),) = read(dataset, "test", dataset.manifest["splits"]["test"]["examples"]).as_numpy_iterator()
    now, yesterday = inputs["past"][:, -1:], inputs["past"][:, :AHEAD]
    forecasts = {"no change": now, "the same hour yesterday": yesterday, "the model": np.asarray(model(inputs))}
    return {name: np.abs(forecast - ahead).mean(axis=0) for name, forecast in forecasts.items()}


def main(work, data=None):
    data = data or write_sample(work / "data")
    dataset = convert(data / "weather.csv", work / "dataset", SPEC, overwrite=True)
    model = train(dataset)
    for name, error in (scores := errors(dataset, model)).items():
        print(f"Error on test of {name}: {error.mean():.2f} °F, from {error[0]:.2f} to {error[-1]:.2f} in hour {AHEAD}")
    return dataset, model, scores


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder with weather.csv (default: a generated sample)")
    parser.add_argument("--work", type=Path, default=Path("build/examples/forecast"), help="where to write")
    main(**vars(parser.parse_args()))
