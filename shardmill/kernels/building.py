"""How the kernels are compiled. A `setup.py` runs this file by its path, since the package can't be imported yet."""

import multiprocessing
import os
import re
import sys
from pathlib import Path

from Cython.Build import cythonize
from Cython.Compiler import Errors
from setuptools import Extension
from setuptools.command.build_ext import build_ext

# "checked" raises IndexError for a wrong index. "skip" builds nothing, for an install that is built in place later.
MODE = os.environ.get("SHARDMILL_KERNELS") or "fast"
if MODE not in ("fast", "checked", "skip"):
    raise SystemExit(f'SHARDMILL_KERNELS is "{MODE}". Use "fast", "checked" or "skip".')

KERNELS = Path("shardmill/kernels")
INLINE = KERNELS / "inline"
BUILD = Path("build/kernels", MODE)
SHARED = "shardmill.kernels._cython"  # Cython's own support code, which each kernel would otherwise repeat
DIRECTIVES = {
    "language_level": 3,
    "boundscheck": MODE == "checked",
    "initializedcheck": MODE == "checked",
    "legacy_implicit_noexcept": MODE != "checked",  # only a checked helper can raise, unless it has `exceptval`
    "wraparound": False,
    "cdivision": True,
    "auto_pickle": False,
    "show_performance_hints": MODE != "checked",
}
# Arm would fuse multiplications with additions, and so round in other places than x86-64.
FLAGS = ["-O2", "-ftree-vectorize", "-g1" if MODE == "checked" else "-g0", "-fwrapv", "-ffp-contract=off", "-w"]


def extensions() -> list[Extension]:
    """A module for each file that imports `cython`."""
    if MODE == "skip":
        return []
    files = [path for path in sorted(KERNELS.rglob("*.py")) if INLINE not in path.parents]
    kernels = [path for path in files if "import cython" in path.read_text("utf-8").splitlines()]
    modules = [_extension(".".join(path.with_suffix("").parts), [str(path)]) for path in kernels]
    return [_extension(SHARED, []), *modules]


class BuildKernels(build_ext):
    def initialize_options(self) -> None:
        super().initialize_options()
        self.parallel = os.cpu_count()

    def build_extensions(self) -> None:
        if sys.byteorder != "little" or sys.maxsize < 2**32 or os.name != "posix":
            raise SystemExit("Shardmill needs Linux or macOS, on a 64-bit little-endian processor.")
        multiprocessing.set_start_method("fork", force=True)  # any other would run setup.py again in each process
        for module in self.extensions:
            module.sources = [str(_unit(module.name, Path(source))) for source in module.sources]
            module.sources = module.sources or [str(BUILD / f"{SHARED}.c")]
        Errors.LEVEL = 3  # or each helper is warned of as implicitly `noexcept`
        translated = cythonize(
            self.extensions,
            compiler_directives=DIRECTIVES,
            include_path=["."],
            shared_utility_qualified_name=SHARED,
            nthreads=self.parallel,
            quiet=True,
        )
        sources = {each.name: each.sources for each in translated}
        for module in self.extensions:
            module.sources = sources[module.name]
        super().build_extensions()


def _extension(name: str, sources: list[str]) -> Extension:
    """One build serves Python 3.11 and every later one."""
    macros: list[tuple[str, str | None]] = [("Py_LIMITED_API", "0x030B0000")]
    macros += [("st_mtim", "st_mtimespec")] * (sys.platform == "darwin")  # its name for POSIX's field
    return Extension(name, sources, define_macros=macros, extra_compile_args=FLAGS, py_limited_api=True)


def _unit(name: str, kernel: Path) -> Path:
    """The file that Cython is given: a list of the kernel and its inline helpers."""
    unit = BUILD / f"{name}.pyx"
    text = "".join(f'include "{path.as_posix()}"\n' for path in dict.fromkeys(_with_helpers(kernel)))
    text += f"# A change of these builds it again: {DIRECTIVES} {FLAGS}\n"
    if not unit.exists() or unit.read_text() != text:
        unit.parent.mkdir(parents=True, exist_ok=True)
        unit.write_text(text)
    return unit


def _with_helpers(path: Path) -> list[Path]:
    names = re.findall(r"^ +from shardmill\.kernels\.inline\.(\w+) import", path.read_text("utf-8"), re.MULTILINE)
    return [*(each for name in names for each in _with_helpers(INLINE / f"{name}.py")), path]
