import pickle
import shutil
import sys
import zipfile

import h5py
import numpy as np
import pytest

from beam_jobs.cli import main
from beam_jobs.convert import convert
from shardmill.errors import DataError, UsageError
from shardmill.formats.arrays import arrays, names
from tests.shardmill.report.pages import Page
from tests.support.conversions import examples, records, write
from tests.support.detection import notices


def save_hdf5(path, options=None, **named):
    with h5py.File(path, "w") as file:
        for name, values in named.items():
            file.create_dataset(name, data=values, **(options or {}))
    return path


def save_each(path, **named):
    path.mkdir(exist_ok=True)
    for name, values in named.items():
        np.save(path / f"{name}.npy", values)
    return path


def save_zip(path, save=np.savez, **named):
    save(path, **named)
    return path


SAVERS = {
    "npy": lambda folder, **named: save_each(folder / "in", **named),
    "npz": lambda folder, **named: save_zip(folder / "a.npz", **named),
    "compressed npz": lambda folder, **named: save_zip(folder / "a.npz", np.savez_compressed, **named),
    "h5": lambda folder, **named: save_hdf5(folder / "a.h5", **named),
    "compressed h5": lambda folder, **named: save_hdf5(folder / "a.h5", {"compression": "gzip"}, **named),
}


def of_every_type(count, seed=0):
    random = np.random.default_rng(seed)
    made = {"flag": random.random((count, 2)) < 0.5}
    for dtype in ("u1", "i1", "<i2", ">i4", "<u4", "<i8"):
        limits, name = np.iinfo(dtype), "int" + dtype.strip("<>") + "s"
        made[name] = random.integers(limits.min, limits.max, (count, 3, 2), endpoint=True).astype(dtype)
    made["big"] = random.integers(0, 2**63, count, np.uint64)
    made |= {"half": random.normal(size=count).astype("f2"), "swapped": random.normal(size=(count, 1)).astype(">f4")}
    made["single"] = random.choice(np.float32([0.1, -0.0, np.inf, np.nan, 1e-45, 3e38, 16777216]), (count, 5))
    made["double"] = random.normal(size=(count, 2, 2)).astype("f4").astype("f8")
    made["fortran"] = np.asfortranarray(random.integers(0, 999, (count, 4, 3)))
    return made


@pytest.mark.parametrize("saver", SAVERS)
def test_arrays_are_exact_wherever_chunks_and_batches_end(tmp_path, monkeypatch, saver):
    monkeypatch.setattr(arrays, "_BATCH_VALUES", 1500)
    monkeypatch.setattr(arrays, "_BAND_BYTES", 20_000)
    made = of_every_type(301)
    dataset = convert(SAVERS[saver](tmp_path, **made), tmp_path / "out", chunk_bytes=30_000)
    found, read = examples(dataset.path), dataset.to_numpy()
    assert set(dataset.features) == set(made)
    for name, values in made.items():
        wanted = values.astype(np.float32 if values.dtype.kind == "f" else np.int64)
        assert np.array([each[name] for each in found], wanted.dtype).tobytes() == wanted.tobytes(), name
        assert (read[name].shape, read[name].tobytes()) == (wanted.shape, wanted.tobytes()), name
    rows = [{name: values[row] for name, values in made.items()} for row in range(3)]
    assert dataset.encode(rows) == records(dataset.path)[:3]


@pytest.mark.parametrize("saver", ["npy", "npz", "h5"])
def test_a_split_word_in_a_name_gives_the_split(tmp_path, saver):
    x, y = np.arange(60, dtype=np.uint8).reshape(10, 2, 3), np.arange(10)
    path = SAVERS[saver](tmp_path, x_test=x[7:], x_train=x[:7], y_train=y[:7], y_test=y[7:])
    dataset = convert(path, tmp_path / "out", category=["y"])
    assert dataset.splits == ["train", "test"] and dataset.features["x"]["shape"] == [2, 3]
    assert dataset.to_numpy("train")["x"].tolist() == x[:7].tolist()
    assert [each["x"] for each in examples(dataset.path, "test")] == x[7:].reshape(3, 6).tolist()
    assert sorted(dataset.vocabulary("y")) == list("0123456")
    assert convert(path, tmp_path / "out", append=True).num_examples("test") == 3
    assert main(["report", dataset.path]) == 0 and set(Page(tmp_path / "out/report.html").cards) == {"x", "y"}


@pytest.mark.parametrize(
    ("name", "named"),
    [
        *((name, ("x", "train")) for name in ("x_train", "train_x", "xtrain", "trainx", "train_set_x", "train/x")),
        *((name, ("X", "test")) for name in ("X_test", "Xtest", "testX", "XTest")),
        ("valLabels", ("Labels", "val")),
        ("data/validation/images", ("data.images", "validation")),
        ("train", ("features", "train")),
        *((name, (name, "")) for name in ("latest", "values", "interval", "constraints", "device", "arr_0")),
    ],
)
def test_the_names_that_people_give(name, named):
    assert names.of_array(name)[:2] == named


