"""What an optimiser is, and the candidate handling that all of them share."""

from __future__ import annotations

from collections.abc import Callable
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from ray_warmstart.records import History
from ray_warmstart.space.core import Space
from ray_warmstart.space.parameters import Array

Acquisition = Callable[[Array], Array]
"""How much each row is worth trying. Higher is better."""

RANDOM_CANDIDATES = 400
GRID_LIMIT = 200_000
FINE_STEPS = (0.2, 0.1, 0.05)
CLIMBERS = 6
STEPS_PER_CLIMBER = 30


class Optimizer(Protocol):
    """A function of the history. It may cache, but keeps no state that changes its answers."""

    def propose(self, candidates: Candidates) -> Array | None:
        """The next row to try, or None if every row has been tried."""


class Opening:
    """Tries past winners first, and then leaves the search to another optimiser."""

    def __init__(self, rows: Array, then: Optimizer) -> None:
        self._rows, self.then = rows, then

    def propose(self, candidates: Candidates) -> Array | None:
        untried = candidates.admit(self._rows)
        candidates.is_advised = bool(len(untried))
        return untried[0] if len(untried) else self.then.propose(candidates)


class Candidates:
    """The rows on offer for one proposal: legal, untried, and in line with any fixed codes.

    Attributes:
        is_advised: Set by an optimiser that leaves this proposal to experience.
        discount: What the gain expected of a row is multiplied by, for the time it would take.
    """

    is_advised = False
    discount: Acquisition | None = None

    def __init__(
        self, space: Space, history: History, rng: np.random.Generator, fixed: Array | None = None
    ) -> None:
        self.space, self.history, self.rng = space, history, rng
        self._fixed = np.full(len(space), np.nan) if fixed is None else fixed
        self._tried = set(keys(np.vstack([history.rows, history.pending])))

    @property
    def is_free(self) -> bool:
        """Whether no code is fixed."""
        return bool(np.isnan(self._fixed).all())

    def discounted(self, gain: Acquisition) -> Acquisition:
        discount = self.discount
        return gain if discount is None else lambda rows: gain(rows) * discount(rows)

    def admit(self, rows: Array) -> Array:
        """Complete partial rows, and keep those that are on offer."""
        rows = self.space.complete(np.where(np.isnan(self._fixed), rows, self._fixed), self.rng)
        given = ~np.isnan(self._fixed)
        rows = rows[~np.isnan(rows[:, given]).any(axis=1)]
        return rows[[key not in self._tried for key in keys(rows)]]

    def random(self) -> Array:
        """Random rows. There are none only if nothing is left on offer."""
        rows = self.admit(np.full((RANDOM_CANDIDATES, len(self.space)), np.nan))
        if len(rows):
            return rows
        rest = self.admit(self.space.grid(GRID_LIMIT, self.rng))
        return self.rng.permutation(rest)[:RANDOM_CANDIDATES]

    def first(self, preferred: Array) -> Array | None:
        """The first of `preferred` that is on offer, or else any row that is."""
        rows = self.admit(preferred)
        return next(iter(rows if len(rows) else self.random()), None)

    def best(
        self,
        acquisition: Acquisition,
        starts: Array,
        scales: tuple[float, ...] = FINE_STEPS,
        among: NDArray[np.intp] | None = None,
    ) -> Array | None:
        """Climb `acquisition` from `starts`, random rows and the best trials' surroundings.

        There is one round for each of `scales`, the size of its steps in the unit cube.
        With `among`, only the finished trials at those positions can count as the best.
        """
        among = np.arange(len(self.history.rows)) if among is None else among
        order = among[np.argsort(self.history.losses[among], kind="stable")]
        leaders = self.history.rows[order[:CLIMBERS]]
        nearby = self._around(leaders, float(np.median(scales)))
        rows = np.vstack([self.admit(starts), nearby, self.random()])
        if not len(rows):
            return None
        values = acquisition(rows)
        for scale in scales:
            top = np.argsort(-values, kind="stable")[:CLIMBERS]
            rows, values, steps = rows[top], values[top], self._around(rows[top], scale)
            if len(steps):
                rows, values = np.vstack([rows, steps]), np.append(values, acquisition(steps))
        return np.asarray(rows[values.argmax()])

    def _around(self, rows: Array, scale: float) -> Array:
        return self.admit(self.space.mutate(rows.repeat(STEPS_PER_CLIMBER, 0), self.rng, scale))


def keys(rows: Array) -> list[bytes]:
    """Equal exactly when the rows are the same configuration."""
    return [row.tobytes() for row in np.where(np.isnan(rows), np.inf, rows)]
