"""Which split each row belongs to."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardmill import limits
from shardmill.errors import DataError, UsageError, listed, quoted
from shardmill.features.cells import Cells, Faults
from shardmill.kernels.fingerprint import fingerprints, mixed
from shardmill.kernels.strings import Strings
from shardmill.names import SPLIT_NAME_RULE, Names, is_split_name
from shardmill.operators.base import Operator, without_bad
from shardmill.rows import Rows, is_list
from shardmill.spec.feature import Feature
from shardmill.spec.model import Spec, Split
from shardmill.splits import TRAINING, WORDS, training_split


def after_fractions(options: Split, of_files: list[str], divided: list[str]) -> list[str]:
    """The dataset's splits, given those that the files name and those that the fractions divide."""
    if not options.fractions:
        return of_files
    kept = [split for split in of_files if split not in divided]
    for split in kept:
        if split in options.fractions:
            raise UsageError(
                f"split.fractions: the files already give the split {quoted(split)}. Fractions divide only the "
                "training split, so give this part another name."
            )
    return [*options.fractions, *kept] if divided else kept


def check_divisible(options: Split, of_files: list[str]) -> None:
    if options.fractions and not training_split(of_files):
        raise UsageError(f"split.fractions: there is no training split to divide, only {listed(of_files)}.")


class Divide(Operator):
    """Its keys are the spec's own `split`, which planning needs too."""

    name = "split"
    drops_rows = True

    @classmethod
    def is_in(cls, spec: Spec) -> bool:
        return spec.split.column is not None or bool(spec.split.fractions)

    def apply(self, rows: Rows) -> Iterator[Rows]:
        options, faults = self.context.spec.split, Faults(rows)
        if options.column is not None:
            names, index = _by_column(faults, _exact(rows, options.column))
        elif rows.split in self.context.divided:
            names, by = list(options.fractions), options.by and _exact(rows, options.by)
            places = (mixed(row_hashes(faults, by), options.seed) >> 11) / 2.0**53
            index = np.searchsorted(np.cumsum(list(options.fractions.values()))[:-1], places, side="right")
        else:
            yield rows
            return
        yield without_bad(faults, replace(rows, split_names=names, split_index=index))


def _exact(rows: Rows, column: str) -> str:
    """In JSON lines, only the rows tell how a column is spelled."""
    return column if column in rows.columns else Names(rows.columns).find(column) or column


def _cells(faults: Faults, column: str) -> Cells:
    array = faults.rows.columns.get(column, pa.nulls(len(faults.rows)))
    return Cells(column, array, Feature(is_list=is_list(array.type)), (), faults)


def _by_column(faults: Faults, column: str) -> tuple[list[str], np.ndarray]:
    cells = _cells(faults, column)
    if cells.offsets is not None:
        raise UsageError(f"split.column: {quoted(column)} holds lists, and a row has one split.")
    encoded = pc.utf8_trim_whitespace(cells.text().fill_null("")).dictionary_encode()
    if len(encoded.dictionary) > limits.SPLITS:
        raise DataError(f"The column {quoted(column)} names more than the limit of {limits.SPLITS:,} splits.")
    # `TRAIN` is `train`, as in a file's name, and a test.csv needs no cell to say what it is.
    unnamed = "" if faults.rows.split in TRAINING else faults.rows.split
    spelled = [name.lower() if name.lower() in WORDS else name or unnamed for name in encoded.dictionary.to_pylist()]
    numbers = {name: number for number, name in enumerate(dict.fromkeys(spelled))}
    names, index = list(numbers), np.array([numbers[name] for name in spelled], np.int64)[encoded.indices.to_numpy()]
    is_name = np.array([is_split_name(name) for name in names], np.bool_)
    cells.refuse(~is_name[index], "can't name a split", SPLIT_NAME_RULE.removesuffix("."))
    return [name if is_good else "" for name, is_good in zip(names, is_name, strict=True)], index


def row_hashes(faults: Faults, by: str | None) -> np.ndarray:
    """Of one column, or of all that the file holds, in a way that neither their order nor empty ones change."""
    rows = faults.rows
    total = np.zeros(len(rows), np.uint64)
    own = rows.origin.columns if rows.origin else rows.columns
    for column in [by] if by is not None else [name for name in own if name in rows.columns]:
        cells = _cells(faults, column)
        texts = Strings.from_arrow(pc.utf8_trim_whitespace(cells.values)) if cells.is_text else cells.strings()
        salt = 0 if by is not None else int(fingerprints(Strings.of([column.strip().casefold()]))[0])
        hashes = fingerprints(texts)
        if cells.offsets is None:
            total += mixed(hashes, salt) * (texts.lengths > 0)
        else:
            hashes += (np.arange(len(texts)) - np.repeat(cells.offsets[:-1], np.diff(cells.offsets))).view(np.uint64)
            sums = np.append(np.uint64(0), np.cumsum(mixed(hashes, salt) * (texts.lengths > 0)))
            total += np.diff(sums[cells.offsets])
    return total
