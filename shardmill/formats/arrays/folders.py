"""Which folders of .npy files are columns, as images/ and masks/ are."""

import posixpath
from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import cache
from typing import NamedTuple

from shardmill.errors import DataError, listed
from shardmill.formats.arrays import names
from shardmill.formats.base import Source


class Partner(NamedTuple):
    column: str
    table: tuple[object, ...]  # which it shares with the files beside it


def partners(sources: Sequence[Source], named: Collection[str]) -> dict[str, Partner]:
    """By path, the files whose folders give their columns. `named` are the columns that the spec names."""
    found: dict[str, Partner] = {}
    unpaired: list[tuple[tuple[object, ...], str, list[str]]] = []
    for place, columns in _siblings(sources).items():
        is_paired = _pair_up(columns)
        for column, paths in columns.items():
            if is_paired:
                found |= _as_column(place, column, paths)
            elif _are_numbered(paths) or (
                names.ROLE.search(column) and all(names.of_file(path).column not in named for path in paths)
            ):
                unpaired.append((place, column, paths))
    known = {each.column for each in found.values()}.union(named)
    for place, column, paths in unpaired:  # such as a test's images, which have no masks
        found |= _as_column(place, column, paths) if column in known else {}
    return found


def _siblings(sources: Sequence[Source]) -> dict[tuple[object, ...], dict[str, list[str]]]:
    """The paths, by all that their folders say but a column, and then by that column."""
    of_folder = cache(names.of_folder)
    distinct = {posixpath.dirname(source.path) for source in sources}
    folders = {folder: list(map(of_folder, folder.split("/"))) for folder in distinct}
    roles: defaultdict[int, set[str]] = defaultdict(set)
    for steps in folders.values():
        for depth, step in enumerate(steps):
            roles[depth].update([step.column] if names.ROLE.fullmatch(step.column) else [])
    telling = [depth for depth, own in roles.items() if len(own) > 1]  # as in images/train and masks/train
    siblings: defaultdict[tuple[object, ...], dict[str, list[str]]] = defaultdict(dict)
    for source in sources:
        steps = folders[posixpath.dirname(source.path)]
        depths = [depth for depth in telling if depth < len(steps)] or [len(steps) - 1]
        if column := steps[depths[-1]].column:
            place = (
                step._replace(column="") if depth in depths and step.column == column else step
                for depth, step in enumerate(steps)
            )
            siblings[source.split, *place].setdefault(column, []).append(source.path)
    return siblings


def _pair_up(columns: dict[str, list[str]]) -> bool:
    """Folders such as cats/ and dogs/ do so only if their files have the same numbers."""
    roles = {found[0].lower() if (found := names.ROLE.search(column)) else "" for column in columns}
    if len(columns) < 2 or not (len(roles) > 1 or all(map(_are_numbered, columns.values()))):
        return False
    everywhere = set.intersection(*(set(map(names.of_item, paths)) for paths in columns.values()))
    if not everywhere and len(roles - {""}) < 2:
        return False
    if lone := sorted(path for own in columns.values() for path in own if names.of_item(path) not in everywhere):
        raise DataError(
            f"The folders {listed(columns)} look like columns, but {lone[0]} lacks a partner.\n"
            "If the files are shards of one column, name it with --columns."
        )
    return True


def _as_column(place: tuple[object, ...], column: str, paths: list[str]) -> dict[str, Partner]:
    return {path: Partner(column, (*place, names.of_item(path))) for path in paths}


def _are_numbered(paths: list[str]) -> bool:
    return all(names.of_file(path).is_numbered for path in paths)
