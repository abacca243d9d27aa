"""The searcher that starts from experience."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import fields, replace
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
from ray.tune.experiment import Trial as TuneTrial
from safetensors import numpy as safetensors

from ray_warmstart.algorithms.optimizer import Optimizer
from ray_warmstart.checkpoints.files import State
from ray_warmstart.checkpoints.plain import fields_of
from ray_warmstart.checks import Names, check_one_of
from ray_warmstart.encoders.encoder import Encoder
from ray_warmstart.experience.task import Task, check_task
from ray_warmstart.records import Run
from ray_warmstart.search.adapter import SURROGATES, OptimizerSearch, shared, timed
from ray_warmstart.search.given import Config
from ray_warmstart.search.recording import StoreLink, results_of, reveal
from ray_warmstart.space.core import Space
from ray_warmstart.space.user import UserSpace
from ray_warmstart.store.experience import Experience
from ray_warmstart.store.folder import shown
from ray_warmstart.store.recorder import Recorder
from ray_warmstart.study import Study
from ray_warmstart.transfer.options import THRIFT, Options, warn_if_unknown
from ray_warmstart.tune_internals import controller, logger

if TYPE_CHECKING:
    from ray_warmstart.transfer.goals import GoalExperience
    from ray_warmstart.transfer.prior import TransferPrior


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
        thrift: With no time budget, trials favour what experience expects to be quick:
            one that takes k times as long must promise k ** thrift times the gain.
    """

    _store: StoreLink | None = None
    _recorder: Recorder | None = None
    _run_id: str | None = None
    _fitted: tuple[Study, GoalExperience] | None = None

    def __init__(
        self,
        space: UserSpace | None = None,
        metric: Names | None = None,
        mode: Names | None = None,
        points_to_evaluate: Sequence[Config] | None = None,
        *,
        task: Task,
        experience: Experience | None = None,
        optimizer: str = "smac",
        encoder: str | Encoder | None = None,
        strategy: str = "portfolio",
        thrift: float = THRIFT,
        seed: int | None = None,
        continue_from: Any = None,
        time_budget_s: float | timedelta | None = None,
        scope: str | None = None,
        outcome_constraints: Sequence[str] | None = None,
        prior: Config | None = None,
        parameter_constraints: Sequence[Callable[[Any], Any]] | None = None,
        roles: Mapping[str, str | None] | None = None,
        surrogate: str | None = None,
    ) -> None:
        if not isinstance(experience, Experience | None):
            path = shown(experience) if isinstance(experience, str | os.PathLike) else "runs"
            raise TypeError(f"experience must be one Experience, such as Experience({path!r}).")
        self._task = check_task(task)
        self._model = task.model
        super().__init__(
            **shared(locals()),
            optimizer=check_one_of("optimizer", optimizer, ("smac", "lamcts")),
            surrogate=surrogate and check_one_of("surrogate", surrogate, SURROGATES),
            encoder=encoder,
            strategy=strategy,
            thrift=thrift,
        )
        self._transfer.check(task)
        if experience is not None and not experience.folder.is_builtin:
            self._store = StoreLink.to(experience)
        warn_if_unknown(task.model, self._experience.folder if self._experience else None)

    def _configure(self) -> None:
        self._transfer = Options(**{key.name: self._options[key.name] for key in fields(Options)})

    def set_search_properties(
        self, metric: str | None, mode: str | None, config: dict[str, Any], **spec: Any
    ) -> bool:
        if self._store and self._store.is_open:  # a restored one waits for Tune's file system
            self._begin_run()
        return super().set_search_properties(metric, mode, config, **spec)

    @timed
    def on_trial_result(self, trial_id: str, result: dict[str, Any]) -> None:
        super().on_trial_result(trial_id, result)
        self._reveal(trial_id, result, is_last=False)

    def _after_trial(self, trial_id: str, result: Config) -> None:
        self._reveal(trial_id, result, is_last=True)
        # In a Tuner, a write can be put off until the next checkpoint.
        if self._recorder and not (self._recorder.is_throttled() and controller() is not None):
            self._write_run(whole=False)

    def regions(self) -> pd.DataFrame:
        """With `optimizer="lamcts"`, the tree as `LAMCTSSearch.regions` gives it."""
        from ray_warmstart.algorithms.lamcts import LAMCTSOptimizer
        from ray_warmstart.analysis.regions import region_table

        if self._options["optimizer"] != "lamcts":
            raise ValueError("Only a search with optimizer='lamcts' has regions.")
        return region_table(self.study.space, self.study.log, LAMCTSOptimizer(self._seed))

    def report(self, path: str | os.PathLike[str]) -> Path:
        """The page also shows which past runs the search drew on."""
        from ray_warmstart.report.page import write_search
        from ray_warmstart.transfer.explanation import account

        title = self._task.name or self._task.model
        past = account(self._past.quality, self.study.log)
        return write_search(path, self.study, title=title, account=past)

    def get_state(self) -> State:
        state = super().get_state()
        if isinstance(encoder := self._transfer.encoder, Encoder):
            weights = safetensors.save(dict(encoder.weights))
            state["options"]["encoder"] = fields_of(encoder) | {"weights": weights}
        return state | {
            "task": fields_of(self._task),
            "store": self._store and self._store.dump(),
            "run_id": self._recorder.run_id if self._recorder else self._run_id,
        }

    def _load(self, state: State) -> None:
        super()._load(state | {"options": _with_encoder(state["options"])})
        self._task = Task(**state["task"])
        self._model = self._task.model
        # The caller's store has its credentials.
        self._store = self._store or (state["store"] and StoreLink(state["store"]))
        self._run_id = state["run_id"] or (self._recorder.run_id if self._recorder else None)
        self._recorder = None

    def _reconciled(self, state: State) -> State:
        ours, theirs = self._task, Task(**state["task"])
        if ours.model != theirs.model or ours.name not in (None, theirs.name):
            raise ValueError(f"The checkpoint is of {theirs}, not {ours}. Give the same task.")
        if self._store and state["store"] and self._store.path != state["store"]["path"]:
            raise ValueError(
                f"The checkpoint's run is in the store {state['store']['path']}, not "
                f"{self._store.path}. Give the same `experience`, or none."
            )
        return super()._reconciled(state | {"options": _with_encoder(state["options"])})

    @property
    def _experience(self) -> Experience | None:
        return None if self._store is None else self._store.experience

    def _begin_run(self) -> None:
        """Make the recorder. The constructor does not, so that each unused copy gets a new run."""
        if self._recorder is None and self._experience and not self._experience.folder.read_only:
            self._recorder = Recorder(self._experience.folder, self._task, self._run_id)

    def _reveal(self, trial_id: str, result: Config, *, is_last: bool) -> None:
        if self._log is not None and (trial := self._log.names.get(str(trial_id))):
            self._begin_run()
            if self._recorder is not None and (is_last or len(trial.reports) == 1):
                reveal(self.study, trial, result)

    def _catch_up(self, saved: Mapping[str, TuneTrial]) -> None:
        super()._catch_up(saved)
        with suppress(OSError):  # Tune would start afresh, so the next use of the store raises it
            self._begin_run()
        if self._recorder is not None:
            self._recorder.rejoin(saved.keys())

    def _before_checkpoint(self) -> None:
        # Tune puts off its next snapshot by 19 times the wait for a failing store.
        if self._recorder and not (self._recorder.is_failing and self._log and self._log.live):
            self._write_run(whole=True)

    def _write_run(self, *, whole: bool) -> None:
        from ray_warmstart.transfer.explanation import account

        if self._recorder is not None and self._log is not None:
            if self._fitted is not None:
                self._recorder.account = account(self._fitted[1].quality, self._log)
            results = partial(results_of, self.study)
            self._recorder.write(self._log, results, self.study.space, whole=whole)

    def _make_optimizer(self, space: Space) -> Optimizer:
        from ray_warmstart.algorithms.lamcts import LAMCTSOptimizer
        from ray_warmstart.algorithms.loop import BayesianOptimizer

        past = self._past
        if self._is_in_tuner:
            self._announce(past)
        self._check_direction(past.quality)
        self.study.log.past_runs = [run.trials() for run in past.quality.closest_own_runs()]
        kind = LAMCTSOptimizer if self._options["optimizer"] == "lamcts" else BayesianOptimizer
        return past.optimizer(self._seed, partial(kind, surrogate=self._options["surrogate"]))

    def _announce(self, past: GoalExperience) -> None:
        from ray_warmstart.transfer.reading import reading

        prior, store, count = past.quality, self._experience, len(self._own_runs())
        where = f" {store.folder.root} holds {count} of this model's runs." if store else ""
        for line in [prior.summary() + where, *reading(prior, prior.metric), *past.notes()]:
            logger.info("%s", line)

    @property
    def _past(self) -> GoalExperience:
        """Experience, fitted once to each study."""
        from ray_warmstart.transfer.goals import GoalExperience

        study = self.study
        if self._fitted is None or self._fitted[0] is not study:
            runs, goal = self._own_runs(), self._goal()
            self._fitted = (
                study,
                GoalExperience(self._task, study.space, runs, goal, self._transfer),
            )
        return self._fitted[1]

    def _own_runs(self) -> list[Run]:
        self._begin_run()
        stored = self._experience.runs(self._task.model) if self._experience else ()
        this = self._recorder.run_id if self._recorder else None
        return [run for run in stored if run.id != this]

    def _check_direction(self, prior: TransferPrior) -> None:
        same = [prior.mixture.runs[position] for position in prior.same_task]
        first = next(o for o in self._goal().measured if o.metric == prior.metric)
        metric, mode = first.metric, first.mode
        if {run.modes.get(metric) for run in same} - {None, mode}:
            warnings.warn(
                f"This search has mode={mode!r} for {metric!r}, but an earlier run of "
                "the task had the opposite. Correct `mode`, or remove that run.",
                stacklevel=2,
            )


def _with_encoder(options: State) -> State:
    """A checkpoint's options, with a trained encoder made from its data."""
    if not isinstance(saved := options["encoder"], dict):
        return options
    encoder = replace(Encoder(**saved), weights=safetensors.load(saved["weights"]))
    return options | {"encoder": encoder}
