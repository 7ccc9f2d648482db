import io
import json
import multiprocessing
import sys
import wave
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import soundfile
import soxr

from beam_jobs.cli import main
from beam_jobs.convert import convert
from shardmill import limits
from shardmill.errors import DataError, UsageError
from shardmill.features.audio import sounds
from shardmill.spec.feature import Feature
from tests.shardmill.report.pages import Page, text_of
from tests.support.conversions import examples, manifest_of, records, shard_bytes, write
from tests.support.sounds import signal, sound, write_clips

STEP = 1 / 32768
SECONDS = {"of": "audio", "property": "seconds"}
FILES = {
    "a.wav": sound(3000),
    "b.wav": sound(9000, 2, 1, 44_100, subtype="PCM_24"),
    "c.wav": sound(1, 1, 2, 8000, subtype="PCM_U8"),
    "d.wav": sound(2500, 2, 3, 22_050, subtype="FLOAT"),
    "e.wav": sound(2000, 1, 4, 8000, subtype="ULAW"),
    "f.flac": sound(5000, 1, 5, kind="FLAC"),
    "g.flac": sound(7000, 2, 6, 48_000, "FLAC", "PCM_24"),
    "h.mp3": sound(20_000, 2, 7, 44_100, "MP3"),
    "i.ogg": sound(6000, 1, 8, 22_050, "OGG"),
    "j.opus": sound(9000, 1, 9, 48_000, "OGG", "OPUS"),
    "k.aiff": sound(1500, 2, 10, kind="AIFF"),
}


def expected(content, rate, channels):
    samples, own = soundfile.read(io.BytesIO(content), always_2d=True)
    if samples.shape[1] != channels:
        samples = samples.mean(axis=1, keepdims=True).repeat(channels, axis=1)
    return (samples if own == rate else soxr.resample(samples, own, rate)).clip(-1, 1)


def assert_close(found, wanted):
    assert found.dtype == np.float32 and found.shape == wanted.shape
    assert np.abs(found - wanted).max(initial=0) <= STEP


def folder_of(tmp_path, files):
    for name, content in files.items():
        write(tmp_path / "in" / name, content)
    return tmp_path / "in"


def with_audio(**keys):
    return {"features": {"audio": {"type": "audio", **keys}}}


@pytest.mark.parametrize(("encode", "rate", "channels"), [("wav", 16_000, 1), ("flac", 22_050, 2)])
def test_every_reader_gives_what_soundfile_and_soxr_do(tmp_path, encode, rate, channels):
    folder = folder_of(tmp_path, FILES | {"clips.csv": "n,audio\n" + "".join(f"1,{n}\n" for n in [*FILES, ""])})
    spec = with_audio(rate=rate, channels=channels, encode=encode)
    spec["features"]["seconds"] = SECONDS
    dataset = convert(folder, tmp_path / "out", spec)
    wanted = [*(expected(content, rate, channels) for content in FILES.values()), np.empty((0, channels))]

    for example, own in zip(examples(dataset.path)[:-1], wanted, strict=False):
        stored = soundfile.SoundFile(io.BytesIO(example["audio"][0]))
        assert (stored.format, stored.subtype, stored.samplerate) == (encode.upper(), "PCM_16", rate)
        assert_close(stored.read(dtype="float32", always_2d=True), own)
        assert example["seconds"] == [np.float32(len(own) / rate)]
    requests = [{"audio": content} for content in [*FILES.values(), None]]
    for batches in (
        [dataset.to_numpy()],
        [dataset.transform(requests)],
        dataset.batches(batch_size=5),
        dataset.to_grain(batch_size=5),
        dataset.to_tf(batch_size=5).as_numpy_iterator(),
        dataset.to_tf(batch_size=5, pad_to=20_000).as_numpy_iterator(),
    ):
        clips = [pair for batch in batches for pair in zip(batch["audio"], batch["audio_mask"], strict=True)]
        for (samples, mask), own in zip(clips, wanted, strict=True):
            assert_close(samples[mask], own)
            assert mask[: len(own)].all() and not samples[~mask].any()
    for clips in (
        [each["audio"] for each in dataset.batches()],
        [each["audio"] for each in dataset.to_tf().as_numpy_iterator()],
        dataset.to_numpy(sequences="ragged")["audio"],
        [each.numpy() for each in next(iter(dataset.to_tf(batch_size=99, sequences="ragged")))["audio"]],
    ):
        for samples, own in zip(clips, wanted, strict=True):
            assert_close(samples, own)
    assert dataset.to_tf(batch_size=2).element_spec["audio"].shape.as_list() == [None, None, channels]
    assert dataset.encode(requests) == records(dataset.path)


