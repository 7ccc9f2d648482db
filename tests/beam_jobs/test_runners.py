from apache_beam.runners.worker import statesampler

from beam_jobs.convert import convert
from shardmill.steps import scan
from tests.support import write


def test_stages_do_not_wait_out_the_samplers_long_sleep_and_beam_is_left_as_it_was(tmp_path, monkeypatch):
    periods, checksums_of_files = [], scan.checksums_of_files

    def noting_the_period(sources):
        periods.append(statesampler.get_current_tracker().sampling_period_ms)
        return checksums_of_files(sources)

    monkeypatch.setattr(scan, "checksums_of_files", noting_the_period)
    convert(write(tmp_path / "rows.csv", "a,b\n1,2\n"), tmp_path / "out", beam_args=["--direct_num_workers=1"])
    assert periods == [5]
    assert statesampler.StateSampler("", None).sampling_period_ms == statesampler.DEFAULT_SAMPLING_PERIOD_MS
