import pytest

from shardmill.scratch.run_context import RunContext
from tests.support.resuming import case


@pytest.mark.parametrize("kind", ["shaped shuffle", "group append", "past append", "packed"])
def test_tasks_that_are_dealt_as_on_an_engine_give_the_same_files(tmp_path, monkeypatch, kind):
    job = case(tmp_path, kind, rows=600, chunks=3).settle()
    monkeypatch.setattr(RunContext, "is_only_worker", property(lambda _: False, lambda *_: None), raising=False)
    job.check_rerun()
