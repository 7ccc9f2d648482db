"""Calls into the C library. Every argument is one machine word, and every call releases the GIL."""

import ctypes
import importlib.util
import os
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa

_found = importlib.util.find_spec("shardmill.kernels._native")
if _found is None or _found.origin is None:
    raise ImportError("Shardmill's kernels are not built. Run `make install`, or `pip install .`, in the checkout.")
_library = ctypes.CDLL(_found.origin)
_INTEGERS = (int, np.integer)


def address(value: Any) -> int:
    """Where a contiguous array, an Arrow buffer or a bytes-like object starts. The caller keeps it alive."""
    return 0 if value is None else pa.py_buffer(value).address


def kernel(name: str, arity: int) -> Callable[..., int]:
    """Bind a C function whose arguments are pointers or int64_t, and which returns int64_t."""
    function = getattr(_library, name)
    function.argtypes = [ctypes.c_void_p] * arity
    function.restype = ctypes.c_int64

    def call(*arguments: Any) -> int:
        return function(*[int(each) if isinstance(each, _INTEGERS) else address(each) for each in arguments])

    return call


allow_avx2 = kernel("allow_avx2", 1)
allow_avx2(os.environ.get("SHARDMILL_AVX2") != "0")
