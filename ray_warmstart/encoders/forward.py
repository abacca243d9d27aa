"""The networks of `networks.py` in NumPy, so that describing a dataset needs no torch."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import count, takewhile
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from ray_warmstart.encoders.pairs import GRID
from ray_warmstart.space.parameters import Array

Weights = Mapping[str, NDArray[Any]]

NARROWEST = 1e-3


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
    return x * ndtr(x)
