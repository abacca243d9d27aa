"""Names, defaults and units agree with each library's own."""

import json
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from ray import tune
from sklearn.datasets import make_regression
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, SVR

from ray_warmstart import Experience, Task, WarmStartSearch, search_space
from ray_warmstart.families import vocabulary
from ray_warmstart.roles.metrics import implied_kind, recorded_metric
from ray_warmstart.space.matching.matcher import Matcher
from ray_warmstart.space.matching.sources import TableShape
from ray_warmstart.space.tune import from_tune
from ray_warmstart.tune_internals import logger

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
lightgbm, xgboost = pytest.importorskip("lightgbm"), pytest.importorskip("xgboost")

ESTIMATORS = {
    "lightgbm": lightgbm.LGBMClassifier,
    "xgboost": xgboost.XGBClassifier,
    "random_forest": RandomForestClassifier,
    "hist_gradient_boosting": HistGradientBoostingClassifier,
    "svm": SVC,
    "mlp": MLPClassifier,
}
NUMBER = tune.uniform(1, 2)


def matched(model, keys):
    space = from_tune(dict.fromkeys(keys, NUMBER))
    return [space.parameters[i].name for i in sorted(Matcher(space, vocabulary(model)).shared)]


def read(model, config, table):
    """The standard values of a configuration, given as choices with one option."""
    space = from_tune({key: tune.choice([value]) for key, value in config.items()})
    values = Matcher(space, vocabulary(model).on(table)).values(np.zeros((1, len(space))))
    return {name: column[0] for name, column in values.items()}


@pytest.mark.parametrize("model", ESTIMATORS)
def test_make_pipelines_own_names_are_recognised(model):
    [step] = make_pipeline(ESTIMATORS[model]()).named_steps
    short = {"svm": "svc", "random_forest": "rf", "lightgbm": "lgbm"}.get(model, model)
    for prefix in (f"{step}__", f"{step}_", f"{short}__", f"{short}_", "clf_", f"pipe/{short}."):
        for name in search_space(model):
            assert vocabulary(model).name(prefix + name) == name


@pytest.mark.parametrize(
    ("model", "own", "others"),
    [
        ("random_forest", ["clf__max_depth"], ["select__estimator__max_depth"]),
        ("random_forest", ["clf__max_depth"], ["tfidf__max_features"]),
        ("random_forest", ["rf__max_depth"], ["rfe__estimator__n_estimators"]),
        ("random_forest", [], ["selectfrommodel__estimator__max_depth"]),
        ("random_forest", ["b__max_depth", "b__n_estimators"], ["a__max_features"]),
        ("xgboost", ["clf__learning_rate"], ["rbf__gamma"]),
        ("xgboost", ["clf/learning_rate"], ["rbf/gamma"]),
        ("xgboost", ["xgb__eta"], ["clf__max_depth", "clf__n_estimators"]),
        ("xgboost", ["xgb1__eta", "xgb1__alpha"], ["xgb2__max_depth"]),
        ("xgboost", ["params/eta", "num_boost_round"], []),
        ("xgboost", ["model/max_depth", "training/eta"], ["preprocessing/gamma"]),
        ("xgboost", ["shape/max_depth", "penalty/alpha"], []),
        ("svm", ["svc__C"], ["kernelpca__gamma", "csvreader__gamma"]),
        ("svm", ["model_selection/C"], []),
    ],
)
def test_only_one_step_is_the_model(model, own, others):
    assert matched(model, others + own) == matched(model, own + others) == own


def test_a_pipeline_under_classifier_gets_the_same_suggestions():
    def suggest(svm, forest):
        options = [
            {"name": "svc", f"{svm}C": tune.loguniform(1e-9, 1e9)},
            {"name": "rf", f"{forest}min_samples_leaf": tune.randint(1, 900)},
        ]
        configs = Experience.builtin().suggest(Task("classifier"), {"m": tune.choice(options)}, 3)
        return [[*config["m"].values()] for config in configs]

    assert suggest("svc__", "rf__") == suggest("", "")


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("max_features", 1, 0.01),
        ("max_features", 1.0, 1),
        ("max_features", 50, 0.5),
        ("max_features", "sqrt", 0.1),
        ("max_features", "log2", 0.06),
        ("max_samples", 1, 0.0005),
        ("max_samples", 1.0, 1),
        ("min_samples_leaf", 1, 1),
        ("min_samples_leaf", 0.01, 20),
        ("min_samples_split", 1.0, 2000),
    ],
)
def test_a_forests_integers_are_counts_and_its_floats_are_shares(name, value, expected):
    values = read("random_forest", {name: value}, TableShape("regression", 2000, 100))
    assert values[name] == pytest.approx(expected)


def test_a_forests_default_depends_on_the_kind_of_task():
    shapes = [TableShape(kind, 500, 25) for kind in ("classification", "regression")]
    assert [read("random_forest", {}, shape)["max_features"] for shape in shapes] == [0.2, 1]


