"""What an optimiser is, and how one steers another."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Protocol

import numpy as np

from ray_warmstart.records import TrialLog
from ray_warmstart.space.core import Space
from ray_warmstart.space.parameters import Array

if TYPE_CHECKING:
    from ray_warmstart.algorithms.deadline import Deadline

Acquisition = Callable[[Array], Array]
"""For each row, how much it is worth trying, on a log scale. Higher is better."""

Factor = Callable[[TrialLog], Acquisition | None]
"""Given the trials so far, a log weight for each row, which is added to the acquisition function.
Time, the risk of failure and the user's guess are such weights. None means no effect."""


@dataclass(frozen=True)
class Proposal:
    """A row to try next. `source` and `expected` go into the `Trial`."""

    row: Array
    source: str
    expected: float = math.nan


@dataclass(frozen=True)
class Guidance:
    """What a caller, or an optimiser that wraps another, asks of a proposal.

    Attributes:
        fixed: The codes that it must have, with NaN where it is free.
        factors: Weights on the acquisition function.
        deadline: One more such weight, if the job has a time budget.
        trials_left: How many more the job may start, this one included.
    """

    fixed: Array | None = None
    factors: tuple[Factor, ...] = ()
    deadline: Deadline | None = None
    trials_left: float = math.inf

    def with_factors(self, *factors: Factor) -> Guidance:
        return replace(self, factors=(*self.factors, *factors))

    def weights(self, log: TrialLog) -> list[Acquisition]:
        """The log weights of the factors that have any effect."""
        found = (factor(log) for factor in (*self.factors, self.deadline) if factor is not None)
        return [weight for weight in found if weight is not None]


UNGUIDED = Guidance()


class Optimizer(Protocol):
    """A function of the trials. It may cache, but keeps no state that changes its answers."""

    def propose(
        self, space: Space, log: TrialLog, rng: np.random.Generator, guidance: Guidance = UNGUIDED
    ) -> Proposal | None:
        """A row, or None if all have been tried. It leaves the log as it is.

        The row is untried, unless its source is "repeat".
        """


def proposal(row: Array | None, source: str) -> Proposal | None:
    return None if row is None else Proposal(row, source)
