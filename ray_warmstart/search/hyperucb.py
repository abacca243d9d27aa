"""The searcher that chooses what HyperUCBScheduler trains."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields
from datetime import timedelta
from typing import Any

from ray_warmstart.algorithms.fidelity.settings import HyperUCBSettings
from ray_warmstart.algorithms.optimizer import Optimizer
from ray_warmstart.checkpoints.plain import fields_of
from ray_warmstart.checks import Names
from ray_warmstart.records import TrialLog
from ray_warmstart.schedulers.hyperucb import HyperUCBScheduler
from ray_warmstart.search.adapter import OptimizerSearch, shared
from ray_warmstart.search.given import Config
from ray_warmstart.space.core import Space
from ray_warmstart.space.user import UserSpace


class HyperUCBSearch(OptimizerSearch):
    """Starts the configurations that the scheduler's bandit scores highest.

    It takes the arguments of `SMACSearch` up to `roles`, after this one:

    Args:
        scheduler: The `HyperUCBScheduler` that the Tuner is given. It supplies the method and
            the bandit's settings, and any objectives and constraints that it has.
    """

    def __init__(
        self,
        scheduler: HyperUCBScheduler,
        space: UserSpace | None = None,
        metric: Names | None = None,
        mode: Names | None = None,
        points_to_evaluate: Sequence[Config] | None = None,
        *,
        seed: int | None = None,
        continue_from: Any = None,
        time_budget_s: float | timedelta | None = None,
        scope: str | None = None,
        outcome_constraints: Sequence[str] | None = None,
        prior: Config | None = None,
        parameter_constraints: Sequence[Callable[[Any], Any]] | None = None,
        roles: Mapping[str, str | None] | None = None,
    ) -> None:
        if not isinstance(scheduler, HyperUCBScheduler):
            raise TypeError(f"The first argument must be a HyperUCBScheduler, not {scheduler!r}.")
        own, theirs = scheduler.objective
        if metric is None or own in (metric, [*metric]):
            metric, mode = own, [*mode] if isinstance(mode, tuple) else mode
            if mode and theirs not in (None, mode):
                raise ValueError(
                    f"The searcher has mode={mode!r}, but its scheduler {theirs!r}. Give only one."
                )
            mode = mode or theirs
        if outcome_constraints is None:
            outcome_constraints = scheduler.outcome_constraints or None
        super().__init__(**shared(locals()), **fields_of(scheduler.settings))

    def _configure(self) -> None:
        names = [field.name for field in fields(HyperUCBSettings)]
        self._settings = HyperUCBSettings(**{k: v for k, v in self._options.items() if k in names})
        self._unit = self._settings.time_attr

    def _must_wait(self, log: TrialLog) -> bool:
        """Paused trials do not count towards the limit, or no bracket larger than it could fill."""
        if self._is_in_tuner and log.live and log.scheduled is None:
            warnings.warn(
                "HyperUCBSearch is running without its scheduler, which therefore stops no trial. "
                "Give it to `TuneConfig(scheduler=...)` too.",
                stacklevel=1,
            )
        if self._settings.is_published and log.live:
            started = log.scheduled or sum(trial.source != "import" for trial in log)
            if self._settings.rungs.opens(started):
                return True
        return self._is_full(log, sum(trial.status == "running" for trial in log.live.values()))

    def _make_optimizer(self, space: Space) -> Optimizer:
        from ray_warmstart.algorithms.fidelity.hyperucb import BanditOptimizer, Preselection

        kind = Preselection if self._settings.is_published else BanditOptimizer
        return kind(self._seed, self._settings)
