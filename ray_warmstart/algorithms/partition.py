"""LA-MCTS's tree (Wang, Fonseca and Tian, 2020): learned boundaries between good and poor."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.vq import ClusterError, kmeans2
from sklearn.svm import SVC

from ray_warmstart.models.surrogate import quantiles
from ray_warmstart.space.core import Mask
from ray_warmstart.space.parameters import Array


@dataclass(frozen=True)
class Boundary:
    """A fitted RBF SVM. scikit-learn's `predict` takes many times longer than this product."""

    vectors: Array
    weights: Array
    offset: float
    gamma: float

    def is_good(self, X: Array) -> Mask:
        squares = (X * X).sum(axis=1)[:, None] + (self.vectors**2).sum(axis=1)
        kernel = np.exp(self.gamma * (2 * X @ self.vectors.T - squares))
        return kernel @ self.weights + self.offset > 0


@dataclass(frozen=True)
class Split:
    boundary: Boundary
    good: Node
    poor: Node


@dataclass(frozen=True)
class TreeSettings:
    """`LAMCTSSearch` documents the first four.

    Attributes:
        max_points: A boundary is learnt from an even sample of this many, to bound its cost.
        virtual_losses: A running trial counts as this many of the worst results, so that others
            go elsewhere.
        local_results: A region with so many results has a model of its own.
        recombined: Its search then also starts from so many rows, drawn around the mean
        parents: of its best so many results,
        spreads: with between these multiples of their deviation.
    """

    leaf_size: int = 20
    exploration: float = 0.1
    curvature: float = 0.01
    confinement: float = 3.0
    max_points: int = 200
    max_depth: int = 20
    virtual_losses: int = 5
    local_results: float = 100
    recombined: int = 200
    parents: int = 24
    spreads: tuple[float, float] = (0.2, 1.3)


class Node:
    """A region, from the features and losses of the results in it."""

    def __init__(self, X: Array, losses: Array, settings: TreeSettings, depth: int = 0) -> None:
        self._X, self._losses, self._settings, self._depth = X, losses, settings, depth

    @cached_property
    def split(self) -> Split | None:
        """None for a leaf. Learnt on first use, since a search visits few of the nodes."""
        X, losses = self._X, self._losses
        if len(X) <= self._settings.leaf_size or self._depth == self._settings.max_depth:
            return None
        some = np.linspace(0, len(X) - 1, min(len(X), self._settings.max_points)).astype(int)
        boundary = _boundary(X[some], 1 - quantiles(losses[some]), self._settings.curvature)
        if boundary is None:
            return None
        good = boundary.is_good(X)  # not the cluster, or a result could lie outside its own region
        if good.all() or not good.any():
            return None
        sides = (Node(X[s], losses[s], self._settings, self._depth + 1) for s in (good, ~good))
        return Split(boundary, *sides)


@dataclass(frozen=True)
class Step:
    """One step down the tree, and the positions of the trials that lie beyond it."""

    boundary: Boundary
    good: bool
    members: NDArray[np.intp]


def descend(node: Node, X: Array, losses: Array, settings: TreeSettings) -> Iterator[Step]:
    """From the root to a leaf, always to the child with the higher upper confidence bound.

    Results are ranked anew in each node, or deep differences would be small beside the bonus
    for exploration. The rows of `X` beyond `losses` are running trials.
    """
    members = np.arange(len(X))
    visits = np.where(members < len(losses), 1, settings.virtual_losses)
    while (split := node.split) is not None:
        good = split.boundary.is_good(X[members])
        sides, finished = (members[good], members[~good]), members[members < len(losses)]
        values = np.zeros(len(X))
        values[finished] = 1 - quantiles(losses[finished])
        counts = np.maximum([visits[side].sum() for side in sides], 1)
        means = np.array([values[side].sum() for side in sides]) / counts
        bounds = means + 2 * settings.exploration * np.sqrt(2 * np.log(counts.sum()) / counts)
        side = int(bounds.argmax())
        node, members = (split.good, split.poor)[side], sides[side]
        yield Step(split.boundary, side == 0, members)


def _boundary(X: Array, values: Array, curvature: float) -> Boundary | None:
    """2-means on the features and the value, which weigh the same, and an SVM for the clusters."""
    spread = X.var(axis=0).sum()
    if not (spread and np.ptp(values)):
        return None
    points = np.column_stack([X, (values - values.mean()) / values.std() * np.sqrt(spread)])
    above = values > values.mean()
    centres = np.array([points[~above].mean(axis=0), points[above].mean(axis=0)])
    with suppress(ClusterError):
        centres, labels = kmeans2(points, centres, minit="matrix", missing="raise")
        machine = SVC(
            C=1 / curvature, gamma=curvature / spread, class_weight="balanced", random_state=0
        )
        machine.fit(X, labels == centres[:, -1].argmax())
        weights, offset = machine.dual_coef_[0], machine.intercept_[0]
        return Boundary(machine.support_vectors_, weights, offset, curvature / spread)
    return None
