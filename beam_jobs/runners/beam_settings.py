"""Settings of Beam's that hold for the whole process, and that no option reaches."""

import logging
import threading
from collections.abc import Callable
from types import MethodType
from typing import Any

from apache_beam.runners.worker.statesampler import StateSampler
from apache_beam.transforms import core

_SAMPLING_MS = 5
_Arguments = Callable[[Any], tuple[list[str], list[Any]]]


class _BeamSettings:
    """Changed while any thread of the process converts.

    Beam logs a traceback for every failure, which the command reports better itself. Each stage ends by waiting for
    Beam's state sampler to wake, which takes up to 200 ms. And Beam inspects every method of every DoFn about eight
    times, which takes longer than a small job's rows.
    """

    def __init__(self) -> None:
        self._lock, self._users = threading.Lock(), 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._before = _swap(logging.CRITICAL, (_SAMPLING_MS,), _remembered(core.get_function_args_defaults))
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                _swap(*self._before)


def _swap(level: int, sampling: Any, arguments_of: _Arguments) -> tuple[int, Any, _Arguments]:
    logger = logging.getLogger("apache_beam")
    before = logger.level, StateSampler.__init__.__defaults__, core.get_function_args_defaults
    logger.setLevel(level)
    StateSampler.__init__.__defaults__, core.get_function_args_defaults = sampling, arguments_of
    return before


def _remembered(arguments_of: _Arguments) -> _Arguments:
    known: dict[Any, tuple[list[str], list[Any]]] = {}

    def remembered(function: Any) -> tuple[list[str], list[Any]]:
        if not isinstance(function, MethodType):
            return arguments_of(function)
        if function.__func__ not in known:
            known[function.__func__] = arguments_of(function)
        names, defaults = known[function.__func__]
        return list(names), list(defaults)

    return remembered


quiet_and_quick = _BeamSettings()
