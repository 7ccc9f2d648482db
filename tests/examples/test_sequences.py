"""The recipes on sequences, with their generated samples. `make test-recipes` runs them on the public data."""

from tests.examples.sequences import check_baselines, check_histories, check_windows
from tests.examples.test_recipes import recipe


def test_histories_equal_those_of_pandas_and_the_model_learns_that_aircraft_take_turns(tmp_path):
    script = recipe("next_destination")
    dataset, model, accuracies = script["main"](tmp_path)
    check_histories(dataset, tmp_path / "data" / "flights.csv.zip")
    assert accuracies.pop("the model") > 0.7 > max(accuracies.values())
    assert script["ask"](dataset, model, script["REQUEST"]) == ["LAX"]


def test_windows_equal_those_of_pandas_and_the_forecast_beats_its_baselines(tmp_path):
    dataset, _, errors = recipe("forecast")["main"](tmp_path)
    whole = check_windows(dataset, tmp_path / "data" / "weather.csv")
    assert len(whole) < dataset.manifest["splits"]["test"]["examples"]
    check_baselines(errors, whole)
    assert errors.pop("the model").mean() < 0.7 * min(error.mean() for error in errors.values())
