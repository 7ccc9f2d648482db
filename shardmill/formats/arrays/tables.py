"""Which arrays lie side by side as the columns of one table."""

import posixpath
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from shardmill.errors import DataError, UsageError, listed, quoted
from shardmill.formats.arrays import folders, names
from shardmill.formats.arrays.array import Array
from shardmill.formats.base import Context, Source
from shardmill.names import Names

File = tuple[Source, Array]  # a .npy file

_SIDE_BY_SIDE = "are read side by side, as columns. To read them in turn, give --columns NAME."


class Column(NamedTuple):
    name: str
    array: Array

    @property
    def names(self) -> list[str]:
        """A structured array has a column for each field."""
        fields = self.array.dtype.names or ()
        is_alone = self.name == names.DEFAULT_COLUMN or not self.array.name
        return [field if is_alone else f"{self.name}.{field}" for field in fields] or [self.name]


def of_container(source: Source, arrays: Sequence[Array], context: Context) -> dict[str, list[Column]]:
    """By the split that their names give, or "" if they give none."""
    left_out = [each for each in arrays if not each.shape or 0 in each.shape[1:]]
    named = [(names.of_array(each.name), each) for each in arrays if each not in left_out]
    of_splits = [(name, each) for name, each in named if name.split]
    others = [(name, each) for name, each in named if not name.split]
    lengths = {each.shape[0] for _, each in of_splits}
    longer = [Column(name.column, each) for name, each in others if each.shape[0] >= min(lengths, default=0)]
    used = context.used(Names(name for each in longer for name in each.names))
    if {name.column for name, _ in others} & {name.column for name, _ in of_splits}:  # x, beside x_test
        named = [(name._replace(split=name.split or source.split), each) for name, each in named]
    elif of_splits and not used and lengths.isdisjoint(each.array.shape[0] for each in longer):
        left_out += [each for _, each in others if each.shape[0] < min(lengths)]  # such as the names of the classes
        # Those that the spec leaves out stay columns, which it may name under `drop`.
        splits = dict.fromkeys(name.split for name, _ in of_splits)
        named = of_splits + [(names.Named(column, split), each) for column, each in longer for split in splits]
    else:  # train_mask, beside x
        named = [(names.Named(names.plain(each.name)), each) for _, each in named]
    if left_out:
        shown = listed(each.name for each in left_out)
        context.notices.append(f"{source.name}: left out the arrays that have no item for each row: {shown}.")
    tables: dict[str, list[Column]] = {}
    for name, array in named:
        tables.setdefault(name.split, []).append(Column(name.column, array))
    return tables or {"": []}


def side_by_side(files: Sequence[File], context: Context) -> Iterator[list[Column]]:
    """The tables of .npy files: those of folders that pair up, and those within each other folder and split."""
    are_shards = context.spec.input.columns or "_folder" in context.named_columns
    partners = {} if are_shards else folders.partners([source for source, _ in files], context.named_columns)
    paired: dict[object, list[Column]] = {}
    by_folder: dict[tuple[str, str], list[File]] = {}
    for source, array in files:
        if partner := partners.get(source.path):
            paired.setdefault(partner.table, []).append(Column(partner.column, array))
        else:
            by_folder.setdefault((posixpath.dirname(source.path), source.split), []).append((source, array))
    for columns in dict.fromkeys(tuple(each.name for each in table) for table in paired.values() if table[1:]):
        context.notices.append(f"The folders {listed(columns, 4)} {_SIDE_BY_SIDE}")
    yield from paired.values()
    for own in by_folder.values():
        yield from _of_folder(own, context)


def _of_folder(files: Sequence[File], context: Context) -> Iterator[list[Column]]:
    """By shard."""
    if given := context.spec.input.columns:
        if len(given) > 1:
            raise UsageError("input.columns: give .npy files one name, which makes each a shard of that column.")
        yield from ([Column(given[0], array)] for _, array in files)
        return
    shards: dict[tuple[str, str], list[Column]] = {}
    for source, array in files:
        column, split, shard = names.of_file(source.path)
        shards.setdefault((split, shard), []).append(Column(column, array))
    tables = list(shards.values())
    if len({frozenset(each.name for each in table) for table in tables}) > 1 and any(not key[1] for key in shards):
        # x1.npy and x2.npy, beside y.npy
        stems = (source.path.rpartition("/")[2].rpartition(".")[0] for source, _ in files)
        tables = [[Column(names.of_array(stem).column, file[1]) for stem, file in zip(stems, files, strict=True)]]
    if len(tables[0]) > 1:
        shown = listed((posixpath.basename(each.array.path) for each in tables[0]), 4)
        context.notices.append(f"{shown} {_SIDE_BY_SIDE}")
    yield from tables


def to_read(table: list[Column], context: Context) -> list[Column]:
    """All of them or, if that can't be, those that the spec uses."""
    columns = Names(name for each in table for name in each.names)
    if len(columns.exact) < sum(len(each.names) for each in table):
        raise DataError(f"{table[0].array.path}: several arrays give one column, among {_lengths(table)}.")
    used, of_features = context.used(columns), context.used(columns, by_steps=False)
    kept = table
    for wanted in (used, of_features if context.spec.input.is_inherited else used):
        if len({each.array.shape[0] for each in kept}) > 1 or any(each.array.problem for each in kept):
            kept = [each for each in table if wanted.intersection(each.names)] or kept
    for each in kept:
        each.array.check()
    if len({each.array.shape[0] for each in kept}) > 1:
        path, is_npy = kept[0].array.path, not kept[0].array.name
        raise DataError(
            f"{path.rpartition('/')[0] if is_npy else path}: the arrays differ in their numbers of rows: "
            f"{_lengths(kept)}.\nLeave out those that don't belong with --drop."
            + " If the files are shards of one column, name it with --columns."
            * is_npy
        )
    return kept


def _lengths(table: list[Column]) -> str:
    return ", ".join(
        f"{quoted(each.array.name or each.array.path.rpartition('/')[2])} has {each.array.shape[0]:,}"
        for each in table[:8]
    )
