"""An unattended search gives a model that is no worse than the untuned one, whatever the data."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
import sklearn
from catboost import CatBoostRegressor
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.datasets import load_diabetes, make_classification
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, TimeSeriesSplit, cross_val_score
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR
from xgboost import XGBRegressor
from xgboost.callback import EarlyStopping

from ray_warmstart import Experience, Task, WarmStartSearchCV, search_space

X, y = load_diabetes(return_X_y=True)
LIGHT = {"n_jobs": 1, "verbose": -1}
XGB = XGBRegressor(n_estimators=20, n_jobs=1)


def fitted(estimator, X, y, n_iter=3, scoring=None, **params):
    options = {"n_iter": n_iter, "cv": 2, "random_state": 0, "error_score": "raise"}
    return WarmStartSearchCV(estimator, scoring=scoring, **options).fit(X, y, **params)


@pytest.mark.parametrize(
    "estimator",
    [
        XGB,
        LGBMRegressor(n_estimators=20, **LIGHT),
        SVR(),
        MLPRegressor(max_iter=60, random_state=0),
        TransformedTargetRegressor(XGB, transformer=StandardScaler()),
    ],
    ids=["xgboost", "lightgbm", "svr", "mlp", "wrapped"],
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_results_do_not_depend_on_the_unit_of_the_target_or_the_weights(estimator):
    # Inside a wrapper that clones it, XGBoost's own threshold holds for tiny weights.
    lightest = 1e-3 if isinstance(estimator, TransformedTargetRegressor) else 1e-7
    cases = [(1, 1), (1e-7, lightest), (1e6, 1e6)]
    scores = []
    for unit, weight in cases:
        search = fitted(estimator, X, unit * y, sample_weight=np.full(len(y), weight))
        assert search.score(X, unit * y) > 0.4
        scores.append(search.best_score_)
    assert min(scores) > 0.35
    assert np.ptp(scores) < 0.05


def test_a_model_that_was_fitted_in_larger_units_keeps_the_winners_parameters():
    search = fitted(make_pipeline(StandardScaler(), XGB), X, y * 1e-7)
    assert search.best_params_.items() <= search.best_estimator_.get_params().items()
    assert "fit" not in vars(search.best_estimator_[-1])


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_perceptron_predicts_a_target_far_from_zero():
    shifted = y / y.std() + 1000
    assert fitted(MLPRegressor(max_iter=60, random_state=0), X, shifted).score(X, shifted) > 0.1


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.skipif(not hasattr(MLPRegressor(), "loss"), reason="scikit-learn 1.7 added it")
def test_a_perceptron_for_counts_keeps_its_target():
    model = MLPRegressor(loss="poisson", max_iter=60, random_state=0)
    assert np.all(fitted(model, X, y).cv_results_["mean_test_score"] > -10)


def test_an_svm_is_searched_in_the_unit_of_its_features():
    assert fitted(SVR(), X * 1e5, y).best_score_ == pytest.approx(fitted(SVR(), X, y).best_score_)


@pytest.mark.parametrize("model", ["xgboost", "lightgbm"])
def test_experience_follows_the_units_in_a_tuner_too(model):
    def suggested(unit, weight):
        task = Task.from_data(X, unit * y, model=model, sample_weight=np.full(len(y), weight))
        [config] = Experience.builtin().suggest(task, search_space(model, task), 1)
        return config["reg_alpha"] / (unit * weight), config["min_child_weight"] / weight

    assert np.log10(suggested(1e-7, 1e-4)) == pytest.approx(np.log10(suggested(1, 1)), abs=0.5)


@pytest.mark.parametrize(
    ("estimator", "name"),
    [
        (LGBMClassifier(n_estimators=20, **LIGHT), "scale_pos_weight"),
        (LogisticRegression(), "class_weight"),
    ],
)
def test_a_rare_class_gets_weights_if_the_scorer_has_a_threshold(estimator, name):
    X, y = make_classification(800, 6, weights=[0.95], class_sep=0.4, flip_y=0.03, random_state=0)
    search = fitted(estimator, X, y, 2, "balanced_accuracy")
    assert search.best_score_ > search.cv_results_["mean_test_score"][0] + 0.03
    assert name in search.best_params_
    assert name not in fitted(estimator, X, y, 1, "roc_auc").best_params_
    own = clone(estimator).set_params(class_weight={0: 1, 1: 3})
    assert name not in fitted(own, X, y, 1, "f1").best_params_


def test_the_untuned_model_is_tried_beside_the_users_points():
    points = [{"reg_alpha": 0.0123, "num_leaves": 2000}, {"num_leaves": 5}]
    estimator = LGBMRegressor(n_estimators=5, **LIGHT)
    search = WarmStartSearchCV(estimator, n_iter=2, cv=2, points_to_evaluate=points).fit(X, y)
    assert points[0].items() <= search.cv_results_["params"][0].items()
    assert search.cv_results_["mean_test_score"][1] == cross_val_score(estimator, X, y, cv=2).mean()


def test_scores_that_are_all_alike_are_explained():
    rare = np.arange(len(y)) % 20 == 0
    search = WarmStartSearchCV(LogisticRegression(), {"C": [0.1, 1, 2]}, scoring="f1", cv=2)
    with pytest.warns(UserWarning, match="All 3 candidates score 0,.*predicts the rare class"):
        search.fit(X, rare)


def test_an_imported_winner_is_run_again_with_the_defaults_that_it_had(tmp_path):
    trials = pd.DataFrame({"num_leaves": [4, 90], "learning_rate": [0.2, 0.4], "r2": [0.5, 0.1]})
    task = Task.from_data(X, y, model="lightgbm", name="weekly")
    Experience(tmp_path).add(trials, task=task, metric="r2", mode="max")
    options = {"n_iter": 2, "cv": 2, "experience": tmp_path, "task_name": "weekly", "race": False}
    results = WarmStartSearchCV(LGBMRegressor(**LIGHT), **options).fit(X, y).cv_results_
    winner = LGBMRegressor(num_leaves=4, learning_rate=0.2, **LIGHT)
    assert results["mean_test_score"][1] == pytest.approx(
        cross_val_score(winner, X, y, cv=2).mean()
    )


def test_a_category_of_many_levels_keeps_its_bins():
    frame = pd.DataFrame({"x": X[:, 2], "town": pd.Categorical(np.arange(len(y)) % 87)})
    estimator = HistGradientBoostingClassifier(max_iter=2)
    assert "max_bins" not in fitted(estimator, frame, y > 140, 1).best_params_


@pytest.mark.filterwarnings("error::sklearn.exceptions.FitFailedWarning")
def test_lightgbms_forest_always_samples():
    """Untuned, it does not, and so cannot be fitted."""
    search = fitted(LGBMRegressor(boosting_type="rf", n_estimators=3, **LIGHT), X, y)
    assert len(search.cv_results_["params"]) == 3
    assert search.cv_results_["param_subsample"].max() < 1


@pytest.mark.parametrize(
    ("estimator", "rounds"),
    [
        (XGBRegressor(n_estimators=500, n_jobs=1, early_stopping_rounds=3), "n_estimators"),
        (
            XGBRegressor(n_estimators=500, n_jobs=1, callbacks=[EarlyStopping(rounds=3)]),
            "n_estimators",
        ),
        (LGBMRegressor(n_estimators=500, early_stopping_rounds=3, **LIGHT), "n_estimators"),
        (LGBMRegressor(n_estimators=500, **LIGHT), "n_estimators"),
        (
            CatBoostRegressor(
                500, early_stopping_rounds=3, verbose=0, thread_count=1, allow_writing_files=False
            ),
            "iterations",
        ),
        pytest.param(
            HistGradientBoostingRegressor(max_iter=500, early_stopping=True),
            "max_iter",
            marks=pytest.mark.skipif(sklearn.__version__.startswith("1.6"), reason="no X_val"),
        ),
    ],
    ids=[
        "xgboost",
        "xgboost's callback",
        "lightgbm",
        "lightgbm's callback",
        "catboost",
        "histogram",
    ],
)
def test_a_booster_stops_early_and_is_refitted_at_the_rounds_found(estimator, rounds, capsys):
    params = {"sample_weight": np.ones(len(y))}
    if estimator.get_params().keys().isdisjoint({"early_stopping_rounds", "early_stopping"}):
        params["callbacks"] = [lightgbm.early_stopping(3, verbose=False)]
    pipeline = make_pipeline(StandardScaler(), estimator)
    prefix = pipeline.steps[-1][0] + "__"
    search = WarmStartSearchCV(
        pipeline, {prefix + "learning_rate": [0.3]}, cv=2, error_score="raise"
    )
    search.fit(X, y, **{prefix + name: value for name, value in params.items()})
    assert search.best_score_ > 0.2
    assert 1 < search.best_estimator_[-1].get_params()[rounds] < 40
    assert search.score(X, y) > 0.5
    assert not capsys.readouterr().out


@pytest.mark.parametrize("cv", [GroupKFold(2), TimeSeriesSplit(2)], ids=["groups", "time"])
def test_the_rows_to_stop_on_lie_in_the_training_fold_and_respect_the_splitter(cv):
    seen, rows, groups = [], np.arange(len(y)), np.arange(len(y)) // 7

    class Watched(XGBRegressor):
        def fit(self, X, y, eval_set=None):
            seen.append((X[:, 0].astype(int), eval_set and eval_set[0][0][:, 0].astype(int)))
            return super().fit(X, y, eval_set=eval_set, verbose=False)

    search = WarmStartSearchCV(Watched(early_stopping_rounds=2, n_jobs=1), {}, cv=cv)
    is_grouped = isinstance(cv, GroupKFold)
    search.fit(np.column_stack([rows, X]), y, groups=groups if is_grouped else None)
    splits = cv.split(X, y, groups if is_grouped else None)
    for (train, valid), (fold, _) in zip(seen[:2], splits, strict=True):
        assert sorted([*train, *valid]) == [*fold]
        assert {*groups[train]}.isdisjoint(groups[valid]) if is_grouped else max(train) < min(valid)
    assert ([*seen[2][0]], seen[2][1]) == ([*rows], None)


@pytest.mark.parametrize(
    ("kind", "settings", "check"),
    [
        (LGBMRegressor, {"device": "gpu"}, lambda space: space["max_bin"].high == 255),
        (CatBoostRegressor, {"task_type": "GPU"}, lambda space: "rsm" not in space),
    ],
)
def test_the_space_leaves_out_what_a_gpu_cannot_do(kind, settings, check, monkeypatch):
    monkeypatch.setattr(kind, "fit", lambda self, X, y: self)
    search = fitted(kind(**settings), X, y, 1, lambda *_: 0.0)
    assert check({p.name: p for p in search.searcher_.study.space.parameters})


@pytest.mark.parametrize(("budget", "is_stored", "is_probed"), [(5, 0, 0), (5, 1, 1), (60, 0, 1)])
def test_a_brief_search_probes_the_table_only_for_a_store(budget, is_stored, is_probed, tmp_path):
    X, y = load_diabetes(return_X_y=True)
    options = {"n_iter": 2, "cv": 2, "time_budget_s": budget}
    options["experience"] = tmp_path if is_stored else None
    search = WarmStartSearchCV(LGBMRegressor(n_jobs=1, verbose=-1), **options).fit(X, y)
    described = search.searcher_.get_state()["task"]["descriptions"]["probes"]
    assert 10 ** described["log_rows"] == pytest.approx(len(y), rel=0.01)
    assert ("best_probe" in described) == is_probed
