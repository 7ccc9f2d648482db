"""The tables of `join`: read whole in the launcher, then typed, cut down and copied into the dataset."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from shardmill import storage
from shardmill.errors import DataError, UsageError, counted, listed, quoted, unknown_column
from shardmill.features.cells import Faults
from shardmill.fitting.column_types import examine_column, infer_types
from shardmill.fitting.evidence import Evidence
from shardmill.kernels.table import TokenTable
from shardmill.names import Names
from shardmill.operators import join
from shardmill.operators.keys import key_bytes
from shardmill.operators.typed import arrow_type, parsed
from shardmill.plan import make, recipe, shaping
from shardmill.plan.model import PLAN, Request
from shardmill.plan.shaping import Shaping
from shardmill.rows import Rows
from shardmill.scratch.files import Slot
from shardmill.spec.feature import Feature
from shardmill.spec.input import Input
from shardmill.spec.model import Spec, column_types, to_data
from shardmill.steps import read, scan
from shardmill.steps.job import Job

TABLE_BYTES = 512 << 20  # of one table's cells. docs/shaping.md states it.

_BATCHES = Slot[list[list[Rows]]]("tables")  # none for a table whose earlier copy serves


def load(job: Job) -> None:
    """Give the plan the columns of its tables."""
    plan, loaded = job.plan, []
    for number, settings in enumerate(plan.spec.operators.get("join", ())):
        where = f"join[{number}]"
        held = plan.inherited.manifest["joins"][number] if plan.inherited else None
        if not settings.get("files") and held is None:
            raise plan.in_spec(UsageError(f"{where}: needs its `files`."))
        batches, columns = _read(job, number, settings) if settings.get("files") else ([], [])
        names = Names(columns)
        for name in (
            [*settings["key"].values(), *(held["columns"] if held else settings.get("types", ()))] if columns else ()
        ):
            if names.find(name) is None:
                raise plan.in_spec(unknown_column(f"{where}, in {settings['files'][0]}", name, columns))
        keys = set(map(names.find, settings["key"].values()))
        plan.joins.append(
            held
            or {
                "files": settings["files"],
                "columns": [name for name in columns if name not in keys],
            }
        )
        loaded.append(batches)
    if loaded:
        _BATCHES.save(job.scratch, loaded)


def _read(job: Job, number: int, settings: dict[str, Any]) -> tuple[list[Rows], list[str]]:
    """As a job of its own, so that a table can be whatever an input can."""
    options, folder = join.input_of(settings, ""), storage.join(job.scratch, f"table-{number}-read")
    own = Job(folder, folder, folder)
    plan = make.make(own, Spec(replace(options, files={"train": tuple(options.files)})), Request())
    assert plan is not None
    job.plan.notices += plan.notices
    PLAN.hold(folder, plan)
    batches, size = [], 0
    try:
        _check_size(settings, sum(source.size for source in plan.sources) // 4)  # at once, if it is far too large
        scans = [found for chunk in plan.chunks for found in scan.scan(own, chunk.number)]
        for rows in (rows for chunk in scan.exact_chunks(own, scans) for rows in read.read(own, chunk, "Joining")):
            _refuse_bad(Faults(rows))
            _check_size(settings, size := size + sum(cells.nbytes for cells in rows.columns.values()))
            batches.append(rows)
    finally:
        own.watch.loaded.clear()
    if not sum(map(len, batches)):
        raise recipe.no_rows(plan)
    return batches, plan.columns or list(dict.fromkeys(name for rows in batches for name in rows.columns))


def _check_size(settings: dict[str, Any], size: int) -> None:
    if size > TABLE_BYTES:
        raise DataError(
            f"{listed(settings['files'])} is larger than the limit of {TABLE_BYTES >> 20} MB for a joined table, which "
            "every worker process holds.\nLeave out the columns and rows that aren't needed, or join it beforehand."
        )


def _refuse_bad(faults: Faults) -> None:
    for reject in faults.rejects():
        raise DataError(f"{reject}\nA joined table can have no bad row.")


def copied(job: Job, shaped: Shaping, notices: list[str]) -> Shaping:
    """With each table's types recorded, and its copy staged."""
    plan = replace(job.plan, spec=shaped.spec)
    stream = shaping.stream_of(plan, shaped)
    tables = stream.operators[0].tables if isinstance(stream.operators[0], join.Join) else []
    features = recipe.bound(plan, list(stream.columns)).features.values()
    used = stream.uses.union(*(feature.columns for feature in features), *(table.keys for table in tables))
    types, all_settings, entries = dict(shaped.spec.types), [], []
    for settings, entry, table, batches in zip(
        plan.spec.operators["join"], shaped.joins, tables, _BATCHES.load(job.scratch), strict=True
    ):
        options = join.input_of(settings, "")
        own = column_types(settings.get("types", {}), "")
        if batches:
            names = Names(name for rows in batches for name in rows.columns)
            columns = [name for name in entry["columns"] if plan.inherited or table.prefix + name in used]
            own = {names.find(name) or name: each for name, each in own.items()}
            exact = [names.find(name) or name for name in columns]
            own |= _inferred(batches, [name for name in exact if name not in own], options, notices)
            keys = {
                names.find(name) or name: _as_key(own.get(names.find(name) or name), types[key], f"join: {quoted(key)}")
                for name, key in zip(settings["key"].values(), table.keys, strict=True)
            }
            data, count = _copy(batches, keys, {name: own[name] for name in exact}, options, notices)
            entry = {
                "files": list(settings["files"]),
                "path": join.path_of_copy(data),
                "rows": count,
                "columns": columns,
            }
            own = {name: own[name] for name in keys if name in own} | dict(
                zip(columns, map(own.__getitem__, exact), strict=True)
            )
        else:
            assert plan.inherited is not None
            data = join.read_copy(plan.inherited.folder, entry)
        storage.write(job.staged(entry["path"]), data)
        types |= {table.prefix + name: own[name] for name in entry["columns"]}
        all_settings.append(settings | ({"types": to_data(own)} if own else {}))
        entries.append(entry)
    return shaped._replace(
        spec=replace(plan.spec, operators=plan.spec.operators | {"join": all_settings}), joins=entries
    )


