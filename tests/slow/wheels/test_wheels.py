"""The wheels that `make wheels` has built. These tests run on Linux on x86-64."""

import gzip
import os
import random
import struct
import subprocess
import sys
import zipfile
from pathlib import Path

import google_crc32c
import pytest

from tests.slow.wheels.convert_samples import convert_samples

HERE, ROOT = Path(__file__).parent, Path(__file__).parents[3]
UV, ARM_ROOT = os.environ["UV"], Path(os.environ["ARM_ROOT"])
ON_ARM = ["qemu-aarch64", "-cpu", "cortex-a53", "-L", ARM_ROOT]  # the oldest kind of processor
BARE = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "CC")}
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


def library_of(tag, folder):
    with zipfile.ZipFile(wheel(tag)) as archive:
        return archive.extract(LIBRARY, folder)


def records(folder):
    """Inflated, since ISA-L compresses in another way on each processor."""
    return {str(path.relative_to(folder)): gzip.decompress(path.read_bytes()) for path in folder.glob("*/*.gz")}


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    """From the kernels that this machine's own compiler built."""
    convert_samples(folder := tmp_path_factory.mktemp("expected") / "out")
    assert len(found := records(folder)) == 3
    return found


@pytest.mark.parametrize(
    "tag, system, sources",
    [
        ("macosx_12_0_arm64", "aarch64-apple-darwin", []),
        ("macosx_12_0_x86_64", "x86_64-apple-darwin", ["crcmod", "hdfs", "docopt"]),  # these need no compiler
    ],
)
def test_on_a_mac_the_dependencies_have_wheels_too(tag, system, sources):
    flags = ["--only-binary=:all:", *(f"--no-binary={name}" for name in sources), f"--python-platform={system}"]
    resolved = call(UV, "pip", "compile", "--quiet", "--python-version=3.11", *flags, "-", input=bytes(wheel(tag)))
    assert b"apache-beam==" in resolved
    assert (b"tensorflow==" in resolved) == tag.endswith("arm64")


def test_a_wheel_installs_and_converts_where_there_is_no_compiler(expected, tmp_path):
    programs = tmp_path / "env" / "bin"
    call(UV, "venv", "--quiet", "--python", sys.executable, programs.parent)
    options = {"env": BARE | {"PATH": str(programs)}, "cwd": tmp_path}
    install = [UV, "pip", "install", "--quiet", "--no-build"]  # so every dependency has a wheel too
    call(*install, "--python", programs / "python", wheel("manylinux_2_28_x86_64"), **options)
    call(programs / "python", HERE / "convert_samples.py", "out", **options)
    assert records(tmp_path / "out") == expected
    assert b"3,000 read" in call(programs / "shardmill", "convert", "out/rows.csv", "--output", "again", **options)


def test_the_arm_wheel_converts_to_the_same_records_under_an_emulator(expected, tmp_path):
    system = ["--python-platform=aarch64-manylinux_2_28", "--python-version=3.11", "--python", sys.executable]
    (tmp_path / "left-out.txt").write_text("tensorflow\nmatplotlib\n")  # large, and no conversion imports them
    install = [UV, "pip", "install", "--quiet", "--no-build", "--excludes=left-out.txt", "--target=packages"]
    call(*install, *system, wheel("manylinux_2_28_aarch64"), cwd=tmp_path)
    paths = {"PYTHONPATH": str(tmp_path / "packages"), "PYTHONHOME": str(ARM_ROOT / "usr")}
    call(*ON_ARM, ARM_ROOT / "usr/bin/python3.11", HERE / "convert_samples.py", "out", cwd=tmp_path, env=BARE | paths)
    assert records(tmp_path / "out") == expected


def test_the_arm_library_checksums_with_the_processors_instruction(tmp_path):
    program, trace, data = tmp_path / "crc", tmp_path / "trace", random.Random(0).randbytes(300)
    compiler = [os.environ["ZIG_PYTHON"], "-m", "ziglang", "cc", "-O1", "-target", "aarch64-linux-gnu.2.28"]
    call(*compiler, HERE / "crc_of_input.c", "-o", program)
    library = library_of("manylinux_2_28_aarch64", tmp_path)
    printed = call(*ON_ARM, "-d", "in_asm", "-D", trace, program, library, input=data)
    assert list(map(int, printed.split())) == [google_crc32c.value(data[:stop]) for stop in range(len(data) + 1)]
    assert "crc32cx" in trace.read_text()