def test_counts_of_features_are_suggested_like_shares():
    task = Task.from_data(*make_regression(200, 40, random_state=0), model="random_forest")
    assert replace(task.shape, scales={}) == TableShape("regression", 200, 40)
    [count], [share] = (
        Experience.builtin().suggest(task, {"max_features": domain}, 1)
        for domain in (tune.randint(1, 41), tune.quniform(0.025, 1, 0.025))
    )
    assert count["max_features"] == pytest.approx(40 * share["max_features"], abs=2)


def test_subsample_needs_subsample_freq():
    space = {"bagging_fraction": tune.uniform(0.1, 1), "eta": tune.uniform(0.01, 1)}
    for constants in ({}, {"bagging_freq": 0}):
        with pytest.warns(UserWarning, match="'bagging_fraction' has no effect.*subsample_freq"):
            Experience.builtin().suggest(Task("lightgbm"), space | constants, 1)
    Experience.builtin().suggest(Task("lightgbm"), space | {"bagging_freq": 5}, 1)
    assert read("lightgbm", {"subsample": 0.5}, TableShape())["subsample_freq"] == 0


def library_defaults(model):
    X, y = np.arange(40.0).reshape(20, 2), np.arange(20) % 2
    if model == "lightgbm":
        booster = lightgbm.train({"verbose": -1}, lightgbm.Dataset(X, y), 1)
        native = lightgbm.Booster(model_str=booster.model_to_string()).params
        return native | ESTIMATORS[model]().get_params() | {"num_iterations": 100}
    if model == "xgboost":
        config = json.loads(ESTIMATORS[model]().fit(X, y).get_booster().save_config())
        return config["learner"]["gradient_booster"]["tree_train_param"]
    return (SVR().get_params() if model == "svm" else {}) | ESTIMATORS[model]().get_params()


@pytest.mark.parametrize("model", ESTIMATORS)
def test_defaults_are_the_librarys(model):
    known, checked = vocabulary(model), set()
    with warnings.catch_warnings(action="ignore"):
        defaults = library_defaults(model)
    for key, value in defaults.items():
        if not known.knows(name := known.name(key)):
            continue
        ours = known.untuned[name] if name in known.untuned else known.defaults[name]
        theirs = value if name in known.untuned else known.words.get(name, {}).get(value, value)
        if isinstance(ours, int | float):
            ours, theirs = pytest.approx(float(ours)), float(theirs)
        assert ours == theirs, name
        checked.add(name)
    assert len(checked) > len(known.defaults) * 0.8


def test_every_alias_of_lightgbm_is_known():
    known = vocabulary("lightgbm")
    for aliases in lightgbm.basic._ConfigAliases._get_all_param_aliases().values():
        names = {known.name(alias) for alias in aliases}
        assert len(names) == 1 or not any(map(known.knows, names)), aliases


@pytest.mark.parametrize(
    ("recorded", "kind", "names"),
    [
        ("accuracy", None, "val_error holdout-error eval-error@0.7 err validation_0-error"),
        ("accuracy", "classification", "valAcc test-merror-mean f1_macro binary_error mcc top1"),
        ("auc", "classification", "roc_auc_ovr valid_0-aucpr AUROC average_precision auc_mu"),
        (None, "classification", "neg_log_loss eval-mlogloss brier_score calibration_error"),
        (None, "regression", "rmse valMAE r2 valid-l2 neg_mean_squared_error mean_absolute_error"),
        (None, None, "loss cauchy_loss score accumulated_reward terror"),
    ],
)
def test_a_metrics_name_is_read(recorded, kind, names):
    for name in names.split():
        assert (recorded_metric(name), implied_kind(name)) == (recorded, kind), name


def test_the_start_up_log_shows_what_was_matched_and_assumed(tmp_path, monkeypatch):
    lines = []
    monkeypatch.setattr(logger, "info", lambda text, *values: lines.append(text % values))
    experience, task = Experience(tmp_path), Task("random_forest", "weekly")
    frame = pd.DataFrame({"max_depth": [2, 9], "val_error": [0.2, 0.1]})
    experience.add(frame, task=task, metric="val_error", mode="min")
    depth = tune.randint(2, 20)
    space = {"select__estimator__max_depth": depth, "clf__max_depth": depth, "n_estimators": 50}
    searcher = WarmStartSearch(task=task, experience=experience, seed=0)
    searcher.set_search_properties("val_error", "min", space, num_samples=5)
    assert searcher.suggest("first")["clf__max_depth"] == 9
    for expected in (
        "judged by their accuracy",
        "Recognised: n_estimators, 'clf__max_depth' as max_depth.",
        "as constants: max_features='sqrt', min_samples_leaf=1",
        "Learnt from results only: 'select__estimator__max_depth'.",
        "In your runs, 'clf__max_depth': it was max_depth in 1 of 1 runs.",
    ):
        assert expected in " ".join(lines)


def test_a_constant_list_is_one_value():
    space = from_tune({"hidden_layer_sizes": (64, 64), "alpha": NUMBER})
    values = Matcher(space, vocabulary("mlp")).values(np.ones((1, 1)))
    assert values["hidden_layer_sizes"][0] == (64, 64)
