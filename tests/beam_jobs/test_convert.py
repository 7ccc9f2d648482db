import csv
import gc
import json
import os
import pty
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
import tensorflow as tf

from beam_jobs.cli import main
from beam_jobs.convert import convert
from shardmill.errors import DataError
from tests.support.conversions import converted, examples, manifest_of, records, write


def read_csv(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def vocabulary(folder, name):
    return (folder / "vocabularies" / f"{name}.txt").read_bytes().decode().split("\n")[:-1]


def test_housing_converts_with_no_spec_to_the_values_that_csv_reads(public_data, tmp_path):
    assert main(["convert", str(public_data / "housing"), "--output", str(tmp_path)]) == 0
    expected = [
        {
            name: [cell if name == "ocean_proximity" else float(np.float32(float(cell)))]
            for name, cell in row.items()
            if cell
        }
        for row in read_csv(public_data / "housing" / "housing.csv")
    ]
    assert len(expected) == 20_640
    assert examples(tmp_path) == expected


def test_banking77_gives_the_published_counts_and_its_ids_decode_to_the_text(public_data, tmp_path):
    source = public_data / "banking77"
    assert main(["convert", str(source), "-o", str(tmp_path), "--text", "text", "--category", "category"]) == 0
    words, categories, train = vocabulary(tmp_path, "text"), vocabulary(tmp_path, "category"), examples(tmp_path)
    assert (len(words), words[:4], len(categories)) == (4_518 + 1, ["<pad>", "I", "my", "to"], 77)
    assert (len(train), sum(len(example["text"]) for example in train)) == (10_003, 119_530)
    for split in ("train", "test"):
        known = set(words)
        expected = [
            ([word if word in known else None for word in row["text"].split()], row["category"])
            for row in read_csv(source / f"{split}.csv")
        ]
        decoded = [
            ([[*words, None][word] for word in example["text"]], categories[example["category"][0]])
            for example in examples(tmp_path, split)
        ]
        assert decoded == expected
    assert len(decoded) == 3_080


def test_one_row_gives_the_83_bytes_that_tensorflow_builds(tmp_path):
    spec = {
        "features": {"city": "string", "use_day": "int", "pay": "float", "poi": {"type": "string", "separator": "|"}}
    }
    converted(tmp_path, "city,use_day,pay,poi\n北京,7,289.4,123|456|789\n", spec, compression="none")
    features = {
        "city": tf.train.Feature(bytes_list=tf.train.BytesList(value=["北京".encode()])),
        "use_day": tf.train.Feature(int64_list=tf.train.Int64List(value=[7])),
        "pay": tf.train.Feature(float_list=tf.train.FloatList(value=[289.4])),
        "poi": tf.train.Feature(bytes_list=tf.train.BytesList(value=[b"123", b"456", b"789"])),
    }
    (record,) = records(tmp_path / "out")
    assert tf.train.Example.FromString(record) == tf.train.Example(features=tf.train.Features(feature=features))
    assert (len(record), (tmp_path / "out" / "train-00000-of-00001.tfrecord").stat().st_size) == (83, 99)


def test_stacks_patterns_defaults_and_lists(tmp_path):
    features = {
        "x": {"type": "float", "from": "x*"},
        "n*": {"type": "int", "default": -1},
        "n2": {"type": "string"},
        "tags": {"type": "category", "separator": "|", "default": "b|z"},
        "sizes": {"type": "int", "separator": " "},
    }
    first, second = converted(
        tmp_path, "x0,x1,n1,n2,tags,sizes,other\n1,2,3,04,a|b|a,1 2,o\n,5,,,,,o\n", {"features": features}
    )
    assert first == {"x": [1, 2], "n1": [3], "n2": ["04"], "tags": [1, 2, 1], "sizes": [1, 2]}
    assert np.array_equal(second.pop("x"), [np.nan, 5], equal_nan=True)
    assert second == {"n1": [-1], "tags": [2, 3]}
    assert (tmp_path / "out/vocabularies/tags.txt").read_text() == "<pad>\na\nb\n"


def test_a_text_file_gives_a_row_per_line(tmp_path):
    rows = converted(tmp_path, 'say "hi", you\r\n\r\nlast', name="lines.txt")
    assert rows == [{"text": ['say "hi", you']}, {}, {"text": ["last"]}]


def test_a_shared_vocabulary_is_ordered_limited_and_looked_up_as_tensorflows_table(tmp_path):
    rng = np.random.default_rng(0)
    rows = [[" ".join(f"w{rank}" for rank in rng.zipf(1.3, 6)), f"w{rng.zipf(1.3)}"] for _ in range(400)]
    rows += [["<s> <s> é", "é"]]
    spec = {
        "features": {"q": {"type": "text", "vocabulary": "v"}, "a": {"type": "category", "vocabulary": "v"}},
        "vocabularies": {"v": {"min_count": 2, "max_size": 60, "reserved": ["<pad>", "<s>"], "oov_buckets": 5}},
    }
    found = converted(tmp_path, "q,a\n" + "".join(f"{q},{a}\n" for q, a in rows), spec, chunk_bytes=500)
    counts = Counter(word for row in rows for cell in row for word in cell.split() if word != "<s>")
    ranked = sorted((word for word in counts if counts[word] >= 2), key=lambda w: (counts[w], w.encode()), reverse=True)
    assert len(ranked) > 60
    assert vocabulary(tmp_path / "out", "v") == ["<pad>", "<s>", *ranked[:60]]
    path, index = str(tmp_path / "out" / "vocabularies" / "v.txt"), tf.lookup.TextFileIndex
    initializer = tf.lookup.TextFileInitializer(path, tf.string, index.WHOLE_LINE, tf.int64, index.LINE_NUMBER)
    table = tf.lookup.StaticVocabularyTable(initializer, 5)
    expected = table.lookup(tf.constant([word for q, a in rows for word in [*q.split(), a]])).numpy().tolist()
    assert [each for example in found for each in example["q"] + example["a"]] == expected
    entry = manifest_of(tmp_path / "out")["vocabularies"]["v"]
    assert (entry["size"], entry["first_oov_id"], entry["num_ids"]) == (62, 62, 67)


@pytest.mark.parametrize(
    "feature, line, reason",
    [({"type": "int"}, 5, '"4.5" is not an integer'), ({"type": "float", "required": True}, 4, "the value is missing")],
)
def test_a_bad_row_stops_the_run_and_publishes_nothing(tmp_path, capsys, feature, line, reason):
    source = write(tmp_path / "a.csv", 'note,rooms\n"two\nlines",1\nx,\ny,4.5\n')
    spec = write(tmp_path / "spec.json", json.dumps({"features": {"rooms": feature}}))
    assert main(["convert", str(source), "--spec", str(spec), "--output", str(tmp_path / "new" / "out")]) == 1
    out, err = capsys.readouterr()
    assert out == ""
    assert f'{source}, line {line}, column "rooms": {reason}' in err
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize(
    "flags, message",
    [
        (["--shard", "2"], 'Did you mean "--shards"?'),
        (["--shards", "0"], "--shards: expected at least 1"),
        (["--label", "name"], "`label: true`"),
        (["--compression", "gz"], 'Did you mean "gzip"?'),
        (["--text", "nmae"], 'Did you mean "name"?'),
        (["--runner", "DaskRunner"], "can't be used"),
    ],
)
def test_a_wrong_command_exits_with_2(tmp_path, capsys, flags, message):
    assert main(["convert", str(write(tmp_path / "a.csv", "name\nx\n")), "-o", str(tmp_path / "out"), *flags]) == 2
    assert message in capsys.readouterr().err


def test_a_dataset_is_replaced_only_with_overwrite(tmp_path, capsys):
    command = ["convert", str(write(tmp_path / "a.csv", "n\n1\n2\n")), "-o", str(tmp_path / "out")]
    convert(tmp_path / "a.csv", tmp_path / "out", shards=2)
    assert main(command) == 2
    assert "--overwrite" in capsys.readouterr().err
    assert main([*command, "--overwrite", "--compression", "zlib"]) == 0
    assert sorted(os.listdir(tmp_path / "out")) == ["manifest.json", "spec.yaml", "train-00000-of-00001.tfrecord.zz"]
    assert examples(tmp_path / "out") == [{"n": [1]}, {"n": [2]}]


GUARDED_JOB = """
import runpy, sys

def guard(event, arguments):
    is_tensorflow = event == "import" and arguments[0].partition(".")[0] == "tensorflow"
    if is_tensorflow or event in ("socket.connect", "socket.getaddrinfo", "subprocess.Popen"):
        print("unexpected", event, arguments[0], file=sys.stderr)

sys.addaudithook(guard)
runpy.run_module("beam_jobs.convert", run_name="__main__")
"""


def test_the_beam_job_is_quiet_and_uses_no_tensorflow_network_or_other_process(tmp_path):
    source = write(tmp_path / "a.csv", "n,t\n1,a b\n2,b\n")
    flags = [
        f"--input={source}",
        f"--output={tmp_path / 'out'}",
        "--runner=DirectRunner",
        "--text=t",
        "--max_rejects=1",
    ]
    done = subprocess.run([sys.executable, "-c", GUARDED_JOB, *flags, "--json"], capture_output=True, text=True)
    assert done.stderr.splitlines() == ["Inferring...", "Fitting...", "Encoding...", "Writing..."]
    summary = json.loads(done.stdout)
    assert (done.returncode, summary["rows"]) == (0, {"read": 2, "written": 2, "rejected": 0})


def test_help_imports_nothing_heavy():
    code = "import sys; from beam_jobs.cli import main; main(['convert', '--help']); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "--shards" in loaded
    assert not {"apache_beam", "numpy", "pyarrow", "tensorflow"} & set(loaded)


def test_a_terminal_gets_a_bar_with_rows_rate_and_time_left(tmp_path):
    import termios

    source = write(tmp_path / "a.csv", "n\n" + "1\n" * 50_000)
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 100))
    command = [sys.executable, "-m", "beam_jobs.convert", str(source), "-o", str(tmp_path / "out")]
    with subprocess.Popen(
        command, stderr=theirs, stdout=subprocess.DEVNULL, env=os.environ | {"TQDM_MININTERVAL": "0"}
    ):
        os.close(theirs)
        shown = b""
        with pytest.raises(OSError):  # how a terminal says that its program has ended
            while part := os.read(ours, 4096):
                shown += part
            raise OSError
    assert all(words in shown for words in (b"Encoding", b"%|", b"50,000 rows", b"rows/s", b" left"))


def test_the_garbage_collector_is_left_as_it_was_even_after_an_error(tmp_path):
    before = gc.get_threshold()
    convert({"x": [1, 2]}, tmp_path / "out")
    with pytest.raises(DataError):
        convert(tmp_path / "nothing.csv", tmp_path / "other")
    assert gc.get_threshold() == before
