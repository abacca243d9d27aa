"""A log's trials as the arrays that models are fitted to."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ray_warmstart.space.parameters import Array

REFIT_GROWTH = 1.15
"""Slow fits are repeated when the number of results has grown by this factor."""


@dataclass(frozen=True)
class History:
    """Observations and pending points. `models.curves.history_of` makes one from a `TrialLog`.

    Attributes:
        rows: The trials that have a loss, in the order they began.
        losses: To be minimised, and NaN for a failure.
        pending: The rows of the trials that have not ended, or that ended with no loss.
        estimated: Whether some losses are projected from partial training, and so keep changing.
        snapshot: If so, the rows and losses at the time of the last slow fit.
        noise: If so, the share of the variance of final losses that is still unknown for each row.
    """

    rows: Array
    losses: Array
    pending: Array
    estimated: bool = False
    snapshot: tuple[Array, Array] | None = None
    noise: Array | None = None

    def for_slow_fits(self) -> tuple[Array, Array]:
        """Rows and losses that change only when the results have grown by `REFIT_GROWTH`."""
        count = 0
        while (more := max(count + 1, int(count * REFIT_GROWTH))) <= len(self.rows):
            count = more
        return self.snapshot or (self.rows[:count], self.losses[:count])

    def __len__(self) -> int:
        return len(self.rows) + len(self.pending)

    @property
    def unreported(self) -> Array:
        """The pending rows that have no predicted loss yet."""
        known = {row.tobytes() for row in self.rows[self.unknown > 0]}
        return self.pending[[row.tobytes() not in known for row in self.pending]]

    @property
    def unknown(self) -> Array:
        """`noise`, which is 0 if no loss is projected."""
        return np.zeros(len(self.rows)) if self.noise is None else self.noise

    @property
    def evidence(self) -> float:
        """How many whole results the rows are worth."""
        return float((1 - self.unknown).sum())

    @property
    def successes(self) -> int:
        return int(np.isfinite(self.losses).sum())
