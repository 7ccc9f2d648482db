from contextlib import ExitStack

from shardmill.storage.remote import billing


def test_runs_that_overlap_leave_no_project_behind(monkeypatch):
    monkeypatch.delenv(billing.VARIABLE, raising=False)
    with ExitStack() as first:
        first.enter_context(billing.charging("first"))
        with billing.charging("second"):
            first.close()
            assert billing.project() == "second"
    assert billing.project() is None
