"""The options that every reader takes, and their checks."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, TypedDict

from shardmill.errors import UsageError, quoted, suggestion

SEQUENCES = ("padded", "ragged", "sparse")


class ReaderOptions(TypedDict, total=False):
    batch_size: int | None
    drop_remainder: bool
    shuffle: bool
    seed: int | None
    shuffle_buffer: int | None
    epochs: int | None
    shard: tuple[int, int] | None
    features: Sequence[str] | None
    label: str | Sequence[str] | None
    weight: str | None
    sequences: str
    pad_to: int | Mapping[str, int] | None
    pad_value: Mapping[str, int | float | str | bytes] | None
    image_size: tuple[int, int] | None
    one_hot: Sequence[str]
    multi_hot: Sequence[str]
    masks: Sequence[str]


@dataclass(frozen=True)
class Options:
    """`ReaderOptions`, checked and with their defaults."""

    batch_size: int | None = None
    drop_remainder: bool = False
    shuffle: bool = False
    seed: int | None = None
    shuffle_buffer: int | None = None
    epochs: int | None = 1
    shard: tuple[int, int] | None = None
    features: tuple[str, ...] | None = None
    label: str | tuple[str, ...] | None = None
    sequences: str = "padded"
    image_size: tuple[int, int] | None = None
    one_hot: tuple[str, ...] = ()
    multi_hot: tuple[str, ...] = ()
    masks: tuple[str, ...] = ()
    weight: str | None = None
    pad_to: int | tuple[tuple[str, int], ...] | None = None
    pad_value: tuple[tuple[str, Any], ...] | None = None

    @property
    def labels(self) -> tuple[str, ...]:
        return (self.label,) if isinstance(self.label, str) else self.label or ()


def check_options(given: Mapping[str, Any]) -> Options:
    checked = {}
    for name, value in given.items():
        if name not in _CHECKS:
            raise UsageError(f"A reader has no option {quoted(name)}. {suggestion(name, _CHECKS)}")
        if value is not None:
            checked[name] = _CHECKS[name](name, value)
        elif name == "epochs":  # None is "for ever" here, and the default everywhere else
            checked[name] = None
    options = Options(**checked)
    if options.drop_remainder and options.batch_size is None:
        raise UsageError("`drop_remainder` needs a `batch_size`.")
    if options.weight is not None and (not options.labels or options.weight in options.labels):
        raise UsageError("`weight` needs a `label`, which is another feature.")
    if options.shuffle_buffer and not options.shuffle:
        raise UsageError("`shuffle_buffer` needs `shuffle=True`.")
    if (options.pad_to or options.pad_value) and options.sequences != "padded":
        raise UsageError(f'`pad_to` and `pad_value` need `sequences="padded"`, not "{options.sequences}".')
    return options


def _wrong(name: str, value: Any, expected: str) -> UsageError:
    return UsageError(f"`{name}` must be {expected}, not {value!r:.80}.")


def _is_whole(value: Any, least: int) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and least <= int(value) < 2**63


def _positive(name: str, value: Any) -> int:
    if not _is_whole(value, 1):
        raise _wrong(name, value, "a whole number from 1, or None")
    return int(value)


def _seed(name: str, value: Any) -> int:
    if not _is_whole(value, 0):
        raise _wrong(name, value, "a whole number from 0 to 2**63 - 1, or None")
    return int(value)


def _switch(name: str, value: Any) -> bool:
    if value not in (True, False):
        raise _wrong(name, value, "True or False")
    return bool(value)


def _pair(value: Any, least: int) -> tuple[int, int] | None:
    items = list(value) if isinstance(value, Iterable) else []
    return (int(items[0]), int(items[1])) if len(items) == 2 and all(_is_whole(x, least) for x in items) else None


def _shard(name: str, value: Any) -> tuple[int, int]:
    pair = _pair(value, 0)
    if pair is None or pair[0] >= pair[1]:
        raise _wrong(name, value, "(index, count), with an index from 0 to count - 1")
    return pair


def _size(name: str, value: Any) -> tuple[int, int]:
    if pair := _pair(value, 1):
        return pair
    raise _wrong(name, value, "(height, width) in pixels")


def _name(name: str, value: Any) -> str:
    if not isinstance(value, str):
        raise _wrong(name, value, "one feature's name")
    return value


def _names(name: str, value: Any) -> tuple[str, ...]:
    names = tuple(value) if isinstance(value, Iterable) and not isinstance(value, str) else (value,)
    if not all(isinstance(each, str) for each in names):
        raise _wrong(name, value, "a list of feature names")
    return names


def _label(name: str, value: Any) -> str | tuple[str, ...]:
    if isinstance(value, str):
        return value
    names = tuple(value) if isinstance(value, Iterable) else ()
    if not names or not all(isinstance(each, str) for each in names) or len(set(names)) < len(names):
        raise _wrong(name, value, "a feature's name, or a list of different names")
    return names


def _pad_to(name: str, value: Any) -> int | tuple[tuple[str, int], ...]:
    if _is_whole(value, 1):
        return int(value)
    if not isinstance(value, Mapping) or not all(isinstance(k, str) and _is_whole(v, 1) for k, v in value.items()):
        raise _wrong(name, value, 'a length from 1, or one for each feature, as in {"ids": 128}')
    return tuple((key, int(length)) for key, length in value.items())


def _pad_value(name: str, value: Any) -> tuple[tuple[str, Any], ...]:
    kinds = (Real, str, bytes)
    if not isinstance(value, Mapping) or not all(isinstance(k, str) and isinstance(v, kinds) for k, v in value.items()):
        raise _wrong(name, value, 'a value for each feature, as in {"tags": -100}')
    return tuple(value.items())


def _sequences(name: str, value: Any) -> str:
    if value not in SEQUENCES:
        raise _wrong(name, value, '"padded", "ragged" or "sparse"')
    return value


_CHECKS: dict[str, Any] = {
    "batch_size": _positive,
    "drop_remainder": _switch,
    "shuffle": _switch,
    "seed": _seed,
    "shuffle_buffer": _positive,
    "epochs": _positive,
    "shard": _shard,
    "features": _names,
    "label": _label,
    "weight": _name,
    "sequences": _sequences,
    "pad_to": _pad_to,
    "pad_value": _pad_value,
    "image_size": _size,
    "one_hot": _names,
    "multi_hot": _names,
    "masks": _names,
}
