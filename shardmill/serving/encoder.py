"""Raw rows at serving time, encoded as `convert` encoded them."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow.compute as pc

from shardmill import manifest as manifests
from shardmill.errors import DataError, UsageError, UserCodeWarning, listed, quoted
from shardmill.features.cells import Faults
from shardmill.features.encoder import Encoder
from shardmill.features.feature_lists import feature_lists
from shardmill.features.fitted import Fitted
from shardmill.formats import FORMATS
from shardmill.kernels.encode import unframed
from shardmill.kernels.sequences import encode_records
from shardmill.names import Names
from shardmill.operators.base import Context
from shardmill.operators.stream import Stream
from shardmill.rows import Reject, is_text
from shardmill.serving.requests import SOURCE, RequestReader
from shardmill.spec.model import from_data


class RowEncoder:
    def __init__(self, folder: str, manifest: manifests.Manifest) -> None:
        manifests.check_complete(manifest, folder)
        spec = from_data(manifest["spec"])
        marked = {name: replace(each, required=False) for name, each in spec.features.items() if each.is_marked}
        spec = replace(spec, features=spec.features | marked)
        # Where no label is marked, any `required` column may be the label.
        has_label = any(each.label for each in marked.values())
        self._needed = {
            column for each in spec.features.values() if has_label and each.required for column in each.columns
        }
        self._encoder = Encoder(spec, Fitted(folder, manifest["vocabularies"], manifest["statistics"]))
        self._stream = Stream(
            manifest.get("columns", ()), Context(spec, folder, is_serving=True, joins=manifest.get("joins", ()))
        )
        used = self._stream.sources(column for feature in spec.features.values() for column in feature.columns)
        self._columns = Names(
            [*used, *(manifest["columns"] if self._stream.reads_whole_rows else self._stream.inputs_used)]
        )
        if manifest.get("user_code"):
            advice = "Requests are encoded as they are given, so make the same changes to them first."
            warnings.warn(f"{manifests.user_code_warning(folder)} {advice}", UserCodeWarning, stacklevel=5)
        self._lists = feature_lists(spec, manifest["features"], manifest.get("record"))
        self._trims = spec.input.trim
        self._requests = RequestReader(self._columns, FORMATS[manifest["input_format"]])

    def encode(self, rows: Any) -> list[bytes]:
        """Serialized Examples, of dicts or a table. Columns that no feature uses are ignored, and a bad row raises."""
        examples: dict[int, bytes] = {}
        rejects: list[Reject] = []
        for batch in self._requests.batches(rows):
            if not batch.columns:
                raise UsageError(f"The rows have none of the dataset's columns: {listed(self._columns.exact)}.")
            if self._trims:  # as the dataset's files were read
                texts = {name: pc.utf8_trim(cells, " ") for name, cells in batch.columns.items() if is_text(cells.type)}
                batch = replace(batch, columns=batch.columns | texts)
            lacking = self._stream.made_from(self._columns.exact.keys() - batch.columns.keys()) - self._needed
            for shaped in self._stream.apply(batch):
                faults = Faults(shaped)
                features = self._encoder.encode(faults, lacking)
                rejects += faults.rejects()[:1]
                if not rejects:
                    encoded = unframed(encode_records(features, np.arange(len(shaped)), self._lists))
                    examples.update(zip(shaped.lines.tolist(), encoded, strict=True))
        if rejects:
            first = min(rejects, key=lambda reject: reject.line)
            raise DataError(f"{SOURCE}[{first.line}], column {quoted(first.column)}: {first.reason}.")
        return [examples[index] for index in range(len(examples))]
