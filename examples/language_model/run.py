"""A small language model, trained on packed examples that Grain reads from ArrayRecord shards."""

import argparse
import random
from pathlib import Path

import keras
import numpy as np

from beam_jobs.convert import convert

SPEC = Path(__file__).with_name("spec.yaml")
WIDTH = 48


def write_sample(folder):
    """Generated sentences, whose last word follows from one near their start."""
    chance = random.Random(0)
    fates = {"card": "expired", "transfer": "bounced", "refund": "vanished", "app": "crashed"}
    asides = ["", "from last week", "that I told you about", "for the trip to the coast"]
    folder.mkdir(parents=True, exist_ok=True)
    for split, count in {"train": 2000, "test": 200}.items():
        rows = [f"My {each} {chance.choice(asides)} has {fates[each]}.\n" for each in chance.choices([*fates], k=count)]
        (folder / f"{split}.csv").write_text("text\n" + "".join(rows))
    return folder


def with_targets(batch):
    """A token's target is the next one of its own text. A text's last token has none, and nor has padding."""
    segments = batch["segment_ids"]
    has_target = (segments > 0) & (np.roll(batch["positions"], -1, axis=1) > 0)
    return batch, np.roll(batch["tokens"], -1, axis=1), has_target.astype("float32")


def transformer(num_ids, length):
    """One block, in which a token sees only the earlier ones of its own text."""
    inputs = {name: keras.Input([None], dtype="int64", name=name) for name in ("tokens", "segment_ids", "positions")}
    same_text = keras.ops.equal(inputs["segment_ids"][:, :, None], inputs["segment_ids"][:, None, :])
    state = keras.layers.Embedding(num_ids, WIDTH)(inputs["tokens"])
    state += keras.layers.Embedding(length, WIDTH)(inputs["positions"])
    normal = keras.layers.LayerNormalization()(state)
    state += keras.layers.MultiHeadAttention(2, WIDTH // 2)(normal, normal, attention_mask=keras.ops.tril(same_text))
    hidden = keras.layers.Dense(2 * WIDTH, "relu")(keras.layers.LayerNormalization()(state))
    state += keras.layers.Dense(WIDTH)(hidden)
    return keras.Model(inputs, keras.layers.Dense(num_ids)(state))


def perplexities(dataset, model):
    """On test: the model's, and that of guessing each token by how frequent it is in training."""
    _, targets, weights = with_targets(dataset.to_numpy("train"))
    counts = np.bincount(targets[weights > 0], minlength=dataset.num_ids("tokens")) + 1
    own, by_frequency = [], []
    for batch, targets, weights in dataset.to_grain("test", batch_size=64).map(with_targets):
        losses = keras.losses.sparse_categorical_crossentropy(targets, model.predict_on_batch(batch), from_logits=True)
        own.extend(np.asarray(losses)[weights > 0])
        by_frequency.extend(-np.log(counts / counts.sum())[targets[weights > 0]])
    return np.exp(np.mean(own)), np.exp(np.mean(by_frequency))


def completed(dataset, model, prompt):
    """Serving neither packs a prompt nor ends it, so the model can go on from its last token."""
    ids, words = dataset.transform([{"text": prompt}])["tokens"][0].tolist(), [*dataset.vocabulary("tokens"), "?"]
    while len(ids) < dataset.features["tokens"]["shape"][0] and words[ids[-1]] != "</s>":
        batch = {"tokens": [ids], "segment_ids": [[1] * len(ids)], "positions": [range(len(ids))]}
        logits = model({name: np.array(each) for name, each in batch.items()})
        ids.append(int(np.argmax(logits[0, -1, :-1])))  # the last id is the unknown word's
    return " ".join(words[each] for each in ids)


def main(work, data=None, prompt="My refund from last week"):
    dataset = convert((data or write_sample(work / "data")) / "*.csv", work / "dataset", spec=SPEC, overwrite=True)

    keras.utils.set_random_seed(0)
    model = transformer(dataset.num_ids("tokens"), *dataset.features["tokens"]["shape"])
    model.compile(keras.optimizers.Adam(0.01), keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    batches = dataset.to_grain("train", batch_size=16, shuffle=True, seed=0, epochs=3, drop_remainder=True)
    for inputs, targets, weights in batches.map(with_targets):
        model.train_on_batch(inputs, targets, weights)

    perplexity, baseline = perplexities(dataset, model)
    print(f"Perplexity on test: {perplexity:.1f}, against {baseline:.1f} for the tokens' frequencies")
    print(text := completed(dataset, model, prompt))
    return dataset, model, perplexity, baseline, text


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--data", type=Path, help="a folder with train.csv and test.csv, with a column `text` (default: generated ones)"
    )
    parser.add_argument("--prompt", default="My refund from last week", help="a text for the model to complete")
    parser.add_argument("--work", type=Path, default=Path("build/examples/language_model"), help="where to write")
    main(**vars(parser.parse_args()))
