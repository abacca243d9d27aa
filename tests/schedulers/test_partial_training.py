"""What searchers and the store make of trials that a scheduler cut short."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from ray.tune.schedulers import ASHAScheduler

from benchmarks.peers import RandomSearch
from benchmarks.simulator import Replay
from ray_warmstart import (
    Experience,
    HyperUCBScheduler,
    HyperUCBSearch,
    LAMCTSSearch,
    SMACSearch,
    Task,
    WarmStartSearch,
)
from ray_warmstart.models.curves import history_of
from tests.schedulers.simulating import SPACE, loss, replay, training

pytestmark = pytest.mark.filterwarnings("ignore:There is no experience")

SEARCHERS = [SMACSearch, LAMCTSSearch, partial(HyperUCBSearch, HyperUCBScheduler())]


@pytest.mark.parametrize(
    ("scheduler", "slopes"), [(HyperUCBScheduler, (-1, 1)), (ASHAScheduler, (-0.001, -1))]
)
def test_a_low_budget_loss_is_not_taken_for_a_final_one(scheduler, slopes):
    """At face value, the trials stopped first would look far worse in one of the searches."""
    seen, points = [], [*map(RandomSearch(SPACE, 0).suggest, range(16))]
    for slope in slopes:
        train = training(9, objective=lambda config, step, k=slope: loss(config, 1) + k * step)
        searcher = SMACSearch(SPACE, "loss", "min", points)
        trials = Replay(train, scheduler(max_t=9), searcher, 2, 16, 2).run().trials
        seen.append(history_of(searcher.study.space, searcher.study.log).losses - 9 * slope)
    assert seen[0] == pytest.approx(seen[1])
    assert np.corrcoef(seen[0], [loss(point, 1) for point in points])[0, 1] > 0.9
    assert len({trial.steps for trial in trials}) > 1
    assert searcher.progress()["loss"].tolist() == [t.last_result["loss"] for t in trials]


@pytest.mark.parametrize("repeats_last_result", [True, False])
def test_a_trial_that_ends_itself_early_has_its_final_loss(repeats_last_result):
    """Short schedules anneal sooner, so they lead as they end, and yet long ones are better."""
    searcher, searched = SMACSearch(SPACE, "loss", "min", seed=0), []
    for name in map(str, range(30)):
        searched.append(searcher.suggest(name)["x"])
        steps = 1 + int(30 * searched[-1])
        curve = [2.0] * (steps - 1) + [1 / steps]
        results = [{"loss": v, "training_iteration": i} for i, v in enumerate(curve, start=1)]
        for result in results if repeats_last_result else results[:-1]:
            searcher.on_trial_result(name, result)
        searcher.on_trial_complete(name, results[-1])
    plain = SMACSearch(SPACE, "loss", "min", seed=0)
    for name, x in enumerate(searched):
        assert plain.suggest(str(name))["x"] == x
        plain.on_trial_complete(str(name), {"loss": 1 / (1 + int(30 * x))})


@pytest.mark.parametrize("kind", SEARCHERS)
def test_a_copy_suggests_the_same_in_the_middle_of_a_schedule(kind):
    searcher = kind(SPACE, "loss", "min", seed=0)
    replay(HyperUCBScheduler(max_t=27), 100, 4, searcher=searcher).run(40)
    copy = pickle.loads(pickle.dumps(searcher))
    copy.study.log.scheduled = searcher.study.log.scheduled  # as its restored scheduler would
    assert copy.suggest("next") == searcher.suggest("next")


@pytest.mark.parametrize("kind", SEARCHERS)
def test_paused_trials_guide_the_rest_of_their_bracket(kind):
    searcher = kind(SPACE, "loss", "min", seed=0)
    scheduler = HyperUCBScheduler(max_t=27, method="synchronous")
    trials = replay(scheduler, 27, searcher=searcher, workers=1).run().trials
    assert min(loss(trial.config, np.inf) for trial in trials) < 0.002


def test_a_stock_facade_runs_under_the_scheduler():
    from smac import HyperparameterOptimizationFacade as Facade

    searcher = SMACSearch(SPACE, "loss", "min", seed=0, facade=Facade, n_trials=12)
    trials = replay(HyperUCBScheduler(max_t=9), 12, 2, searcher=searcher).run().trials
    assert len({trial.config["x"] for trial in trials}) == 12


def warm(store, name):
    return WarmStartSearch(SPACE, "loss", "min", task=Task("net", name), experience=store, seed=0)


@pytest.mark.parametrize("method", ["asynchronous", "synchronous"])
def test_the_store_records_the_budget_beside_each_loss(method, tmp_path):
    def train(config):
        return [(1, r | {"rows": 100 * i}) for i, (_, r) in enumerate(training(9)(config), 1)]

    scheduler = HyperUCBScheduler("rows", max_t=900, grace_period=100, method=method)
    searcher = warm(Experience(tmp_path), "a")
    trials = replay(scheduler, 12, train=train, searcher=searcher).run().trials
    [run] = Experience(tmp_path).runs()
    ran = [trials[int(name)] for name in run.trial_ids]
    assert (run.budget_unit, run.budgets) == ("rows", tuple(100 * t.steps for t in ran))
    assert run.scores["loss"].tolist() == [loss(t.config, t.steps) for t in ran]
    assert run.stopped == tuple(i for i, trial in enumerate(ran) if trial.steps < 9) != ()


@pytest.mark.parametrize(("scheduled", "thrift"), [(True, 0.5), (True, 0), (False, 0.5)])
def test_a_warm_start_begins_with_what_was_quick_if_time_mattered(scheduled, thrift, tmp_path):
    """A high y helps a little, and costs up to a thousand times as much."""
    frame = pd.DataFrame(np.random.default_rng(0).random((81, 2)), columns=["x", "y"])
    frame["loss"] = (frame["x"] - 0.7) ** 2 + (1 - frame["y"]) / 50
    frame["status"] = np.where(scheduled & (frame["loss"].rank() > 27), "PRUNED", "COMPLETE")
    frame["training_iteration"] = np.where(frame["status"] == "PRUNED", 1, 3)
    frame["time_total_s"] = frame["training_iteration"] * 1000 ** frame["y"]
    (store := Experience(tmp_path)).add(
        frame, task=Task("net"), space=SPACE, metric="loss", mode="min"
    )
    assert store.runs()[0].seconds == tuple(frame["time_total_s"].round(3))
    options = {"task": Task("net", "new"), "experience": store, "thrift": thrift, "seed": 0}
    first = WarmStartSearch(SPACE, "loss", "min", **options).suggest("a")
    assert abs(first["x"] - 0.7) < 0.15
    assert (first["y"] < 0.55) == bool(scheduled and thrift)  # the usual cost is at 0.5


def test_an_import_keeps_its_budgets(tmp_path):
    frame = pd.DataFrame({"x": [0, 1, 2], "loss": [3, 2, 1], "training_iteration": [1, None, 9]})
    Experience(tmp_path).add(frame, task=Task("net"), metric="loss", mode="min")
    [run] = Experience(tmp_path).runs()
    assert (run.budget_unit, run.budgets) == ("training_iteration", (1, None, 9))


@pytest.fixture
def store(tmp_path):
    store = Experience(tmp_path)
    for name in "abc":
        frame = pd.DataFrame(np.random.default_rng(ord(name)).random((40, 2)), columns=[*SPACE])
        store.add(
            frame.assign(loss=loss(frame, 9)), task=Task("net", name), metric="loss", mode="min"
        )
    return store


def test_experience_seeds_the_first_bracket(store):
    trials = replay(HyperUCBScheduler(max_t=9), 3, searcher=warm(store, "new")).run().trials
    assert max(loss(trial.config, np.inf) for trial in trials) < 0.1


def test_experience_seeds_the_bandit(store):
    """The first rung tells nothing, and experience knows that the last point is the good one."""
    points = [{"x": 0.0, "y": 1.0}, {"x": 0.1, "y": 0.9}, {"x": 0.7, "y": 0.0}]
    searcher = WarmStartSearch(SPACE, "loss", "min", points, task=Task("net"), experience=store)
    train = training(3, objective=lambda config, step: loss(config, step) if step > 1 else 1.0)
    scheduler = HyperUCBScheduler(max_t=3, method="synchronous")
    trials = replay(scheduler, 3, train=train, searcher=searcher).run().trials
    assert [trial.steps for trial in trials] == [1, 1, 3]
