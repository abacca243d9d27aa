"""What a search tries: the user's distributions, or built-in spaces fitted to model and data."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from ray import tune
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.utils import check_array

from ray_warmstart.checks import is_number
from ray_warmstart.families import SPACES
from ray_warmstart.families.family import rounded
from ray_warmstart.sklearn.distributions import BRANCH, joined, options, read_grids
from ray_warmstart.sklearn.estimators import Model, models_in
from ray_warmstart.sklearn.fitting import Job, Params, Recipe
from ray_warmstart.space.matching.sources import TableShape
from ray_warmstart.space.parameters import Choice, Numeric
from ray_warmstart.space.template import has_slots
from ray_warmstart.space.tune import from_tune

RARE = 0.5
"""A class is rare if it has less than this much of an equal share of the rows."""
CLASS_WEIGHTS = ("class_weight", "class_weights", "auto_class_weights", "scale_pos_weight")
SQUARED_ERROR = (None, "regression", "l2", "mse", "rmse", "reg:squarederror")
"""Objectives whose gradients are in the target's unit."""
SMALL_GAIN = 1e-3
"""Where a split by chance gains less than this, XGBoost's threshold of 1e-6 begins to prune."""


@dataclass(frozen=True)
class Inputs:
    """The data that reaches a model, after the steps and wrappers around it."""

    X: Any
    y: Any

    @classmethod
    def of(cls, estimator: Any, model: Model, job: Job) -> Inputs:
        """The steps are fitted once, up to a stand-in for the model that raises what it gets."""
        if not model.prefix:
            return cls(job.X, job.y)

        class StandIn(DummyClassifier if is_classifier(model.estimator) else DummyRegressor):  # type: ignore[misc]
            def fit(self, X: Any, y: Any, sample_weight: Any = None) -> None:
                raise LookupError(cls(X, y))

        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                clone(estimator).set_params(**{model.prefix[:-2]: StandIn()}).fit(job.X, job.y)
        except Exception as error:  # any other is for the real fits to report
            if error.args and isinstance(error.args[0], cls):
                return error.args[0]
        return cls(job.X, job.y)

    def class_counts(self) -> list[int]:
        """Empty unless there is one target."""
        y = np.squeeze(np.asarray(self.y))
        return np.unique(y, return_counts=True)[1].tolist() if y.ndim == 1 else []

    def has_rare_class(self) -> bool:
        counts = self.class_counts()
        return len(counts) > 1 and bool(min(counts) < RARE * np.mean(counts))

    def target_scale(self) -> float:
        return _positive(lambda: np.std(np.asarray(self.y, dtype=float), axis=0).mean())

    def variance(self) -> float:
        """Of all cells, as in the SVM's `gamma="scale"`, to the nearest power of ten."""

        def measure() -> float:
            X = check_array(self.X, accept_sparse="csr", dtype=float)
            return X.var() if isinstance(X, np.ndarray) else X.multiply(X).mean() - X.mean() ** 2

        return rounded(_positive(measure))


@dataclass(frozen=True)
class Branch:
    """One dict of distributions.

    Attributes:
        grid: The parameters of its candidates, as a Tune space.
        untuned: With a built-in space, the parameters that leave the model as it was given,
        nearest: and the configuration of `grid` that stands for them.
        starts: Parts of configurations that experience would not suggest, but should be tried.
        scales: The sizes of the target, weights and features that `grid` is in units of.
        recipe: How its candidates are fitted, whatever their parameters.
    """

    grid: dict[str, Any]
    models: Sequence[Model]
    untuned: Params | None = None
    nearest: Params = field(default_factory=dict)
    starts: Sequence[Params] = ()
    scales: Mapping[str, float] = field(default_factory=dict)
    recipe: Recipe = field(default_factory=Recipe)


