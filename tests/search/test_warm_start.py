import logging
import math
from functools import cache

import ConfigSpace as cs
import numpy as np
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from ray import tune
from sklearn.datasets import load_breast_cancer, load_diabetes, make_classification
from sklearn.metrics import log_loss, root_mean_squared_error

from ray_warmstart import Experience, SMACSearch, Task, WarmStartSearch, search_space
from tests.support.driving import as_tune_passes, distinct, drive
from tests.support.spaces import contains

NO_TABLE = Task(model="lightgbm")


def warm(space, task=NO_TABLE, metric="loss", **options):
    return WarmStartSearch(space, metric, "min", task=task, seed=0, **options)


def first(space, count=3, **options):
    searcher = warm(space, **options)
    return [searcher.suggest(str(trial)) for trial in range(count)]


@cache
def described(rows, noise):
    X, y = make_classification(
        rows, 12, n_informative=10, n_redundant=0, flip_y=noise, random_state=0
    )
    return Task.from_data(X, y, model="lightgbm")


@pytest.mark.parametrize("load", [load_breast_cancer, load_diabetes])
def test_a_few_trials_beat_the_defaults_on_real_data(load):
    X, y = load(return_X_y=True)
    X, held_X, y, held_y = X[::2], X[1::2], y[::2], y[1::2]
    task = Task.from_data(X, y, model="lightgbm")

    def loss(config):
        if task.kind == "classification":
            model = LGBMClassifier(**config, n_jobs=1, verbose=-1).fit(X, y)
            return log_loss(held_y, model.predict_proba(held_X))
        model = LGBMRegressor(**config, n_jobs=1, verbose=-1).fit(X, y)
        return root_mean_squared_error(held_y, model.predict(held_X))

    configs = drive(warm(search_space("lightgbm"), task), loss, 3)
    assert min(map(loss, configs)) < loss({})


def test_the_dataset_shapes_the_first_suggestion():
    def capacity(task):
        [config] = first(search_space("lightgbm"), 1, task=task)
        return config["n_estimators"] * config["learning_rate"] * config["num_leaves"]

    assert capacity(described(5000, 0.0)) > 3 * capacity(described(200, 0.6))


def test_results_steer_the_portfolio():
    def later_leaves(sign):
        configs = drive(warm(search_space("lightgbm")), lambda c: sign * c["num_leaves"], 8)
        return np.median([config["num_leaves"] for config in configs[4:]])

    assert later_leaves(-1) > 4 * later_leaves(1)


def test_the_scale_of_the_metric_makes_no_difference():
    def suggestions(scale, shift):
        space = search_space("lightgbm")
        return drive(warm(space), lambda config: scale * config["num_leaves"] + shift, 5)

    assert suggestions(1, 0) == suggestions(1024, -7)


def test_the_metrics_name_selects_the_recorded_metric():
    space = search_space("lightgbm")
    by_name = {name: first(space, 1, metric=name) for name in ("loss", "mse", "val_auc", "AUC")}
    assert by_name["loss"] == by_name["mse"] != by_name["val_auc"] == by_name["AUC"]


def test_aliases_prefixes_and_nesting_change_only_the_names():
    domains = [tune.loguniform(0.01, 0.3), tune.uniform(0.3, 1), tune.randint(1, 60)]
    names = ["learning_rate", "colsample_bytree", "min_child_samples"]
    aliases = ["lgbm_eta", "feature_fraction", "clf__min_data_in_leaf"]
    standard = first(dict(zip(names, domains, strict=True)))
    nested = first({"model": dict(zip(aliases, domains, strict=True))})
    assert [[*c["model"].values()] for c in nested] == [[*c.values()] for c in standard]


def conditional():
    return {
        "booster": tune.choice(
            [
                {"boosting": "gbdt", "eta": tune.loguniform(0.01, 0.3), "num_leaves": 8},
                {"boosting": "dart", "eta": tune.uniform(0.1, 0.5), "drop": tune.uniform(0, 1)},
            ]
        )
    }


@pytest.mark.parametrize(
    "space",
    [
        search_space("lightgbm"),
        {"learning_rate": tune.uniform(0.3, 0.31), "num_leaves": tune.randint(200, 210)},
        {"eta": tune.loguniform(1e-9, 100), "num_trees": tune.lograndint(1, 10**6)},
        {"lambda_l1": tune.randn(), "max_depth": tune.choice([-1, None, 3]), "max_bin": "auto"},
        {"min_data": tune.qrandint(0, 200, 25), "eta": tune.choice([0.01, 0.1]), "x": tune.randn()},
        {"eta": tune.uniform(0, 1), "learning_rate": tune.uniform(0, 1)},
        conditional(),
    ],
    ids=["built in", "narrow", "wide", "odd values", "stepped", "two spellings", "conditional"],
)
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_every_suggestion_lies_inside_the_users_space(space):
    configs = drive(warm(space), lambda config: len(repr(config)), 18)
    assert len(configs) == 18
    assert distinct(configs)
    assert all(contains(space, config) for config in configs)


