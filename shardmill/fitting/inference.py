"""From evidence to each feature's type, number style and date order."""

import operator
import re
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import reduce

from shardmill.errors import DataError, quoted
from shardmill.features import type_of
from shardmill.features.numbers import given_style
from shardmill.fitting.evidence import (
    READS_BOTH_WAYS,
    READS_BY_DAY,
    READS_BY_MONTH,
    ColumnEvidence,
    Evidence,
    Sighting,
    Sightings,
)
from shardmill.kernels.numbers import Trait
from shardmill.rows import ListSize, paths_to
from shardmill.spec.feature import Feature
from shardmill.spec.input import Input

_POINT, _COMMA = 0, 16  # where each style's traits are in a sighting's key
_MISSING = Trait.EMPTY | Trait.MISSING_WORD
_MOSTLY = 0.5
_SPACED = re.compile(r"[-+]?\d{1,3}(\s\d{3})+([.,]\d+)?")
_DRESSED = re.compile(
    r"[-+(]?([$€£¥₹] ?)?[-+]?\d[\d.,]*\s?[$€£¥₹%)-]?"
)  # $5, 12%, (3.5), 3-, or another script's digits


def infer(features: dict[str, Feature], options: Input, evidence: Evidence, notices: list[str]) -> dict[str, Feature]:
    columns = {name: evidence.of(feature.columns) for name, feature in features.items()}
    commas_are_decimal = any(
        _votes(each.numbers) > (0, 0) and _style(each.numbers) == _COMMA for each in columns.values()
    )
    settler, list_sizes = _settling_number(columns.values()), evidence.list_sizes()
    settled = {}
    for name, feature in features.items():
        column = columns[name]
        shift = (
            settler[0]
            if settler and _votes(column.numbers) == (0, 0) and _has_marks(column)
            else _style(column.numbers)
        )
        if feature.type is None:
            kind = _type(name, column, shift, notices)
            if kind == "int" and _needs_nan(feature, column, list_sizes):
                notices.append(f"{quoted(name)} is taken as float, so that a missing item keeps its place as NaN.")
                kind = "float"
            feature = replace(feature, type=kind)
        keys = type_of(feature).keys
        if "list" in column.stored_as and not feature.shape and not feature.has_several and "list" in keys:
            feature = replace(feature, is_list=True)
        if "decimal" in keys and given_style(feature, options) is None:
            feature = _with_style(name, feature, column.numbers, shift, commas_are_decimal, settler, notices)
        if "day_first" in keys and feature.format is None and feature.day_first is None:
            feature = _with_date_order(name, feature, column.dates, notices)
        settled[name] = feature
    return settled


def _needs_nan(feature: Feature, column: ColumnEvidence, list_sizes: dict[str, ListSize]) -> bool:
    """Whether its lists of integers have missing items. Integers that float32 would change stay integers."""
    if feature.default is not None or any(kind & Trait.PAST_FLOAT32 for kind in column.numbers):
        return False
    innermost = [list_sizes[path].items for path in paths_to(feature.columns[0]) if path in list_sizes][-1:]
    return column.has_gaps or ("list" in column.stored_as and column.listed < sum(innermost))


def _settling_number(columns: Collection[ColumnEvidence]) -> tuple[int, Sighting] | None:
    """A number with both marks, such as 1,234.50, and its style, unless any column has the other style."""
    votes = [_votes(column.numbers) for column in columns]
    by_point, by_comma = (any(each[side] for each in votes) for side in (0, 1))
    shift, both = _COMMA if by_comma else _POINT, Trait.GROUPED | Trait.POINTED
    found = [seen for column in columns for kind, seen in column.numbers.items() if kind >> shift & both == both]
    return (shift, min(found)) if found and by_point != by_comma else None


def is_empty(column: ColumnEvidence) -> bool:
    return all(kind & Trait.EMPTY for kind in column.numbers)


def count_missing(column: ColumnEvidence, feature: Feature) -> int:
    words_count = feature.type in ("int", "float", "timestamp")
    return _count(column.numbers, lambda kind: kind & (_MISSING if words_count else Trait.EMPTY))


def _count(sightings: Sightings, test: Callable[[int], object]) -> int:
    return sum(seen.cells for kind, seen in sightings.items() if test(kind))


def _first(sightings: Sightings, test: Callable[[int], object]) -> Sighting | None:
    return min((seen for kind, seen in sightings.items() if test(kind)), default=None)


def _reads(kind: int, shift: int) -> bool:
    return not kind >> shift & (Trait.TEXT | _MISSING)


def _votes(numbers: Sightings) -> tuple[int, int]:
    """How many cells only a decimal point explains, and how many only a decimal comma."""
    return (
        _count(numbers, lambda kind: _reads(kind, _POINT) and not _reads(kind, _COMMA)),
        _count(numbers, lambda kind: _reads(kind, _COMMA) and not _reads(kind, _POINT)),
    )


def _has_marks(column: ColumnEvidence) -> bool:
    return any(kind & (Trait.GROUPED | Trait.GROUPED << _COMMA) for kind in column.numbers)