class Plan:
    """The space of a search, and how its configurations become fits.

    Args:
        distributions: The user's, if any.
        points: The candidates to try first.
        thresholds: Whether the scorer may depend on how often a rare class is predicted.

    Attributes:
        points: Those candidates as configurations, and then the branches' own starts.
        untuned: For each built-in space, its model as it was given, and a configuration for that.
    """

    def __init__(
        self, job: Job, distributions: Any, points: Sequence[Params], thresholds: bool
    ) -> None:
        self._job, self._points, self._thresholds = job, points, thresholds
        weights = [v for key, v in job.fit_params.items() if key.endswith("sample_weight")]
        self._weight = _positive(lambda: np.mean(weights[-1])) if weights else 1
        if distributions is None:
            branches = [self._built_in({}, job.estimator, required=True)]
        else:
            branches = [b for grid in read_grids(distributions) for b in self._branches(grid)]
        keys = {key for branch in branches for key in branch.grid}
        self._keys, self._all = keys, branches
        self.models = [model for branch in branches for model in branch.models]
        self.scales = {"weight": self._weight} if weights else {}
        for branch in branches:
            self.scales |= branch.scales
        self.space = joined([branch.grid | self._constants(branch) for branch in branches])
        self._is_nested = BRANCH in self.space and BRANCH not in keys
        self.points = [self._config(self._searched(point)) for point in points]
        self.points += [self._config(start) for branch in branches for start in branch.starts]
        self.untuned = [
            (Recipe(b.untuned), self._config(b.nearest)) for b in branches if b.untuned is not None
        ]

    def recipe(self, config: Params) -> Recipe:
        config = config[BRANCH] if self._is_nested else config
        params = {key: value for key, value in config.items() if key in self._keys}
        recipes = (b.recipe for b in self._all if b.grid.keys() == params.keys())
        return replace(next(recipes, Recipe()), params=params)

    def _config(self, params: Params) -> Params:
        return {BRANCH: params} if self._is_nested else params

    def _constants(self, branch: Branch) -> Params:
        return branch.models[0].constants(self._keys) if len(branch.models) == 1 else {}

    def _searched(self, point: Params) -> Params:
        """An untuned model's parameters, as an earlier search gave them, are a point too."""
        known = (b.nearest for b in self._all if repr(point) == repr(b.untuned))
        return next(known, point)

    def _branches(self, grid: dict[str, Any]) -> Iterator[Branch]:
        """Several options for the model's step, with no parameters, each get their own space."""
        models = [*models_in(self._job.estimator, grid)]
        choices = [key for key in grid if len(options(grid[key])) > 1]
        step = next(
            (k for k in choices if all(m.prefix.startswith(k + "__") for m in models)), None
        )
        is_bare = step is not None and not any(key.startswith(step + "__") for key in grid)
        if step is None or not is_bare or not any(model.kind for model in models):
            yield Branch(grid, models)
            return
        for option in options(grid[step]):
            firsts = {key: _first(key, node) for key, node in grid.items()} | {step: option}
            estimator = clone(self._job.estimator).set_params(**clone(firsts, safe=False))
            yield self._built_in(grid | {step: option}, estimator, required=False)

    def _built_in(self, grid: dict[str, Any], estimator: Any, *, required: bool) -> Branch:
        """The model's space beside the user's `grid`, without what the model's settings fix."""
        model = Model.inside(estimator)
        given = {key: _first(key, node) for key, node in grid.items()}
        if model.kind is None:
            if required:
                raise ValueError(
                    f"There is no built-in search space for {model.name}. "
                    "Give `param_distributions`."
                )
            return Branch(grid, [model], untuned=given, nearest=given)
        inputs = Inputs.of(estimator, model, self._job)
        shape = TableShape(
            "regression" if is_regressor(model.estimator) else "classification",
            columns=getattr(inputs.X, "shape", (0, TableShape.columns))[-1],
            scales=self._scales(model, inputs),
        )
        space, settings = _allowed(model, inputs, shape), model.settings()
        if required and not any(map(_is_range, space.values())):
            raise ValueError(
                f"The {type(model.estimator).__name__} sets {', '.join(settings)}, which leaves "
                "nothing to search. Leave some at their defaults, or give `param_distributions`."
            )
        weights, start = _class_weights(model, inputs) if self._thresholds else ({}, {})
        space |= weights
        untuned, nearest = _untuned(model, shape, space)
        for name, value in nearest.items():
            asked = (point.get(model.prefix + name) for point in self._points)
            space[name] = _stretched(space[name], [value, *filter(is_number, asked)])
        limits = {name: highest for name, highest in model.limits().items() if name in space}
        for name, highest in limits.items():
            space[name] = replace(space[name], high=highest)
            nearest[name] = min(nearest[name], highest)
        never_samples = {"subsample", "colsample_bytree"} <= limits.keys()  # so it cannot be fitted

        def named(params: Params) -> Params:
            return {model.prefix + name: value for name, value in params.items()}

        return Branch(
            grid | named(space),
            [model],
            untuned=None if never_samples else given | named(untuned),
            nearest=given | named(nearest),
            starts=[given | named(start)] if start else [],
            scales=shape.scales,
            recipe=_recipe(model, **shape.scales),
        )

    def _scales(self, model: Model, inputs: Inputs) -> dict[str, float]:
        is_squared = model.settings().get("objective") in SQUARED_ERROR
        target = inputs.target_scale() if is_regressor(model.estimator) and is_squared else 1
        scales = {"target": target, "weight": self._weight}
        return scales | ({"variance": inputs.variance()} if model.kind == "svm" else {})


def _recipe(model: Model, target: float, weight: float, **_: float) -> Recipe:
    if model.kind == "xgboost" and (gain := weight * target**2) < SMALL_GAIN:
        return Recipe(weight_factor=1 / rounded(gain))
    return Recipe(standardises=model.kind == "mlp")


