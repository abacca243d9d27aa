"""Starting from given points: the winners of earlier runs, and the user's guess at the optimum."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ray_warmstart.algorithms.optimizer import (
    UNGUIDED,
    Acquisition,
    Guidance,
    Optimizer,
    Proposal,
)
from ray_warmstart.algorithms.ranking import ranked_log
from ray_warmstart.models.curves import history_of
from ray_warmstart.records import TrialLog
from ray_warmstart.space.core import Space
from ray_warmstart.space.parameters import Array, is_unordered


@dataclass(frozen=True)
class BeliefSettings:
    """The distribution around a guess, and its weight.

    Attributes:
        deviation: Of an ordered parameter, in units of its range.
        confidence: The probability that a guess among unordered choices is right.
        strength: After n results the density counts to the power of this / n, and at most 1.
        control_every: One trial in so many ignores the guess, so that the results can refute it.
        draws: How many rows are drawn, to find one that is legal.
    """

    deviation: float = 0.2
    confidence: float = 0.7
    strength: float = 10
    control_every: int = 5
    draws: int = 64


BELIEF = BeliefSettings()


@dataclass(frozen=True)
class FirstPoints:
    """Tries some points, and then leaves the search to another optimiser.

    Attributes:
        winners: Rows that won earlier runs. They were measured, so they come before the guess.
        guess: Codes, and NaN for the parameters of which the user said nothing. It is also a factor
            on the later trials.
    """

    then: Optimizer
    winners: Sequence[Array] = ()
    guess: Array | None = None

    def propose(
        self, space: Space, log: TrialLog, rng: np.random.Generator, guidance: Guidance = UNGUIDED
    ) -> Proposal | None:
        points, tried = [(row, "experience") for row in self.winners], log.rows(len(space))
        if self.guess is not None:
            points.append((_legal_part(space, self.guess), "prior"))
        is_start = guidance.fixed is None and all(trial.source != "model" for trial in log)
        for point, source in points if is_start else ():
            if not ((tried == point) | np.isnan(point)).all(axis=1).any():
                found = self.then.propose(space, log, rng, replace(guidance, fixed=point))
                if found is not None:
                    return replace(found, source=source)
        if self.guess is not None:
            guidance = guidance.with_factors(partial(_near_guess, space, self.guess))
        return self.then.propose(space, log, rng, guidance)


def with_guess(optimizer: Optimizer, guess: Array) -> Optimizer:
    first = optimizer if isinstance(optimizer, FirstPoints) else FirstPoints(optimizer)
    return replace(first, guess=guess)


def _legal_part(space: Space, guess: Array) -> Array:
    """As many of the guess's codes as can be active at once."""
    rows = space.complete(np.tile(guess, (BELIEF.draws, 1)), np.random.default_rng(0))
    return np.where(max(rows == guess, key=sum, default=True), guess, np.nan)


def _near_guess(space: Space, guess: Array, log: TrialLog) -> Acquisition | None:
    """The weight decays as in πBO (Hvarfner et al. 2022).

    It is dropped while the best trial lies where the guess is less likely than chance.
    """
    history = history_of(space, log.cached(ranked_log))
    best = history.rows[history.losses == np.fmin.reduce(history.losses, initial=np.inf)]
    is_refuted = len(history.rows) and _log_ratio(space, guess, best).max(initial=-1) < 0
    if is_refuted or (len(log) + 1) % BELIEF.control_every == 0:
        return None
    power = BELIEF.strength / max(history.evidence, BELIEF.strength)
    return lambda rows: power * _log_ratio(space, guess, rows)


def _log_ratio(space: Space, guess: Array, rows: Array) -> Array:
    """The log of the guess's density over the space's own. Inactive parameters add nothing."""
    ratios = np.zeros(len(rows))
    for column in np.flatnonzero(~np.isnan(guess)):
        parameter, codes, code = space.parameters[column], rows[:, column], guess[[column]]
        if is_unordered(parameter):
            own = np.log1p(BELIEF.confidence * (parameter.size * (codes == code) - 1))
        else:
            z = (parameter.to_unit(codes) - parameter.to_unit(code)) / BELIEF.deviation
            own = -z * z / 2 - np.log(BELIEF.deviation * np.sqrt(2 * np.pi))
        ratios += np.where(np.isnan(codes), 0, own)
    return ratios
