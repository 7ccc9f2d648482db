import sys

import pytest

from benchmarks.measure import BenchError, Run, cpu_ratios, in_pairs, measure

HOLD = "import sys, time; block = b'x' * 100_000_000; print(flush=True); sys.stdin.read()"
PARENT = f"""
import subprocess, sys, time
children = [subprocess.Popen([sys.executable, "-c", {HOLD!r}], stdin=-1, stdout=-1) for _ in range(2)]
for child in children:
    child.stdout.readline()
time.sleep(2)
for child in children:
    child.communicate()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_peak_memory_adds_up_the_children():
    assert 200 < measure("tree", [sys.executable, "-c", PARENT]).peak_mb < 300


def test_a_failed_program_is_reported_with_its_last_words():
    with pytest.raises(BenchError, match="exited with 1:\nno luck"):
        measure("failing", [sys.executable, "-c", "raise SystemExit('no luck')"])


def test_paired_sides_take_turns_to_lead_and_each_ratio_is_within_its_pair():
    clock = iter(range(1, 7))

    def side():
        return Run(0, next(clock), 0)

    assert cpu_ratios(*in_pairs(side, side, 3)) == [1 / 2, 4 / 3, 5 / 6]
