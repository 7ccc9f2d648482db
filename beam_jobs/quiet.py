"""Beam without its noise and, where nothing else can need them, without its connectors."""

import importlib
import logging
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from types import SimpleNamespace
from typing import Any

# Beam goes on without each of these. Together they take a third of the time of its import.
_OPTIONAL = (
    "pandas",
    "bson",
    "absl",
    "apache_beam.io.gcp.bigquery",
    "apache_beam.io.gcp.gcsfilesystem",
    "apache_beam.io.aws.s3filesystem",
    "apache_beam.io.azure.blobstoragefilesystem",
    "apache_beam.io.hadoopfilesystem",
)
# Beam must find these, but a local job doesn't need them. They take a fifth of what is left.
_STAND_INS: dict[str, Any] = {
    # It stages remote jobs. Its httplib2 can have no stand-in, since Google's libraries use that as they load.
    "apache_beam.internal.http_client": SimpleNamespace(get_new_http=None),
    "beartype.door": SimpleNamespace(is_subhint=issubclass),  # as under Beam's --disable_beartype
    "beartype.roar": SimpleNamespace(BeartypeDoorException=()),
}


class _Hider:
    """While it is first among Python's finders, these modules seem not to be installed."""

    names: tuple[str, ...] = ()

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> None:
        if name in self.names:
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)


_hider = _Hider()


def leave_out_connectors() -> None:
    """Only for a process that runs nothing but Shardmill's own pipeline, on the embedded runner."""
    _hider.names = _OPTIONAL


@contextmanager
def _hiding() -> Iterator[None]:
    stand_ins = {name: each for name, each in _STAND_INS.items() if _hider.names and name not in sys.modules}
    sys.modules.update(stand_ins)
    sys.meta_path.insert(0, _hider)
    try:
        yield
    finally:
        for name in stand_ins:
            del sys.modules[name]
        sys.meta_path.remove(_hider)


def import_arrow() -> None:
    with _hiding():
        importlib.import_module("pyarrow").array([])  # it looks for pandas once, at its first array


def import_beam_quietly() -> None:
    """Beam warns on the root logger about BigQuery as it loads, which would also configure the user's logging."""
    if "apache_beam" in sys.modules:
        return
    import_arrow()
    silence = logging.NullHandler()
    logging.root.addHandler(silence)
    try:
        with _hiding():
            importlib.import_module("apache_beam")
    finally:
        logging.root.removeHandler(silence)


class WhileInUse:
    """A change to the whole process, which the first thread to enter makes and the last to leave undoes."""

    def __init__(self, change: Callable[[], AbstractContextManager[None]]) -> None:
        self._change, self._lock, self._users, self._undo = change, threading.Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._undo.enter_context(self._change())
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._undo.close()


@contextmanager
def _quiet() -> Iterator[None]:
    """Beam logs a traceback for every failure, which Shardmill reports better itself."""
    logger = logging.getLogger("apache_beam")
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    yield
    logger.setLevel(level)


quiet_beam = WhileInUse(_quiet)
