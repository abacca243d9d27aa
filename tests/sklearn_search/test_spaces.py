"""What `WarmStartSearchCV` makes of an estimator and its distributions."""

import numpy as np
import optuna.distributions as od
import pandas as pd
import pytest
from catboost import CatBoostClassifier
from hypothesis import given, settings
from hypothesis import strategies as st
from lightgbm import LGBMClassifier
from ray import tune
from scipy import stats
from sklearn.base import BaseEstimator
from sklearn.compose import TransformedTargetRegressor
from sklearn.datasets import make_classification
from sklearn.ensemble import (
    ExtraTreesClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import ElasticNet, LogisticRegression, Ridge
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR
from xgboost import XGBClassifier

from ray_warmstart import Experience, Task, WarmStartSearchCV, search_space

X, y = make_classification(90, 5, random_state=0)


class Anything(BaseEstimator):
    def __init__(self, value=None):
        self.value = value

    def fit(self, X, y=None):
        return self

    def score(self, X, y=None):
        return hash(repr(self.value)) % 1000


def tried(values, n_iter=4):
    search = WarmStartSearchCV(Anything(), {"value": values}, n_iter=n_iter, cv=2, random_state=0)
    return [params["value"] for params in search.fit(X).cv_results_["params"]]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("estimator", "model", "prefix", "left_out"),
    [
        (LGBMClassifier(n_estimators=5, verbose=-1), "lightgbm", "", "n_estimators"),
        (XGBClassifier(n_estimators=5, tree_method="exact"), "xgboost", "", "n_estimators max_bin"),
        (
            CatBoostClassifier(n_estimators=2, verbose=0, allow_writing_files=False),
            "catboost",
            "",
            "iterations",
        ),
        (
            TransformedTargetRegressor(HistGradientBoostingRegressor(max_iter=3)),
            "hist_gradient_boosting",
            "regressor__",
            "max_iter",
        ),
        (
            RandomForestClassifier(3, bootstrap=False, random_state=0),
            "random_forest",
            "",
            "n_estimators max_samples",
        ),
        (make_pipeline(StandardScaler(), SVC(kernel="linear")), "svm", "svc__", "gamma"),
        (MLPClassifier(max_iter=2, batch_size=8, random_state=0), "mlp", "", "max_iter batch_size"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_known_model_brings_its_space_without_what_the_user_set(
    estimator, model, prefix, left_out, tmp_path
):
    search = WarmStartSearchCV(estimator, n_iter=2, cv=2, error_score="raise", experience=tmp_path)
    names = {prefix + name for name in search_space(model) if name not in left_out.split()}
    assert search.fit(X, y).cv_results_["params"][1].keys() == names
    untuned = [search.cv_results_[f"split{fold}_test_score"][0] for fold in range(2)]
    assert untuned == [*cross_val_score(estimator, X, y, cv=2)]
    [run] = Experience(tmp_path).runs()
    assert (run.model, run.origins) == (model, ("user", "experience"))
    assert run.descriptions


def test_the_first_candidate_is_the_one_that_experience_suggests_for_the_table():
    frame = pd.DataFrame(X).add_prefix("x")
    pipeline = make_pipeline(StandardScaler(), SVC())
    space = {f"svc__{name}": domain for name, domain in search_space("svm").items()}
    search = WarmStartSearchCV(pipeline, space, n_iter=1, cv=2, random_state=0).fit(frame, y)
    task = Task.from_data(frame, y, model="svm")
    [config] = Experience.builtin().suggest(task, search_space("svm"), 1, metric="accuracy")
    assert search.best_params_ == {f"svc__{name}": value for name, value in config.items()}
    assert [*search.feature_names_in_] == [*frame]


def test_documents_are_searched_without_a_description():
    documents = [f"word{label} other{i % 7}" for i, label in enumerate(y)]
    search = WarmStartSearchCV(make_pipeline(CountVectorizer(), SVC()), n_iter=3, cv=2)
    assert search.fit(documents, y).best_score_ == 1


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("estimator", "grid", "count"),
    [
        (make_pipeline(StandardScaler(), SVC()), {"standardscaler__with_std": [True, False]}, 2),
        (LogisticRegression(), {}, 1),
    ],
)
def test_a_space_may_leave_the_model_alone(estimator, grid, count):
    assert len(WarmStartSearchCV(estimator, grid, cv=2).fit(X, y).cv_results_["params"]) == count


def test_a_list_of_dicts_can_swap_the_model():
    grids = [
        {"clf": [SVC()], "clf__gamma": [0.1, 1.0]},
        {"clf": [LogisticRegression()], "clf__C": [0.1, 1.0], "scale": ["passthrough"]},
    ]
    pipeline = Pipeline([("scale", StandardScaler()), ("clf", SVC())])
    search = WarmStartSearchCV(pipeline, grids, cv=2, error_score="raise").fit(X, y)
    keys = sorted(sorted(params) for params in search.cv_results_["params"])
    assert keys == sorted([*map(sorted, grids)] * 2)
    assert not hasattr(grids[0]["clf"][0], "support_")


def test_every_listed_model_is_tried_before_any_is_tried_a_third_time():
    grids = [
        {"clf": [SVC()], "clf__C": stats.loguniform(0.1, 10)},
        {"clf": [LogisticRegression()], "clf__C": stats.loguniform(0.1, 10)},
        {"clf": [KNeighborsClassifier()], "clf__n_neighbors": range(1, 20)},
        {"clf": [RandomForestClassifier(2)], "clf__max_depth": range(1, 20)},
    ]
    search = WarmStartSearchCV(Pipeline([("clf", SVC())]), grids, n_iter=7, cv=2, random_state=0)
    assert len({type(params["clf"]) for params in search.fit(X, y).cv_results_["params"]}) == 4


@pytest.mark.parametrize(
    ("model", "estimator"),
    [
        ("extra_trees", ExtraTreesClassifier(3, random_state=0)),
        ("logistic_regression", LogisticRegression()),
        ("ridge", Ridge()),
        ("elastic_net", ElasticNet()),
    ],
)
@pytest.mark.filterwarnings("error::UserWarning", "ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_model_with_no_runs_has_a_space_too(model, estimator):
    search = WarmStartSearchCV(estimator, n_iter=2, cv=2, random_state=0).fit(X, y)
    assert search.best_params_.keys() == search_space(model).keys() - {"n_estimators"}
    assert search.cv_results_["mean_test_score"][0] == cross_val_score(estimator, X, y, cv=2).mean()


def test_each_of_a_list_of_estimators_is_tuned_in_its_own_space():
    models = [Ridge(), SVR(), RandomForestRegressor(3), KNeighborsRegressor()]
    pipeline = Pipeline([("scale", StandardScaler()), ("model", Ridge())])
    search = WarmStartSearchCV(pipeline, {"model": models}, n_iter=7, cv=2, error_score="raise")
    tried = search.fit(X, y).cv_results_["params"]
    assert [params["model"] for params in tried[:4]] == models
    own = {Ridge: "alpha", SVR: "gamma", RandomForestRegressor: "max_samples"}
    assert all(f"model__{own[type(params['model'])]}" in params for params in tried[4:])
    assert "experience" in {trial.source for trial in search.searcher_.study.log}


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (stats.randint(2, 5), [2, 3, 4]),
        (stats.binom(2, 0.5), [0, 1, 2]),
        (range(2, 5), [2, 3, 4]),
        (range(2, 9, 3), [2, 5, 8]),
        (np.array([1.0, 2.5]), [1.0, 2.5]),
        (tune.randint(2, 5), [2, 3, 4]),
        (od.IntDistribution(2, 4), [2, 3, 4]),
        (od.IntDistribution(1, 7, step=3), [1, 4, 7]),
        (od.FloatDistribution(0.1, 0.3, step=0.1), [0.1, 0.2, 0.3]),
        (od.CategoricalDistribution(["a", None]), ["a", None]),
        ([(8,), (8, 8), {0: 1, 1: 5}], [(8,), (8, 8), {0: 1, 1: 5}]),
        ("one", ["one"]),
        (pd.Series([0.5, 2.0], index=[7, 3]), [0.5, 2.0]),
        ({"a": 1, "b": 2}.values(), [1, 2]),
        (stats.rv_discrete(values=([0.1, 0.5, 2], [0.3, 0.3, 0.4])), [0.1, 0.5, 2.0]),
        ((2, 4, "uniform"), [2, 3, 4]),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_finite_distribution_gives_each_value_once_with_its_type(values, expected):
    assert sorted(map(repr, tried(values))) == sorted(map(repr, expected))


def test_a_range_with_a_scale_is_no_list():
    values = tried((1e-3, 10, "log-uniform"), 8)
    assert 1e-3 <= min(values) < 0.1 < max(values) <= 10


def test_the_ends_of_a_uniform_distribution_are_not_tried():
    """The best value is the lowest, and C=0 is an error."""
    options = {"scoring": lambda model, *_: -model.C, "error_score": "raise", "random_state": 0}
    search = WarmStartSearchCV(SVC(), {"C": stats.uniform(0, 4)}, n_iter=12, cv=2, **options)
    assert 0 < search.fit(X, y).best_params_["C"] < 0.01


@settings(max_examples=10)
@given(
    st.sampled_from([stats.uniform, stats.expon, stats.norm, stats.halfnorm]),
    st.floats(-5, 5),
    st.floats(0.01, 100),
)
def test_a_continuous_distribution_is_covered_within_its_support(kind, location, scale):
    distribution = kind(location, scale)
    values = np.array(tried(distribution))
    low, high = distribution.support()
    assert ((low <= values) & (values <= high)).all()
    assert np.ptp(distribution.cdf(values)) > 0.3
