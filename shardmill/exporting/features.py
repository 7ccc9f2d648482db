"""Columns to the values that are stored for a feature. features/encoder.py is its twin."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from shardmill.errors import quoted
from shardmill.exporting import cells, characters, images
from shardmill.exporting.guard import Guard
from shardmill.exporting.tables import Tables
from shardmill.exporting.values import (
    BIGINT,
    DOUBLE,
    VARCHAR,
    Column,
    Inexact,
    Lists,
    Tensor,
    Value,
    divided,
    double,
    everywhere,
    from_arrow,
    int64,
)
from shardmill.features import vocabulary
from shardmill.features.base import FeatureType
from shardmill.features.encoder import Encoder
from shardmill.features.fitted import Fitted
from shardmill.features.numbers import given_style
from shardmill.kernels.numbers import Style
from shardmill.kernels.strings import Strings
from shardmill.reading.form import Field
from shardmill.spec.feature import Feature, Tokenizer
from shardmill.spec.model import to_data

# A key that isn't listed is refused, so that a new one is never silently ignored.
_KNOWN_KEYS = {
    *("type", "from", "required", "default", "label", "weight", "separator", "list", "shape", "brackets"),
    *("keep_places", "decimal", "thousands", "scale", "buckets", "unit", "format", "day_first", "vocabulary"),
    *("hash_buckets", "tokenizer", "lowercase", "max_length", "root"),
}


def check_exportable(feature: Feature) -> None:
    if isinstance(feature.tokenizer, Tokenizer):
        raise Inexact("a pretrained tokenizer" if feature.pretrained else "a tokenizer with a `pattern`")
    for key in to_data(feature).keys() - _KNOWN_KEYS:
        raise Inexact("lists of lists" if key == "lengths" else f"`{key}`")
    if feature.type not in _READERS:
        raise Inexact(f"`type: {feature.type}`")


class FeatureGraph:
    def __init__(self, encoder: Encoder, tables: Tables) -> None:
        assert encoder.fitted is not None
        self._encoder, self._fitted, self._tables = encoder, encoder.fitted, tables

    def stored(self, field: Field, columns: Sequence[Column], is_given: Sequence[bool], guard: Guard) -> dict[str, Any]:
        """As `tf_parse.parse` gives them. `required` applies only to the columns that are given."""
        parts = self._encoder.parts[field.name]
        feature, values, presence = parts[0].feature, [], []
        for part, column, is_asked in zip(parts, columns, is_given, strict=True):
            own = guard.about(f"column {quoted(feature.columns[part.position], 200)}")
            lists = self._values(part, column, own)
            present = lists.valid if isinstance(lists, Value) else lists.present
            if feature.required and is_asked:
                own.refuse(~present, "the value is missing, and the feature is required")
            default = self._default(part)
            values.append(_filled(lists, field, default))
            presence.append(present if default is None else everywhere(present))
        if field.shape is None:
            return {field.name: values[0]}
        present = presence[0]
        if feature.is_stack:
            present = everywhere(present) if parts[0].has_nan else tf.reduce_any(presence, axis=0)
            if not parts[0].has_nan:
                is_partial = present & ~tf.reduce_all(presence, axis=0)
                guard.about(f"feature {quoted(field.name, 200)}").refuse(is_partial, "a value of the stack is missing")
        dense = tf.reshape(tf.stack(values, axis=1) if feature.is_stack else values[0], (-1, *field.shape))
        if not field.mask:
            return {field.name: dense}
        mask = tf.reshape(tf.repeat(present, field.width), (-1, *field.shape))
        return {field.name: dense, field.mask: ~tf.math.is_nan(dense) if field.dtype == "float32" else mask}

    def _values(self, part: FeatureType, column: Column, guard: Guard) -> Column:
        feature, read = part.feature, _READERS[part.feature.type or ""]
        column = arranged(column, feature, part.options.missing, guard)
        if isinstance(column, Value):
            found = read(self, part, column, guard)
            lists = Lists(found, tf.range(tf.size(found.valid, tf.int64) + 1), found.valid)
            return self._tokens(part, lists) if feature.type == "text" else found
        own = guard.for_items(column)
        items, default = read(self, part, column.items, own), self._default(part)
        if feature.type == "text":
            return self._tokens(part, column._replace(items=items))
        if default is not None and feature.keeps_places:
            items = items._replace(data=tf.where(items.valid, items.data, default[0]))
        elif feature.type in ("int", "timestamp"):
            own.refuse(~items.valid, "a value of the list is missing")
        return _cut(column._replace(items=items), feature.max_length)

    def _default(self, part: FeatureType) -> Tensor | None:
        if (default := self._encoder.defaults.get(part)) is None:
            return None
        is_text = isinstance(default.data, Strings)
        return tf.constant(list(default.data), tf.string) if is_text else tf.constant(default.data)

    def _int(self, part: FeatureType, given: Value, guard: Guard) -> Value:
        return cells.as_ints(given, style_of(part.feature, part.options), guard)

    def _float(self, part: FeatureType, given: Value, guard: Guard) -> Value:
        feature, read = part.feature, cells.as_doubles(given, style_of(part.feature, part.options), guard)
        floats = tf.cast(read.data, tf.float32)
        if feature.scale is not None or feature.buckets is not None:
            floats = _scaled(double(floats), part, self._fitted)
        return Value(BIGINT if feature.buckets else DOUBLE, floats, read.valid)

    def _timestamp(self, part: FeatureType, given: Value, guard: Guard) -> Value:
        return cells.as_ticks(given, part.feature.unit, guard)

    def _string(self, part: FeatureType, given: Value, guard: Guard) -> Value:
        return cells.as_text(given, guard)

    def _image(self, part: FeatureType, given: Value, guard: Guard) -> Value:
        guard.refuse(given.valid & ~images.is_image(given.data), "the bytes are not those of an image file")
        return given

    def _text(self, part: FeatureType, given: Value, guard: Guard) -> Value:
        texts = cells.as_text(given, guard)
        if not part.feature.lowercase:
            return texts
        return texts._replace(data=characters.with_case(texts.data, characters.lowercase_of_features, self._tables))

    def _category(self, part: FeatureType, given: Value, guard: Guard) -> Value:
        texts = self._text(part, given, guard)
        return Value(BIGINT, self._ids(part, texts.data), texts.valid)

    def _tokens(self, part: FeatureType, texts: Lists) -> Lists:
        split = characters.characters if part.feature.tokenizer == "characters" else characters.words
        found = split(texts.items.data)
        tokens = Value(VARCHAR, found.values, everywhere(found.values))
        kept = _cut(Lists(tokens, tf.gather(found.row_splits, texts.splits), texts.present), part.feature.max_length)
        return kept._replace(items=Value(BIGINT, self._ids(part, kept.items.data), kept.items.valid))

    def _ids(self, part: FeatureType, tokens: Tensor) -> Tensor:
        if part.feature.hash_buckets:
            return tf.strings.to_hash_bucket_fast(tokens, part.feature.hash_buckets)
        name = part.feature.vocabulary or part.name
        entry = self._fitted.vocabularies[name]
        first_unknown, unknown_count = entry["first_oov_id"], entry["oov_buckets"]

        def entries() -> tuple[Tensor, Tensor]:
            lines = vocabulary.lines_of(vocabulary.read(self._fitted.folder, entry))
            ids = np.r_[:first_unknown, first_unknown + unknown_count : len(lines)].astype(np.int64)
            known = from_arrow(lines.take(ids).packed().to_arrow())
            assert isinstance(known, Value)
            return known.data, tf.constant(ids)

        ids = self._tables.find(("vocabulary", name), tokens, entries, -1)
        if not unknown_count:
            return ids
        return tf.where(ids >= 0, ids, first_unknown + tf.strings.to_hash_bucket_fast(tokens, unknown_count))


_READERS: dict[str, Callable[[FeatureGraph, FeatureType, Value, Guard], Value]] = {
    "int": FeatureGraph._int,
    "float": FeatureGraph._float,
    "timestamp": FeatureGraph._timestamp,
    "string": FeatureGraph._string,
    "file": FeatureGraph._string,
    "image": FeatureGraph._image,
    "category": FeatureGraph._category,
    "text": FeatureGraph._text,
}


def style_of(feature: Feature, options: Any) -> Style:
    return given_style(feature, options) or Style()


def arranged(column: Column, feature: Feature, missing: Sequence[str], guard: Guard) -> Column:
    """One value for each row or a list, as the feature takes them. features/cells.py is its twin."""
    if isinstance(column, Lists):
        lists = column._replace(items=cells.without(column.items, missing))
    elif feature.brackets and column.type == VARCHAR:
        raise Inexact("a list in `brackets` from text")
    elif feature.separator is not None:
        texts = cells.as_text(cells.without(column, missing), guard)
        lists = _one_or_none(texts)
        split = tf.strings.split(lists.items.data, feature.separator)
        items = Value(VARCHAR, split.values, tf.not_equal(split.values, ""))
        lists = Lists(items, tf.gather(split.row_splits, lists.splits), lists.present)
    elif feature.has_several or feature.width > 1:
        lists = _one_or_none(cells.without(column, missing))
    else:
        return cells.without(column, missing)
    if feature.has_frames:
        guard.refuse(lists.lengths % feature.width != 0, f"the values don't fill frames of {feature.width}")
    if feature.has_several:
        return lists
    fits = lists.lengths == feature.width
    guard.refuse(lists.present & ~fits, f"the feature takes {feature.width} of its values, and it has another number")
    return lists if feature.width > 1 else only_items(lists)


def only_items(lists: Lists) -> Value:
    """Of lists that have one item or none."""
    kind, data, valid = lists.items
    places = tf.where(lists.lengths > 0, lists.splits[:-1], lists.splits[-1])
    return Value(kind, tf.concat([data, tf.zeros([1], data.dtype)], 0), tf.concat([valid, [False]], 0)).take(places)


def _one_or_none(values: Value) -> Lists:
    present = values.valid & ~tf.math.is_nan(values.data) if values.type == DOUBLE else values.valid
    splits = tf.concat([int64([0]), tf.cumsum(int64(present))], 0)
    return Lists(values.take(tf.where(present)[:, 0]), splits, present)


def _cut(lists: Lists, max_length: int | None) -> Lists:
    if max_length is None:
        return lists
    kept = tf.ragged.range(lists.splits[:-1], lists.splits[:-1] + tf.minimum(lists.lengths, max_length))
    return Lists(lists.items.take(kept.values), kept.row_splits, lists.present)


def _filled(column: Column, field: Field, default: Tensor | None) -> Any:
    """With the default, or else what a reader puts for a missing value."""
    if isinstance(column, Value):
        return tf.where(
            column.valid, column.data, tf.constant(field.fill, column.data.dtype) if default is None else default
        )
    data = column.items.data
    if default is not None:
        starts = tf.where(column.present, column.splits[:-1], column.splits[-1])
        places = tf.ragged.range(starts, starts + tf.where(column.present, column.lengths, tf.size(default, tf.int64)))
        data, column = (
            tf.gather(tf.concat([data, default], 0), places.values),
            column._replace(splits=places.row_splits),
        )
    if field.shape is None:
        # A row that ends inside a frame raises, and until then must not trouble the ops that follow.
        frame = int(np.prod(field.frame))
        places = tf.ragged.range(column.splits[:-1], column.splits[1:] - column.lengths % frame) if frame > 1 else None
        return column.ragged(data) if places is None else places.with_values(tf.gather(data, places.values))
    return column.ragged(data).to_tensor(tf.constant(field.fill, data.dtype), shape=[None, field.width])


def _scaled(numbers: Tensor, part: FeatureType, fitted: Fitted) -> Tensor:
    feature = part.feature
    if feature.scale == "log1p":
        return tf.cast(tf.math.log1p(tf.abs(numbers)) * tf.where(numbers < 0, double(-1), double(1)), tf.float32)
    if feature.scale is None:
        given = feature.buckets if isinstance(feature.buckets, tuple) else None
        boundaries = double(given or fitted.statistics[part.name][part.position]["boundaries"])
        buckets = tf.searchsorted(boundaries, numbers, side="right", out_type=tf.int64)
        return tf.where(tf.math.is_nan(numbers), int64(-1), buckets)
    statistics = fitted.statistics[part.name][part.position]
    if feature.scale == "z_score":
        origin, spread = statistics["mean"], statistics["variance"] ** 0.5
    else:
        origin, spread = statistics["min"], statistics["max"] - statistics["min"]
    return tf.cast(divided(numbers - double(origin), spread or 1), tf.float32)
