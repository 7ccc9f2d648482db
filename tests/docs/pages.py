"""Runs a page's examples in their order, as a reader would."""

import os
import re
import shlex
import subprocess
from pathlib import Path

from beam_jobs.cli import main

ROOT = Path(__file__).parents[2]


def blocks_of(page):
    """Each fenced block's language and text."""
    return re.findall(r"^```(\w*)\n(.*?)^```", (ROOT / page).read_text("utf-8"), re.M | re.S)


def run_page(page, capfd):
    """Run the `sh` and `python` blocks in the working folder, and return the Python names.

    The lines of a `text` block must be among those that the block above it printed, with `...` for any text.
    """
    names, printed, has_run = {}, "", False
    for language, code in blocks_of(page):
        if language == "text":
            _check_output(code, printed)
        elif language in ("python", "sh"):
            exec(code, names) if language == "python" else _run_shell(code)
            printed, has_run = "\n".join(capfd.readouterr()), True
    assert has_run
    return names


def _run_shell(code):
    """`shardmill` runs in this process, which has already imported Beam."""
    for part in re.split(r"^((?:shardmill|cd) .*)$", code.replace("\\\n", ""), flags=re.M):
        if part.startswith("shardmill "):
            expected = re.search(r"# exits with (\d+)", part)
            assert main(shlex.split(part, comments=True)[1:]) == (int(expected[1]) if expected else 0), part
        elif part.startswith("cd "):
            os.chdir(part[3:])
        elif part.strip():
            subprocess.run(["sh", "-ec", part], check=True)


def _check_output(shown, printed):
    lines = iter(printed.splitlines())
    for line in shown.splitlines():
        pattern = ".*".join(map(re.escape, line.split("...")))
        assert any(re.fullmatch(pattern, each) for each in lines), f"{line!r} is not in its place in:\n{printed}"