def _style(numbers: Sightings) -> int:
    point, comma = _votes(numbers)
    return _COMMA if comma > point else _POINT


def _type(name: str, column: ColumnEvidence, shift: int, notices: list[str]) -> str:
    if "timestamp" in column.stored_as:
        return "string" if "text" in column.stored_as else "timestamp"
    numbers = column.numbers
    seen = reduce(operator.or_, (kind >> shift & 0xFFFF for kind in numbers), 0)
    readable = _count(numbers, lambda kind: _reads(kind, shift))
    if seen & Trait.TEXT:
        notices += _why_not_numbers(name, numbers, shift, readable)
        return "string"
    if "text" in column.stored_as:
        if readable and not seen & Trait.CODE:
            notices.append(f"{quoted(name)} is taken as string: it holds numbers, but has values stored as text.")
        return "string"
    if "number" in column.stored_as and seen & Trait.BARE_EXPONENT:
        seen |= Trait.POINTED
    is_pointed = seen & Trait.POINTED
    if not readable or seen & Trait.CODE or seen & (Trait.BOOLEAN if is_pointed else Trait.BARE_EXPONENT):
        return "string"
    if not is_pointed or (seen & Trait.PAST_FLOAT32 and not seen & Trait.FRACTION):
        return "int"
    if rounded := _first(numbers, lambda kind: kind >> shift & Trait.PAST_FLOAT32):
        notices.append(
            f"{quoted(name)} is taken as float, which rounds {rounded.text} in {rounded.file}, line {rounded.line}: "
            "float32 holds about 7 digits, so values that are close become one. To keep every digit set "
            "`type: string`, or write whole numbers of a smaller unit."
        )
    return "float"


def _why_not_numbers(name: str, numbers: Sightings, shift: int, readable: int) -> list[str]:
    odd = _first(numbers, lambda kind: kind >> shift & Trait.TEXT)
    assert odd is not None
    cause = f"taken as string, because of {quoted(odd.text)} in {odd.file}, line {odd.line}."
    if _SPACED.fullmatch(text := odd.text.strip()):
        return [f'{quoted(name)} is {cause} If it is a number, set `thousands: " "` and `decimal` under `input`.']
    if readable > _MOSTLY * _count(numbers, lambda kind: not kind & _MISSING):
        advice = "If that marks a missing value, list it under `input.missing`."
        return [f"{quoted(name)} is mostly numbers but is {cause} {advice}"]
    if _DRESSED.fullmatch(text) and text.strip("0123456789.,"):
        return [f"{quoted(name)} is {cause} A number is ASCII digits, with no unit, brackets or trailing sign."]
    return []


def _with_style(
    name: str,
    feature: Feature,
    numbers: Sightings,
    shift: int,
    commas_are_decimal: bool,
    settler: tuple[int, Sighting] | None,
    notices: list[str],
) -> Feature:
    is_grouped, reason = any(kind >> shift & Trait.GROUPED for kind in numbers), ""
    if _votes(numbers) == (0, 0):
        # 1,234 always needs settling; 1.234 only beside columns that have a decimal comma.
        doubted = Trait.GROUPED | (Trait.GROUPED << _COMMA if commas_are_decimal else 0)
        unsure = _first(numbers, lambda kind: kind & doubted)
        if unsure and settler:
            reason = f", as {quoted(settler[1].text)} in another column is"
        elif unsure:
            mark = "," if "," in unsure.text else "."
            raise DataError(
                f"{unsure.file}, line {unsure.line}, column {quoted(name)}: {quoted(unsure.text)} may have a "
                f'thousands mark or a decimal one, and nothing in the column settles it.\nSet `thousands: "{mark}"` or '
                f'`decimal: "{mark}"`, under `input` or for this feature; or set `type: string`.'
            )
    if shift == _POINT and not is_grouped:
        return feature
    decimal, thousands = (",", ".") if shift == _COMMA else (".", ",")
    grouping = f" and {quoted(thousands)} between thousands" if is_grouped else ""
    notices.append(f"{quoted(name)} is read with {quoted(decimal)} as the decimal mark{grouping}{reason}.")
    return replace(feature, decimal=decimal, thousands=thousands if is_grouped else None)


def _with_date_order(name: str, feature: Feature, dates: Sightings, notices: list[str]) -> Feature:
    by_day, by_month, unsure = dates.get(READS_BY_DAY), dates.get(READS_BY_MONTH), dates.get(READS_BOTH_WAYS)
    if bool(by_day) != bool(by_month):
        notices.append(f"{quoted(name)} is read with the {'day' if by_day else 'month'} first.")
        return replace(feature, day_first=bool(by_day))
    if unsure:
        raise DataError(
            f"{unsure.file}, line {unsure.line}, column {quoted(name)}: {quoted(unsure.text)} may start with the day "
            "or the month, and the column doesn't settle it.\nSet this feature's `format` to \"%d/%m/%Y\" or "
            '"%m/%d/%Y", or set `day_first`.'
        )
    return feature
