"""A spec's operators, one after another. Inference, fitting, encoding and serving all take their rows from here."""

from collections.abc import Iterable, Iterator
from itertools import chain

from shardmill.operators import OPERATORS
from shardmill.operators.base import Column, Columns, Context, Operator
from shardmill.rows import Rows


class Stream:
    def __init__(self, inputs: Iterable[str], context: Context) -> None:
        self.columns: Columns = {name: Column(frozenset([name])) for name in inputs}
        self.operators: list[Operator] = []
        for kind in OPERATORS.values():
            if kind.is_in(context.spec) and not (context.is_serving and kind.drops_rows):
                self.operators.append(operator := kind(self.columns, context))
                self.columns = operator.columns()

    def sources(self, columns: Iterable[str]) -> list[str]:
        """The input's columns that these are made from."""
        found = (sorted(self.columns[name].sources) if name in self.columns else [name] for name in columns)
        return list(dict.fromkeys(chain.from_iterable(found)))

    @property
    def inputs_used(self) -> list[str]:
        """The input's columns that the operators read."""
        return sorted({name for each in self.operators for used in each.uses for name in each.given[used].sources})

    def made_from(self, inputs: Iterable[str]) -> set[str]:
        """The columns that take any of these columns of the input."""
        inputs = set(inputs)
        return inputs | {name for name, column in self.columns.items() if column.sources & inputs}

    def apply(self, rows: Rows) -> Iterator[Rows]:
        batches: Iterator[Rows] = iter([rows])
        for operator in self.operators:
            batches = chain.from_iterable(map(operator.apply, batches))
        return batches
