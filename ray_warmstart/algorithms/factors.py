"""Weights on the acquisition function that apply to every search: failure, and untried options."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from ray_warmstart.algorithms.optimizer import Acquisition
from ray_warmstart.models.failure import failure_model
from ray_warmstart.models.gp_surrogate import GP
from ray_warmstart.records import TrialLog
from ray_warmstart.roles import read_roles
from ray_warmstart.space.core import Mask, Space
from ray_warmstart.space.parameters import Array, Choice

REQUIRED = 1000.0
"""A log weight that is larger than the range of an acquisition function."""


@dataclass(frozen=True)
class FactorSettings:
    """When an untried option must be tried, and how much a risk of failure counts.

    Attributes:
        caution: The power of the probability of success. At 1, the expected gain would be highest
            if it were well calibrated, but it is too high in regions that have given no result.
        first_risk: Until a trial succeeds, no lower risk is sought, so the limit is found by
            bisection.
        most_risk: A higher one is avoided, however little is left to gain among the safe rows.
        model_trials: Every model of a choice is tried before any is tried more often than this.
        wave_trials: Every option of any choice is, once so many trials for each are running,
        least_wave: and at least so many in all.
    """

    caution: float = 4
    first_risk: float = 0.5
    most_risk: float = 0.7
    model_trials: float = 2
    wave_trials: float = 2
    least_wave: int = 8


FACTORS = FactorSettings()


def no_error(space: Space, sample: Array, log: TrialLog) -> Acquisition | None:
    """An error is first suspected to be a lack of memory. A trial that has reported had enough."""
    is_known = [trial.id not in log.live or bool(trial.reports) for trial in log]
    return _success(space, sample, log, is_known, raised(log), read_roles(space).log_memory)


def no_divergence(space: Space, sample: Array, log: TrialLog) -> Acquisition | None:
    """Divergence is first suspected to come from too high a learning rate."""
    is_known = [not trial.raised and trial.id not in log.live for trial in log]
    return _success(space, sample, log, is_known, diverged(log), read_roles(space).log_step_size)


def diverged(log: TrialLog) -> Mask:
    """The trials that ended, with no error, but with no finite value for one of the metrics."""
    found = np.array([trial.status == "failed" and not trial.raised for trial in log], dtype=bool)
    if log.goal.is_plain:
        return found
    pairs = zip(log, log.statuses(), strict=True)
    is_own = np.array([t.source != "import" and s == "finished" for t, s in pairs], dtype=bool)
    return found | (np.isnan(np.hstack([log.outcomes(), log.excesses()])).any(axis=1) & is_own)


def raised(log: TrialLog) -> Mask:
    return np.array([trial.raised and trial.status == "failed" for trial in log], dtype=bool)


def untried_options(space: Space, models: Collection[int], log: TrialLog) -> Acquisition | None:
    """Requires a row to have one of the options that are due. `models` are columns."""
    tried, due, wave = log.rows(len(space)), {}, len(log.live)
    for column, choice in enumerate(space.parameters):
        is_wave = wave >= max(FACTORS.wave_trials * choice.size, FACTORS.least_wave)
        if isinstance(choice, Choice) and (is_wave or column in models):
            counts = (tried[:, [column]] == choice.codes()).sum(axis=0)
            if not counts.all() and (is_wave or counts.max() >= FACTORS.model_trials):
                due[column] = choice.codes()[counts == 0]

    def weight(rows: Array) -> Array:
        return REQUIRED * np.any([np.isin(rows[:, c], codes) for c, codes in due.items()], axis=0)

    return weight if due else None


def branching(space: Space, sample: Array) -> list[int]:
    """The columns of the top-level choices whose options have parameters of their own."""
    inactive, found = np.isnan(sample), []
    for column, choice in enumerate(space.parameters):
        if isinstance(choice, Choice) and column not in space.conditions and inactive.any():
            used = [
                (~inactive[sample[:, column] == code]).mean(axis=0) for code in {*sample[:, column]}
            ]
            if ((np.min(used, axis=0) == 0) & (np.max(used, axis=0) == 1)).any():
                found.append(column)
    return found


def _success(
    space: Space,
    sample: Array,
    log: TrialLog,
    is_known: list[bool],
    failed: Mask,
    suspect: Acquisition,
) -> Acquisition | None:
    known = np.flatnonzero(is_known)[-GP.max_results :]
    if not (failed[known].any() and FACTORS.caution):
        return None
    risk = failure_model(space, log.rows(len(space))[known], failed[known], sample, suspect)
    least = FACTORS.first_risk if failed[known].all() else 0

    def weight(rows: Array) -> Array:
        risks = np.maximum(risk(rows), least)
        return FACTORS.caution * np.log1p(-risks) - REQUIRED * (risks - FACTORS.most_risk).clip(0)

    return weight