def _allowed(model: Model, inputs: Inputs, shape: TableShape) -> dict[str, Any]:
    """The built-in space, without what the model's settings or the table rule out."""
    assert model.kind is not None
    space = {name: _parameter(name, node) for name, node in SPACES[model.kind].on(shape).items()}
    settings, params = model.settings(), model.estimator.get_params(deep=False)
    if model.kind == "hist_gradient_boosting" and _has_categories(inputs.X, settings):
        del space["max_bins"]  # each category needs a bin
    if model.kind == "svm" and (unit := rounded(shape.scales["target"])) != 1:
        space |= {name: unit * params[name] for name in ("epsilon", "tol")}
    is_open = model.kind in ("lightgbm", "xgboost", "catboost")  # they take any keyword
    fixed = {*settings, *model.ruled_out()}
    return {k: node for k, node in space.items() if k not in fixed and (is_open or k in params)}


def _parameter(name: str, node: Any) -> Any:
    """A range as a `Numeric`. So becomes a list of penalties from 0 up, which Tune cannot span."""
    space = from_tune({name: node})
    if not has_slots(space.template):
        return node
    [parameter] = space.parameters
    if isinstance(parameter, Choice) and parameter.ordered and parameter.values[0] == 0:
        return Numeric(name, 0, parameter.values[-1], quantiles=(0, *parameter.values))
    return parameter if isinstance(parameter, Numeric) else node


def _stretched(node: Any, values: Sequence[Any]) -> Any:
    """A range that also takes these values, though it is searched as before."""
    if not isinstance(node, Numeric) or node.low <= min(values) <= max(values) <= node.high:
        return node
    low, high = min(node.low, *values), max(node.high, *values)
    return replace(node, low=low, high=high, quantiles=node.quantiles or (node.low, node.high))


def _untuned(model: Model, shape: TableShape, space: Params) -> tuple[Params, Params]:
    """The model's own values of the space's parameters, and those in the space's terms.

    XGBoost shows None for its defaults. CatBoost's depend on the table, so they stay unset.
    """
    assert model.kind is not None
    plain = SPACES[model.kind].vocabulary.on(replace(shape, scales={}))
    scaled = SPACES[model.kind].vocabulary.on(shape)
    params, untuned, nearest = model.estimator.get_params(deep=False), {}, {}
    is_filled = model.kind in ("lightgbm", "xgboost") and not model.ruled_out()
    for name, node in space.items():
        value = params.get(name)
        default = plain.defaults.get(name, plain.untuned.get(name)) if value is None else value
        if name in params or is_filled:
            untuned[name] = default if is_filled else value
        if isinstance(node, Numeric) and isinstance(default, str):
            default = scaled.number(name, default) / scaled.scale(name, integer=node.integer)
        if _is_range(node):
            nearest[name] = default
    return untuned, nearest


def _class_weights(model: Model, inputs: Inputs) -> tuple[Params, Params]:
    """The space of weights for a rare class, if the user has set none, and the one to try first."""
    is_set = not {*model.settings()}.isdisjoint([*CLASS_WEIGHTS, "is_unbalance"])
    if is_set or not (is_classifier(model.estimator) and inputs.has_rare_class()):
        return {}, {}
    counts = inputs.class_counts()
    if len(counts) == 2 and model.kind in ("lightgbm", "xgboost", "catboost"):
        name, balanced = "scale_pos_weight", counts[0] / counts[1]
        low, high = sorted([1, balanced * (2 if balanced > 1 else 0.5)])
        return {name: Numeric(name, low, high, log=True)}, {name: balanced}
    if model.kind == "catboost":
        name, values = "auto_class_weights", [None, "SqrtBalanced", "Balanced"]
    elif "class_weight" in model.estimator.get_params(deep=False):
        name, values = "class_weight", [None, "balanced"]
    else:
        return {}, {}
    return {name: tune.choice(values)}, {name: values[-1]}


def _has_categories(X: Any, settings: Params) -> bool:
    if "categorical_features" in settings:
        return settings["categorical_features"] is not None
    dtypes = [*X.dtypes] if hasattr(X, "dtypes") else []
    return any(str(dtype).lower().startswith(("categor", "enum")) for dtype in dtypes)


def _is_range(node: Any) -> bool:
    return isinstance(node, Numeric | Choice | tune.search.sample.Domain)


def _first(key: str, node: Any) -> Any:
    """A value of one of the user's parameters: the first option, or the middle of a range."""
    space = from_tune({key: node})
    unit = [0.5 if isinstance(parameter, Numeric) else 0 for parameter in space.parameters]
    return space.config(space.from_unit(np.array([unit], dtype=float))[0])[key]


def _positive(measure: Callable[[], Any]) -> float:
    """A scale, or 1 if the data has none. Whether it suits the model is for the model to say."""
    try:
        value = float(measure())
    except (TypeError, ValueError):
        return 1
    return value if 0 < value < math.inf else 1