def test_forbidden_clauses_hold_for_the_portfolio():
    space = cs.ConfigurationSpace()
    space.add(cs.Integer("num_leaves", (2, 64), default=60), cs.Float("eta", (0.01, 0.3), log=True))
    space.add(cs.ForbiddenLessThanClause(space["num_leaves"], 50))
    assert all(config["num_leaves"] >= 50 for config in first(space, 5))


def test_a_far_wider_range_starts_where_experience_lies():
    space = {"eta": tune.loguniform(1e-9, 1e3), "lambda_l1": tune.uniform(0, 1e3)}
    configs = first(space | {"n_estimators": 100})
    assert all(0.005 < config["eta"] < 1 for config in configs)
    assert max(config["lambda_l1"] for config in configs[:2]) < 10
    assert configs[2]["lambda_l1"] < 100  # it complements them, for large and noisy tables


def test_constants_inform_the_suggestions():
    def rate(rounds):
        [config] = first({"n_estimators": rounds, "eta": tune.loguniform(1e-4, 1)}, 1)
        return config["eta"]

    assert rate(20) > 3 * rate(200) > 9 * rate(2000)


def test_other_lightgbm_parameters_start_at_their_defaults():
    extra = {"min_gain_to_split": tune.uniform(0, 15), "boosting": tune.choice(["dart", "gbdt"])}
    [config] = first(search_space("lightgbm") | extra, 1)
    assert config["boosting"] == "gbdt"
    assert config["min_gain_to_split"] < 0.5


def test_a_branch_with_the_default_booster_comes_first():
    assert first(conditional(), 1)[0]["booster"]["boosting"] == "gbdt"


def test_the_models_own_key_wins_over_a_namesake():
    space = {
        "xgboost": {"learning_rate": tune.loguniform(1e-6, 1e-4)},
        "lightgbm": {"learning_rate": tune.loguniform(1e-9, 1)},
    }
    assert first(space, 1)[0]["lightgbm"]["learning_rate"] > 0.01


def test_misleading_experience_is_overruled():
    def loss(config):  # best where LightGBM is at its worst
        return math.log(config["eta"] / 1e-5) ** 2 + math.log(config["lambda_l1"] / 100) ** 2

    space = {"eta": tune.loguniform(1e-6, 1), "lambda_l1": tune.loguniform(1e-3, 1e3)}
    assert min(map(loss, drive(warm(space), loss, 40))) < 0.3


@pytest.mark.parametrize(
    ("task", "space", "message"),
    [
        (Task(model="resnet"), {"eta": tune.uniform(0, 1)}, "'resnet'.*known models are: lightgbm"),
        (NO_TABLE, {"lr": tune.uniform(0, 1)}, "none of the parameters.*learning_rate"),
    ],
)
def test_without_usable_experience_it_warns_once_and_starts_cold(task, space, message):
    with pytest.warns(UserWarning, match=message) as caught:
        configs = drive(warm(space, task), len, 10)
    assert len(caught) == 1
    assert configs == drive(SMACSearch(space, "loss", "min", seed=0), len, 10)


@pytest.mark.parametrize(
    "option",
    [
        {"task": "lightgbm"},
        {"experience": "runs"},
        {"optimizer": "tpe"},
        {"encoder": "magic"},
        {"strategy": "luck"},
    ],
    ids=lambda option: next(iter(option)),
)
def test_bad_options_are_named(option):
    with pytest.raises((TypeError, ValueError), match=next(iter(option))):
        WarmStartSearch(**{"task": NO_TABLE} | option)


def test_search_space_names_the_known_models():
    with pytest.raises(ValueError, match="known models are: lightgbm"):
        search_space("lgbm")


def test_no_depth_limit_is_among_the_first_suggestions_for_a_large_clean_table():
    space = {"max_depth": tune.choice([-1, 2, 3]), "num_leaves": tune.randint(2, 200)}
    assert first(space, 1, task=described(5000, 0.0))[0]["max_depth"] == -1


def test_choices_that_tune_hides_are_named():
    space = {"num_leaves": tune.choice(np.arange(2, 50)), "eta": tune.uniform(0, 1)}
    with pytest.warns(UserWarning, match="num_leaves.*tolist"):
        first(as_tune_passes(space), 1)


@pytest.mark.parametrize(
    ("name", "like"),
    [("cauchy_loss", "loss"), ("valAUC", "auc"), ("valAcc", "acc"), ("eval-merror", "acc")],
)
def test_a_metric_is_recognised_by_whole_words(name, like):
    space = search_space("lightgbm")
    assert first(space, 1, metric=name) == first(space, 1, metric=like)


def test_only_a_tuners_log_says_what_the_search_starts_from(tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("ray.tune.warmstart"), "handlers", [caplog.handler])
    space = search_space("lightgbm")
    first(space, 1)
    assert not caplog.text
    searcher = WarmStartSearch(task=NO_TABLE, experience=Experience(tmp_path))
    searcher.set_search_properties("loss", "min", space, num_samples=1)
    searcher.suggest("first")
    assert f"259 built-in (100% of the weight). {tmp_path} holds 0 of" in caplog.text
