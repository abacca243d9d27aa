"""`WarmStartSearchCV` behaves as scikit-learn's own searches do."""

import pickle
import time
from functools import partial

import numpy as np
import pandas as pd
import pytest
import ray
import sklearn
from joblib import parallel_config
from scipy import sparse, stats
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.datasets import make_classification
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import Lars, LogisticRegression, Ridge
from sklearn.metrics import fbeta_score, make_scorer
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    cross_val_score,
)
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator

from ray_warmstart import Experience, WarmStartSearchCV

X, y = make_classification(120, 6, flip_y=0.1, random_state=0)
GRID = {"C": [0.001, 0.1, 10.0]}
BOTH = partial(WarmStartSearchCV, race=False), GridSearchCV
ALPHA = {"alpha": stats.loguniform(0.01, 1000)}


def scores(search):
    table = pd.DataFrame(search.cv_results_).drop(columns=["params", "dropped"], errors="ignore")
    table = table.loc[:, ~table.columns.str.endswith("_time")]
    return table.sort_values("param_C", ignore_index=True)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("estimator", "grid"), [(Ridge(), {"alpha": [1.0]}), (LogisticRegression(), {"C": [1.0]})]
)
def test_it_passes_the_estimator_checks(estimator, grid):
    options = {"cv": 2, "error_score": "raise"}
    ours = WarmStartSearchCV(estimator, grid, random_state=0, **options)
    results = check_estimator(ours, on_fail=None)
    assert sum(result["status"] == "passed" for result in results) > 40
    assert not {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}


@pytest.mark.parametrize(
    ("options", "params"),
    [
        ({"return_train_score": True}, {}),
        ({"cv": GroupKFold(3)}, {"groups": np.arange(120) % 7}),
        ({"scoring": "neg_log_loss"}, {"sample_weight": 1 + 5.0 * y}),
        ({"scoring": ["accuracy", "roc_auc"], "refit": "roc_auc"}, {}),
        ({"scoring": lambda m, X, y: {"a": m.score(X, y), "b": -m.C}, "refit": "b"}, {}),
        ({"refit": lambda results: int(np.argmax(results["param_C"]))}, {}),
        ({"scoring": make_scorer(partial(fbeta_score, beta=2))}, {}),
    ],
    ids=["train scores", "groups", "weights", "two scorers", "function", "refit rule", "partial"],
)
def test_on_a_grid_it_gives_what_a_grid_search_gives(options, params):
    ours, theirs = (
        kind(LogisticRegression(), GRID, **options).fit(X, y, **params) for kind in BOTH
    )
    pd.testing.assert_frame_equal(scores(ours), scores(theirs))
    assert getattr(ours, "best_score_", None) == getattr(theirs, "best_score_", None)
    assert ours.best_params_ == ours.cv_results_["params"][ours.best_index_]
    refitted = LogisticRegression(**ours.best_params_)
    refitted.fit(X, y, sample_weight=params.get("sample_weight"))
    np.testing.assert_allclose(ours.predict_proba(X), refitted.predict_proba(X))


def test_metadata_goes_where_it_is_requested():
    params = {"groups": np.arange(120) % 7, "sample_weight": 1 + 5.0 * y}
    with sklearn.config_context(enable_metadata_routing=True):
        model = LogisticRegression().set_fit_request(sample_weight=True)
        model.set_score_request(sample_weight=False)
        ours, theirs = (kind(model, GRID, cv=GroupKFold(3)).fit(X, y, **params) for kind in BOTH)
    pd.testing.assert_frame_equal(scores(ours), scores(theirs))


def test_every_candidate_has_the_same_shuffled_folds():
    search = WarmStartSearchCV(Ridge(), {"copy_X": [True, False]}, cv=KFold(3, shuffle=True))
    first, second = search.fit(X, y).cv_results_["split0_test_score"]
    assert first == second


def test_it_nests_repeats_and_pickles():
    search = WarmStartSearchCV(Ridge(), ALPHA, n_iter=3, cv=2, random_state=0, race=False)
    first, second = (cross_val_score(search, X, y, cv=2) for _ in range(2))
    assert first.tolist() == second.tolist()
    copy = pickle.loads(pickle.dumps(search.fit(X, y)))
    assert copy.predict(X).tolist() == search.predict(X).tolist()
    assert copy.searcher_.progress()["r2"].tolist() == [*search.cv_results_["mean_test_score"]]


