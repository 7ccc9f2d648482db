"""The tables of `join`: each is read whole, in the launcher."""

from dataclasses import replace
from typing import Any

from shardmill import storage
from shardmill.errors import DataError, UsageError, listed, unknown_column
from shardmill.features.cells import Faults
from shardmill.names import Names
from shardmill.operators import join
from shardmill.plan import make, recipe, warehouse
from shardmill.plan.model import PLAN, Request
from shardmill.rows import Rows
from shardmill.scratch.files import Slot
from shardmill.spec.model import Spec
from shardmill.steps import read, scan
from shardmill.steps.job import Job

TABLE_BYTES = 512 << 20  # of one table's cells. docs/shaping.md states it.

BATCHES = Slot[list[list[Rows]]]("tables")  # none for a table whose earlier copy serves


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
        needed = [*settings["key"].values(), *(held["columns"] if held else settings.get("types", ()))]
        for name in needed if batches else ():
            if names.find(name) is None:
                raise plan.in_spec(unknown_column(f"{where}, in {settings['files'][0]}", name, columns))
        keys = set(map(names.find, settings["key"].values()))
        plan.joins.append(held or {"files": settings["files"], "columns": [c for c in columns if c not in keys]})
        loaded.append(batches)
    if loaded:
        BATCHES.save(job.scratch, loaded)


def _read(job: Job, number: int, settings: dict[str, Any]) -> tuple[list[Rows], list[str]]:
    """As a job of its own, so that a table can be whatever an input can."""
    options, folder = join.input_of(settings, ""), storage.join(job.scratch, f"table-{number}-read")
    own = Job(folder, folder, folder)
    request = Request(project=job.plan.request.project, export_folder=warehouse.export_folder(job, job.plan))
    plan = make.make(own, Spec(replace(options, files={"train": tuple(options.files)})), request)
    assert plan is not None
    job.plan.notices += plan.notices
    PLAN.hold(folder, plan)
    batches, size = [], 0
    try:
        _check_size(settings, sum(source.size for source in plan.sources) // 4)  # at once, if it is far too large
        scans = [found for chunk in plan.chunks for found in scan.scan(own, chunk.number)]
        for rows in (rows for chunk in scan.exact_chunks(own, scans) for rows in read.read(own, chunk, "Joining")):
            refuse_bad(Faults(rows))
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


def refuse_bad(faults: Faults) -> None:
    for reject in faults.rejects():
        raise DataError(f"{reject}\nA joined table can have no bad row.")