def test_numbered_files_are_shards_and_an_append_takes_the_new_ones(tmp_path):
    folder = save_each(tmp_path / "in", x_2=[[2.5, 2]], y_2=[2], x_10=[[10.5, 10]], y_10=[10])
    convert(folder, tmp_path / "out")
    convert(save_each(folder, x_11=[[11.5, 11]], y_11=[11]), tmp_path / "out", append=True)
    assert sorted(each["x"] + each["y"] for each in examples(tmp_path / "out")) == [
        [n + 0.5, n, n] for n in (2, 10, 11)
    ]
    with pytest.raises(DataError, match="y_2.npy has changed"):
        convert(save_each(folder, y_2=[3]), tmp_path / "out", append=True)
    with pytest.raises(DataError, match="z_10.npy is a new column for the rows of .*x_10.npy"):
        convert(save_each(folder, y_2=[2], z_10=[0]), tmp_path / "out", append=True)


def test_a_shard_that_lacks_a_file_stops_the_run(tmp_path):
    with pytest.raises(DataError, match='different columns.*"y"'):
        convert(save_each(tmp_path / "in", x_1=[1], y_1=[1], x_2=[2]), tmp_path / "out")


def test_numbers_name_columns_beside_a_file_that_has_none(tmp_path):
    convert(save_each(tmp_path / "in", x1=[1], x2=[2], y=[3]), tmp_path / "out")
    assert examples(tmp_path / "out") == [{"x1": [1], "x2": [2], "y": [3]}]


def test_files_of_unequal_length_stop_until_they_are_named_as_one_column(tmp_path):
    folder = save_each(tmp_path / "in", cat=[[1, 2]], dog=[[3, 4], [5, 6]])
    with pytest.raises(DataError, match='(?s)"cat.npy" has 1, "dog.npy" has 2.*--columns'):
        convert(folder, tmp_path / "out")
    convert(folder, tmp_path / "out", {"features": {"strokes": None, "_file": "string"}}, columns="strokes")
    assert examples(tmp_path / "out")[2] == {"strokes": [5, 6], "_file": ["dog.npy"]}


def test_arrays_that_are_no_columns_are_left_out_or_named(tmp_path):
    path = save_hdf5(tmp_path / "a.h5", train_set_x=[1, 2, 3], train_set_y=[4, 5, 6], classes=[b"a", b"b"], version=2)
    assert list(convert(path, tmp_path / "a").features) == ["x", "y"]
    assert '"version", "classes"' in notices(tmp_path / "a")
    path = save_zip(tmp_path / "b.npz", x=[1, 2, 3], train_idx=[0, 1], test_idx=[2], notes=np.array([{}] * 3))
    with pytest.raises(DataError, match='"x" has 3, "train_idx" has 2'):
        convert(path, tmp_path / "b", drop=["notes"])
    convert(path, tmp_path / "b", drop=["*_idx", "notes"], where=["x > 1"])
    path = save_zip(tmp_path / "c.npz", x=[4, 5], train_idx=[0], test_idx=[1], notes=np.array([{}]))
    assert convert(path, tmp_path / "b", append=True).to_numpy()["x"].tolist() == [2, 3, 4, 5]
    path = save_zip(tmp_path / "d.npz", x=[1, 2], y=[3, 4], x_test=[5], y_test=[6])
    assert convert(path, tmp_path / "d").splits == ["train", "test"]


def test_rows_are_split_and_derived_as_those_of_a_table(tmp_path):
    x, y = np.arange(400).reshape(200, 2), np.arange(200)
    options = {"split": {"train": 0.5, "test": 0.5}, "derive": ["y=y / 2"]}
    convert(save_zip(tmp_path / "a.npz", x=x, y=y), tmp_path / "file", **options)
    convert({"x": x, "y": y}, tmp_path / "memory", **options)
    for split in ("train", "test"):
        assert records(tmp_path / "file", split) == records(tmp_path / "memory", split) != []
    path = save_zip(tmp_path / "b.npz", np.savez_compressed, y=[1, 2], split=["train", "test"])
    assert convert(path, tmp_path / "column").splits == ["train", "test"]