def test_the_search_follows_the_scorer_that_refit_names():
    scoring = {"small": lambda m, *_: -m.alpha, "near": lambda m, *_: -abs(np.log10(m.alpha) - 2)}
    search = WarmStartSearchCV(
        Ridge(), ALPHA, n_iter=14, cv=2, race=False, scoring=scoring, refit="near", random_state=0
    )
    assert search.fit(X, y).best_params_["alpha"] == pytest.approx(100, 0.2)
    assert search.searcher_.progress()["near"].tolist() == [*search.cv_results_["mean_test_near"]]


@pytest.mark.filterwarnings("ignore:One or more of the test scores")
def test_a_candidate_that_fails_on_every_fold_does_not_end_the_search():
    search = WarmStartSearchCV(Ridge(), {"alpha": [-2.0, -1.0, 1.0]}, cv=2)
    with pytest.warns(FitFailedWarning, match="4 fits failed"):
        assert search.fit(X, y).best_params_ == {"alpha": 1.0}
    with pytest.raises(ValueError, match="'alpha' parameter"):
        search.set_params(error_score="raise").fit(X, y)
    with pytest.raises(ValueError, match="All the 2 fits failed"):
        WarmStartSearchCV(Ridge(), {"alpha": [-1.0]}, cv=2).fit(X, y)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"estimator": Lars(), "param_distributions": None}, "no built-in search space for Lars"),
        ({"param_distributions": "alpha"}, "a dict or a list of dicts"),
        ({"param_distributions": {"alpha": []}}, "'alpha' has no choices"),
        ({"param_distributions": {"alfa": [1, 2]}}, "Invalid parameter 'alfa'"),
        ({"n_iter": 0}, "n_iter"),
        ({"n_iter": None}, "n_iter"),
        ({"time_budget_s": -1}, "time_budget_s"),
        ({"cv": []}, "no splits"),
        ({"experience": 3}, "experience must be"),
        ({"error_score": "zero"}, "error_score"),
        ({"scoring": ["r2", "explained_variance"]}, "`refit` must be one of"),
        ({"points_to_evaluate": {"alpha": 1}}, "a list of dicts"),
        ({"points_to_evaluate": [{"alpha": 1e9}]}, "not a value of 'alpha'"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        WarmStartSearchCV(**{"estimator": Ridge(), "param_distributions": ALPHA} | options).fit(
            X, y
        )


def test_a_later_search_begins_with_the_stored_winner(tmp_path):
    options = {"cv": 2, "experience": tmp_path, "task_name": "weekly"}
    first = WarmStartSearchCV(Ridge(), ALPHA, n_iter=6, random_state=0, **options).fit(X, y)
    [run] = Experience(tmp_path).runs()
    assert (run.model, run.name, run.kind, len(run)) == ("Ridge", "weekly", "regression", 6)
    second = WarmStartSearchCV(Ridge(), ALPHA, n_iter=1, random_state=1, **options).fit(X, y)
    assert second.best_params_ == pytest.approx(first.best_params_)


def first_sources(store):
    return [run.origins[0] for run in Experience(store).runs()]


def test_clones_never_learn_from_each_other_but_a_later_search_does(tmp_path):
    options = {"cv": 2, "n_iter": 2, "experience": tmp_path, "task_name": "weekly"}
    search = WarmStartSearchCV(Ridge(), ALPHA, **options).fit(X, y)
    cross_val_score(make_pipeline(search), X, y, cv=2)
    pickle.loads(pickle.dumps(clone(clone(search)))).fit(X, y)  # as another process gets one
    assert first_sources(tmp_path) == ["design"] * 4
    search.fit(X, y)
    WarmStartSearchCV(Ridge(), ALPHA, **options).fit(X, y)
    assert sorted(first_sources(tmp_path)) == ["design"] * 4 + ["experience"] * 2


def test_points_come_first():
    points = [{"alpha": 3.0}, {"alpha": 0.5, "fit_intercept": False}]
    grid = ALPHA | {"fit_intercept": [True, False]}
    search = WarmStartSearchCV(Ridge(), grid, n_iter=3, cv=2, points_to_evaluate=points)
    first, second, _ = search.fit(X, y).cv_results_["params"]
    assert (first["alpha"], second) == (3, points[1])


class Scripted(RegressorMixin, BaseEstimator):
    """It scores `-loss`, with a little noise, and 1 more on the first fold."""

    def __init__(self, loss=0):
        self.loss = loss

    def fit(self, X, y):
        if self.loss == 99:
            raise KeyboardInterrupt
        return self

    def score(self, X_test, y):
        noise = np.random.default_rng([self.loss, int(abs(X_test[0, 0]) * 1e6)]).normal(0, 1e-3)
        return (X_test[0] == X[0]).all() - self.loss / 10 + noise


def scripted(*losses, **options):
    points = [{"loss": loss} for loss in losses]
    return WarmStartSearchCV(Scripted(), {"loss": losses}, points_to_evaluate=points, **options)


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_clear_losers_are_dropped_and_rank_last(n_jobs, tmp_path):
    with parallel_config("threading"):
        search = scripted(8, 1, 3, 4, 5, 6, 7, 0, n_jobs=n_jobs, experience=tmp_path).fit(X, y)
    table = pd.DataFrame(search.cv_results_)
    dropped, whole = table.query("dropped"), table.query("not dropped")
    assert len(dropped) >= 3
    assert dropped["split4_test_score"].isna().all()
    assert dropped["rank_test_score"].min() > whole["rank_test_score"].max()
    # The easy first fold does not flatter them.
    np.testing.assert_allclose(table["mean_test_score"], 0.2 - table["param_loss"] / 10, atol=0.01)
    assert search.best_params_ == search.searcher_.best().config == {"loss": 0}
    [run] = Experience(tmp_path).runs()
    assert [status == "stopped" for status in run.statuses] == [*table["dropped"]]


@pytest.mark.parametrize("options", [{"race": False}, {"refit": lambda results: 0}])
def test_no_candidate_is_dropped_if_all_scores_are_wanted(options):
    assert not scripted(0, 3, 4, 5, 6, **options).fit(X, y).cv_results_["dropped"].any()


def test_an_interrupt_keeps_the_finished_candidates(tmp_path):
    with pytest.warns(UserWarning, match="keeps its 2 candidates"):
        search = scripted(2, 1, 99, 0, experience=tmp_path).fit(X, y)
    assert search.best_estimator_.loss == 1
    assert len(Experience(tmp_path).runs()[0]) == 2
    with pytest.raises(KeyboardInterrupt):
        scripted(99, 0).fit(X, y)


def test_no_fit_begins_after_the_time_budget(monkeypatch):
    starts = []

    class Slow(RegressorMixin, BaseEstimator):
        def __init__(self, alpha=1):
            self.alpha = alpha

        def fit(self, X, y):
            starts.append(100 * len(starts))
            return self

        def score(self, X, y):
            return self.alpha

    monkeypatch.setattr(time, "monotonic", lambda: 100.0 * len(starts))
    search = WarmStartSearchCV(
        Slow(), ALPHA, n_iter=None, time_budget_s=750, cv=3, refit=False, race=False
    )
    assert len(search.fit(X, y).cv_results_["params"]) == 2
    assert starts[-1] == 700
    assert len(search.set_params(time_budget_s=1).fit(X, y).cv_results_["params"]) == 1


def test_several_jobs_give_each_candidate_its_own_scores():
    grid = {"C": [*np.geomspace(1e-4, 1, 8)]}
    with parallel_config("threading"):
        ours, theirs = (
            kind(LogisticRegression(), grid, cv=2, n_jobs=4, scoring="neg_log_loss").fit(X, y)
            for kind in BOTH
        )
    pd.testing.assert_frame_equal(scores(ours), scores(theirs))


def test_a_precomputed_kernel_is_split_on_both_axes():
    ours, theirs = (kind(SVC(kernel="precomputed"), GRID, cv=2).fit(X @ X.T, y) for kind in BOTH)
    pd.testing.assert_frame_equal(scores(ours), scores(theirs))


@pytest.mark.usefixtures("cluster")
def test_on_a_cluster_the_fits_are_tasks():
    def scoring(model, X, y):
        is_task = ray.get_runtime_context().worker.mode == ray.WORKER_MODE
        return {"accuracy": model.score(X, y), "task": float(is_task)}

    table, options = sparse.csr_array(X), {"cv": 3, "scoring": scoring, "refit": "accuracy"}
    ours, theirs = (
        scores(kind(LogisticRegression(), GRID, **options).fit(table, y)) for kind in BOTH
    )
    assert ours["mean_test_task"].tolist() == [1, 1, 1]
    pd.testing.assert_frame_equal(ours.filter(like="accuracy"), theirs.filter(like="accuracy"))
