"""Stock SMAC3: one of its facades, asked and told."""

from __future__ import annotations

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from smac import Scenario
from smac.main.exceptions import ConfigurationSpaceExhaustedException
from smac.multi_objective import ParEGO
from smac.runhistory import StatusType, TrialInfo, TrialValue

from ray_warmstart.algorithms.candidates import Candidates, keys
from ray_warmstart.algorithms.optimizer import UNGUIDED, Guidance, Proposal, proposal
from ray_warmstart.models.curves import history_of
from ray_warmstart.records import LARGEST, History, TrialLog
from ray_warmstart.space.core import Space
from ray_warmstart.space.export import Export
from ray_warmstart.space.parameters import Array

RETRIES = 100


class FacadeOptimizer:
    """Unlike our own optimisers it has state, since a facade can be neither saved nor rewound.

    A new one is told all the results, so it knows what the old one did but draws other numbers.
    Once SMAC gives up on a finite space, which it does early, the rest is tried at random.
    It has its own acquisition function, and ignores any factors. SMAC has no constraints, so an
    infeasible trial is told as a failure.
    """

    def __init__(
        self, space: Space, seed: int, facade: Callable[..., Any], trials: int, objectives: int
    ) -> None:
        self._objectives = [f"loss {position}" for position in range(objectives)]
        self._space, self._seed, self._facade, self._trials = space, seed % 2**31, facade, trials
        self._start()

    def propose(
        self, space: Space, log: TrialLog, rng: np.random.Generator, guidance: Guidance = UNGUIDED
    ) -> Proposal | None:
        history = history_of(space, log, running=False)  # a facade is told of a trial only once
        candidates = Candidates(space, history, rng, guidance.fixed)
        if not log.goal.is_plain:
            history = _outcomes(space, log)
        if (guidance.fixed is None or np.isnan(guidance.fixed).all()) and len(candidates.random()):
            self._tell(history)
            for _ in range(RETRIES):
                try:
                    trial = self._smac.ask()
                except (ConfigurationSpaceExhaustedException, StopIteration):
                    break
                if len(rows := candidates.admit(self._export.row(trial.config)[None])):
                    self._asked[keys(rows)[0]] = trial
                    return Proposal(rows[0], "facade")
        return proposal(candidates.first(), "random")

    def _start(self) -> None:
        self._export = Export(self._space)
        self._asked: dict[bytes, TrialInfo] = {}
        self._told: dict[bytes, Array] = {}
        with tempfile.TemporaryDirectory() as folder:  # it writes files as it is made
            options: dict[str, Any] = {
                "deterministic": True,
                "n_trials": self._trials,
                "seed": self._seed,
            }
            if is_several := len(self._objectives) > 1:
                options["objectives"] = self._objectives
            scenario = Scenario(self._export.space, output_directory=Path(folder), **options)
            # SMAC's default is the objectives' mean, which finds only one part of the front.
            is_stock = is_several and isinstance(self._facade, type)
            parts = {"multi_objective_algorithm": ParEGO(scenario)} if is_stock else {}
            self._smac = self._facade(scenario, logging_level=False, **parts)

    def _tell(self, history: History) -> None:
        """SMAC needs finite costs, so a failure waits for a success and then has the worst one."""
        if not history.successes:
            return
        allowed, losses = self._space.allows(history.rows), history.losses.clip(-LARGEST, LARGEST)
        latest = {key: i for i, key in enumerate(keys(history.rows)) if allowed[i]}
        now = losses[[latest.get(key, -1) for key in self._told]]
        if (np.isnan(now).ravel() != np.isnan([*self._told.values()]).ravel()).any():
            self._start()  # a retry has replaced a failure
        crashed = TrialValue(np.nanmax(losses, axis=0).tolist(), status=StatusType.CRASHED)
        for key, i in latest.items():
            if key not in self._told:
                self._told[key] = loss = losses[i]
                trial = self._asked.pop(key, None) or self._outside(history.rows[i])
                value = crashed if np.isnan(loss).any() else TrialValue(loss.tolist())
                self._smac.tell(trial, value, save=False)

    def _outside(self, row: Array) -> TrialInfo:
        """A trial that SMAC did not ask for. It takes another seed for a call to run it again."""
        configuration = self._export.configuration(row)
        seed = next((trial.seed for trial in self._smac.runhistory), self._seed)
        return TrialInfo(configuration, seed=seed)


def _outcomes(space: Space, log: TrialLog) -> History:
    """The trials that have ended, with a column of losses for each objective."""
    rows, losses = log.rows(len(space)), log.outcomes()
    losses[~log.feasible() | np.isnan(losses).any(axis=1)] = np.nan
    is_over = np.array([trial.id not in log.live for trial in log], dtype=bool)
    return History(rows[is_over], losses[is_over], rows[~is_over])
