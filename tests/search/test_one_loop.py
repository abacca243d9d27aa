"""Options that cannot matter, large waves, errors, and the choice between the two surrogates."""

import math

import numpy as np
import pytest
from ray import tune

from ray_warmstart import SMACSearch, Task, WarmStartSearch
from ray_warmstart.algorithms.loop import _main_history
from ray_warmstart.models.curves import history_of
from ray_warmstart.models.selection import GPOrForest
from tests.objectives import problems
from tests.support.driving import distinct, drive

BATCHES = [2**power for power in range(1, 9)]
NETWORK = {"lr": tune.loguniform(1e-6, 1e-2), "batch_size": tune.choice(BATCHES)}


def warm(space, model, seed=0, **options):
    options = {"metric": "loss", "mode": "min"} | options
    return WarmStartSearch(space, task=Task(model), seed=seed, **options)


def cold(space, _, seed=0, **options):
    return SMACSearch(space, seed=seed, **{"metric": "loss", "mode": "min"} | options)


def wave(searcher, size, first=0):
    return [searcher.suggest(str(trial)) for trial in range(first, first + size)]


@pytest.mark.parametrize("make", [cold, warm])
def test_a_constraint_that_cannot_bind_changes_no_suggestion(make):
    plain, limited = (
        make(problems.space(), "lightgbm", metric="acc", mode="max", outcome_constraints=limits)
        for limits in (None, ["latency <= 1e9"])
    )
    assert problems.drive(plain, 12) == problems.drive(limited, 12)


def test_a_second_objective_leaves_the_first_trial_to_the_priors_best():
    one = warm(problems.space(), "lightgbm", metric="acc", mode="max")
    two = warm(problems.space(), "lightgbm", metric=["latency", "acc"], mode=["min", "max"])
    assert wave(one, 1) == wave(two, 1)


@pytest.mark.parametrize("make", [cold, warm])
def test_a_large_wave_tries_every_option(make):
    space = NETWORK | {"gamma": tune.choice([0.9, 0.99, 0.999]), "act": tune.choice(["a", "b"])}
    configs = wave(make(space, "ppo"), 32)
    assert distinct(configs)
    assert [len({c[key] for c in configs}) for key in ("batch_size", "gamma", "act")] == [8, 3, 2]


def test_a_large_wave_covers_what_the_prior_is_unsure_of_and_still_follows_it():
    space = {"lr": tune.loguniform(1e-8, 10), "temperature": tune.uniform(0, 1)}
    configs = wave(warm(space | {"optimizer": "adamw"}, "neural_network"), 48)
    assert {min(int(4 * config["temperature"]), 3) for config in configs} == {0, 1, 2, 3}
    assert sum(1e-4 < config["lr"] < 0.03 for config in configs) > 32


@pytest.mark.parametrize("make", [cold, warm])
def test_every_model_is_tried_before_any_is_tried_a_third_time(make):
    names = ["lightgbm", "svm", "random_forest", "mine"]
    models = [{"kind": name, f"{name}_x": tune.uniform(0, 1)} for name in names]
    searcher = make({"model": tune.choice(models)}, "classifier")
    tried = [c["model"]["kind"] for c in drive(searcher, lambda c: len(repr(c["model"])), 8)]
    all_tried = max(map(tried.index, names))
    assert max(map(tried[:all_tried].count, names)) <= 2


def run_with_memory_for(searcher, most, trials, workers=1):
    configs = []
    for first in range(0, trials, workers):
        configs += wave(searcher, workers, first)
        for trial, config in enumerate(configs[first:], first):
            result = {"loss": math.log10(config["lr"] / 2e-4) ** 2 + 1 / config["batch_size"]}
            is_error = config["batch_size"] > most
            searcher.on_trial_complete(str(trial), None if is_error else result, is_error)
    return [config["batch_size"] <= most for config in configs]


@pytest.mark.parametrize("make", [cold, warm])
@pytest.mark.parametrize("seed", range(3))
def test_a_batch_that_fits_is_found_within_four_trials(make, seed):
    assert any(run_with_memory_for(make(NETWORK, "lora", seed), 4, 4))


@pytest.mark.parametrize("make", [cold, warm])
def test_after_one_wave_with_errors_few_trials_fail(make):
    fitting = run_with_memory_for(make(NETWORK, "lora"), 4, 32, workers=16)[16:]
    assert sum(fitting) >= 12  # by chance, 4


def test_an_error_does_not_lower_the_learning_rate_as_divergence_does():
    def later_rate(**outcome):
        searcher = warm(NETWORK, "lora")
        for trial in "ab":
            searcher.suggest(trial)
            searcher.on_trial_complete(trial, **outcome)
        return searcher.suggest("c")["lr"]

    assert later_rate(error=True) > 2 * later_rate(result={"loss": math.nan})


@pytest.mark.parametrize(("is_smooth", "leader"), [(True, "gp"), (False, "forest")])
def test_the_surrogate_that_predicts_better_makes_most_suggestions(is_smooth, leader):
    def loss(config):
        if is_smooth:
            return sum((x - 0.4) ** 2 for x in config.values())
        return float(config["x0"] > 0.5)

    space = {f"x{i}": tune.uniform(0, 1) for i in range(4)}
    points = [dict(zip(space, x, strict=True)) for x in np.random.default_rng(0).random((90, 4))]
    (searcher := cold(space, None)).add_evaluated_points(points, [*map(loss, points)])
    space, log = searcher.study.space, searcher.study.log
    share = GPOrForest().forest_share(space, history_of(space, log))
    assert {"gp": 1 - share, "forest": share}[leader] > 0.6


def test_an_error_in_a_repeat_leaves_the_earlier_result_in_force():
    searcher = cold({"lr": NETWORK["lr"]}, None)
    searcher.add_evaluated_points([{"lr": lr} for lr in (1e-5, 1e-4, 1e-3)], [0, 4, 5])
    study = searcher.study
    study.add("again", next(iter(study.log)).row, source="repeat")
    searcher.on_trial_complete("again", error=True)
    history = _main_history(study.space, study.log)
    assert (history.losses.tolist(), history.unknown.tolist()) == ([0, 4, 5, 4], [0, 0, 0, 1])


def test_a_lower_bound_on_a_cost_is_approached_from_the_right_side():
    options = {"metric": "acc", "mode": "max", "outcome_constraints": ["latency >= 100"]}
    configs = problems.drive(warm(problems.space(), "lightgbm", **options), 5)
    assert any(config["num_leaves"] >= 100 for config in configs)
