"""What the callback publishes, caught on its way to Ray. `test_nodes` follows it to Prometheus."""

import logging

import pytest
from ray import tune
from ray.util.metrics import Gauge

from ray_warmstart import DashboardCallback, HyperUCBScheduler, SMACSearch, Task, WarmStartSearch


@pytest.fixture
def publish(cluster, tmp_path, monkeypatch):
    """Runs a search of x, and returns the last value of each series."""
    series, set_value = {}, Gauge.set

    def note(gauge, value, tags):
        set_value(gauge, value, tags)
        assert tags["experiment"] == r'"gr\xf6\xdfe" {x}'
        series[" ".join([gauge.info["name"].removeprefix("warmstart_"), *[*tags.values()][1:]])] = (
            value
        )

    def train(config):
        assert config["subsample"] != 0.5
        for step in range(1, 4):
            tune.report({"score": config["subsample"] * step})

    def publish(callback, **options):
        settings = {"max_concurrent_trials": 1, "reuse_actors": True} | options
        tune.Tuner(
            train,
            param_space={"subsample": tune.uniform(0.4, 1)},
            tune_config=tune.TuneConfig("max", "score", **settings),
            run_config=tune.RunConfig(
                '"größe" {x}', str(tmp_path), verbose=0, callbacks=[callback]
            ),
        ).fit()
        return series

    monkeypatch.setattr(Gauge, "set", note)
    return publish


def test_it_counts_states_rungs_and_savings(publish, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("ray.tune.warmstart"), "handlers", [caplog.handler])
    points = [{"subsample": x} for x in (1.0, 0.9, 0.8, 0.5)]
    options = {"search_alg": SMACSearch(points_to_evaluate=points), "num_samples": 4}
    series = publish(DashboardCallback(), scheduler=HyperUCBScheduler(max_t=3), **options)
    assert series.pop("searcher_seconds") > 0
    assert series.pop("saved_seconds") > 0
    assert series == {
        "best_value": 3,
        "best_from_experience": 0,
        "saved_share": pytest.approx(3 / 9),
        "rung_trials 1": 3,
        "rung_trials 3": 1,
        "trials finished": 1,
        "trials stopped": 2,
        "trials failed": 1,
    } | dict.fromkeys(["trials pending", "trials running", "trials paused"], 0)
    assert "4 trials ended, 1 failed, best score 3, 33% of training saved" in caplog.text


def test_it_says_when_experience_chose_the_best(publish):
    searcher = WarmStartSearch(task=Task("xgboost"))
    assert publish(DashboardCallback(), search_alg=searcher)["best_from_experience"] == 1


def test_with_another_searcher_it_needs_the_metric(publish):
    with pytest.warns(UserWarning, match="metric="):
        assert "best_value" not in publish(DashboardCallback())
    assert 1.2 <= publish(DashboardCallback("score", "max"))["best_value"] <= 3


@pytest.mark.parametrize("options", [{"metric": "a"}, {"metric": "a", "mode": "up"}, {"every": 0}])
def test_bad_options_are_refused(options):
    with pytest.raises(ValueError, match=r"mode|every"):
        DashboardCallback(**options)
