"""Rows to feature values. The pipeline and `Dataset.encode` both go through here."""

from collections.abc import Container, Iterator
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from shardmill.errors import UsageError
from shardmill.features import type_of
from shardmill.features.base import FeatureType
from shardmill.features.cells import Cells, Faults
from shardmill.kernels.encode import Values
from shardmill.kernels.strings import Strings, offsets_of, runs_of
from shardmill.rows import BATCH_BYTES, Rows, is_text
from shardmill.spec.model import Spec

if TYPE_CHECKING:
    from shardmill.features.fitted import Fitted


class Encoder:
    """Without `fitted`, it can read and check values but not finish them."""

    def __init__(self, spec: Spec, fitted: "Fitted | None" = None) -> None:
        self.spec = spec
        self.fitted = fitted
        self.parts = {
            name: [type_of(feature)(name, feature, spec.input, position) for position in range(len(feature.columns))]
            for name, feature in spec.features.items()
        }

    def describe(self) -> dict[str, dict[str, Any]]:
        """The manifest's entry for each feature that `encode` gives."""
        assert self.fitted is not None
        return {name: parts[0].describe(self.fitted) for name, parts in self.parts.items()}

    def bounded(self, rows: Rows) -> Iterator[Rows]:
        """The batch in slices that each open no more than a few batches' worth of files."""
        opening = [part for parts in self.parts.values() for part in parts if part.opens_files]
        if not opening or not len(rows):
            yield rows
            return
        total = np.cumsum(sum(np.maximum(part.outside_bytes(self._cells(part, Faults(rows))), 0) for part in opening))
        cuts = [0, *(np.flatnonzero(np.diff(total // (2 * BATCH_BYTES))) + 1).tolist(), len(rows)]
        yield from map(rows.slice, cuts, cuts[1:])

    def read(self, name: str, faults: Faults, lacking: Container[str] = ()) -> list[Values]:
        """A feature's values, column by column. `required` doesn't apply to the `lacking` columns."""
        feature = self.spec.features[name]
        columns = [part.read(self._cells(part, faults)) for part in self.parts[name]]
        if feature.default is not None and not feature.required:
            return columns
        for column, values in zip(feature.columns, columns, strict=True):
            if values.present is None:
                continue
            if feature.required and column not in lacking:
                faults.add(np.flatnonzero(~values.present), column, "the value is missing, and the feature is required")
            elif feature.is_stack and not self.parts[name][0].has_nan:
                rows, advice = (
                    np.flatnonzero(~values.present & _any_present(columns)),
                    "Set a `default`, or `type: float`",
                )
                faults.add(rows, column, "the value is missing from a stack of integers", advice)
        return columns

    def check(self, name: str, faults: Faults, lacking: Container[str] = ()) -> None:
        """Find the feature's bad rows, without the work of reading what can't be bad."""
        feature, columns = self.spec.features[name], faults.rows.columns
        is_plain_text = all(column in columns and is_text(columns[column].type) for column in feature.columns)
        if feature.required or feature.shape or not (self.parts[name][0].takes_any_text and is_plain_text):
            self.read(name, faults, lacking)

    def encode(self, faults: Faults, lacking: Container[str] = ()) -> dict[str, Values]:
        """Every feature of `faults.rows`, as it is written. The values of bad rows are meaningless."""
        assert self.fitted is not None
        features = {}
        for name, parts in self.parts.items():
            columns = [
                _filled(part.finish(values, self.fitted), self.defaults.get(part))
                for part, values in zip(parts, self.read(name, faults, lacking), strict=True)
            ]
            features[name] = _stacked(columns, parts[0].has_nan) if parts[0].feature.is_stack else columns[0]
        return features

    @cached_property
    def defaults(self) -> dict[FeatureType, Values]:
        defaults = {}
        for part in (part for parts in self.parts.values() for part in parts):
            if (raw := part.raw_default(self.fitted)) is None:
                continue
            cells = pa.array([[raw] * np.prod(part.feature.shape)] if part.feature.shape else [raw])
            faults = Faults(Rows({}, np.ones(1, np.int64)))
            values = part.read(Cells("default", cells, part.feature, (), faults))
            for reject in faults.rejects():
                raise UsageError(f"features.{part.name}.default: {reject.reason}.")
            defaults[part] = part.finish(values, self.fitted) if self.fitted else values
        return defaults

    def _cells(self, part: FeatureType, faults: Faults) -> Cells:
        column, rows = part.feature.columns[part.position], faults.rows
        array = rows.columns[column] if column in rows.columns else pa.nulls(len(rows))
        return Cells(column, array, part.feature, self.spec.input.missing, faults)


def check_defaults(spec: Spec) -> None:
    """Raise if a default is not a value of its feature."""
    features = {name: each for name, each in spec.features.items() if each.type and each.default is not None}
    _ = Encoder(replace(spec, features=features)).defaults


def _any_present(columns: list[Values]) -> np.ndarray | bool:
    masks = [values.present for values in columns]
    return any(mask is None for mask in masks) or np.logical_or.reduce(masks)  # type: ignore[arg-type]


def _filled(values: Values, default: Values | None) -> Values:
    present = values.present
    if present is None or default is None:
        return values
    if values.offsets is None and values.width == 1 and isinstance(values.data, np.ndarray):
        return Values(np.where(present, values.data, default.data))
    own = np.arange(len(present) + 1) * values.width if values.offsets is None else values.offsets
    offsets = offsets_of(np.where(present, np.diff(own), len(default.data)))
    places = runs_of(np.where(present, own[:-1], len(values.data)), offsets)
    data: Strings | np.ndarray
    if isinstance(values.data, Strings):
        data = Strings.from_arrow(pa.concat_arrays([values.data.to_arrow(), default.data.to_arrow()]))
    else:
        data = np.concatenate([values.data, default.data])
    return replace(values, data=data.take(places), offsets=None if values.offsets is None else offsets, present=None)


def _stacked(columns: list[Values], has_nan: bool) -> Values:
    present = has_nan or _any_present(columns)
    data = np.ascontiguousarray(np.array([values.data for values in columns]).T).ravel()
    return Values(data, present=present if isinstance(present, np.ndarray) else None, width=len(columns))
