"""A dataset's stored profile: an Arrow file with a row for each split and subject."""

import hashlib
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa

from shardmill import storage
from shardmill.errors import DataError
from shardmill.manifest import Manifest
from shardmill.profiling.gather import Profiles
from shardmill.profiling.profile import USUAL_COUNT, Distribution, Profile
from shardmill.profiling.subjects import Subject

_MOST_POINTS = 1000  # of values on a scale, so a gap is off by at most 0.001
_KINDS = {"i": "ints", "f": "floats", "O": "strings"}
_INTS = pa.list_(pa.int64())
_DISTRIBUTION = pa.struct(
    {
        "ints": _INTS,
        "floats": pa.list_(pa.float32()),
        "strings": pa.list_(pa.binary()),
        "counts": _INTS,
        "draws": pa.float64(),
        "rest": pa.int64(),
    }
)
_FIGURES = {
    "missing": pa.float64(),
    **dict.fromkeys(["missing_out_of", "total", "unknown", "not_a_number", "infinite"], pa.int64()),
    "is_constant": pa.bool_(),
}
_PLACE = {"split": pa.string(), "feature": pa.string(), "position": pa.int64()}
_SCHEMA = pa.schema(_PLACE | {"values": _DISTRIBUTION, "lengths": _DISTRIBUTION} | _FIGURES)


def dump(profiles: Profiles) -> bytes:
    rows = [
        {
            "split": split,
            "feature": subject.name,
            "position": subject.position,
            "values": _as_row(_as_points(profile.values) if subject.is_ordered else _repeated(profile.values)),
            "lengths": _as_row(_as_points(profile.lengths)),
            **{name: getattr(profile, name) for name in _FIGURES},
        }
        for split, own in profiles.items()
        for subject, profile in own.items()
    ]
    sink = pa.BufferOutputStream()
    with pa.ipc.new_file(sink, _SCHEMA, options=pa.ipc.IpcWriteOptions(compression="zstd")) as file:
        file.write_table(pa.Table.from_pylist(rows, _SCHEMA))
    return sink.getvalue().to_pybytes()


def path_of(data: bytes) -> str:
    return f"profiles/{hashlib.sha256(data).hexdigest()[:16]}.arrow"


def read(folder: str, manifest: Manifest) -> bytes:
    name = manifest["profile"]["path"]
    path = storage.join(folder, name)
    try:
        data = storage.read(path)
    except FileNotFoundError:
        raise DataError(f"{path} is missing.") from None
    if path_of(data) != name:
        raise DataError(f"{path} has been changed: its content is not what its name stands for.")
    return data


def load(folder: str, manifest: Manifest, subjects: Iterable[Subject]) -> Profiles:
    by_place = {(each.name, each.position): each for each in subjects}
    table, profiles = pa.ipc.open_file(read(folder, manifest)).read_all(), Profiles()
    rows = table.drop_columns(["values", "lengths"]).to_pylist()
    for row, values, lengths in zip(rows, table["values"], table["lengths"], strict=True):
        if subject := by_place.get((row["feature"], row["position"])):
            profile = Profile(_from_row(values), _from_row(lengths), **{name: row[name] for name in _FIGURES})
            profiles.setdefault(row["split"], {})[subject] = profile
    return profiles


def _as_points(distribution: Distribution) -> Distribution:
    """Each value that is left out counts with the next one that is kept."""
    if len(distribution.values) <= _MOST_POINTS:
        return distribution
    up_to = np.cumsum(distribution.counts)
    kept = np.unique(np.searchsorted(up_to, np.linspace(0, up_to[-1], _MOST_POINTS + 1)))
    return distribution._replace(values=distribution.values[kept], counts=np.diff(up_to[kept], prepend=0))


def _repeated(distribution: Distribution) -> Distribution:
    """A name that was seen once tells nothing of drift, and may be an id or a whole text."""
    kept = distribution.counts >= USUAL_COUNT
    return Distribution(distribution.values[kept], distribution.counts[kept], distribution.draws, int((~kept).sum()))


def _as_row(distribution: Distribution) -> dict[str, Any]:
    values, counts, draws, rest = distribution
    return {_KINDS[values.dtype.kind]: values, "counts": counts, "draws": float(draws), "rest": rest}


def _from_row(row: pa.StructScalar) -> Distribution:
    values = next(row[kind].values for kind in _KINDS.values() if row[kind].is_valid)
    counts = row["counts"].values.to_numpy()
    return Distribution(values.to_numpy(zero_copy_only=False), counts, row["draws"].as_py(), row["rest"].as_py())
