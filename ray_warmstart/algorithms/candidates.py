"""The rows that an optimiser may propose, and maximising an acquisition function over them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from ray_warmstart.algorithms.optimizer import Acquisition
from ray_warmstart.records import History
from ray_warmstart.space.constraints import ConstraintError
from ray_warmstart.space.core import CHAINS, ROUNDS, Counts, Space
from ray_warmstart.space.parameters import Array


@dataclass(frozen=True)
class LocalSearchSettings:
    """How an acquisition function is maximised.

    Attributes:
        random_rows: How many random rows the search starts from.
        max_grid: If few of those are admissible, a space of at most so many rows is enumerated.
        fixed_rounds: The rounds of `Space.repair` for fixed codes, which may well have no row.
        steps: The step size of each round, in the unit cube, unless a surrogate has its own.
        beam: How many of the best rows go on to each round.
        neighbours: How many steps are drawn from each of them.
    """

    random_rows: int = 400
    max_grid: int = 200_000
    fixed_rounds: int = 30
    steps: tuple[float, ...] = (0.2, 0.1, 0.05)
    beam: int = 6
    neighbours: int = 30


LOCAL_SEARCH = LocalSearchSettings()


class Candidates:
    """The admissible rows for one proposal: allowed, untried, and equal to any `fixed` codes.

    The user's `parameter_constraints` may be slow. So `first` and `best` rank rows before they
    test those, and test only as many as they need.

    Raises:
        ConstraintError: From any method that needs random rows, if none can be found although the
            space is not used up.
    """

    def __init__(
        self, space: Space, history: History, rng: np.random.Generator, fixed: Array | None = None
    ) -> None:
        self.space, self.history, self.rng = space, history, rng
        self._fixed = np.full(len(space), np.nan) if fixed is None else fixed

    def admit(self, rows: Array) -> Array:
        """Complete partial rows, and keep the admissible ones."""
        rows = self._untested(rows)
        return rows[self._meeting(rows)]

    def random(self) -> Array:
        """Random admissible rows. There are none only if none is left, or none has `fixed`."""
        rows = self._pool()
        return rows[self._meeting(rows)]

    def first(self, preferred: Array | None = None) -> Array | None:
        """The first admissible row of `preferred`, or else a random one."""
        rows = self.history.rows[:0] if preferred is None else self._untested(preferred)
        if not self._meeting(rows, 1):
            rows = self._pool()
        return next(iter(rows[self._meeting(rows, 1)]), None)

    def best(
        self,
        acquisition: Acquisition,
        starts: Array | None = None,
        steps: tuple[float, ...] = LOCAL_SEARCH.steps,
        among: NDArray[np.intp] | None = None,
    ) -> Array | None:
        """Maximise `acquisition` by local search from `starts`, random rows and the best trials.

        With `among`, only the finished trials at those positions count as the best.
        """
        among = np.arange(len(self.history.rows)) if among is None else among
        order = among[np.argsort(self.history.losses[among], kind="stable")]
        incumbents = self.history.rows[order[: LOCAL_SEARCH.beam]]
        nearby = self._neighbours(incumbents, float(np.median(steps)))
        given = nearby[:0] if starts is None else self._untested(starts)
        if not len(rows := np.vstack([given, nearby, self._pool()])):
            return None
        rows, values = self._top(rows, acquisition(rows))
        for step in steps:
            if len(moved := self._neighbours(rows, step)):
                rows, values = np.vstack([rows, moved]), np.append(values, acquisition(moved))
                rows, values = self._top(rows, values)
        return next(iter(rows), None)

    def best_drawn(self, weight: Acquisition, gain: Acquisition, count: int) -> Array | None:
        """Of `count` rows drawn by their log `weight`, the one with the most weight and gain."""
        if not len(rows := self._pool()):
            return None
        order = np.argsort(-(weights := weight(rows)) - self.rng.gumbel(size=len(rows)))
        drawn = order[self._meeting(rows[order], count)]
        return np.asarray(rows[drawn[(weights[drawn] + gain(rows[drawn])).argmax()]])

    @cached_property
    def _tried(self) -> set[bytes]:
        return set(keys(np.vstack([self.history.rows, self.history.pending])))

    def _untested(self, rows: Array) -> Array:
        """Like `admit`, but for the `parameter_constraints`."""
        rows = self.space.complete(np.where(np.isnan(self._fixed), rows, self._fixed), self.rng)
        rows = rows[~np.isnan(rows[:, ~np.isnan(self._fixed)]).any(axis=1)]
        return rows[[key not in self._tried for key in keys(rows)]]

    def _meeting(self, rows: Array, most: int | None = None) -> list[int]:
        """The positions of the first rows that meet the `parameter_constraints`."""
        if (unmet := self.space.unmet) is None:
            return [*range(len(rows))[:most]]
        return [*islice((i for i, row in enumerate(rows) if not unmet(row)), most)]

    def _top(self, rows: Array, values: Array) -> tuple[Array, Array]:
        order = np.argsort(-values, kind="stable")
        top = order[self._meeting(rows[order], LOCAL_SEARCH.beam)]
        return rows[top], values[top]

    def _neighbours(self, rows: Array, step: float) -> Array:
        copies = rows.repeat(LOCAL_SEARCH.neighbours, 0)
        return self._untested(self.space.mutate(copies, self.rng, step))

    def _pool(self) -> Array:
        """Random `_untested` rows, of which some are admissible if any row is."""
        space, enough = self.space, LOCAL_SEARCH.beam
        rows = self._untested(np.full((LOCAL_SEARCH.random_rows, len(space)), np.nan))
        if len(met := self._meeting(rows, enough)) == enough:
            return rows
        tried = np.vstack([self.history.rows, self.history.pending])
        if (every := space.every_row(self._fixed, LOCAL_SEARCH.max_grid)) is not None:
            rows = self.rng.permutation(self._untested(every))
            rows = rows[self._meeting(rows, enough if space.unmet else LOCAL_SEARCH.random_rows)]
            if len(rows) or not self._violations(tried).all():
                return rows
        else:
            rows = rows[met]
            for found in self._rare(tried):
                if len(rows := np.vstack([rows, self.admit(found)])) >= enough:
                    break
        if not len(rows) and np.isnan(self._fixed).all():
            raise ConstraintError(self._none_found(is_certain=every is not None))
        return rows

    def _rare(self, tried: Array) -> Iterator[Array]:
        """Batches of rows that may be admissible, in a space where few are."""
        rounds = ROUNDS if np.isnan(self._fixed).all() else LOCAL_SEARCH.fixed_rounds
        yield from islice(self.space.repair(self._fixed, self.rng, self._violations), rounds)
        for step in LOCAL_SEARCH.steps[-1] / 4.0 ** np.arange(4):
            yield self._neighbours(tried[-LOCAL_SEARCH.random_rows :], step)

    def _violations(self, rows: Array) -> Counts:
        unmet, counts = self.space.unmet, self.space.violations(rows)
        return counts if unmet is None else counts + np.array([*map(unmet, rows)], dtype=np.intp)

    def _none_found(self, *, is_certain: bool) -> str:
        rules = ["`parameter_constraints`"] * bool(self.space.unmet)
        rules += ["the space's forbidden clauses"] * bool(self.space.forbidden)
        among = "The space has none" if is_certain else f"None of {CHAINS * ROUNDS:,} draws was one"
        return (
            f"Found no untried configuration that satisfies {' and '.join(rules) or 'the space'}. "
            f"{among}. Loosen the constraints, or narrow the ranges to where they hold."
        )


def keys(rows: Array) -> list[bytes]:
    """Equal exactly when the rows are the same configuration."""
    return [row.tobytes() for row in np.where(np.isnan(rows), np.inf, rows)]
