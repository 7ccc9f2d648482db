"""What a run asks of the allocator and the garbage collector."""

import ctypes
import gc
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import pyarrow as pa


def reuse_large_blocks() -> None:
    """glibc asks the system anew for each of a batch's buffers, until it has once freed a larger one."""
    np.empty(31 << 20, np.uint8)


@contextmanager
def collecting_rarely() -> Iterator[None]:
    """Python's collector would walk the objects of very many files again and again, with all else in the process."""
    young, *older = gc.get_threshold()
    gc.set_threshold(young and max(young, 1_000_000), *older)
    yield
    gc.set_threshold(young, *older)


def release_freed() -> None:
    """Between steps. Memory is kept for the thread that freed it, and the next step has others."""
    pa.default_memory_pool().release_unused()
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):  # macOS has none
        trim(0)
