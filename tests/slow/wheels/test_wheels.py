"""The wheels that `make wheels` has built. These tests run on Linux on x86-64."""

import os
import random
import struct
import subprocess
import sys
import zipfile
from pathlib import Path

import google_crc32c
import pytest

from beam_jobs.convert import convert
from tests.support import shard_bytes

ROOT = Path(__file__).parents[3]
LIBRARY = "shardmill/kernels/_native.abi3.so"
# Each system's file header: its start, and where it names the processor.
HEADERS = {
    "manylinux_2_28_x86_64": (b"\x7fELF", "<18xH", 62),
    "manylinux_2_28_aarch64": (b"\x7fELF", "<18xH", 183),
    "macosx_12_0_x86_64": (b"\xcf\xfa\xed\xfe", "<4xI", 0x01000007),
    "macosx_12_0_arm64": (b"\xcf\xfa\xed\xfe", "<4xI", 0x0100000C),
}


def wheel(tag):
    (path,) = Path(os.environ["WHEEL_FOLDER"]).glob(f"shardmill-*-cp311-abi3-{tag}.whl")
    return path


def call(*command, **options):
    return subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE, **options).stdout


@pytest.mark.parametrize("tag", HEADERS)
def test_each_wheel_holds_a_library_for_its_own_system_and_the_sources_that_workers_need(tag):
    start, layout, processor = HEADERS[tag]
    with zipfile.ZipFile(wheel(tag)) as archive:
        library, names = archive.read(LIBRARY), set(archive.namelist())
    assert library.startswith(start) and struct.unpack_from(layout, library) == (processor,)
    assert {str(path.relative_to(ROOT)) for path in (ROOT / "shardmill/kernels/c").iterdir()} <= names


def test_a_wheel_installs_and_converts_where_there_is_no_compiler(tmp_path):
    uv, programs = os.environ["UV"], tmp_path / "env" / "bin"
    call(uv, "venv", "--quiet", "--python", sys.executable, programs.parent)
    bare = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "CC")}
    options = {"env": bare | {"PATH": str(programs)}, "cwd": tmp_path}
    # Nothing at all may be built, so every dependency has a wheel too.
    call(
        uv,
        "pip",
        "install",
        "--quiet",
        "--no-build",
        "--python",
        programs / "python",
        wheel("manylinux_2_28_x86_64"),
        **options,
    )
    reviews = ROOT / "examples/tutorial/reviews.csv"
    call(programs / "shardmill", "convert", reviews, "--text", "review", "--shuffle", "1", "--output", "out", **options)
    convert(reviews, tmp_path / "expected", text="review", shuffle=1)
    assert shard_bytes(tmp_path / "out") == shard_bytes(tmp_path / "expected") != {}


def test_the_arm_library_checksums_with_the_processors_instruction(tmp_path):
    with zipfile.ZipFile(wheel("manylinux_2_28_aarch64")) as archive:
        library = archive.extract(LIBRARY, tmp_path)
    program, trace, data = tmp_path / "crc", tmp_path / "trace", random.Random(0).randbytes(300)
    source = Path(__file__).with_name("crc_of_input.c")
    call(
        os.environ["ZIG_PYTHON"],
        "-m",
        "ziglang",
        "cc",
        "-O1",
        "-target",
        "aarch64-linux-gnu.2.28",
        source,
        "-o",
        program,
    )
    emulator = ["qemu-aarch64", "-cpu", "cortex-a53", "-L", "/usr/aarch64-linux-gnu", "-d", "in_asm", "-D", trace]
    printed = call(*emulator, program, library, input=data)
    assert list(map(int, printed.split())) == [google_crc32c.value(data[:stop]) for stop in range(len(data) + 1)]
    assert "crc32cx" in trace.read_text()
