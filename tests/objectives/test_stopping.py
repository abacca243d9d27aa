"""ConvergenceStopper, and the estimate that it goes by."""

import logging
import math

import numpy as np
import pytest
from ray import tune
from ray.tune.search import ConcurrencyLimiter, Searcher
from ray.util.metrics import Gauge

from ray_warmstart import ConvergenceStopper, DashboardCallback, SMACSearch
from tests.objectives.problems import BOTH, drive, space, train

LINE = {"x": tune.uniform(0, 1)}


def stopped_after(loss, most=80, searching=None, **options):
    """`loss` takes a configuration and the trial's number."""
    searcher = SMACSearch(LINE, "loss", "min", seed=0, **searching or {})
    stopper = ConvergenceStopper(searcher, **options)
    for trial in range(most):
        if stopper.stop_all():
            return trial, stopper.reason
        drive(searcher, 1, lambda config, trial=trial: {"loss": loss(config, trial)}, trial)
    return None, stopper.reason


def test_it_stops_a_noisy_search_for_its_noise_and_an_exact_one_for_the_tolerance():
    rng = np.random.default_rng(0)
    trials, reason = stopped_after(lambda c, _: (c["x"] - 0.3) ** 2 + rng.normal(0, 0.02))
    assert 20 <= trials <= 70
    assert 0.01 < float(reason.split("noise of ")[1][:-1]) < 0.04
    trials, reason = stopped_after(lambda c, _: (c["x"] - 0.3) ** 2)
    assert 20 <= trials <= 60
    assert "within the tolerance" in reason


def test_it_waits_while_results_improve_unless_the_tolerance_is_wide():
    def climbing(**options):
        points = [{"x": x} for x in np.linspace(1, 0, 30)]
        return stopped_after(lambda c, _: c["x"], 30, {"points_to_evaluate": points}, **options)

    assert climbing() == (None, None)
    assert climbing(tolerance=0.5, min_trials=7)[0] == 7


def test_diverged_trials_do_not_make_the_gains_look_small():
    searcher = SMACSearch(LINE, "loss", "min", [{"x": x} for x in np.linspace(1, 0, 30)])
    stopper = ConvergenceStopper(searcher)
    for trial in range(30):
        drive(searcher, 1, lambda c: {"loss": c["x"] * (1e12 if c["x"] > 0.75 else 1)}, trial)
        assert not stopper.stop_all()


def test_it_waits_for_feasible_trials():
    assert stopped_after(lambda *_: math.nan, 25, min_trials=5) == (None, None)
    assert (
        stopped_after(lambda *_: 1, 12, {"outcome_constraints": ["loss <= 0"]}, min_trials=5)[0]
        is None
    )


@pytest.mark.parametrize("goal", [{"metric": "acc", "mode": "max"}, BOTH], ids=["one", "two"])
def test_progress_shows_a_falling_gain_in_the_units_of_the_metric(goal):
    def gains(scale):
        searcher = SMACSearch(space(), **goal)
        for result, config in zip(map(train, configs), configs, strict=True):
            searcher.add_evaluated_point(config, result | {"acc": scale * result["acc"]})
        return searcher.progress()["expected gain"]

    configs = drive(SMACSearch(space(), **goal, seed=0), 24)
    assert gains(1).isna().tolist() == [True] * 4 + [False] * 20
    assert 0 <= gains(1)[24] < gains(1)[6] / 2
    np.testing.assert_allclose(gains(100), 100 * gains(1))


def test_bad_arguments_are_refused():
    searcher = ConcurrencyLimiter(SMACSearch(), 2)
    with pytest.raises(TypeError, match="one of ray_warmstart's"):
        ConvergenceStopper(Searcher())
    for options in ({"tolerance": -1}, {"tolerance": "1%"}, {"min_trials": 0}):
        with pytest.raises(ValueError, match=next(iter(options))):
            ConvergenceStopper(searcher, **options)


@pytest.mark.usefixtures("snapshots")
def test_it_ends_a_restored_job_and_the_dashboard_follows(cluster, tmp_path, monkeypatch, caplog):
    def trainable(config):
        tune.report(train(config))

    class Crash(tune.Callback):
        def on_step_end(self, iteration, trials, **info):
            if len(trials) >= 4 and not (tmp_path / "crashed").exists():
                (tmp_path / "crashed").touch()
                raise KeyError("the driver dies")

    series = {}
    monkeypatch.setattr(Gauge, "set", lambda gauge, x, _: series.update({gauge.info["name"]: x}))
    monkeypatch.setattr(logging.getLogger("ray.tune.warmstart"), "handlers", [caplog.handler])
    searcher = SMACSearch(**BOTH, outcome_constraints=["size <= 2500"], seed=0)
    stop = ConvergenceStopper(searcher, tolerance=1, min_trials=7)
    settings = {"num_samples": 40, "max_concurrent_trials": 1, "reuse_actors": True}
    run = {"verbose": 0, "stop": stop, "callbacks": [DashboardCallback(), Crash()]}
    with pytest.raises(Exception, match="the driver dies"):
        tune.Tuner(
            trainable,
            param_space=space(),
            tune_config=tune.TuneConfig(search_alg=searcher, **settings),
            run_config=tune.RunConfig("job", str(tmp_path), **run),
        ).fit()
    results = tune.Tuner.restore(str(tmp_path / "job"), trainable).fit()
    assert 7 <= len(results) <= 14
    table = results.get_dataframe()
    assert "within the tolerance of 1." in caplog.text
    assert series["warmstart_best_value"] == table.query("size <= 2500")["acc"].max()
    assert 0 < series["warmstart_expected_gain"] <= 1
    assert series["warmstart_front_size"] >= 2