def test_text_times_records_and_lists_of_any_length(tmp_path):
    dtype = [("名前", "U4"), ("code", "S3"), ("day", "M8[D]"), ("wait", "m8[m]"), ("at", "f4", 2)]
    with pytest.warns(UserWarning, match="format 3.0"):
        np.save(tmp_path / "a.npy", np.array([("Zoë", b"007", "1970-01-03", 2, [0.5, 2])], dtype))
    convert(tmp_path / "a.npy", tmp_path / "a")
    wanted = {"名前": ["Zoë"], "code": ["007"], "day": [172_800], "wait": [120], "at": [0.5, 2]}
    assert examples(tmp_path / "a") == [wanted]
    with h5py.File(tmp_path / "b.h5", "w") as file:
        file["text/words"] = ["é", "b c"]
        file.create_dataset("ids", (2,), h5py.vlen_dtype(np.int32))[:] = [np.int32([1, 2, 3]), np.int32([4])]
        file["alias"] = h5py.SoftLink("/ids")
    convert(tmp_path / "b.h5", tmp_path / "b")
    assert examples(tmp_path / "b") == [{"ids": [1, 2, 3], "text.words": ["é"]}, {"ids": [4], "text.words": ["b c"]}]


def test_values_that_the_stored_type_would_change_stop_the_run_with_their_place(tmp_path):
    with pytest.raises(DataError, match="would become one value"):
        convert(save_each(tmp_path / "a", time=1.7e9 + np.arange(9) / 2), tmp_path / "out")
    with pytest.raises(DataError, match='x.npy, line 2, column "x": "1.5" is not an integer'):
        convert(save_each(tmp_path / "b", x=[[1, 1], [1, 1.5]]), tmp_path / "out", {"features": {"x": "int"}})


def test_arrays_in_an_archive_and_beside_notes(tmp_path):
    folder = save_each(tmp_path / "in", x=[1, 2])
    write(folder / "about.json", '{"by": "a script"}')
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(save_hdf5(tmp_path / "a.h5", x=[1, 2]), "a.h5")
    for number, path in enumerate([folder, tmp_path / "a.zip"]):
        assert convert(path, tmp_path / str(number)).to_numpy()["x"].tolist() == [1, 2]


def changed(path, change):
    return write(path, change(path.read_bytes()))


