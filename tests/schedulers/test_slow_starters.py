"""Early results that mislead: schedules of different lengths, warm-up, and folds."""

import math

import numpy as np
import pytest
from ray import tune

from benchmarks.peers import RandomSearch
from benchmarks.simulator import Replay
from ray_warmstart import HyperUCBScheduler, HyperUCBSearch, SMACSearch
from tests.schedulers.simulating import SPACE, lengths, loss, replay, training


def annealed(key, steps_per_unit=1):
    def train(config):
        total = config[key] * steps_per_unit
        level = (config["x"] - 0.3) ** 2 + 5 / total
        return [(1, {"loss": level + math.exp(-5 * t / total)}) for t in range(1, total + 1)]

    return train


@pytest.mark.parametrize("max_t", [None, 100])
def test_long_schedules_are_found_although_they_start_slowly(max_t):
    """The optimum is 0.057, and no schedule of under 70 epochs gets below 0.078."""
    space = {"x": tune.uniform(0, 1), "epochs": tune.randint(20, 101)}
    scheduler = HyperUCBScheduler(max_t=max_t)
    searcher = HyperUCBSearch(scheduler, space, "loss", "min", seed=0)
    reports = Replay(annealed("epochs"), scheduler, searcher, 4, limit=4).run(300).reports
    assert min(result["loss"] for _, result in reports) < 0.07


@pytest.mark.parametrize(("key", "steps_per_unit"), [("passes", 1), ("num_train_epochs", 3)])
def test_a_length_is_recognised_by_its_name_or_by_the_trials(key, steps_per_unit):
    space = {"x": tune.uniform(0.2, 0.4), key: tune.randint(4, 20)}
    train, searcher = annealed(key, steps_per_unit), RandomSearch(space, 0)
    trials = Replay(train, HyperUCBScheduler(), searcher, 2, 30).run().trials
    finished = [trial for trial in trials if trial.steps == len(trial.training)]
    assert max(trial.config[key] for trial in finished) >= 18
    assert len(finished) < 15


def test_a_long_warm_up_is_not_held_against_a_trial():
    """It is far behind at first, and ends a little ahead."""

    def train(config):
        x, share = config["x"], config["warmup_steps"] / 1000
        return [(1, {"loss": x - share / 4 + 3 * share * (t < 9)}) for t in range(1, 10)]

    searcher = RandomSearch({"x": SPACE["x"], "warmup_steps": tune.randint(0, 1000)}, 0)
    trials = Replay(train, HyperUCBScheduler(max_t=9), searcher, 4, 50).run().trials
    assert max(trial.config["warmup_steps"] for trial in trials if trial.steps == 9) > 600


def test_more_trials_go_on_where_early_results_say_nothing():
    def finished(noise):
        rng = np.random.default_rng(0)
        train = training(
            9, objective=lambda c, t: loss(c, t) if t < 9 or not noise else rng.random()
        )
        return lengths(replay(HyperUCBScheduler(max_t=9), 90, train=train).run().trials)[9]

    assert finished(noise=True) > 1.4 * finished(noise=False)


@pytest.mark.parametrize("unit", ["folds", "seed"])
def test_losers_are_dropped_after_a_few_folds_and_the_best_has_had_them_all(unit):
    """The first fold is the easiest, so every partial mean is below every whole one."""

    def train(config):
        means = np.cumsum([loss(config, math.inf) + 4 * fold for fold in range(5)]) / range(1, 6)
        return [(1, {"loss": mean, unit: count}) for count, mean in enumerate(means, 1)]

    searcher = SMACSearch(SPACE, "loss", "min", seed=0, scope="best")
    scheduler = HyperUCBScheduler(unit, max_t=5)
    trials = replay(scheduler, 16, 2, train=train, searcher=searcher).run().trials
    assert lengths(trials)[5] < 12
    assert searcher.best().observed == pytest.approx(8 + loss(searcher.best().config, math.inf))
