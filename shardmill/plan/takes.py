"""Settles what each feature takes of its group's rows or its cell's list, and refuses what would leak a label."""

from collections.abc import Iterable
from dataclasses import replace

from shardmill.errors import UsageError, counted, listed, quoted
from shardmill.features.encoder import lengths_names
from shardmill.features.takes import item_counts, items_taken
from shardmill.names import Names
from shardmill.operators.formulas import ROW_SPLIT, FormulaOperator
from shardmill.operators.group import Group
from shardmill.operators.stream import Stream
from shardmill.spec.feature import Feature
from shardmill.spec.group import grouping_of, has_open_cell, rows_taken
from shardmill.spec.model import Spec
from shardmill.spec.take import ALL, ENDLESS, Take


def with_takes(spec: Spec, columns: Iterable[str]) -> Spec:
    """The bound spec of a grouped dataset, with a `take` for every feature."""
    if (grouping := grouping_of(spec)) is None:
        return spec
    by = set(map(Names(columns).find, grouping.by))
    others = {name: each for name, each in spec.features.items() if not by.issuperset(each.columns)}
    labels = [n for n, each in others.items() if each.label and not Take.of(each.take).takes_all(*grouping.lengths)]
    if labels and (unsaid := [name for name, each in others.items() if each.take is None]):
        raise UsageError(
            f"features.{unsaid[0]}: needs a `take`. The label {quoted(labels[0])} takes part of the rows, so every "
            f"other feature must say which it takes, and {listed(unsaid)} would take them all, the answer's too.\n"
            'Give `take: ":-1"` for all but the last row, or `take: ":"` for what is known beforehand.'
        )
    features = {
        name: replace(each, take=each.take or (ALL if name in others else "last"))
        for name, each in spec.features.items()
    }
    for name, feature in features.items():
        _check_takes_some(name, feature, rows_taken(feature), grouping.lengths, "row")
    return replace(spec, features=features)


def _check_takes_some(name: str, feature: Feature, take: Take, lengths: tuple[int, int], noun: str) -> None:
    if not take.counts(*lengths)[1]:
        of = "any number" if lengths[1] == ENDLESS else counted(lengths[1], noun)
        raise UsageError(f"features.{name}.take: {quoted(feature.take)} takes none of {of}.")


def check_steps(spec: Spec, stream: Stream) -> list[str]:
    """What the bound spec's features, its split and its `group` must agree on. Gives notices."""
    grouping, group = grouping_of(spec), stream.find(Group)
    if grouping is None or group is None:
        if spec.split.last:
            raise UsageError("split.last: takes the last rows of each group, so it needs `group`.")
        return []
    if spec.pack:
        raise UsageError("pack: can't follow `group`. Pad the windows instead, with the readers' `pad_to`.")
    for operator in stream.operators if spec.split.last else ():
        for formula in operator.formulas if isinstance(operator, FormulaOperator) else ():
            if ROW_SPLIT in formula.columns.values():
                raise formula.expression.refusal("`_split` is not known yet, as `split.last` comes after this step.")
    notices = []
    for name, feature in spec.features.items():
        for column in group.order_by if feature.label else ():
            made_from = stream.columns[column].sources
            is_input = [each for each in feature.columns if each in made_from and stream.columns[each].is_of_input]
            if column in feature.columns or is_input:
                raise UsageError(
                    f"group.order_by: {quoted(column)} uses the column of the label {quoted(name)}, so the order of "
                    "the rows would give the answer away. Order them by what is known beforehand."
                )
            if made_from and set(stream.sources(feature.columns)) == made_from:
                notices.append(
                    f"The label {quoted(name)} is made from the same as {quoted(column)} of `order_by`. "
                    "Check that the order of the rows doesn't give the answer away."
                )
    if spec.split.last and grouping.window is None:
        notices.append("Without a `window`, each group is one example, in the split of its last row.")
    return notices


def check_forms(spec: Spec) -> None:
    """Once every feature has its type and form."""
    if "group" in spec.operators:
        _check_lengths_names(spec)
        return
    for name, feature in spec.features.items():
        if feature.take is None:
            continue
        if (lengths := item_counts(feature)) is None:
            raise UsageError(
                f"features.{name}.take: a cell of {quoted(feature.columns[0])} is one value. To take from many rows, "
                "add `group`. If the cell holds a list, set `list: true` or a `separator`."
            )
        _check_takes_some(name, feature, take := items_taken(feature), lengths, "item")
        for other, each in spec.features.items() if feature.label and not take.takes_all(*lengths) else ():
            if each.take is None and each.columns == feature.columns:
                raise UsageError(
                    f"features.{other}: needs a `take`, or it would hold the label {quoted(name)} too.\n"
                    'Give `take: ":-1"` for all but the last item.'
                )


def _check_lengths_names(spec: Spec) -> None:
    for name, feature in spec.features.items():
        if has_open_cell(feature) and not rows_taken(feature).is_index:
            own = lengths_names(name, replace(feature, lengths=(feature.lengths or 0) + 1))
            for taken in spec.features.keys() & own:
                raise UsageError(
                    f"features.{name}: the lengths of its rows' lists go in {quoted(taken)}, which is another feature. "
                    "Give one of the two another name, with `from`."
                )
