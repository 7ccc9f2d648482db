"""Raw columns to the batch that `transform` gives, as TensorFlow's own ops."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import tensorflow as tf

from shardmill import manifest as manifests
from shardmill.errors import UsageError, listed
from shardmill.exporting import cells, images
from shardmill.exporting.features import FeatureGraph, check_exportable
from shardmill.exporting.guard import Guard
from shardmill.exporting.inputs import InputColumn, numbers_among
from shardmill.exporting.requests import RequestGraph
from shardmill.exporting.shaping import Lineage, Shaper
from shardmill.exporting.tables import Tables
from shardmill.exporting.values import VARCHAR, Column, Inexact, Lists, Tensor
from shardmill.features.encoder import Encoder
from shardmill.features.fitted import Fitted
from shardmill.formats import FORMATS
from shardmill.operators.base import Context
from shardmill.operators.stream import Stream
from shardmill.reading import tf_parse
from shardmill.reading.form import Form, marked_features
from shardmill.reading.options import check_options
from shardmill.spec.feature import Feature
from shardmill.spec.model import from_data

# Of a spec. One that isn't listed is refused, so that a new step is never silently skipped.
_KNOWN_KEYS = {
    *("input", "join", "derive", "split", "where", "unique", "features", "vocabularies", "output"),
    *("other_columns", "drop", "max_rejects", "checks"),
}
_TARGETS = ("label", "weight")  # among the readers' options


def form_of(manifest: manifests.Manifest, options: Mapping[str, Any]) -> Form:
    """What a model is given: no label and no weight, whether the spec or the options name it."""
    targets = marked_features(manifest["features"])
    for key in _TARGETS:
        named = options.get(key) or ()
        named = [named] if isinstance(named, str) else list(named)
        if unknown := [name for name in named if name not in manifest["features"]]:
            raise UsageError(f"`{key}` names {listed(unknown)}, which is not a feature.")
        targets.update(named)
    form = Form.of(manifest, check_options({key: value for key, value in options.items() if key not in _TARGETS}))
    return with_only(form, {field.name for field in form.fields} - targets)


def with_only(form: Form, names: Collection[str]) -> Form:
    return replace(form, fields=tuple(field for field in form.fields if field.name in names))


def finished(form: Form, stored: dict[str, Any]) -> dict[str, Any]:
    pictures = [field.name for field in form.fields if field.encoding == "image"]
    fields = tuple(replace(field, encoding=None) if field.name in pictures else field for field in form.fields)
    batch = tf_parse.finish(replace(form, fields=fields), stored, is_batch=True)
    return batch | {name: images.decoded(batch[name], form.image_size) for name in pictures}


class Preprocessing:
    """Raises `UsageError` for a feature that TensorFlow can't compute exactly: at once, or when first traced."""

    def __init__(self, folder: str, manifest: manifests.Manifest, form: Form) -> None:
        manifests.check_complete(manifest, folder)
        self._spec = spec = from_data(manifest["spec"])
        self._form, self.tables = form, Tables()
        self._features = {field.name: self._feature(manifest, field.name) for field in form.fields}
        fitted = Fitted(folder, manifest["vocabularies"], manifest["statistics"])
        self._graph = FeatureGraph(Encoder(replace(spec, features=self._features), fitted), self.tables)
        context = Context(spec, folder, is_serving=True, joins=manifest.get("joins", ()))
        with _refusing(*self._features):
            for key in manifest["spec"].keys() - _KNOWN_KEYS:
                raise Inexact(f"`{key}`")
            self._lineage = Lineage(Stream(manifest.get("columns", ()), context))
        self._missing, self._had_types = numbers_among(spec.input.missing), FORMATS[manifest["input_format"]].has_types
        self._trims = bool(spec.input.trim)
        self._has_label = any(entry.get("label") for entry in manifest["features"].values())
        self.inputs = self._inputs(manifest.get("inferred_types", ()))
        if not self.inputs:
            raise UsageError("No feature that is made from the input's columns is left to serve.")

    def from_tensors(self, tensors: Mapping[str, Any]) -> dict[str, Any]:
        """By the input's exact names. A column that is left out is missing."""
        first = next(iter(tensors.values()))
        if isinstance(first, tf.RaggedTensor):
            guard = Guard.of(first.row_lengths())
        else:
            guard = Guard.of(first if first.shape.rank == 1 else _one_for_each_row(first))
        requests = RequestGraph(self._missing, self._had_types, self._trims, guard)
        columns = {name: requests.from_tensor(column, tensors.get(name)) for name, column in self.inputs.items()}
        return self._batch(columns, guard, self.inputs if self._has_label else tensors)

    def from_examples(self, examples: Tensor) -> dict[str, Any]:
        guard = Guard.of(examples)
        columns = RequestGraph(self._missing, self._had_types, self._trims, guard).from_examples(
            list(self.inputs.values()), examples
        )
        return self._batch(columns, guard, self.inputs)

    def _feature(self, manifest: manifests.Manifest, name: str) -> Feature:
        with _refusing(name):
            if name not in self._spec.features:
                raise Inexact("lists of lists" if "lengths_of" in manifest["features"][name] else "what it is made of")
            check_exportable(self._spec.features[name])
        return self._spec.features[name]

    def _inputs(self, inferred: Collection[str]) -> dict[str, InputColumn]:
        uses: dict[str, list[Feature]] = {}
        users: dict[str, dict[str, None]] = {}
        for name, feature in self._features.items():
            own = [(each, feature) for each in feature.columns if isinstance(self._lineage.origin(each), str)]
            typed = [(each, self._spec.types[each]) for each in self._lineage.typed_inputs(feature.columns)]
            for column, use in own + typed:
                uses.setdefault(column, []).append(use)
                users.setdefault(column, {})[name] = None
        inputs = {}
        for column in uses:
            declared = None if column in inferred else self._spec.types.get(column)
            with _refusing(*users[column]):
                inputs[column] = InputColumn.of(column, uses[column], declared is not None and declared.type == "int")
        return inputs

    def _batch(self, inputs: dict[str, Column], guard: Guard, given: Collection[str]) -> dict[str, Any]:
        shaper, stored = Shaper(inputs, self._spec, self.tables, guard), dict[str, Any]()
        for field in self._form.fields:
            feature, columns, is_given = self._features[field.name], [], []
            with _refusing(field.name):
                for name in feature.columns:
                    if isinstance(origin := self._lineage.origin(name), str):
                        columns.append(_for_feature(inputs[name], feature, guard.about(name)))
                    elif feature.type in ("image", "file"):
                        raise Inexact("a file's content from its path")
                    else:
                        columns.append(shaper.column(origin))
                    sources = [name] if isinstance(origin, str) else self._lineage.typed_inputs([name])
                    is_given.append(all(each in given for each in sources))
                stored |= self._graph.stored(field, columns, is_given, guard)
            if field.encoding == "image":
                images.check_decodable(stored[field.name], guard.about(feature.columns[0]))
        return finished(self._form, guard.checked(stored))


def _for_feature(column: Column, feature: Feature, guard: Guard) -> Column:
    """A request's numbers are seconds, whatever the feature's `unit`."""
    if feature.type != "timestamp" or (column.items if isinstance(column, Lists) else column).type == VARCHAR:
        return column
    if isinstance(column, Lists):
        return column._replace(items=cells.as_times(column.items, feature, guard.for_items(column)))
    return cells.as_times(column, feature, guard)


def _one_for_each_row(tensor: Tensor) -> Tensor:
    return tf.reduce_any(tf.equal(tensor, tensor), axis=list(range(1, tensor.shape.rank)))


@contextmanager
def _refusing(*features: str) -> Iterator[None]:
    try:
        yield
    except Inexact as error:
        raise UsageError(
            f"The feature{'s' * (len(features) > 1)} {listed(features)} can't be exported: TensorFlow has no exact way "
            f"to compute {error}.\nLeave it out with `features=[...]`, or serve with `transform`."
        ) from None
