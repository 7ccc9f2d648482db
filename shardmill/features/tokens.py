"""`category` and `text`: tokens, written as ids."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardmill.errors import DataError, quoted
from shardmill.features import class_names, tokenizers
from shardmill.features.base import COMMON_KEYS, LIST_KEYS, FeatureType
from shardmill.features.cells import Cells, Faults
from shardmill.kernels.encode import Values
from shardmill.kernels.fingerprint import fingerprints
from shardmill.kernels.strings import Spans, Strings, offsets_of, runs_of
from shardmill.spec.feature import Feature

if TYPE_CHECKING:
    from shardmill.features.fitted import Fitted

_TOKEN_KEYS = {"vocabulary", "hash_buckets", "lowercase", "max_length"}


@dataclass(frozen=True, slots=True)
class _Texts(Values):
    """Texts that only `finish` can tokenize, with the record in which it notes what it cuts."""

    faults: Faults | None = None


class Category(FeatureType):
    keys = LIST_KEYS | _TOKEN_KEYS | {"names"}
    dtype = "int64"
    stacks = False
    takes_any_text = True

    @classmethod
    def uses_vocabulary(cls, feature: Feature) -> bool:
        return feature.hash_buckets is None and feature.pretrained is None

    def read(self, cells: Cells) -> Values:
        tokens = self._texts(cells)
        return self._truncated(cells.with_data(tokens, tokens.lengths == 0), cells.faults)

    def finish(self, values: Values, fitted: "Fitted") -> Values:
        return replace(values, data=self._ids(values.data, fitted))

    def describe(self, fitted: "Fitted") -> dict[str, Any]:
        name = self.feature.vocabulary
        if name is None:
            empty_id = int(self._ids(Strings.of([""]), fitted)[0])
            return super().describe(fitted) | {"num_ids": self.feature.hash_buckets, "unknown_id": empty_id}
        entry = fitted.vocabularies[name]
        unknown_id = entry["first_oov_id"] if entry["oov_buckets"] else -1
        return super().describe(fitted) | {"vocabulary": name, "num_ids": entry["num_ids"], "unknown_id": unknown_id}

    def _texts(self, cells: Cells) -> Strings:
        texts = class_names.named(cells, self.feature.names) if self.feature.names else cells.text()
        if pa.types.is_floating(cells.values.type):
            texts = pc.if_else(pc.is_nan(cells.values), "", texts)
        return Strings.from_arrow(pc.utf8_lower(texts) if self.feature.lowercase else texts)

    def _ids(self, tokens: Strings | Spans, fitted: "Fitted") -> np.ndarray:
        if self.feature.hash_buckets:
            return (fingerprints(tokens) % np.uint64(self.feature.hash_buckets)).view(np.int64)
        return fitted.ids(self.feature.vocabulary or self.name, tokens)

    def _truncated(self, values: Values, faults: Faults | None, cut_before: np.ndarray | int = 0) -> Values:
        if self.feature.max_length is None or values.offsets is None:
            return values
        offsets = offsets_of(np.minimum(lengths := np.diff(values.offsets), self.feature.max_length))
        if faults:
            faults.cut[self.name] = cut_before + lengths - np.diff(offsets)
        return replace(values, data=values.data.take(runs_of(values.offsets[:-1], offsets)), offsets=offsets)


class Text(Category):
    keys = COMMON_KEYS | _TOKEN_KEYS | {"tokenizer", "list"}
    default_reserved = ("<pad>",)

    def read(self, cells: Cells) -> Values:
        texts = self._texts(cells)
        values = cells.with_data(texts, texts.lengths == 0)
        if self.feature.pretrained:
            return _Texts(values.data, values.offsets, values.present, faults=cells.faults)
        try:  # a request is served on its caller's thread, which can be interrupted
            found = tokenizers.split(texts, self.feature.tokenizer, has_time_limit=cells.faults.rows.origin is not None)
        except tokenizers.PatternTooSlow as slow:
            raise self._too_slow(cells, *slow.args) from None
        return self._truncated(_regrouped(values, *found), cells.faults)

    def _too_slow(self, cells: Cells, place: int) -> DataError:
        rows, row = (
            cells.faults.rows,
            place if cells.offsets is None else int(np.searchsorted(cells.offsets, place, "right")) - 1,
        )
        return DataError(
            f"{rows.file_of(row)}, line {rows.lines[row]}, column {quoted(cells.column)}: the tokenizer's pattern "
            f"takes too long on {quoted(cells.values[place].as_py())}.\n"
            r"A repeat inside a repeat, as in (\w+-?)+, can take for ever. Let a text match in one way: \w+(-\w+)*."
        )

    def finish(self, values: Values, fitted: "Fitted") -> Values:
        if not self.feature.pretrained:
            return super().finish(values, fitted)
        tokenizer = fitted.tokenizer(self.feature.pretrained, self.feature.max_length)
        ids, firsts = tokenizers.pretrained_ids(values.data, tokenizer)
        faults = values.faults if isinstance(values, _Texts) else None
        cut = np.zeros(len(values.data), np.int64)
        # The tokenizer doesn't say what it cut, so a conversion tokenizes the texts that fill `max_length` again.
        if faults and faults.rows.origin and len(full := np.flatnonzero(np.diff(firsts) == self.feature.max_length)):
            _, whole = tokenizers.pretrained_ids(
                values.data.take(full), fitted.tokenizer(self.feature.pretrained, None)
            )
            cut[full] = np.diff(whole) - np.diff(firsts)[full]
        by_row = cut if values.offsets is None else np.diff(offsets_of(cut)[values.offsets])
        return self._truncated(_regrouped(values, ids, firsts), faults, by_row)

    def describe(self, fitted: "Fitted") -> dict[str, Any]:
        if not self.feature.pretrained:
            return super().describe(fitted) | {"shape": [None]}
        ids = fitted.tokenizer(self.feature.pretrained, self.feature.max_length).get_vocab().values()
        return FeatureType.describe(self, fitted) | {"shape": [None], "num_ids": max(ids) + 1, "unknown_id": -1}


def _regrouped(texts: Values, tokens: Any, firsts: np.ndarray) -> Values:
    """Tokens by row, from tokens by text: a row that is a list of texts gets those of all."""
    return Values(tokens, firsts if texts.offsets is None else firsts[texts.offsets], texts.present)