@pytest.mark.parametrize("name", FILES)
def test_no_sample_depends_on_where_a_block_ends(monkeypatch, name):
    feature = Feature("audio", rate=12_000, channels=1)
    whole = sounds.prepare(FILES[name], feature)
    monkeypatch.setattr(sounds, "_BLOCK_VALUES", 1000)
    assert sounds.prepare(FILES[name], feature) == whole


def test_a_plain_wav_keeps_its_bytes_and_tensorflow_decodes_it(tmp_path):
    import tensorflow as tf

    samples = (signal(500, 2) * 32767).astype("<i2")
    with wave.open(file := io.BytesIO(), "wb") as out:
        out.setparams((2, 2, 8000, 0, "NONE", ""))
        out.writeframes(samples.tobytes())
    tagged = file.getvalue() + b"LIST\4\0\0\0INFO"
    convert(folder_of(tmp_path, {"x/a.wav": file.getvalue(), "x/b.wav": tagged}), tmp_path / "out")
    stored = [each["audio"][0] for each in examples(tmp_path / "out")]
    assert stored == [file.getvalue()] * 2
    assert (tf.audio.decode_wav(stored[0]).audio.numpy() * 32768 == samples).all()


def test_class_folders_give_splits_and_labels_and_take_appends(tmp_path):
    folder = write_clips(tmp_path / "in", 8)
    write(folder / "testing_list.txt", "yes/001.wav\n")
    write(folder / "info.json", '{"version": 2}')
    dataset = convert(folder, tmp_path / "out")
    assert dataset.features["audio"] | {"rate": 16_000, "channels": 1, "type": "audio"} == dataset.features["audio"]
    labels = dataset.vocabulary("label")
    found = [(each["filename"][0], labels[each["label"][0]]) for each in examples(dataset.path, "test")]
    assert found[1:3] == [("test/no/007.wav", "no"), ("test/yes/001.wav", "yes")]

    dataset = convert(write_clips(folder, 4, seed=8), tmp_path / "out", append=True)
    assert (dataset.num_examples("train"), dataset.num_examples("test")) == (6, 6)
    write(folder / "train/no/phone.wav", sound(rate=8000))
    with pytest.raises(DataError, match="phone.wav.* has 8,000 samples a second, and the first file had 16,000"):
        convert(folder, tmp_path / "out", append=True)
    with pytest.raises(DataError, match="8,000 samples a second"):
        dataset.encode([{"audio": sound(rate=8000)}])
    dataset = convert(folder, tmp_path / "out", with_audio(rate=16_000, resample=True), append=True)
    assert dataset.to_numpy("train")["audio_mask"][-1].sum() == 8000


def test_the_result_does_not_depend_on_the_chunks_and_the_recorded_spec_gives_it_again(tmp_path):
    folder = write_clips(tmp_path / "in", 12, splits=["all"])
    convert(folder, tmp_path / "one", split={"train": 0.5, "test": 0.5})
    convert(None, tmp_path / "many", tmp_path / "one/spec.yaml", chunk_bytes=1)
    for split in ("train", "test"):
        assert records(tmp_path / "one", split) == records(tmp_path / "many", split) != []


def test_files_that_differ_are_bad_until_the_feature_says_what_to_make_of_them(tmp_path):
    folder = folder_of(tmp_path, {"x/a.wav": b"junk", "x/b.wav": sound(), "x/c.wav": sound(channels=2, rate=8000)})
    convert(folder, tmp_path / "out", with_audio(rate=8000), max_rejects=2)
    reasons = [json.loads(line)["reason"] for line in (tmp_path / "out/rejects.jsonl").read_text().splitlines()]
    assert "not a whole WAV" in reasons[0] and "has 2 channels, and the first file had 1" in reasons[1]
    assert convert(folder, tmp_path / "mixed", with_audio(rate=8000, channels=1), max_rejects=1).num_examples() == 2


