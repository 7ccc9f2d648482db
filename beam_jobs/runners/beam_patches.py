"""Changes to Beam that no option reaches. They change no result, and last only while some thread converts."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from types import MethodType
from typing import Any

from apache_beam.runners.portability.fn_api_runner import worker_handlers
from apache_beam.runners.worker.statesampler import StateSampler
from apache_beam.transforms import core, userstate

from beam_jobs.quiet import WhileInUse

_SAMPLING_MS = 5


@contextmanager
def _patched() -> Iterator[None]:
    with ExitStack() as undo:
        for owner, name, value in (
            # Each stage ends by waiting for the sampler to wake, which takes up to 200 ms.
            (StateSampler.__init__, "__defaults__", (_SAMPLING_MS,)),
            # Beam inspects every method of every DoFn about eight times, which takes longer than a small job's rows.
            (userstate, "get_dofn_specs", _by_class(userstate.get_dofn_specs)),
            (core, "get_function_args_defaults", _by_method(core.get_function_args_defaults)),
            # It would parse the source of each DoFn, only to warn of one that both yields and returns.
            (core, "_check_fn_use_yield_and_return", lambda _: False),
            # A side input is read once. To cache one, Beam would walk through it and every module of the process.
            (worker_handlers, "STATE_CACHE_SIZE_MB", 0),
        ):
            undo.callback(setattr, owner, name, getattr(owner, name))
            setattr(owner, name, value)
        yield


def _by_class(specs_of: Callable[[Any], Any]) -> Callable[[Any], Any]:
    known: dict[Any, Any] = {}

    def remembered(dofn: Any) -> Any:
        if any(isinstance(each, MethodType) for each in vars(dofn).values()):  # which Beam inspects too
            return specs_of(dofn)
        if type(dofn) not in known:
            known[type(dofn)] = specs_of(dofn)
        return tuple(map(set, known[type(dofn)]))

    return remembered


def _by_method(arguments_of: Callable[[Any], Any]) -> Callable[[Any], Any]:
    known: dict[Any, Any] = {}

    def remembered(function: Any) -> Any:
        if not isinstance(function, MethodType):
            return arguments_of(function)
        if function.__func__ not in known:
            known[function.__func__] = arguments_of(function)
        return tuple(map(list, known[function.__func__]))

    return remembered


patched_beam = WhileInUse(_patched)
