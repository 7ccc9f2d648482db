import numpy as np
import pytest
import tensorflow as tf

from shardmill import DataError, UsageError

FEATURES = {
    "ids": {"type": "text", "dtype": "int64", "shape": [None], "num_ids": 6, "unknown_id": 5},
    "tags": {"type": "int", "dtype": "int64", "shape": [None]},
    "boxes": {"type": "float", "dtype": "float32", "shape": [None, 2]},
    "words": {"type": "string", "dtype": "bytes", "shape": [None]},
    "a": {"type": "int", "dtype": "int64", "shape": [], "label": True},
    "b": {"type": "float", "dtype": "float32", "shape": [], "label": True},
    "w": {"type": "float", "dtype": "float32", "shape": [], "weight": True},
}
ROWS = [
    {"ids": [1, 2, 3], "tags": [7], "boxes": [1, 2, 3, 4], "words": [b"x"], "a": 1, "b": 0.5, "w": 2},
    {"ids": [4], "tags": [], "boxes": [], "words": [], "a": 0, "b": 1.5, "w": 3},
]
PADDING = {"pad_to": {"ids": 4, "boxes": 3, "words": 2}, "pad_value": {"tags": -100, "boxes": -1, "words": "<p>\0"}}


@pytest.fixture
def dataset(write):
    return write([ROWS], FEATURES)


def test_lists_are_padded_to_the_length_and_with_the_value_given(dataset, read):
    (batch,) = read(dataset, batch_size=2, **PADDING)
    assert batch["ids"].tolist() == [[1, 2, 3, 0], [4, 0, 0, 0]]
    assert batch["ids_mask"].tolist() == [[True, True, True, False], [True, False, False, False]]
    assert batch["tags"].tolist() == [[7], [-100]]
    assert batch["boxes"].tolist() == [[[1, 2], [3, 4], [-1, -1]], [[-1, -1]] * 3]
    assert batch["words"].tolist() == [[b"x", b"<p>\0"], [b"<p>\0"] * 2]


def test_single_examples_are_padded_too(dataset, read):
    _, second = read(dataset, one_hot=["ids"], **PADDING)
    assert second["ids"].argmax(axis=1).tolist() == [4, 0, 0, 0] and second["ids"].sum() == 1
    assert second["boxes"].shape == (3, 2) and not second["boxes_mask"].any()
    assert second["tags"].tolist() == []


def test_one_length_holds_for_every_list_and_tensorflow_knows_the_shapes(dataset):
    for options, first in (({"batch_size": 2, "drop_remainder": True}, [2]), ({}, [])):
        specs = dataset.to_tf(pad_to=5, multi_hot=["ids"], **options).element_spec
        shapes = {name: specs[name].shape.as_list() for name in ("ids", "tags", "tags_mask", "boxes")}
        assert shapes == {"ids": [*first, 6], "tags": [*first, 5], "tags_mask": [*first, 5], "boxes": [*first, 5, 2]}


@pytest.mark.parametrize("batch_size", [None, 2])
def test_a_longer_list_raises_and_is_never_cut(dataset, read, batch_size):
    with pytest.raises(
        (DataError, tf.errors.InvalidArgumentError), match="ids. has the length 3, and `pad_to` allows 2"
    ):
        read(dataset, batch_size=batch_size, pad_to={"ids": 2})


def test_several_labels_come_as_a_dict_before_the_weight(dataset, read):
    ((inputs, labels, weights),) = read(dataset, batch_size=2, label=["a", "tags"], weight="w", features=["ids"])
    assert sorted(inputs) == ["ids", "ids_mask", "tags_mask"]
    assert {name: values.tolist() for name, values in labels.items()} == {"a": [1, 0], "tags": [[7], [0]]}
    assert weights.tolist() == [2, 3]
    inputs, labels = dataset.to_numpy(label=["b"])
    assert list(labels) == ["b"] and not inputs.keys() & {"a", "b", "w"}


def test_keras_trains_two_outputs_on_them(dataset):
    ids = tf.keras.Input([4], dtype="int64", name="ids")
    hidden = tf.keras.layers.Flatten()(tf.keras.layers.Embedding(6, 2)(ids))
    model = tf.keras.Model({"ids": ids}, {name: tf.keras.layers.Dense(1)(hidden) for name in "ab"})
    model.compile("sgd", loss={"a": "mse", "b": "mse"}, run_eagerly=True)
    batches = dataset.to_tf(batch_size=2, features=["ids"], pad_to=4, label=["a", "b"], weight="w")
    logs = model.fit(batches.map(lambda x, y, w: ({"ids": x["ids"]}, y, w)), shuffle=False, verbose=0).history
    assert np.isfinite(logs["a_loss"] + logs["b_loss"]).all()


def test_a_missing_value_of_any_label_is_refused(write):
    with pytest.raises(DataError, match='1 example in the split "train" has no label "b"'):
        write([[ROWS[0], ROWS[1] | {"b": None}]], FEATURES).batches(label=["a", "b"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pad_to": {"idz": 3}}, 'which is not a feature. Did you mean "ids"'),
        ({"pad_to": {"a": 3}}, "never padded: it has the fixed shape"),
        ({"pad_to": {"ids": 0}}, "must be a length from 1"),
        ({"pad_to": {"ids": 3}, "multi_hot": ["ids"]}, "read as `multi_hot`"),
        ({"pad_to": 3, "sequences": "ragged"}, 'need `sequences="padded"`'),
        ({"pad_value": -100}, "a value for each feature"),
        ({"pad_value": {"tags": 0.5}}, "must be a whole number"),
        ({"pad_value": {"words": 0}}, "must be text or bytes"),
        ({"pad_value": {"ids": 1}, "one_hot": ["ids"]}, "a row of zeros"),
        ({"label": []}, "a list of different names"),
        ({"label": ["a", "a"]}, "a list of different names"),
        ({"label": ["a", "w"], "weight": "w"}, "which is another feature"),
    ],
)
def test_a_wrong_option_is_refused_at_the_call(dataset, options, message):
    with pytest.raises(UsageError, match=message):
        dataset.batches(**options)
