"""One side of the comparison: `side.py convert|check JOBS FOLDER`, with that side's code on PYTHONPATH.

It writes FOLDER/convert.json or FOLDER/check.json, with the error of each job that failed.
"""

import json
import runpy
import sys
import traceback
from pathlib import Path

import shardmill
from beam_jobs import cli
from beam_jobs.convert import convert


def run_job(job, folder):
    if "script" not in job:
        convert(output=folder, quiet=True, **job)
    elif "spec" in job:
        runpy.run_path(job["script"])["main"](job["spec"], folder)
    else:
        runpy.run_path(job["script"])["main"](folder, Path(job["data"]) if "data" in job else None)


def check_job(_, folder):
    from shardmill.spec.load import load  # only the release runs this

    for manifest in folder.rglob("manifest.json"):
        assert cli.main(["verify", str(manifest.parent)]) == 0, f"{manifest.parent} doesn't verify"
        load(manifest.with_name("spec.yaml"), {})


def main(action, jobs, folder):
    errors = {}
    for name, job in json.loads(Path(jobs).read_text()).items():
        try:
            {"convert": run_job, "check": check_job}[action](job, Path(folder, name))
        except Exception:
            errors[name] = traceback.format_exc()
    tree = str(Path(shardmill.__file__).parents[1])
    Path(folder, f"{action}.json").write_text(json.dumps({"tree": tree, "errors": errors}))


if __name__ == "__main__":
    main(*sys.argv[1:])
