"""Stopping trials with several objectives, and under constraints."""

import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from ray import tune
from ray.tune.search.optuna import OptunaSearch

from ray_warmstart import HyperUCBScheduler, HyperUCBSearch, SMACSearch
from ray_warmstart.records.pareto import nondominated
from tests.schedulers.simulating import METHODS, SPACE, lengths, replay, restore, unruly

BOTH = {"metric": ["loss", "size"], "mode": ["min", "min"]}


def reporting(**metrics):
    """By default x trades the loss against the size, and y only adds to the loss."""
    metrics = {"loss": lambda x, y, t: 1 - x + y + 1 / t, "size": lambda x, y, t: x} | metrics

    def train(config):
        results = [{k: f(**config, t=t) for k, f in metrics.items()} for t in range(1, 10)]
        return [(1, result | {"should_checkpoint": True}) for result in results]

    return train


def test_the_whole_front_finishes_and_most_others_are_stopped():
    trials = replay(HyperUCBScheduler(max_t=9, **BOTH), 50, train=reporting()).run().trials
    finals = np.array([[t.training[-1][1][key] for key in BOTH["metric"]] for t in trials])
    assert {t.steps for t, on in zip(trials, nondominated(finals), strict=True) if on} == {9}
    assert lengths(trials)[9] < 25


def test_the_scheduler_and_our_searchers_share_objectives_in_either_direction():
    def steps(scheduler, searcher):
        experiment = replay(scheduler, 10, 2, train=reporting(), searcher=searcher)
        return [trial.steps for trial in experiment.run().trials]

    given, plain = HyperUCBScheduler(max_t=9, **BOTH), HyperUCBScheduler(max_t=9)
    expected = steps(given, HyperUCBSearch(given, SPACE, seed=0))
    assert steps(plain, HyperUCBSearch(plain, SPACE, **BOTH, seed=0)) == expected
    assert min(expected) < 9


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("growth", [0, 1])
def test_trials_that_will_be_too_large_are_stopped_however_good(method, growth):
    train = reporting(size=lambda x, y, t: x * (t / 9) ** growth)
    scheduler = HyperUCBScheduler(max_t=9, outcome_constraints=["size <= 0.4"], method=method)
    trials = replay(scheduler, 40, train=train).run().trials
    assert max(trial.steps for trial in trials[20:] if trial.config["x"] > 0.7) < 9
    assert max(trial.steps for trial in trials if trial.config["x"] <= 0.4) == 9


def test_a_constraint_that_is_met_only_late_stops_no_good_trial():
    train = reporting(recall=lambda x, y, t: t / 9)
    scheduler = HyperUCBScheduler(max_t=9, outcome_constraints=["recall >= 1"])
    trials = replay(scheduler, 20, train=train).run().trials
    assert min(trials, key=lambda trial: trial.training[-1][1]["loss"]).steps == 9
    assert lengths(trials)[9] < 12


def test_the_searchers_constraints_count():
    points = [{"x": 0.3, "y": 0.5}, {"x": 0.9, "y": 0}]
    searcher = SMACSearch(SPACE, "loss", "min", points, outcome_constraints=["size <= 0.4"])
    experiment = replay(HyperUCBScheduler(max_t=9), 2, 1, train=reporting(), searcher=searcher)
    assert [trial.steps < 9 for trial in experiment.run().trials] == [False, True]


@pytest.mark.parametrize(
    "options", [BOTH | {"metric": ["loss", "sise"]}, {"outcome_constraints": ["sise <= 1"]}]
)
def test_a_metric_that_is_never_reported_is_named(options):
    with pytest.warns(UserWarning, match="without reporting 'sise'"):
        trials = replay(HyperUCBScheduler(max_t=9, **options), 3, train=reporting()).run().trials
    assert max(lengths(trials)) == 9


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (BOTH | {"mode": ["min"]}, "mode"),
        (BOTH | {"method": "synchronous"}, "takes one objective"),
        ({"outcome_constraints": ["size < 3 MB"]}, "Cannot read the constraint"),
    ],
)
def test_bad_goals_are_refused_at_once(options, message):
    with pytest.raises(ValueError, match=message):
        HyperUCBScheduler(max_t=9, **options)


@settings(max_examples=15)
@given(seed=st.integers(0, 1000), workers=st.integers(1, 4), max_t=st.sampled_from([None, 4, 9]))
def test_unruly_trials_and_a_restore_hang_nothing(seed, workers, max_t):
    def make():
        return HyperUCBScheduler(max_t=max_t, outcome_constraints=["delay <= 0.5"], **BOTH)

    def train(config):
        steps = unruly(9, rng)(config)
        for report in (report for _, report in steps if report):
            values = rng.choice([np.nan, np.inf, 0, -1e308, *rng.random(8)], 2)
            report |= dict(zip(rng.choice(["size", "delay"], 2).tolist(), values, strict=True))
        return steps

    rng = np.random.default_rng(seed)
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        warnings.simplefilter("ignore", UserWarning)
        experiment = replay(make(), 14, train=train, workers=workers).run(rng.uniform(0, 20))
        restore(experiment, make(), rng)
        assert len(experiment.run().trials) == 14


@pytest.mark.parametrize("is_ours", [True, False])
@pytest.mark.usefixtures("snapshots")
def test_a_real_tuner_keeps_its_goal_through_a_restore(is_ours, tuner, tmp_path):
    def train(config):
        for step in range(1, 4):
            x, y = config["x"], config["y"]
            tune.report({"score": x - y - 1 / step, "cost": {"size": x}})

    class CrashOnce(tune.Callback):
        def on_step_begin(self, iteration, trials, **info):
            if sum(t.is_finished() for t in trials) == 2 and not (tmp_path / "crashed").exists():
                (tmp_path / "crashed").touch()
                raise RuntimeError("the driver dies")

    goal = {"metric": ["score", "cost/size"], "mode": ["max", "min"]}
    steps = {(0.5, 0.0): 3, (0.1, 0.0): 3, (0.6, 0.9): 1, (0.95, 0.0): 2, (0.3, 0.0): 3}
    points = [{"x": x, "y": y} for x, y in steps]
    bounds = {"outcome_constraints": ["cost/size <= 0.8"]}
    scheduler = HyperUCBScheduler(max_t=3, reduction_factor=50, **bounds, **goal)
    if is_ours:
        searcher = HyperUCBSearch(scheduler, points_to_evaluate=points)
    else:
        searcher = OptunaSearch(**goal, points_to_evaluate=points)
    options = {"scheduler": scheduler, "max_concurrent_trials": 1, "metric": None, "mode": None}
    with pytest.raises(RuntimeError, match="the driver dies"):
        tuner(train, searcher, SPACE, 5, [CrashOnce()], **options).fit()
    results = tune.Tuner.restore(str(tmp_path / "test"), train).fit()
    assert {
        (r.config["x"], r.config["y"]): r.metrics["training_iteration"] for r in results
    } == steps