def _inferred(batches: list[Rows], names: list[str], options: Input, notices: list[str]) -> dict[str, Feature]:
    evidence = Evidence()
    for rows in batches:
        evidence.add(Evidence({name: examine_column(rows, name, 0, options) for name in names if name in rows.columns}))
    return infer_types(names, options, evidence, notices)


def _as_key(declared: Feature | None, of_rows: Feature, where: str) -> Feature:
    """Keys compare as the rows' type. How the table spells them is its own affair."""
    if of_rows.has_several:
        raise UsageError(f"{where} holds lists, and a key is one value.")
    if declared is not None and arrow_type(declared) == arrow_type(of_rows):
        return declared
    return Feature(type=of_rows.type, unit=of_rows.unit, format=of_rows.format, day_first=of_rows.day_first)


def _copy(
    batches: list[Rows], keys: dict[str, Feature], columns: dict[str, Feature], options: Input, notices: list[str]
) -> tuple[pa.Buffer, int]:
    """An Arrow file of the rows that have a key, and their number."""
    parts, with_key = [], []
    for rows in batches:
        of_keys, faults = Faults(rows), Faults(rows)
        cells = [parsed(of_keys, name, each, options) for name, each in keys.items()]
        has_key = np.logical_and.reduce([of_keys.good, *(np.asarray(each.is_valid()) for each in cells)])
        cells += [parsed(faults, name, each, options) for name, each in columns.items()]
        _refuse_bad(faults)
        parts.append(pa.table(cells, [*(f"key {name}" for name in keys), *columns]).filter(has_key))
        with_key.append(has_key)
    table, has_key = pa.concat_tables(parts).combine_chunks(), np.concatenate(with_key)

    def place_of(row: int) -> str:
        for rows in batches:
            if row < len(rows):
                break
            row -= len(rows)
        return f"{rows.file_of(row)}, line {rows.lines[row]}"

    if not has_key.all():
        kinds = listed(each.type for each in keys.values())
        notices.append(
            f"{counted(int((~has_key).sum()), 'row')} of a joined table can match nothing, as the key is missing or is "
            f"not {kinds} like that of the rows. The first is in {place_of(int(has_key.argmin()))}."
        )
    found, places = key_bytes([cells.combine_chunks() for cells in table.columns[: len(keys)]]), TokenTable(len(table))
    places.assign(0, found)
    if len(places) < len(table):
        groups = places.find(0, found)
        _, firsts, inverse = np.unique(groups, return_index=True, return_inverse=True)
        second = int(np.flatnonzero(firsts[inverse] != np.arange(len(groups)))[0])
        lines = [place_of(int(row)) for row in np.flatnonzero(has_key)[[firsts[inverse[second]], second]]]
        key = listed(cells[second].as_py() for cells in table.columns[: len(keys)])
        raise DataError(f"{lines[0]} and {lines[1]} both have the key {key}.\nA joined table has one row for each key.")
    sink = pa.BufferOutputStream()
    with pa.ipc.new_file(sink, table.schema) as file:
        file.write_table(table)
    return sink.getvalue(), len(table)
