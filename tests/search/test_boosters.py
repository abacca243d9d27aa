"""The warm start of boosters: size, rounds, early stopping, and results that contradict it."""

import math
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from ray import tune
from sklearn.datasets import make_friedman1

from ray_warmstart import Experience, SMACSearch, Task, WarmStartSearch
from tests.support.driving import drive

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")

RATE = tune.loguniform(0.002, 0.5)
XGBOOST = {"eta": RATE, "max_depth": tune.randint(1, 13)}
LIGHTGBM = {"learning_rate": RATE, "num_leaves": tune.lograndint(2, 4097)}
STOPPING = {"num_boost_round": 5000, "early_stopping_rounds": 50}


@cache
def described(model):
    return Task.from_data(*make_friedman1(2000, noise=1, random_state=0), model=model)


def task(model, rows=50_000):
    """The same kind of table at any size."""
    descriptions = described(model).descriptions
    probes = {**descriptions["probes"], "log_rows": math.log10(rows)}
    return replace(described(model), descriptions={**descriptions, "probes": probes})


def first(model, space, rows=50_000):
    return Experience.builtin().suggest(task(model, rows), space, 1, seed=0)[0]


def test_with_early_stopping_the_rounds_are_a_cap():
    capped = first("xgboost", XGBOOST | STOPPING)
    assert capped["eta"] > 0.01
    assert capped["max_depth"] >= 4
    never = first("xgboost", XGBOOST | STOPPING | {"early_stopping_rounds": None}, rows=2000)
    assert never["eta"] < first("xgboost", XGBOOST | STOPPING, rows=2000)["eta"]


@pytest.mark.parametrize("model", ["lightgbm", "xgboost", "catboost"])
def test_fewer_rounds_take_a_higher_rate(model):
    space = {"learning_rate": RATE, "early_stopping_rounds": 0}
    few, many = (first(model, space | {"n_estimators": n})["learning_rate"] for n in (30, 2000))
    assert few > 3 * many


@pytest.mark.parametrize(
    ("model", "key", "space"),
    [
        ("lightgbm", "num_leaves", LIGHTGBM | STOPPING),
        ("xgboost", "max_depth", XGBOOST | STOPPING),
        ("hist_gradient_boosting", "max_leaf_nodes", {"max_leaf_nodes": LIGHTGBM["num_leaves"]}),
    ],
)
def test_trees_grow_with_the_table_also_beyond_the_experience(model, key, space):
    sizes = [first(model, space, rows)[key] for rows in (500, 300_000, 100_000_000)]
    assert sizes[0] < sizes[1] < sizes[2]


