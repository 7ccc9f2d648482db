"""Forces what was written to a disk out of the system's cache, so that it outlasts a power failure."""

import errno
import fcntl
import os
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

_THREADS = 16  # a file system commits waiting files together
_NOT_OFFERED = (errno.EINVAL, errno.ENOTSUP, errno.ENOSYS)


def sync(paths: Iterable[str]) -> None:
    """Files' contents, and the names in folders."""
    paths = list(dict.fromkeys(paths))
    if len(paths) > 1:
        with ThreadPoolExecutor(_THREADS) as pool:
            list(pool.map(_sync, paths[1:]))
    if paths:
        _sync(paths[0], is_last=True)


def _sync(path: str, is_last: bool = False) -> None:
    try:
        descriptor = os.open(path, os.O_RDONLY)
    except (FileNotFoundError, PermissionError):  # a folder that was pruned, or that may be entered but not listed
        return
    try:
        os.fsync(descriptor)
        if is_last and hasattr(fcntl, "F_FULLFSYNC"):  # macOS's fsync stops at the drive's own cache
            with suppress(OSError):
                fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
    except OSError as error:
        if error.errno not in _NOT_OFFERED:
            raise OSError(error.errno, error.strerror, path) from None
    finally:
        os.close(descriptor)
