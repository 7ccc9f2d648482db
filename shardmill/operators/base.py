"""What every operator provides."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple

import numpy as np

from shardmill.errors import unknown_column
from shardmill.features.cells import Faults
from shardmill.names import Names
from shardmill.rows import Rows
from shardmill.spec.model import Spec


class Column(NamedTuple):
    """What the stream declares of one column."""

    sources: frozenset[str]  # the input's columns that it is made from
    type: Any = None  # an Arrow type. None: cells as the format gives them, or a type that is still to be inferred


Columns = dict[str, Column]


class Context(NamedTuple):
    spec: Spec
    folder: str = ""  # where the dataset's own files are
    divided: Sequence[str] = ()  # the splits of files that `split` divides
    is_serving: bool = False


class Operator:
    """One step on the stream of rows. Threads share an instance, so `apply` changes none of its state."""

    name: ClassVar[str]  # its key at the top of a spec
    drops_rows: ClassVar[bool] = False  # if so, serving leaves it out, and `--fit-from` doesn't repeat it

    def __init__(self, given: Columns, context: Context) -> None:
        """Raise `UsageError` here for what doesn't fit the `given` columns. No row has been read yet."""
        self.settings = context.spec.operators.get(self.name)
        self.given, self.context = given, context
        self.uses: set[str] = set()  # the given columns that it reads

    @classmethod
    def check(cls, value: Any, where: str) -> Any:
        """Its part of a spec, checked, as plain data."""
        raise NotImplementedError

    @classmethod
    def is_in(cls, spec: Spec) -> bool:
        return cls.name in spec.operators

    def columns(self) -> Columns:
        """Those of the batches that it gives."""
        return self.given

    def apply(self, rows: Rows) -> Iterator[Rows]:
        """At least one batch, even an empty one: a batch also carries its bad rows and its counts."""
        raise NotImplementedError

    def use(self, name: str, where: str) -> str:
        """The exact name of a given column, which serving will then take from a request."""
        if (exact := Names(self.given).find(name)) is None:
            raise unknown_column(where, name, self.given)
        self.uses.add(exact)
        return exact

    def made_from(self, names: Iterable[str], kind: Any) -> Column:
        return Column(frozenset().union(*(self.given[name].sources for name in names)), kind)


def without_bad(faults: Faults, rows: Rows | None = None) -> Rows:
    """The good rows, with the bad ones among the batch's rejects. `rows` are `faults.rows` with other columns."""
    rows = faults.rows if rows is None else rows
    rows = replace(rows, notes=faults.notes)
    return rows if faults.good.all() else replace(rows.filter(faults.good), rejects=faults.rejects())


def kept(rows: Rows, keep: np.ndarray, reason: str) -> Rows:
    """The rows where `keep` is true, with the others counted under `reason`, one of `DROPPED`."""
    left = rows.filter(keep)
    return replace(left, dropped={**rows.dropped, reason: rows.dropped.get(reason, 0) + len(rows) - len(left)})
