"""SMAC3 as a Tune searcher."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from typing import Any

from ray_warmstart.algorithms.optimizer import Optimizer
from ray_warmstart.checks import Names, check_count, check_one_of
from ray_warmstart.search.adapter import SURROGATES, OptimizerSearch, shared
from ray_warmstart.search.given import Config
from ray_warmstart.space.core import Space
from ray_warmstart.space.user import UserSpace

SMAC_TRIALS = 100


class SMACSearch(OptimizerSearch):
    """Bayesian optimisation from a cold start.

    Args:
        space: A Tune dict or a `ConfigurationSpace`. By default, the Tuner's `param_space`.
        metric: The reported value to optimise, or a list of up to four. By default, that of
            `TuneConfig`.
        mode: "min" or "max", or a list with one for each metric. By default, that of `TuneConfig`.
        points_to_evaluate: Configurations to try first. The searcher fills in what they omit.
        seed: Given the same seed and results, the suggestions are the same.
        continue_from: An earlier experiment on the same problem or a list of them, in any form that
            `Experience.add` takes. Its results count as known, and are not run again.
        time_budget_s: The seconds that the job has. By default, those of `TuneConfig`. With a
            budget, the search aims at the best result by then. With none, times change nothing.
        scope: Which of a trial's reports counts: "last" or "best". By default the last, or the
            best if the space declares early stopping.
        outcome_constraints: Limits on reported metrics, such as `["latency <= 20"]`.
        prior: Where you believe that the optimum lies, as values for any of the parameters.
        parameter_constraints: Functions of a configuration, which no suggestion makes false.
        roles: What keys mean where their names do not say, such as `{"h1": "learning_rate"}`.
        surrogate: The model of the loss: "gp" or SMAC3's "forest". By default they share the
            trials, by how well each has predicted the results.
        facade: Runs stock SMAC3 instead. It is a facade class, or a function of a `Scenario` and
            keyword options that returns a facade with components of your own.
        n_trials: The budget by which a facade sizes its initial design. By default, the
            `num_samples` of `TuneConfig`, or else SMAC3's 100.
    """

    def __init__(
        self,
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
        surrogate: str | None = None,
        facade: Callable[..., Any] | None = None,
        n_trials: int | None = None,
    ) -> None:
        if facade is None and n_trials is not None:
            raise ValueError("n_trials is for a facade. `num_samples` sets the number of trials.")
        if facade is not None and not callable(facade):
            raise TypeError(f"facade must be a class such as smac.BlackBoxFacade, not {facade!r}.")
        if facade is not None and surrogate is not None:
            raise ValueError("A facade has its own model, so give either surrogate or facade.")
        check_one_of("surrogate", surrogate or "gp", SURROGATES)
        if n_trials is not None:
            n_trials = check_count("n_trials", n_trials, 1)
        if facade is not None and prior is None:
            prior = {}  # stock SMAC has its own
        super().__init__(**shared(locals()), surrogate=surrogate, facade=facade, n_trials=n_trials)

    def set_search_properties(
        self, metric: str | None, mode: str | None, config: dict[str, Any], **spec: Any
    ) -> bool:
        # Tune passes `sys.maxsize` for a search with no limit.
        if self._options["n_trials"] is None and 0 < spec.get("num_samples", 0) < 2**31:
            self._options["n_trials"] = spec["num_samples"]
        return super().set_search_properties(metric, mode, config, **spec)

    def _make_optimizer(self, space: Space) -> Optimizer:
        from ray_warmstart.algorithms.loop import BayesianOptimizer

        if (facade := self._options["facade"]) is None or not len(space):
            return BayesianOptimizer(self._seed, self._options["surrogate"])
        from ray_warmstart.algorithms.facade import FacadeOptimizer

        trials, objectives = self._options["n_trials"] or SMAC_TRIALS, len(self._goal().objectives)
        return FacadeOptimizer(space, self._seed, facade, trials, objectives)
