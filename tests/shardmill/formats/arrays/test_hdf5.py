from concurrent.futures import ThreadPoolExecutor

import h5py
import numpy as np
import pytest

from shardmill.errors import DataError
from shardmill.formats.arrays import hdf5


def reading(path):
    [array] = hdf5.in_hdf5(str(path), 0)
    return array.opened()


@pytest.mark.parametrize("seed", range(12))
def test_any_range_of_deflated_chunks_is_what_was_saved(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(hdf5, "_SMALLEST_CHUNK_BYTES", 0)
    random = np.random.default_rng(seed)
    shape = (40, *random.integers(1, 8, seed % 3))
    values = random.integers(0, 100, shape).astype(random.choice(["u1", ">i2", "<f4", ">f8", "<f2"]))
    chunks, written = tuple(random.integers(1, np.minimum(shape, 12) + 1)), random.choice([20, 40])
    with h5py.File(tmp_path / "a.h5", "w") as file:
        options = {"compression": "gzip", "shuffle": bool(seed % 2), "fillvalue": 7}
        file.create_dataset("x", shape, values.dtype, chunks=chunks, **options)[:written] = values[:written]
        assert hdf5._is_deflated(file["x"])
    values[written:] = 7
    with reading(tmp_path / "a.h5") as read:
        for start in range(0, 40, 3):
            stop = random.integers(start, 40) + 1
            np.testing.assert_array_equal(read(start, stop), values[start:stop], strict=True)


@pytest.mark.parametrize("from_end", [1, 100])
def test_a_changed_byte_in_a_deflated_chunk_is_damage(tmp_path, from_end):
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        stored = file.create_dataset(
            "x", data=np.random.default_rng(0).random(4096), chunks=(2048,), compression="gzip"
        )
        chunk = stored.id.get_chunk_info(1)
    content = bytearray(path.read_bytes())
    content[chunk.byte_offset + chunk.size - from_end] ^= 1
    path.write_bytes(content)
    with reading(path) as read, pytest.raises(DataError, match="damaged"):
        read(0, 4096)


def test_threads_open_and_read_one_file_at_once(tmp_path):
    values = np.random.default_rng(0).integers(0, 9, (64, 8 << 10), np.uint8)
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        file.create_dataset("x", data=values, chunks=(1, 8 << 10), compression="gzip")

    def is_read_whole(_):
        with reading(path) as read:
            return np.array_equal(read(0, 64), values)

    with ThreadPoolExecutor(6) as pool:
        assert all(pool.map(is_read_whole, range(100)))
