import keras
import numpy as np
import pytest
import tensorflow as tf

from beam_jobs.convert import convert
from shardmill import UsageError
from tests.shardmill.exporting import agreement, ask_saved_model, random_groups
from tests.shardmill.exporting.agreement import assert_same, example_of

EVENTS = {
    "user": ["ann", "bob"] * 4,
    "ts": [4, 3, 2, 1, 8, 7, 6, 5],
    "item": [10, 20, 30, 10, 20, 30, 10, 20],
    "stars": [1, 2, 3, 4, 5, 1, 2, 3],
}
ITEM = {"type": "category", "from": "item", "vocabulary": "items"}
SPEC = {
    "input": {"types": {"item": "int"}},
    "group": {"by": "user", "order_by": "ts", "window": {"size": 3, "min_size": 2}},
    "features": {
        "user": "category",
        "history": ITEM | {"take": ":-1"},
        "stars": {"type": "float", "take": ":-1"},
        "target": ITEM | {"take": "last", "label": True},
    },
}
REQUEST = {"user": ["bob", "ann", "bob", "ann", "bob"], "ts": [2, None, 1, 5, 3], "item": [30, None, 20, 10, None]}


@pytest.fixture(scope="module")
def events(tmp_path_factory):
    return convert(EVENTS, tmp_path_factory.mktemp("events") / "dataset", SPEC)


@pytest.fixture(scope="module")
def model(events):
    history = keras.Input([None], dtype="int64", name="history")
    vectors = keras.layers.Embedding(events.num_ids("history"), 2, mask_zero=True)(history)
    return keras.Model({"history": history}, keras.layers.GlobalAveragePooling1D()(vectors))


@pytest.fixture(scope="module")
def served(events, model, tmp_path_factory):
    events.export_model(model, folder := tmp_path_factory.mktemp("served"))
    return tf.saved_model.load(str(folder))


def ask(served, *examples):
    kinds = {"user": tf.string, "ts": tf.int64, "item": tf.int64}
    serialized = tf.constant([example_of(each, kinds) for each in examples], tf.string)
    return served.signatures["serving_examples"](examples=serialized)["output_0"].numpy()


def test_transform_the_layer_and_the_saved_model_agree(tmp_path):
    asks = random_groups.asks_of(1, tmp_path, tmp_path / "model", count=24)
    for each, answer in zip(asks, ask_saved_model.answers(tmp_path / "model", [a[:2] for a in asks]), strict=True):
        agreement.check(each, answer)
    assert {each.expected is None for each in asks} == {True, False}


def test_a_group_is_sent_as_tensors_as_rows_or_as_one_example(events, model, served):
    expected = model({"history": events.transform(REQUEST)["history"]}).numpy()
    tensors = {name: np.array(cells, object if name == "user" else float) for name, cells in REQUEST.items()}
    found = served.signatures["serving_default"](**{name: tf.constant(each) for name, each in tensors.items()})
    np.testing.assert_allclose(found["output_0"], expected, rtol=1e-6)
    rows = [dict(zip(REQUEST, cells, strict=True)) for cells in zip(*REQUEST.values(), strict=True)]
    np.testing.assert_allclose(ask(served, *rows), expected, rtol=1e-6)
    bob, ann = {"user": "bob", "ts": [2, 1, 3], "item": [30, 20]}, {"user": ["ann", "ann"], "ts": [5], "item": [10]}
    np.testing.assert_allclose(ask(served, bob, ann, bob), expected[[0, 1, 0]], rtol=1e-6)
    assert ask(served).shape == (0, 2)


@pytest.mark.parametrize(
    ("example", "message"),
    [
        ({"user": "bob", "ts": [1, 2], "item": [10, 20]}, r"rows\[1\], the label `target`: .* without `item`"),
        ({"user": "bob", "ts": [1]}, r"rows\[0\], its group: an example needs at least 2 rows"),
        ({"user": "bob", "ts": [1, 2, 3], "item": [10]}, r"rows\[1\], column `item`: its list ends before this row"),
        ({"ts": [1, 2], "item": [10]}, r"rows\[0\], column `user`: the value is missing, and `group.by` needs it"),
    ],
)
def test_a_request_that_would_mislead_the_model_raises(served, example, message):
    with pytest.raises(tf.errors.InvalidArgumentError, match=message):
        ask(served, example)


def test_without_a_window_rows_tells_where_each_item_was(tmp_path):
    features = {"item": "category", "stars": {"type": "float", "label": True}}
    dataset = convert(EVENTS, tmp_path / "out", {"group": {"by": "user", "order_by": "ts desc"}, "features": features})
    request, layer = REQUEST | {"item": [30, 20, 20, 10, 40]}, dataset.keras_layer()
    assert_same(layer(request), dataset.transform(request))
    assert layer(request)["_rows"].numpy().tolist() == [[4, 0, 2], [3, 1, -1]]
    with pytest.raises(UsageError, match='lacks "ts"'):
        layer({"user": ["ann"], "item": [10]})


@pytest.mark.parametrize(
    ("step", "named"), [({"unique": True}, "`unique: true`"), ({"where": "chance() < 2"}, "chance")]
)
def test_a_filter_that_cannot_be_exact_is_refused_by_name(tmp_path, step, named):
    with pytest.raises(UsageError, match=f"can't be exported.*{named}"):
        convert(EVENTS, tmp_path / "out", SPEC | step).keras_layer()


def test_take_from_a_cells_list_agrees_with_transform(tmp_path):
    rows = {"ids": [[1, 2, 3], [4], None, [5, 6]], "text": ["a b c", None, "b", "c a"], "x": [1.5, None, 2, None]}
    ids, pairs = {"type": "int", "from": "ids", "list": True}, {"type": "float", "from": ["x", "x2"]}
    features = {
        "reversed": ids | {"type": "category", "take": "::-1", "max_length": 2},
        "second": ids | {"take": "1"},
        "third": ids | {"take": "2", "default": "-1"},
        "words": {"type": "text", "from": "text", "take": ":-1"},
        "word": {"type": "text", "from": "text", "take": "last"},
        "swapped": pairs | {"take": "::-1"},
    }
    dataset = convert(rows, tmp_path / "out", {"derive": {"x2": "x * 2"}, "features": features})
    assert_same(dataset.keras_layer(masks=list(features))(rows), dataset.transform(rows, masks=list(features)))
