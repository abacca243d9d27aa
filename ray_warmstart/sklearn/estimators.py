"""Recognising the model inside an estimator, and reading its settings."""

from __future__ import annotations

import inspect
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sklearn.pipeline import Pipeline

from ray_warmstart.families import CHOICES, CLASSIFIERS, FAMILIES, vocabulary
from ray_warmstart.sklearn.distributions import options
from ray_warmstart.sklearn.fitting import PATIENCE

CLASSES = {
    "lightgbm.LGBMModel": "lightgbm",
    "xgboost.XGBRFClassifier": None,  # forests, although they derive from the booster
    "xgboost.XGBRFRegressor": None,
    "xgboost.XGBModel": "xgboost",
    "catboost.CatBoost": "catboost",
    "sklearn.BaseHistGradientBoosting": "hist_gradient_boosting",
    "sklearn.RandomForestClassifier": "random_forest",
    "sklearn.RandomForestRegressor": "random_forest",
    "sklearn.ExtraTreesClassifier": "extra_trees",
    "sklearn.ExtraTreesRegressor": "extra_trees",
    "sklearn.LogisticRegressionCV": None,  # it chooses its own C
    "sklearn.LogisticRegression": "logistic_regression",
    "sklearn.Ridge": "ridge",
    "sklearn.RidgeClassifier": "ridge",
    "sklearn.ElasticNet": "elastic_net",
    "sklearn.SVC": "svm",
    "sklearn.SVR": "svm",
    "sklearn.BaseMultilayerPerceptron": "mlp",
}
"""Models by package and class. Names, so that no library is imported to look for its class."""
RULED_OUT: Mapping[str, Sequence[tuple[str, tuple[Any, ...], str]]] = {
    "lightgbm": [
        ("boosting_type", ("goss",), "subsample subsample_freq"),
        ("data_sample_strategy", ("goss",), "subsample subsample_freq"),
    ],
    "xgboost": [
        ("tree_method", ("exact",), "max_bin"),
        ("booster", ("gblinear",), "max_depth min_child_weight subsample colsample_bytree"),
        ("booster", ("gblinear",), "gamma max_bin"),
    ],
    "catboost": [("task_type", ("GPU",), "rsm")],
    "random_forest": [("bootstrap", (False,), "max_samples")],
    "svm": [("kernel", ("linear", "precomputed"), "gamma")],
    "mlp": [("solver", ("lbfgs",), "learning_rate_init batch_size")],
}
"""A setting, some of its values, and the parameters that the library then ignores or refuses."""
THREADS = {
    "lightgbm": "n_jobs",
    "xgboost": "n_jobs",
    "catboost": "thread_count",
    "random_forest": "n_jobs",
    "extra_trees": "n_jobs",
}
DEVICES = ("device", "device_type", "task_type", "tree_method")


