"""The searcher that starts from experience."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import pandas as pd

from ray_warmstart.algorithms.optimizer import Optimizer
from ray_warmstart.encoders.encoder import Encoder
from ray_warmstart.experience.recorder import Recorder
from ray_warmstart.experience.results import STEPS, Outcome
from ray_warmstart.experience.store import Experience
from ray_warmstart.experience.task import Task, check_task
from ray_warmstart.experience.transfer.options import Options, warn_if_unknown
from ray_warmstart.search.adapter import Config, OptimizerSearch
from ray_warmstart.search.checks import SURROGATES, check_one_of
from ray_warmstart.search.insight import region_table
from ray_warmstart.search.trials import Trial
from ray_warmstart.space.columns import flatten, label
from ray_warmstart.space.core import Space
from ray_warmstart.space.template import has_placeholders
from ray_warmstart.space.user import UserSpace


class WarmStartSearch(OptimizerSearch):
    """Tries what worked on similar datasets, then hands over to SMAC.

    It takes the arguments of `SMACSearch` up to `surrogate`, and these:

    Args:
        task: The model and dataset, usually from `Task.from_data`.
        experience: Runs to draw on beside the built-in ones. The search records its own there.
        optimizer: What takes over from the portfolio: "smac" or "lamcts".
        encoder: What decides which datasets are similar: "preferences" (the default),
            "dataset2vec", "metric", "reconstruction", "probes", "statistics", "none", or an
            `Encoder` of your own.
        strategy: "portfolio" picks complementary configurations and learns from each result.
            "nearest" is the published warm start: the winners of the five nearest datasets.
    """

    def __init__(
        self,
        space: UserSpace | None = None,
        metric: str | None = None,
        mode: str | None = None,
        points_to_evaluate: Sequence[Config] | None = None,
        *,
        task: Task,
        experience: Experience | None = None,
        optimizer: str = "smac",
        encoder: str | Encoder | None = None,
        strategy: str = "portfolio",
        seed: int | None = None,
        continue_from: Any = None,
        surrogate: str = "gp",
    ) -> None:
        if not isinstance(experience, Experience | None):
            raise TypeError(
                f"experience must be an Experience, such as Experience({experience!r})."
            )
        self._has_tree = check_one_of("optimizer", optimizer, ("smac", "lamcts")) == "lamcts"
        self._surrogate = check_one_of("surrogate", surrogate, SURROGATES)
        self._task, self._options = check_task(task), Options(encoder, strategy)
        super().__init__(
            space, metric, mode, points_to_evaluate, seed=seed, continue_from=continue_from
        )
        self._experience = (
            None if experience is None or experience.folder.is_builtin else experience
        )
        self._recorder: Recorder | None = None
        stored = self._experience.runs() if self._experience else ()
        warn_if_unknown(task.model, {run.model for run in stored})

    def set_search_properties(
        self, metric: str | None, mode: str | None, config: dict[str, Any], **spec: Any
    ) -> bool:
        self._begin_run()
        return super().set_search_properties(metric, mode, config, **spec)

    def on_trial_complete(
        self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False
    ) -> None:
        super().on_trial_complete(trial_id, result, error)
        space, metric = self._space, self._metric
        if self._recorder is None or space is None or not (metric and self._mode):
            return
        if (trial := self._trials.by_id.get(trial_id)) is not None:
            trial.revealed |= _revealed(space.config(trial.row), result or {})
        trials = enumerate(self._trials.all)
        outcomes = [_outcome(t, f"known#{i}", space, metric) for i, t in trials if t.finished]
        if outcomes:
            self._recorder.write(outcomes, space, metric, self._mode)

    def regions(self) -> pd.DataFrame:
        """With `optimizer="lamcts"`, the tree as `LAMCTSSearch.regions` gives it."""
        from ray_warmstart.algorithms.lamcts import LAMCTSOptimizer

        if not self._has_tree:
            raise ValueError("Only a search with optimizer='lamcts' has regions.")
        return region_table(self._record(), LAMCTSOptimizer(self._seed))

    def _begin_run(self) -> None:
        """Not in the constructor, since each copy of an unused searcher is a run of its own."""
        if self._experience is not None and self._recorder is None:
            self._recorder = Recorder(self._experience.folder, self._task)

    def _make_optimizer(self, space: Space) -> Optimizer:
        from ray_warmstart.algorithms.lamcts import LAMCTSOptimizer
        from ray_warmstart.algorithms.smac import SMACOptimizer
        from ray_warmstart.experience.transfer.advice import Advice

        self._begin_run()
        own = []
        if self._experience is not None and self._recorder is not None:
            others = (run for run in self._experience.runs() if run.id != self._recorder.run_id)
            own = [run for run in others if run.model == self._task.model]
        cold = (LAMCTSOptimizer if self._has_tree else SMACOptimizer)(self._seed, self._surrogate)
        advice = Advice(self._task, space, own, self._metric, self._options)
        return advice.optimizer(self._seed, cold)


def _revealed(config: Config, result: Config) -> dict[str, Any]:
    hidden = [key for key, value in flatten(config).items() if has_placeholders(value)]
    flat = flatten(result)
    return {key: label(flat[f"config/{key}"]) for key in hidden if f"config/{key}" in flat}


def _outcome(trial: Trial, fallback: str, space: Space, metric: str) -> Outcome:
    visible = {k: v for k, v in flatten(space.config(trial.row)).items() if not has_placeholders(v)}
    return Outcome(
        trial.name or fallback,
        visible | trial.revealed,
        {metric: trial.value, STEPS: trial.steps},
        "stopped" if trial.stopped else "finished",
    )