def test_interactions_that_only_many_rows_reveal_get_deeper_trees():
    rng = np.random.default_rng(0)
    X = rng.integers(0, 12, (16_000, 4))
    effects = {
        "additive": rng.normal(size=12)[X].sum(axis=1) / 2,
        "joint": rng.normal(size=(6, 6, 6))[tuple(X[:, :3].T // 2)],
    }
    depths = {}
    for name, effect in effects.items():
        y = effect + rng.normal(scale=2, size=len(X)) > 0
        large = Task.from_data(X, y, model="xgboost")
        depths[name] = Experience.builtin().suggest(large, XGBOOST | STOPPING, 1)[0]["max_depth"]
    assert depths["additive"] + 2 <= depths["joint"]
    assert Task.from_data(X[:, ::-1].astype(float), y, model="xgboost").descriptions == (
        large.descriptions
    )


def test_early_stopping_on_auc_gets_a_rate_that_outlasts_a_plateau():
    space = XGBOOST | STOPPING | {"early_stopping_rounds": 20}
    by_loss, by_auc = (
        Experience.builtin().suggest(Task("xgboost"), space, 1, metric=metric, seed=0)[0]["eta"]
        for metric in ("logloss", "auc")
    )
    assert by_loss < 0.1 < by_auc


def test_catboost_begins_with_its_own_regularisation_and_treatment_of_categories():
    space = {
        "depth": tune.randint(2, 11),
        "one_hot_max_size": tune.lograndint(2, 256),
        "l2_leaf_reg": tune.loguniform(0.1, 100),
        "random_strength": tune.loguniform(0.01, 100),
    }
    [config] = Experience.builtin().suggest(Task("catboost"), space | STOPPING, 1, seed=0)
    assert config["one_hot_max_size"] <= 4
    assert 1.5 < config["l2_leaf_reg"] < 6
    assert 0.5 < config["random_strength"] < 2


def test_explain_says_when_a_table_is_outside_the_experience():
    def summary(model, rows, space):
        return Experience.builtin().explain(task(model, rows), space).summary

    assert "outside" not in summary("lightgbm", 200_000, LIGHTGBM)
    assert "5,000,000 rows, the table lies outside" in summary("lightgbm", 5_000_000, LIGHTGBM)
    assert "outside" in summary("svm", 200_000, {"C": tune.loguniform(0.1, 10)})
    assert "is a cap" in summary("lightgbm", 1000, LIGHTGBM | STOPPING)


@pytest.mark.parametrize(("rounds", "lowest", "highest"), [(10, 0.2, 0.5), (1000, 0.005, 0.12)])
def test_rounds_fixed_in_the_training_function_are_read_from_its_reports(rounds, lowest, highest):
    searcher = WarmStartSearch(XGBOOST, "loss", "min", task=task("xgboost"), seed=0)
    searcher.suggest("0")
    for _ in range(2):  # Tune repeats the last result of a function that returns
        searcher.on_trial_result("0", {"loss": 1.0, "training_iteration": rounds})
    searcher.on_trial_complete("0", {"loss": 1.0, "training_iteration": rounds})
    assert lowest <= searcher.suggest("1")["eta"] <= highest


@pytest.mark.parametrize("rounds", [10, 100, 1000])
def test_rounds_that_are_never_reported_are_inferred_from_the_losses(rounds):
    def loss(config):
        total = config["eta"] * rounds * config["max_depth"] / 6
        return 1 + math.exp(-total) + 0.001 * total

    searcher = WarmStartSearch(XGBOOST, "loss", "min", task=task("xgboost"), seed=0)
    assert min(map(loss, drive(searcher, loss, 6))) < 1.03


def test_flat_results_are_left_within_a_few_trials():
    searcher = WarmStartSearch(LIGHTGBM | STOPPING, "loss", "min", task=task("lightgbm"), seed=0)
    logs = np.log10([[c[key] for key in LIGHTGBM] for c in drive(searcher, lambda c: 0.5, 5)])
    assert (np.ptp(logs, axis=0) > np.ptp(logs[:3], axis=0) + 0.5).any()


def test_results_overrule_the_built_in_experience():
    def loss(config):
        return abs(math.log10(config["learning_rate"] / 0.5)) + math.log10(config["num_leaves"] / 2)

    searcher = WarmStartSearch(LIGHTGBM | STOPPING, "loss", "min", task=task("lightgbm"), seed=0)
    losses = [*map(loss, drive(searcher, loss, 10))]
    assert losses[0] > 1.5
    assert min(losses) < 0.5


@pytest.mark.parametrize(
    ("constants", "scope", "counted"),
    [
        ({}, None, 3),
        ({}, "best", 1),
        ({"early_stopping_rounds": 50}, None, 1),
        ({"early_stopping_rounds": 50}, "last", 3),
        ({"early_stopping_rounds": None}, None, 3),
        ({"fit": {"od_wait": tune.randint(10, 20)}}, None, 1),
        ({"early_stopping": False, "n_iter_no_change": 10}, None, 3),
        ({"lr_scheduler": {"patience": 3}}, None, 3),
    ],
)
def test_scope_says_which_report_counts(constants, scope, counted):
    searcher = SMACSearch({"x": tune.uniform(0, 1), **constants}, "loss", "min", scope=scope)
    searcher.suggest("0")
    for step, loss in enumerate([2, 1, 3], start=1):
        searcher.on_trial_result("0", {"loss": loss, "training_iteration": step})
    searcher.on_trial_complete("0", {"loss": 3, "training_iteration": 3})
    assert searcher.progress()["loss"].tolist() == [counted]