def half(content):
    return content[: len(content) // 2]


def as_floats(samples):
    soundfile.write(file := io.BytesIO(), samples, 16_000, "FLOAT", format="WAV")
    return file.getvalue()


BAD = {
    "cut.wav": (half(sound()), "is cut short"),
    "cut.aiff": (half(sound(kind="AIFF")), "is cut short"),
    "cut.flac": (half(sound(40_000, kind="FLAC")), "is not a whole WAV, FLAC"),
    "cut.mp3": (half(sound(40_000, kind="MP3")), "is cut short"),
    "cut.ogg": (sound(90_000, kind="OGG")[:-2000], "is cut short"),
    "text.wav": (b"not a sound", "is not a whole WAV"),
    "empty.wav": (b"", "is an empty file"),
    "header.wav": (sound(0), "has no samples"),
    "voice.m4a": (b"\0\0\0\x20ftypM4A " + bytes(99), "is AAC"),
    "loud.wav": (as_floats(signal() * 32767), "far outside -1 to 1"),
    "nan.wav": (as_floats(signal() * np.nan), "no numbers"),
    "surround.wav": (sound(channels=6), "has 6 channels, and the feature has 2"),
}


def test_a_bad_file_is_a_bad_row_with_its_name(tmp_path):
    folder = folder_of(tmp_path, {f"x/{name}": content for name, (content, _) in BAD.items()} | {"x/z.wav": sound()})
    assert convert(folder, tmp_path / "out", with_audio(channels=2), max_rejects=99).num_examples() == 1
    rejects = map(json.loads, (tmp_path / "out/rejects.jsonl").read_text().splitlines())
    reasons = {each["file"].rpartition("/")[2]: each["reason"] for each in rejects}
    assert [name for name, (_, reason) in BAD.items() if reason not in reasons[name]] == []


def test_a_wav_that_was_written_to_a_pipe_is_whole():
    piped = sound()[:40] + b"\xff" * 4 + sound()[44:]
    assert sounds.prepare(piped, Feature("audio", rate=16_000, channels=1)) == sound()


def test_an_mp3_that_states_no_length_is_read_to_its_end():
    samples = np.concatenate([signal(4000), np.zeros((900_000, 1))])
    soundfile.write(file := io.BytesIO(), samples, 16_000, format="MP3", bitrate_mode="VARIABLE", compression_level=0)
    content = file.getvalue()
    bare = content[content.index(content[:2], content.index(b"LAME")) :]
    assert soundfile.info(io.BytesIO(bare)).frames < 300_000
    assert len(sounds.prepare(bare, Feature("audio", rate=16_000, channels=1))) > 2 * len(samples)


def test_a_clip_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "ROW_BYTES", 10_000)
    with pytest.raises(sounds.Unfit, match="once decoded"):
        sounds.prepare(sound(6000, kind="FLAC"), Feature("audio", rate=16_000, channels=1))


def test_a_list_in_json_a_derived_path_and_bytes_in_parquet_give_the_same_clips(tmp_path):
    clips = {"a": sound(rate=8000), "b": sound(seed=1, rate=8000, kind="FLAC")}
    folder = folder_of(tmp_path, {f"{name}.wav": content for name, content in clips.items()})
    write(folder / "list.json", "".join(json.dumps({"path": f"{name}.wav"}) + "\n" for name in clips))
    convert(folder, tmp_path / "json", with_audio(**{"from": "path"}))
    derived = with_audio() | {"derive": {"audio": "id || '.wav'"}}
    convert(write(folder / "ids.csv", "id\na\nb\n"), tmp_path / "csv", derived)
    pq.write_table(pa.table({"clip": [{"bytes": each} for each in clips.values()]}), tmp_path / "a.parquet")
    convert(tmp_path / "a.parquet", tmp_path / "parquet", with_audio(**{"from": "clip.bytes"}))
    assert shard_bytes(tmp_path / "json") == shard_bytes(tmp_path / "csv") == shard_bytes(tmp_path / "parquet")
    assert manifest_of(tmp_path / "json")["features"]["audio"]["rate"] == 8000


