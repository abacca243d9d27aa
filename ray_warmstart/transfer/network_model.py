"""The built-in prior for neural networks: a distribution over simple response surfaces.

On one task, each setting costs a quadratic penalty on either side of its optimum, and regret is
the sum of the penalties, levelling off where training fails. Each optimum is linear in the
sizes of the network and the data, and that of the learning rate also in the optimiser and the
batch size. Every coefficient varies between tasks. docs/built-in.md describes the fit.
"""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from ray_warmstart.families.networks.features import Term
from ray_warmstart.space.parameters import Array

PRIORS = Path(__file__).resolve().with_name("networks.json")
TAILS = 5
"""The degrees of freedom of the t-distribution that coefficients are drawn from."""

Coefficients = Mapping[str, np.typing.NDArray[Any]]
"""A value for each task, under names such as "dropout.optimum" and "learning_rate.batch_size".

"dropout.below" and "dropout.above" are the log10 penalties at one unit from the optimum.
"""
ASSUMED = "assumed"
"""Under this name, each task has the position of its optimiser among the assumed ones."""


@dataclass(frozen=True)
class NetworkPrior:
    """One family's.

    Attributes:
        coefficients: The mean and standard deviation of each, between tasks.
        sources: The credit of each source that it was fitted to.
        trials: How many trainings those hold.
    """

    coefficients: Mapping[str, Sequence[float]]
    sources: Sequence[str] = ()
    trials: int = 0

    @property
    def terms(self) -> list[str]:
        return [name.removesuffix(".optimum") for name in self.coefficients if ".optimum" in name]

    def draw(self, count: int, rng: np.random.Generator) -> dict[str, Array]:
        """Possible tasks, in pairs on either side of the mean."""
        half = rng.standard_t(TAILS, (len(self.coefficients), count // 2))
        half *= np.sqrt(1 - 2 / TAILS)
        pairs = zip(self.coefficients.items(), np.hstack([half, -half]), strict=True)
        return {name: mean + deviation * z for (name, (mean, deviation)), z in pairs}


@cache
def shipped_prior(model: str) -> NetworkPrior:
    return NetworkPrior(**json.loads(PRIORS.read_bytes())[model])


def distance(name: str, term: Term, tasks: Coefficients) -> Array:
    """How far a setting lies above its optimum, as rows by keys by tasks. 0 where it is unused."""
    assumed = tasks[ASSUMED] if term.values.shape[2] > 1 else slice(None)
    apart = term.values[..., assumed]
    for predictor, values in term.predictors.items():
        if (slopes := tasks.get(f"{name}.{predictor}")) is not None and np.any(values):
            apart = apart - slopes * (values if isinstance(values, float) else values[..., assumed])
    return np.where(np.isnan(apart), 0, apart)


def penalty(name: str, term: Term, tasks: Coefficients) -> Array:
    """What a setting adds to the loss, as rows by tasks."""
    apart = distance(name, term, tasks)
    curvature = np.where(apart < 0, 10 ** tasks[f"{name}.below"], 10 ** tasks[f"{name}.above"])
    return np.asarray(np.einsum("rkt,rkt,rkt->rt", curvature, apart, apart) / apart.shape[1])
