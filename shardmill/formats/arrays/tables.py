"""Which arrays lie side by side as the columns of one table."""

import posixpath
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from shardmill.errors import DataError, UsageError, listed, quoted
from shardmill.formats.arrays import names
from shardmill.formats.arrays.array import Array
from shardmill.formats.base import Context, Source
from shardmill.names import Names

File = tuple[Source, Array]  # a .npy file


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


def side_by_side(files: Sequence[File], context: Context) -> Iterable[list[File]]:
    """The .npy files of each folder and split. Folders whose files pair up, as images/ and masks/, count as one."""
    by_folder: dict[tuple[str, str], list[File]] = {}
    for source, array in files:
        by_folder.setdefault((posixpath.dirname(source.path), source.split), []).append((source, array))
    if context.spec.input.columns or "_folder" in context.named_columns:
        return by_folder.values()
    siblings: dict[tuple[str, str], dict[str, set[str]]] = {}
    for (folder, split), own in by_folder.items():
        if names.of_folder(folder) and all(names.of_file(each.path).is_numbered for each, _ in own):
            numbers = {posixpath.basename(each.path) for each, _ in own}
            siblings.setdefault((posixpath.dirname(folder), split), {})[folder] = numbers
    for (_, split), numbered in siblings.items():
        everywhere = set.intersection(*numbered.values())
        if len(set(map(names.of_folder, numbered))) < len(numbered) or not everywhere:
            continue
        if lone := sorted(f"{folder}/{name}" for folder, own in numbered.items() for name in own - everywhere):
            raise DataError(
                f"{listed(map(posixpath.basename, numbered))} have files of the same names, as columns would, but "
                f"{lone[0]} lacks a partner.\nIf the files are shards of one column, name it with --columns."
            )
        first, *others = numbered
        by_folder[first, split] += [each for folder in others for each in by_folder.pop((folder, split))]
    return by_folder.values()


def of_files(files: Sequence[File], context: Context) -> Iterator[list[Column]]:
    """Those that `side_by_side` has put together, by shard."""
    if given := context.spec.input.columns:
        if len(given) > 1:
            raise UsageError("input.columns: give .npy files one name, which makes each a shard of that column.")
        yield from ([Column(given[0], array)] for _, array in files)
        return
    shards: dict[tuple[str, str], list[Column]] = {}
    are_folders_columns = len({posixpath.dirname(source.path) for source, _ in files}) > 1
    for source, array in files:
        column, split, shard = names.of_file(source.path)
        column = names.of_folder(posixpath.dirname(source.path)) if are_folders_columns else column
        shards.setdefault((split, shard), []).append(Column(column, array))
    tables = list(shards.values())
    if len({frozenset(each.name for each in table) for table in tables}) > 1 and any(not key[1] for key in shards):
        # x1.npy and x2.npy, beside y.npy
        stems = (source.path.rpartition("/")[2].rpartition(".")[0] for source, _ in files)
        tables = [[Column(names.of_array(stem).column, file[1]) for stem, file in zip(stems, files, strict=True)]]
    if len(tables[0]) > 1:
        shown = listed(("/".join(each.array.path.split("/")[-1 - are_folders_columns :]) for each in tables[0]), 4)
        context.notices.append(f"{shown} are read side by side, as columns. To read them in turn, give --columns NAME.")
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
