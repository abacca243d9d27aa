"""Training scikit-learn's forests, boosters, support vector machines and perceptrons."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax
from sklearn import ensemble, neural_network, svm
from sklearn.compose import ColumnTransformer
from sklearn.exceptions import ConvergenceWarning
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from ray_warmstart.builder.tables import Table
from ray_warmstart.builder.trainers import Config, Rows, Trainer
from ray_warmstart.builder.trainers.boosting import Booster
from ray_warmstart.space.parameters import Array

MOST_LEVELS = 12
MOST_SOLVER_STEPS = 100_000
"""An SVM that overfits with a huge C would otherwise take half a minute on 3,000 rows."""


class _Estimators(Trainer):
    """Trains one of a classifier and a regressor."""

    classifier: ClassVar[Any]
    regressor: ClassVar[Any]

    def __init__(self, table: Table) -> None:
        super().__init__(table)
        self._y = table.y
        self._settings: dict[str, Any] = {"random_state": 0}

    def fit(self, config: Config, rows: Rows) -> Any:
        estimator = self.classifier if self.table.classes else self.regressor
        X = self._X[rows]
        X[:, np.isnan(X).all(axis=0)] = 0  # histogram boosting fails on a column of gaps
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            return estimator(**self._settings, **config).fit(X, self._y[rows])

    def predict(self, model: Any, rows: Rows) -> Array:
        if not self.table.classes:
            return model.predict(self._X[rows])
        return self._for_every_class(model, model.predict_proba(self._X[rows]))

    def _for_every_class(self, model: Any, probabilities: Array) -> Array:
        """A rare class may be missing from the training rows."""
        whole = np.zeros((len(probabilities), self.table.classes))
        whole[:, model.classes_.astype(int)] = probabilities
        return whole


class _Standardised(_Estimators):
    """Sees filled gaps, standardised numbers and targets, and one-hot categories."""

    def __init__(self, table: Table) -> None:
        super().__init__(table)
        numbers = make_pipeline(SimpleImputer(keep_empty_features=True), StandardScaler())
        categories = OneHotEncoder(max_categories=MOST_LEVELS, sparse_output=False)
        self._X = ColumnTransformer(
            [("categories", categories, table.categorical)], remainder=numbers
        ).fit_transform(self._X)
        if not table.classes:
            self._y = (table.y - table.y.mean()) / table.y.std()

    def predict(self, model: Any, rows: Rows) -> Array:
        predicted, y = super().predict(model, rows), self.table.y
        return predicted if self.table.classes else predicted * y.std() + y.mean()


class ForestTrainer(_Estimators):
    classifier, regressor = ensemble.RandomForestClassifier, ensemble.RandomForestRegressor


class BoostingTrainer(_Estimators, Booster):
    classifier = ensemble.HistGradientBoostingClassifier
    regressor = ensemble.HistGradientBoostingRegressor
    rounds = "max_iter"

    def __init__(self, table: Table) -> None:
        super().__init__(table)
        self._settings["early_stopping"] = False  # as "auto" decides up to 10,000 rows

    def staged(self, model: Any, rows: Rows, stages: Sequence[int]) -> Iterator[Array]:
        staged = model.staged_predict_proba if self.table.classes else model.staged_predict
        for rounds, predicted in enumerate(staged(self._X[rows]), start=1):
            if rounds in stages:
                yield self._for_every_class(model, predicted) if self.table.classes else predicted


class MLPTrainer(_Standardised):
    classifier, regressor = neural_network.MLPClassifier, neural_network.MLPRegressor

    def fit(self, config: Config, rows: Rows) -> Any:
        batch = min(config.get("batch_size", 200), len(rows))
        return super().fit({**config, "batch_size": batch}, rows)


class SVMTrainer(_Standardised):
    classifier, regressor = svm.SVC, svm.SVR

    def __init__(self, table: Table) -> None:
        super().__init__(table)
        self._settings = {"max_iter": MOST_SOLVER_STEPS}

    def predict(self, model: Any, rows: Rows) -> Array:
        """Each half of the rows is calibrated on the other, which spares five more fits."""
        if not self.table.classes:
            return super().predict(model, rows)
        margins = model.decision_function(self._X[rows])
        margins = np.column_stack([-margins, margins]) if margins.ndim == 1 else margins
        member = self._y[rows, None] == model.classes_
        half = self.table.take(rows).parts(2) == 0
        probabilities = np.empty_like(margins)
        for part in (half, ~half):
            probabilities[part] = _calibrated(margins[~part], member[~part], margins[part])
        return self._for_every_class(model, probabilities)


def _calibrated(margins: Array, member: Array, new: Array) -> Array:
    """Platt's scaling of `new`, with one slope for all classes and an offset for each."""
    targets = (member + 1 / len(member)) / (1 + member.shape[1] / len(member))

    def loss(weights: Array) -> tuple[float, Array]:
        logs = log_softmax(weights[0] * margins + weights[1:], axis=1)
        slopes = np.exp(logs) * targets.sum(axis=1, keepdims=True) - targets
        return -(targets * logs).sum(), np.append((slopes * margins).sum(), slopes.sum(axis=0))

    start = np.append(1, np.zeros(member.shape[1]))
    weights = minimize(loss, start, jac=True, method="L-BFGS-B", tol=1e-5).x
    return softmax(weights[0] * new + weights[1:], axis=1)
