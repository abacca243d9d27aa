"""The log of trials, and what goes into it."""

import logging
import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from ray import tune

from ray_warmstart import Experience, SMACSearch, Task, WarmStartSearch
from ray_warmstart.records import Objective, Trial, TrialLog
from tests.support.driving import bowl, bowl_space, drive


def logged(losses, scope="last", budgets=None):
    log = TrialLog(Objective("loss", "min", scope))
    trial = log.add(Trial("a", {}, source="model"))
    for budget, loss in zip(budgets or range(1, len(losses) + 1), losses, strict=True):
        result = {"training_iteration": budget, "time_total_s": 2 * budget, "other": "text"}
        log.report(trial, result | {"loss": loss})
    return log, trial


@given(st.integers(0, 1000), st.integers(1, 2000))
def test_a_long_curve_stays_small_and_keeps_its_last_and_best_reports(seed, steps):
    losses = np.random.default_rng(seed).random(steps).tolist()
    (last, trial), (best, _) = logged(losses), logged(losses, "best")
    assert (last.losses().item(), best.losses().item()) == (losses[-1], min(losses))
    assert (trial.budget, trial.seconds) == (steps, 2 * steps)
    assert len(trial.reports) <= 64
    assert all(r.metrics == {"loss": losses[int(r.budget) - 1]} for r in trial.reports)


def test_a_trial_that_goes_back_to_a_checkpoint_forgets_what_came_after():
    log, trial = logged([5, 4, 0, 3], "best", budgets=[1, 2, 3, 2])
    assert [report.budget for report in trial.reports] == [1, 2]
    assert log.objective.value(trial) == 3


def test_a_report_without_the_metric_advances_the_budget_and_keeps_the_value():
    log, trial = logged([5, 4, None])
    assert (log.objective.value(trial), log.objective.report(trial).budget, trial.budget) == (
        4,
        2,
        3,
    )


def test_each_trial_knows_what_proposed_it():
    searcher = SMACSearch(bowl_space(), "loss", "min", [{"x": 0}], seed=0)
    searcher.add_evaluated_point({"learning_rate": 0.1, "num_leaves": 2, "x": 0}, 1.0)
    drive(searcher, bowl, 8)
    sources = [trial.source for trial in searcher.study.log]
    assert sources == ["import", "user", *["design"] * 6, "model"]


def test_a_skipped_point_is_logged(caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("ray.tune.warmstart"), "handlers", [caplog.handler])
    searcher = SMACSearch({"x": tune.uniform(0, 1)}, "loss", "min", [{"x": 0.5}] * 2)
    searcher.suggest("a")
    assert not caplog.text
    searcher.suggest("b")
    assert "points_to_evaluate that was already tried: {'x': 0.5}" in caplog.text


@pytest.mark.usefixtures("cluster")
@pytest.mark.filterwarnings("ignore:There is no experience")
@pytest.mark.parametrize("end", ["stop_all", "fail_fast"])
def test_a_trial_that_the_end_of_the_job_cuts_short_is_kept(end, tmp_path):
    """`time_budget_s` is such a stopper. The first trial finishes, and the second never would."""
    reported = tmp_path / "reported"

    def train(config):
        while config["x"] == 0.9 and not (end == "fail_fast" and reported.exists()):
            time.sleep(0.05)
        assert config["x"] != 0.9
        tune.report({"loss": config["x"]})
        while config["x"] == 0.1:
            tune.report({"loss": config["x"]})

    class Watch(tune.Stopper):
        ended = False

        def __call__(self, trial_id, result):
            self.ended |= result["loss"] == 0.5 and result["done"]
            if self.ended and result["loss"] == 0.1 and result["training_iteration"] > 1:
                reported.touch()
            return False

        def stop_all(self):
            return end == "stop_all" and reported.exists()

    store, points = Experience(tmp_path / "runs"), [{"x": x} for x in (0.5, 0.1, 0.9)]
    searcher = WarmStartSearch(None, None, None, points, task=Task("net"), experience=store)
    failures = tune.FailureConfig(fail_fast=end == "fail_fast")
    results = tune.Tuner(
        train,
        param_space={"x": tune.uniform(0, 1)},
        tune_config=tune.TuneConfig("min", "loss", searcher, num_samples=3, reuse_actors=True),
        run_config=tune.RunConfig("job", str(tmp_path), None, failures, stop=Watch(), verbose=0),
    ).fit()
    [run] = store.runs()
    expected = {0.5: "finished", 0.1: "interrupted"} | (
        {0.9: "failed"} if end == "fail_fast" else {}
    )
    assert dict(zip(run.configs["x"], run.statuses, strict=True)) == expected
    assert store.to_dataframe()["best"].item() == searcher.progress()["best loss"].iloc[-1] == 0.5
    assert len(searcher.progress()) == len(expected)
    for i, form in enumerate([results, results.experiment_path]):
        (other := Experience(tmp_path / str(i))).add(
            form, task=Task("net"), metric="loss", mode="min"
        )
        [run] = other.runs()
        assert dict(zip(run.configs["x"], run.statuses, strict=True)) == expected
        continued = SMACSearch({"x": tune.uniform(0, 1)}, "loss", "min", continue_from=form)
        assert {trial.config["x"]: trial.status for trial in continued.study.log} == expected
