"""`make test-sanitize` means nothing if the usual library is the one that loads."""

from pathlib import Path

import shardmill.kernels.native  # noqa: F401


def test_the_loaded_kernels_were_built_with_both_sanitizers():
    mapped = {line.split(maxsplit=5)[-1] for line in Path("/proc/self/maps").read_text().splitlines()}
    (library,) = (Path(path).read_bytes() for path in mapped if "shardmill/kernels/" in path)
    assert b"__asan_report" in library and b"__ubsan_handle" in library
