import json
import pickle
import random
import shutil
from itertools import islice
from pathlib import Path

import grain
import numpy as np
import pytest

from beam_jobs.convert import convert
from shardmill import DataError, Dataset, UsageError

COUNT = 103


@pytest.fixture(scope="module")
def datasets(tmp_path_factory):
    rows = {"id": list(range(COUNT)), "tags": [[number] * (number % 4) for number in range(COUNT)]}
    folder = tmp_path_factory.mktemp("grain")
    for container in ("tfrecord", "array_record"):
        convert(rows, folder / container, shards=20, container=container)
    return {container: Dataset(folder / container) for container in ("tfrecord", "array_record")}


@pytest.fixture(params=["tfrecord", "array_record"])
def dataset(datasets, request):
    return datasets[request.param]


def ids(batches):
    return [np.ravel(batch["id"]).tolist() for batch in batches]


def iterator(reader):
    is_numbered = isinstance(reader, grain.MapDataset)
    return iter(reader.to_iter_dataset(grain.ReadOptions(num_threads=0)) if is_numbered else reader)


def test_it_gives_what_the_numpy_reader_gives(dataset):
    options = {"batch_size": 10, "label": "id", "pad_to": {"tags": 3}, "pad_value": {"tags": -1}, "epochs": 2}
    np.testing.assert_equal(list(dataset.to_grain(**options)), list(dataset.batches(**options)))
    np.testing.assert_equal(list(dataset.to_grain(shard=(1, 3))), list(dataset.batches(shard=(1, 3))))


def test_an_iterator_restored_anywhere_goes_on_with_the_same_batches(dataset):
    chance = random.Random(0)
    for _ in range(12):
        options = {"batch_size": chance.choice([None, 1, 7, 32]), "epochs": chance.choice([2, None])}
        options |= {"shard": chance.choice([None, (1, 2)]), "drop_remainder": options["batch_size"] == 7}
        if chance.random() < 0.8:
            options |= {
                "shuffle": True,
                "seed": chance.choice([None, 5]),
                "shuffle_buffer": chance.choice([None, 9, 70]),
            }
        first, states, batches = iterator(dataset.to_grain(**options)), [], []
        for _ in range(130 // (options["batch_size"] or 1) // (2 if options["shard"] else 1)):
            states.append(json.dumps(first.get_state()))
            batches += ids([next(first)])
        for step in chance.sample(range(len(states)), min(4, len(states))):
            second = iterator(Dataset(dataset.path).to_grain(**options))
            second.set_state(json.loads(states[step]))
            assert ids(islice(second, len(batches) - step)) == batches[step:], (options, step)


def test_each_epoch_has_every_example_once_in_an_order_of_its_own(dataset):
    batches = ids(dataset.to_grain(batch_size=25, shuffle=True, seed=1, epochs=2))
    first, second = sum(batches[:5], []), sum(batches[5:], [])
    assert sorted(first) == sorted(second) == list(range(COUNT)) and sorted(first) != first != second
    assert first != sum(ids(dataset.to_grain(batch_size=25, shuffle=True, seed=2)), [])


def test_parts_are_disjoint_and_have_as_many_whole_batches(dataset):
    options = {"batch_size": 26, "shuffle": True, "drop_remainder": True}
    parts = [ids(dataset.to_grain(shard=(index, 2), **options)) for index in range(2)]
    assert [len(part) for part in parts] == [1, 1] and len({*parts[0][0], *parts[1][0]}) == 52
    assert ids(dataset.to_grain(batch_size=200, drop_remainder=True, epochs=None)) == []


def test_array_record_gives_any_example_or_batch_by_its_number(datasets):
    examples = datasets["array_record"].to_grain()
    assert len(examples) == COUNT and [examples[index]["id"] for index in (102, 0, 57)] == [102, 0, 57]
    assert ids(examples.shuffle(3)[:4].map(lambda each: each)) == [
        [n] for n in grain.MapDataset.range(COUNT).shuffle(3)[:4]
    ]
    batches = pickle.loads(pickle.dumps(datasets["array_record"].to_grain(batch_size=10)))
    assert len(batches) == 11 and ids([batches[10], batches[3]]) == [[100, 101, 102], list(range(30, 40))]


def test_grains_own_source_reads_the_shards(datasets):
    import tensorflow as tf

    source = grain.sources.ArrayRecordDataSource(datasets["array_record"].files())
    examples = [tf.train.Example.FromString(record) for record in grain.MapDataset.source(source)]
    assert [example.features.feature["id"].int64_list.value[0] for example in examples] == list(range(COUNT))


def test_resuming_opens_no_shard_that_was_finished(datasets, tmp_path):
    dataset = Dataset(shutil.copytree(datasets["tfrecord"].path, tmp_path / "copy"))
    first, second = iter(dataset.to_grain(batch_size=10)), iter(dataset.to_grain(batch_size=10))
    assert len(list(islice(first, 6))) == 6
    for path in dataset.files()[:11]:
        Path(path).unlink()
    second.set_state(first.get_state())
    assert sum(ids(second), []) == list(range(60, COUNT))


def test_a_state_of_other_options_is_refused(datasets):
    state = iter(datasets["tfrecord"].to_grain(batch_size=4, shuffle=True, seed=1)).get_state()
    with pytest.raises(UsageError, match="same dataset and options"):
        iter(datasets["tfrecord"].to_grain(batch_size=4, shuffle=True, seed=2)).set_state(state)


def test_a_record_damaged_after_the_call_raises_each_time(datasets, tmp_path):
    dataset = Dataset(shutil.copytree(datasets["array_record"].path, tmp_path / "copy"))
    examples = dataset.to_grain()
    with open(dataset.files()[1], "r+b") as file:
        file.seek(64 + 45)
        file.write(b"\xff")
    assert examples[7]["id"] == 7
    with pytest.raises(DataError, match="train-00001-of-00020.array_record is damaged at record 1"):
        examples[6]
