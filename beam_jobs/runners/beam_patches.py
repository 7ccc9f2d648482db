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
            (userstate, "get_dofn_specs", _remembered(userstate.get_dofn_specs, _class_of, set)),
            (core, "get_function_args_defaults", _remembered(core.get_function_args_defaults, _function_of, list)),
            # It would parse the source of each DoFn, only to warn of one that both yields and returns.
            (core, "_check_fn_use_yield_and_return", lambda _: False),
            # A side input is read once. To cache one, Beam would walk through it and every module of the process.
            (worker_handlers, "STATE_CACHE_SIZE_MB", 0),
        ):
            undo.callback(setattr, owner, name, getattr(owner, name))
            setattr(owner, name, value)
        yield


def _remembered(inspect: Callable[[Any], Any], key_of: Callable[[Any], Any], copy: type) -> Callable[[Any], Any]:
    """Each caller gets copies of the result's parts. What has no key is inspected anew."""
    known: dict[Any, Any] = {}

    def remembered(subject: Any) -> Any:
        if (key := key_of(subject)) is None:
            return inspect(subject)
        if key not in known:
            known[key] = inspect(subject)
        return tuple(map(copy, known[key]))

    return remembered


def _class_of(dofn: Any) -> type | None:
    has_own_methods = any(isinstance(each, MethodType) for each in vars(dofn).values())  # which Beam inspects too
    return None if has_own_methods else type(dofn)


def _function_of(method: Any) -> Any:
    return method.__func__ if isinstance(method, MethodType) else None


patched_beam = WhileInUse(_patched)