def flipped(content):
    return content[: len(content) // 2] + bytes(8) + content[len(content) // 2 + 8 :]


def linked(path, name):
    other = save_hdf5(path.with_name("other.bin"), x=[1])
    with h5py.File(path, "w") as file:
        if name == "link":
            file["x"] = h5py.ExternalLink(other, "x")
        else:
            file.create_dataset("x", (4,), "u1", external=[(str(other), 0, 4)])
    return path


NOISE = np.random.default_rng(0).random(5000)
BAD = {
    "x.npy holds pickled": lambda at: save_each(at, x=np.array([[1], [2, 3]], object)),
    "a.npy is a pickle": lambda at: write(at / "a.npy", pickle.dumps(np.arange(3))),
    "x.npy is cut short": lambda at: changed(save_each(at, x=NOISE) / "x.npy", lambda each: each[:-1]),
    "x.npy has 40,128 bytes after": lambda at: changed(save_each(at, x=NOISE) / "x.npy", lambda each: 2 * each),
    "a.npy is not a NumPy file": lambda at: write(at / "a.npy", "1,2\n"),
    "a.npz is not a NumPy file, or is damaged: Bad CRC": lambda at: changed(save_zip(at / "a.npz", x=NOISE), flipped),
    "b.npz is not a NumPy": lambda at: changed(save_zip(at / "b.npz", np.savez_compressed, x=NOISE), flipped),
    "a.npz is a sparse matrix": lambda at: save_zip(at / "a.npz", data=[1], shape=[1, 1], format=b"csr"),
    'array "x" holds complex128': lambda at: save_zip(at / "a.npz", x=[1j]),
    'array "x": an item from 1 to 1 is not UTF-8': lambda at: save_zip(at / "a.npz", x=[b"\xe9"]),
    "a.h5 is not HDF5, or is damaged": lambda at: changed(save_hdf5(at / "a.h5", x=NOISE), lambda each: each[:-99]),
    'array "x", from item 1 on, is not HDF5': lambda at: changed(
        save_hdf5(at / "a.h5", {"compression": "gzip"}, x=NOISE), flipped
    ),
    "x is a link to another file": lambda at: linked(at / "a.h5", "link"),
    "has its values in other files": lambda at: linked(at / "a.h5", "external"),
    "There are no rows": lambda at: save_each(at, x=np.zeros((0, 3))),
}


@pytest.mark.parametrize("message", BAD)
def test_a_file_that_cannot_be_read_right_is_named(tmp_path, message):
    (tmp_path / "in").mkdir()
    with pytest.raises(DataError, match=message):
        convert(BAD[message](tmp_path / "in"), tmp_path / "out")


def test_hdf5_names_its_extra(tmp_path, monkeypatch):
    path = save_hdf5(tmp_path / "a.h5", x=[1])
    monkeypatch.setitem(sys.modules, "h5py", None)
    with pytest.raises(UsageError, match=r'pip install ".\[hdf5\]"'):
        convert(path, tmp_path / "out")


def test_a_long_array_beside_those_of_the_splits_can_be_dropped(tmp_path):
    path = save_zip(tmp_path / "a.npz", x_train=[1, 2], x_test=[3, 4], words=["a", "b", "c"])
    with pytest.raises(DataError, match='"words" has 3'):
        convert(path, tmp_path / "out")
    dataset = convert(path, tmp_path / "out", drop=["words"])
    assert [dataset.to_numpy(split)["x"].tolist() for split in ("train", "test")] == [[1, 2], [3, 4]]


def save_folders(root, **numbers):
    for folder, own in numbers.items():
        (root / folder).mkdir(parents=True)
        for number in own:
            np.save(root / folder / f"{number}.npy", np.full(2, 10 * len(folder) + number))
    return root


def test_folders_whose_numbered_files_pair_up_are_columns(tmp_path):
    for split in ("train", "test"):
        save_folders(tmp_path / "in" / split, images=[1, 2], masks=[1, 2])
    dataset = convert(tmp_path / "in", tmp_path / "out")
    for split in ("train", "test"):
        found = {name: values.tolist() for name, values in dataset.to_numpy(split).items()}
        assert found == {"images": [61, 61, 62, 62], "masks": [51, 51, 52, 52]}


@pytest.mark.parametrize(
    ("numbers", "options"),
    [
        ({"cats": [1], "dogs": [2]}, {}),
        ({"run1": [1], "run2": [1]}, {}),
        ({"2025": [1], "2026": [1]}, {}),
        ({"cats": [1], "dogs": [1]}, {"columns": ["features"]}),
        ({"cats": [1], "dogs": [1]}, {"category": ["_folder"]}),
    ],
)
def test_other_folders_of_numbered_files_are_read_in_turn(tmp_path, numbers, options):
    dataset = convert(save_folders(tmp_path / "in", **numbers), tmp_path / "out", **options)
    assert dataset.to_numpy("train")["features"].tolist() == [40 + own[0] for own in numbers.values() for _ in "ab"]


def test_a_numbered_file_with_no_partner_is_named(tmp_path):
    with pytest.raises(DataError, match=r"images/2.npy lacks a partner"):
        convert(save_folders(tmp_path / "in", images=[1, 2], masks=[1]), tmp_path / "out")


def save_files(root, files):
    """Each holds its place in the list."""
    for place, name in enumerate(files.split()):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        np.save(root / f"{name}.npy", [place])
    return root


@pytest.mark.parametrize(
    "files",
    [
        "train/images/case_1 train/masks/case_1 test/images/ann",
        "images/train/img_1 masks/train/1_mask images/test/img_2",
        "train_images/p1/1 train_masks/p1/1 test_images/p2/1",
        "images/train/images/1 images/train/masks/1 images/test/images/1",
    ],
)
def test_images_find_their_masks_and_a_test_may_have_none(tmp_path, files):
    convert(save_files(tmp_path / "in", files), tmp_path / "out")
    assert examples(tmp_path / "out", "train") == [{"images": [0], "masks": [1]}]
    assert examples(tmp_path / "out", "test") == [{"images": [2]}]


def test_images_and_masks_with_no_name_in_common_are_not_read_in_turn(tmp_path):
    with pytest.raises(DataError, match="lacks a partner"):
        convert(save_files(tmp_path / "in", "images/1 masks/2"), tmp_path / "out")


def test_folders_of_one_role_are_shards(tmp_path):
    convert(save_files(tmp_path / "in", "label_a/x label_a/y label_b/x label_b/y"), tmp_path / "out")
    assert examples(tmp_path / "out") == [{"x": [0], "y": [1]}, {"x": [2], "y": [3]}]


def test_an_archive_of_a_folder_is_that_column(tmp_path):
    root = save_files(tmp_path / "in", "images/1 masks/1")
    zips = [shutil.make_archive(str(tmp_path / name), "zip", root, name) for name in ("images", "masks")]
    convert(zips, tmp_path / "out")
    assert examples(tmp_path / "out") == [{"images": [0], "masks": [1]}]


def test_an_append_may_lack_a_folder_but_takes_no_late_masks_for_rows(tmp_path):
    convert(save_files(tmp_path / "a", "images/case_1"), tmp_path / "late")
    with pytest.raises(DataError, match="new column for the rows of"):
        convert(save_files(tmp_path / "a", "masks/case_1"), tmp_path / "late", append=True)
    convert(save_files(tmp_path / "c", "train/images/1 train/masks/1"), tmp_path / "side")
    convert(save_files(tmp_path / "d", "test/images/1"), tmp_path / "side", append=True)
    assert examples(tmp_path / "side", "test") == [{"images": [0]}]
