"""What is known about a kind of model before any run."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from ray import tune
from ray.tune.search.sample import Categorical

from ray_warmstart.families.trees import Trees
from ray_warmstart.space.columns import Columns
from ray_warmstart.space.matching.sources import TableShape, Vocabulary
from ray_warmstart.space.parameters import Array


@dataclass(frozen=True)
class ModelSpace:
    """A model's parameters.

    Attributes:
        space: Makes their Tune space, for a target and weights of about 1.
        vocabulary: Their names and defaults.
    """

    space: Callable[[], dict[str, Any]]
    vocabulary: Vocabulary

    def on(self, table: TableShape) -> dict[str, Any]:
        """The space in a table's units. They are rounded, so that a grown table keeps its space."""
        space = self.space()
        for name, exact in self.vocabulary.on(table).units.items():
            if name in space and (unit := rounded(exact)) != 1:
                space[name] = _times(space[name], unit)
        return space


@dataclass(frozen=True)
class Family(ModelSpace):
    """A model that there are built-in runs of.

    Attributes:
        coordinates: Places configurations, given as a column per parameter, so that those
            about one unit apart behave differently. It must accept values outside `space`.
            Its divisors are Gaussian-process length scales, fitted to the built-in runs.
        trees: For a tree ensemble, the same columns in the terms that all of them share.
        rounds: For a booster, the parameter that counts its rounds.
        default_patience: For a number of rows, the library's own early stopping, if it has any.
        unproven: Parameters whose effect on the loss the runs measured with a bias. Predictions
            take them at their defaults, and favour those.
    """

    coordinates: Callable[[Columns], Array]
    trees: Callable[[Columns], Trees] | None = None
    rounds: str | None = None
    default_patience: Callable[[float], float | None] = lambda rows: None
    unproven: tuple[str, ...] = ()


def penalty(highest: float) -> Categorical:
    """0, 0.001, 0.002, 0.005, 0.01 and so on. A range on a log scale could not hold the 0."""
    steps = (float(f"{digit}e{power}") for power in range(-3, 3) for digit in (1, 2, 5))
    return tune.choice([0.0, *(step for step in steps if step <= highest)])


def in_units(vocabulary: Vocabulary, units: Callable[..., dict[str, float]]) -> Vocabulary:
    """A vocabulary some of whose parameters scale with the table.

    Args:
        units: Gives their units, from the table's scales as keywords: the `target`'s deviation,
            the mean `weight` and, if it was measured, the features' `variance`.
    """

    def for_table(table: TableShape) -> Vocabulary:
        plain, found = vocabulary.on(table), units(**{"target": 1, "weight": 1, **table.scales})
        numbers = found.keys() & plain.defaults.keys() - plain.words.keys()
        defaults = {**plain.defaults, **{k: plain.defaults[k] / found[k] for k in numbers}}
        return replace(plain, defaults=defaults, units=found, for_table=for_table)

    return replace(vocabulary, for_table=for_table)


def boosting_units(split_gain: str) -> Callable[..., dict[str, float]]:
    """Hessians are in the weights' unit, and gradients also in the target's."""
    return lambda target, weight, **_: {
        "min_child_weight": weight,
        "reg_lambda": weight,
        "reg_alpha": weight * target,
        split_gain: weight * target**2,
    }


def rounded(scale: float) -> float:
    """To the nearest power of ten."""
    return float(f"1e{round(np.log10(scale))}")


def log(values: Array | float, shift: float = 0) -> Array:
    return np.log(np.maximum(values + shift, 1e-6))


def shrinkage(rate: Array, rounds: Array, most_rounds: int = 500) -> tuple[Array, Array]:
    """A booster's log total shrinkage, which matters most, and its log step.

    Past `most_rounds`, smaller steps change little, so they count as fewer, larger ones.
    """
    return log(rate * rounds), log(rate * rounds / np.clip(rounds, 1, most_rounds))


def tree_depth(leaves: Array, max_depth: Array) -> Array:
    """The depth of a balanced tree under both limits. A limit that is not positive is none."""
    depth = np.where(leaves > 0, np.log2(np.maximum(leaves, 2)), np.inf)
    return np.minimum(depth, np.where(max_depth > 0, max_depth, 64))


def spellings(**aliases: str) -> dict[str, str]:
    """From each name's space-separated aliases to a lookup of names by alias."""
    return {alias: name for name, others in aliases.items() for alias in others.split()}


def _times(domain: Any, unit: float) -> Any:
    def scaled(value: float) -> float:
        return float(f"{value * unit:.3g}")

    if isinstance(domain, Categorical):
        return tune.choice([*map(scaled, domain.categories)])
    return tune.loguniform(scaled(domain.lower), scaled(domain.upper))