@dataclass(frozen=True)
class Model:
    """The innermost estimator: a pipeline's last step, or what a meta-estimator wraps.

    Attributes:
        prefix: What the names of its parameters begin with, such as "clf__".
    """

    estimator: Any
    prefix: str = ""

    @classmethod
    def inside(cls, estimator: Any, prefix: str = "") -> Model:
        inner = _inner(estimator)
        return cls(estimator, prefix) if inner is None else cls.inside(inner[1], prefix + inner[0])

    @property
    def kind(self) -> str | None:
        """Its name for `search_space`, if it has a built-in space."""
        names = (f"{c.__module__.split('.')[0]}.{c.__name__}" for c in type(self.estimator).__mro__)
        return next((CLASSES[name] for name in names if name in CLASSES), None)

    @property
    def name(self) -> str:
        """What its runs are stored under."""
        return self.kind if self.kind in FAMILIES else type(self.estimator).__name__

    def settings(self) -> dict[str, Any]:
        """The parameters that the user has set, under their standard names."""
        words, defaults = vocabulary(self.kind or ""), _defaults(type(self.estimator))
        return {
            words.name(key): value
            for key, value in self._params().items()
            if repr(value) != repr(defaults.get(key))
        }

    def ruled_out(self) -> set[str]:
        """The parameters that the library ignores or refuses with the user's settings."""
        settings, rules = self.settings(), RULED_OUT.get(self.kind or "", ())
        unused = (names for key, values, names in rules if settings.get(key) in values)
        return {name for names in unused for name in names.split()}

    def limits(self) -> dict[str, float]:
        """The highest values that the library then accepts, where the built-in ranges go beyond."""
        limits: dict[str, float] = {}
        if self.uses_gpu() and self.kind != "xgboost":
            limits |= {"max_bin": 255, "border_count": 255}
        if self.settings().get("boosting_type") in ("rf", "random_forest"):  # it must sample
            limits |= {"subsample": 0.95, "colsample_bytree": 0.95}
        return limits

    def constants(self, keys: Collection[str]) -> dict[str, Any]:
        """The settings that are not among the searched `keys`. Experience must allow for them."""
        if self.kind not in FAMILIES:
            return {}
        words, rounds = vocabulary(self.kind), FAMILIES[self.kind].rounds
        searched = {
            words.name(k.removeprefix(self.prefix)) for k in keys if k.startswith(self.prefix)
        }
        # A space with no rounds would mean that they are unknown.
        settings = {rounds: words.library_default(rounds)} if rounds else {}
        settings |= {k: v for k, v in self.settings().items() if words.knows(k) or k in PATIENCE}
        return {self.prefix + k: v for k, v in settings.items() if k not in searched}

    def threads(self) -> dict[str, Any]:
        """Its parameter for the number of threads, if it has one, with the present value."""
        key = THREADS.get(self.kind or "")
        return {self.prefix + key: self._params().get(key)} if key else {}

    def uses_gpu(self) -> bool:
        devices = (str(self._params().get(key)).lower() for key in DEVICES)
        return any(device.startswith(("gpu", "cuda")) for device in devices)

    def _params(self) -> dict[str, Any]:
        """A pipeline may end in "passthrough"."""
        return self.estimator.get_params(deep=False) if hasattr(self.estimator, "fit") else {}


def models_in(estimator: Any, grid: Mapping[str, Any], prefix: str = "") -> Iterator[Model]:
    """Those that a grid's candidates can have, since it may replace a step with other ones."""
    if (inner := _inner(estimator)) is None:
        yield Model(estimator, prefix)
        return
    prefix += inner[0]
    for step in options(grid.get(prefix.removesuffix("__"), inner[1])):
        yield from models_in(step, grid, prefix)


def name_of(models: Sequence[Model], kind: str | None) -> str:
    """The model's name in a task that chooses among these."""
    names = sorted({model.name for model in models})
    choices = [name for name, of_kind in CHOICES.items() if of_kind == kind]
    is_known = len(names) > 1 and choices and not {*names}.isdisjoint(CLASSIFIERS)
    return choices[0] if is_known else " or ".join(names)


def _inner(estimator: Any) -> tuple[str, Any] | None:
    """The start of the inner estimator's parameter names, and that estimator."""
    if isinstance(estimator, Pipeline):
        name, step = estimator.steps[-1]
        return f"{name}__", step
    for name in ("estimator", "regressor"):
        # An ensemble of many copies, as in bagging, needs other settings than one of them does.
        if hasattr(getattr(estimator, name, None), "fit") and not hasattr(
            estimator, "n_estimators"
        ):
            return f"{name}__", getattr(estimator, name)
    return None


def _defaults(kind: type) -> dict[str, Any]:
    """Of every constructor, since a subclass may pass its keywords on."""
    signatures = [
        inspect.signature(vars(c)["__init__"]) for c in kind.__mro__ if "__init__" in vars(c)
    ]
    return {p.name: p.default for s in reversed(signatures) for p in s.parameters.values()}
