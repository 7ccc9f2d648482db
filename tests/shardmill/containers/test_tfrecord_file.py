import gzip
import zlib

import google_crc32c
import pytest

from shardmill import DataError
from shardmill.containers.tfrecord_file import TFRecordFile

PACKERS = {"none": bytes, "gzip": gzip.compress, "zlib": zlib.compress}


@pytest.fixture
def framed(tmp_path):
    import tensorflow as tf

    def frame(records):
        with tf.io.TFRecordWriter(str(tmp_path / "framed")) as writer:
            for record in records:
                writer.write(record)
        return (tmp_path / "framed").read_bytes()

    return frame


@pytest.fixture
def records_in(tmp_path):
    def read(data):
        (tmp_path / "file").write_bytes(data)
        file = TFRecordFile(str(tmp_path / "file"))
        records = [record for block in file for record in block.to_objects()]
        assert (file.size, file.crc32c, file.count) == (len(data), google_crc32c.value(data), len(records))
        return records

    return read


@pytest.mark.parametrize("pack", PACKERS.values())
def test_compression_is_told_by_content_and_records_may_span_blocks(framed, records_in, pack):
    records = [b"", b"a", bytes(range(256)) * 20_000, b"\0"] + [b"%d" % number for number in range(99)]
    assert records_in(pack(framed(records))) == records
    assert records_in(pack(b"")) == []


@pytest.mark.parametrize("length", [0x8B1F, 0x088B1F, 0x9C78])
def test_a_plain_file_may_begin_as_a_compressed_one_does(framed, records_in, length):
    assert records_in(framed([bytes(length)])) == [bytes(length)]


def test_every_gzip_member_is_read(framed, records_in):
    data = framed([b"one", b"two"])
    assert records_in(gzip.compress(data[:7]) + gzip.compress(b"") + gzip.compress(data[7:])) == [b"one", b"two"]


@pytest.mark.parametrize("extra", [b"x", zlib.compress(b"")])
def test_bytes_after_a_zlib_stream_are_an_error(framed, records_in, extra):
    with pytest.raises(DataError, match="more bytes follow"):
        records_in(zlib.compress(framed([b"one"])) + extra)


@pytest.mark.parametrize("pack", PACKERS.values())
def test_a_cut_anywhere_in_a_record_raises(framed, records_in, pack):
    data = pack(framed([b"some record"]))
    for size in range(1, len(data)):
        with pytest.raises(DataError):
            records_in(data[:size])


@pytest.mark.parametrize("pack", PACKERS.values())
def test_a_flipped_bit_raises_or_changes_no_record(framed, records_in, pack):
    records = [b"first", b"second"]
    data = pack(framed(records))
    for bit in range(len(data) * 8):
        damaged = bytearray(data)
        damaged[bit // 8] ^= 1 << bit % 8
        try:
            assert records_in(bytes(damaged)) == records and pack is not bytes  # gzip's header has unchecked fields
        except DataError as error:
            assert "/file " in str(error)
