from shardmill import Dataset
from shardmill.report.write import write_findings
from tests.shardmill.report.pages import report_of, text_of
from tests.shardmill.report.troubled import append_day


def test_the_latest_run_is_compared_with_the_first(tmp_path):
    assert report_of(append_day(tmp_path, 0, split="train=0.8,test=0.2")).part("runs") is None
    page = report_of(append_day(tmp_path, 1))
    assert page.findings == {} and "no drift from the first run to the latest" in text_of(page.part("findings"))

    page = report_of(folder := append_day(tmp_path, 2, changed=True))
    assert {heading: list(cases) for heading, cases in page.findings.items()} == {
        "The latest run drifts from the first run": ["price", "code"],
        "Many unknown tokens in the latest run": ["code"],
        "Missing in the latest run": ["weight"],
    }
    medians = [float(page.figures("price", name)["median"]) for name in ("first run", "latest run")]
    assert [round(medians[0]), round(medians[1], -3)] == [20, 2000]
    assert page.figures("weight", "latest run")["missing"] == "100%"
    assert page.cards["steady"].find("section") is None
    assert [row[3] for row in page.rows("runs")[1:]] == ["4,000", "4,000", "300"]
    assert {(each["run"], each["split"]) for each in write_findings(Dataset(folder))["findings"]} == {(2, "train")}


def test_a_dropped_first_run_is_compared_by_its_stored_profile(tmp_path):
    append_day(tmp_path, 0, spec={"checks": {"max_drift": 0.1}})
    page = report_of(append_day(tmp_path, 1, changed=True, keep_runs=1, skip_checks=True))
    assert list(page.findings["The latest run drifts from the first run"]) == ["price", "code"]
    first = page.figures("price", "first run")
    assert (round(float(first["median"])), first["mean"]) == (20, "–")
    assert [row[0] for row in page.rows("runs")[1:]] == ["1, the latest run (checks skipped)"]
    assert [row[0].rsplit("/")[-1] for row in page.rows("inputs")[1:]] == ["day1.parquet"]