def test_a_group_gives_samples_for_one_clip_and_bytes_for_several(tmp_path):
    folder = folder_of(tmp_path, {"a.wav": sound(100), "b.wav": sound(200), "t.csv": "who,audio\n1,a.wav\n1,b.wav\n"})
    last = {"type": "audio", "from": "audio", "take": -1}
    features = {"audio": "audio", "last": last, "seconds": SECONDS}
    batch = convert(folder, tmp_path / "out", {"group": {"by": "who"}, "features": features}).to_numpy()
    assert batch["last"].shape == (1, 200, 1) and batch["audio"].tolist() == [[sound(100), sound(200)]]
    assert batch["seconds"].tolist() == np.float32([[100 / 16_000, 200 / 16_000]]).tolist()


def test_head_and_the_report_show_lengths_and_export_model_names_the_feature(tmp_path, capsys):
    folder = write_clips(tmp_path / "in", 12)
    dataset = convert(folder, tmp_path / "out", checks={"max_drift": 0.9})
    assert main(["head", dataset.path, "-n", "1", "--decode"]) == 0
    clip = {"seconds": round(874 / 16_000, 3), "rate": 16_000, "channels": 1, "format": "wav"}
    assert json.loads(capsys.readouterr().out)["audio"] == [clip]
    assert main(["report", dataset.path]) == 0
    page = Page(tmp_path / "out/report.html")
    card = text_of(page.cards["audio"])
    assert "16,000 Hz, 1 channel, WAV" in card and "Length in seconds" in card
    assert len(list(page.part("examples").iter("img"))) >= 4 and "0.05 s" in text_of(page.part("examples"))
    assert "filename" not in str(page.findings)
    from tests.shardmill.exporting.agreement import Echo

    (model := Echo()).build()
    with pytest.raises(UsageError, match='"audio" can\'t be exported.*`type: audio`'):
        dataset.export_model(model, tmp_path / "model")


@pytest.mark.parametrize(
    ("features", "message"),
    [
        ({"audio": {"type": "audio", "encode": "png"}}, "audio.encode: .png. is not a choice"),
        ({"audio": {"type": "file", "rate": 8000}}, "rate: needs `type: audio`"),
        ({"audio": "file", "seconds": SECONDS}, "is not a feature with `type: audio`"),
        ({"audio": "audio", "height": {"of": "audio", "property": "height"}}, "is not a feature with `type: image`"),
    ],
)
def test_a_wrong_key_is_named(tmp_path, features, message):
    with pytest.raises(UsageError, match=message):
        convert(folder_of(tmp_path, {"x/a.wav": sound()}), tmp_path / "out", {"features": features})


def test_converting_names_the_extra_and_reading_wav_needs_none(tmp_path, monkeypatch):
    dataset = convert(folder := folder_of(tmp_path, {"x/a.wav": sound()}), tmp_path / "out")
    monkeypatch.setitem(sys.modules, "soundfile", None)
    assert dataset.to_numpy()["audio"].shape == (1, 4000, 1)
    with pytest.raises(UsageError, match=r'pip install ".\[audio\]"'):
        convert(folder, tmp_path / "again")


def test_a_stray_byte_after_a_wav_file_is_not_stored(tmp_path):
    write(tmp_path / "in" / "a" / "1.wav", sound(100) + b"\n")
    assert next(convert(tmp_path / "in", tmp_path / "out").batches(batch_size=1))["audio"].shape == (1, 100, 1)


def test_threads_and_forked_children_each_decode_their_own_clips():
    feature = Feature("audio", rate=8000, channels=1)
    files = [sound(length, kind="FLAC") for length in (30_000, 700, 9000, 20_000)]
    wanted = [sounds.prepare(each, feature) for each in files]

    def is_right(place):
        return all(sounds.prepare(files[place], feature) == wanted[place] for _ in range(50))

    child = multiprocessing.get_context("fork").Process(target=lambda: sys.exit(not is_right(0)))
    child.start()
    with ThreadPoolExecutor(2) as pool:
        others = pool.map(is_right, (2, 3))
        assert is_right(1) and all(others)
    child.join()
    assert child.exitcode == 0
