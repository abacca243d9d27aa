"""The networks of `training/networks.py` in NumPy, so that describing a dataset needs no torch.

Dataset2Vec's first stage, f, sees one feature value and one target value at a time, and is
averaged over the rows. Both values lie in [0, 1], so f is evaluated once on a fixed grid and
interpolated. The average is then a weighted sum, whose cost does not grow with the rows.
"""

from __future__ import annotations

from collections.abc import Mapping
from itertools import count, takewhile
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ray_warmstart.records import LARGEST
from ray_warmstart.space.parameters import Array

if TYPE_CHECKING:
    from ray_warmstart.encoders.sample import Feature, Sample

Weights = Mapping[str, NDArray[Any]]

NARROWEST = 1e-3
FEATURE_KNOTS = np.linspace(0, 1, 17)
TARGET_KNOTS = np.linspace(0, 1, 9)
GRID = np.array([(x, y) for x in FEATURE_KNOTS for y in TARGET_KNOTS])
MOST_LEVELS = 10


def dataset2vec(weights: Weights, histograms: Array) -> Array:
    pairs = _gelu(_linear(weights, "g", histograms @ _stage(weights, "f", GRID)))
    embedding = _stage(weights, "h", pairs.mean(axis=0))
    if "head.0.bias" not in weights:
        return embedding
    scores = _linear(weights, "head.2", _gelu(_linear(weights, "head.0", embedding)))
    return 0.5 + 0.5 * scores.clip(0, 1)


def preferences(weights: Weights, probes: Array) -> Array:
    """The mean of an ensemble, whose members' weights are stacked along a first axis."""

    def layer(name: str, x: Array) -> Array:
        return (weights[f"{name}.weight"] @ x[..., None])[..., 0] + weights[f"{name}.bias"]

    knots = weights["knots"]
    heights = (probes[:, None] - knots[..., :-1]) / np.diff(knots).clip(NARROWEST)
    hidden = _gelu(layer("first", heights.clip(0, 1).reshape(len(knots), -1) - weights["centre"]))
    return (weights["usual"] + layer("last", _gelu(layer("second", hidden)))).mean(axis=0)


def _stage(weights: Weights, name: str, x: Array) -> Array:
    x = skip = _gelu(_linear(weights, f"{name}.first", x))
    layers = (f"{name}.block.{i}" for i in count())
    for layer in takewhile(lambda layer: f"{layer}.bias" in weights, layers):
        x = _gelu(_linear(weights, layer, x))
    return _linear(weights, f"{name}.last", x + skip)


def _linear(weights: Weights, name: str, x: Array) -> Array:
    return x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]


def _gelu(x: Array) -> Array:
    from scipy.special import ndtr

    return x * ndtr(x)


def matrices(sample: Sample) -> tuple[Array, Array]:
    """Features and targets: gaps filled, numbers scaled to [0, 1], and categories one-hot."""
    X = np.hstack([*map(_features, sample.columns)] or [np.zeros((len(sample.y), 1))])
    if len(sample.class_sizes) > 2:
        return X, _one_hot(sample.y)
    return X, _scaled(sample.y)


def histograms(X: Array, Y: Array) -> Array:
    """For each pair of a feature and a target (rows), the weight of each point of `GRID`."""
    targets = _shares(Y, TARGET_KNOTS).transpose(1, 0, 2)
    pairs = [_shares(x, FEATURE_KNOTS).T @ targets for x in X.T]
    return np.reshape(pairs, (-1, len(GRID))) / len(X)


def _shares(values: Array, knots: Array) -> Array:
    """The weights of linear interpolation, along a new last axis."""
    return np.maximum(1 - np.abs(values[..., None] - knots) / knots[1], 0)


def _features(column: Feature) -> Array:
    numbers, known = column.numbers, np.isfinite(column.numbers)
    if not known.any():
        return np.zeros((len(numbers), 1))
    if column.categorical:
        commonest = np.bincount(numbers[known].astype(int)).argmax()
        return _one_hot(np.where(known, numbers, commonest))
    numbers = numbers.clip(-LARGEST, LARGEST)
    return _scaled(np.where(known, numbers, numbers[known].mean()))


def _one_hot(codes: Array) -> Array:
    levels, sizes = np.unique(codes, return_counts=True)
    return (codes[:, None] == levels[np.argsort(-sizes, kind="stable")[:MOST_LEVELS]]).astype(float)


def _scaled(numbers: Array) -> Array:
    return ((numbers - numbers.min()) / (np.ptp(numbers) or 1))[:, None]
