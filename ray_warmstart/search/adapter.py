"""Tune's searcher contract, written once for every optimiser."""

from __future__ import annotations

import inspect
import math
import os
import time
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast

import pandas as pd
from ray import cloudpickle
from ray.tune.experiment import Trial as TuneTrial
from ray.tune.result import DEFAULT_METRIC
from ray.tune.search import Searcher
from ray.tune.utils import flatten_dict

from ray_warmstart import tune_internals as internals
from ray_warmstart.algorithms.optimizer import Optimizer
from ray_warmstart.analysis.tables import front_table, progress_table
from ray_warmstart.checkpoints import files
from ray_warmstart.checkpoints.files import State
from ray_warmstart.checkpoints.plain import dump_log, dump_space, fields_of, load_log, load_space
from ray_warmstart.checks import (
    Names,
    check_budget,
    check_objectives,
    check_one_of,
    check_seed,
)
from ray_warmstart.clock import Clock
from ray_warmstart.families import PARAMETER_NAMES
from ray_warmstart.records import STEPS, Goal, TrialLog
from ray_warmstart.records.goal import read_constraints
from ray_warmstart.roles import check_roles, read_roles
from ray_warmstart.search import job
from ray_warmstart.search.given import Config, Given, check_bounds
from ray_warmstart.space.combining import combine, restored, with_objects
from ray_warmstart.space.constraints import ConstraintError, constrained, read_functions
from ray_warmstart.space.core import Space
from ray_warmstart.space.user import UserSpace, read_space
from ray_warmstart.study import Study
from ray_warmstart.tune_internals import controller

if TYPE_CHECKING:
    from ray_warmstart.analysis.recommendation import Recommendation

SURROGATES = ("gp", "forest")

RENEWED = ("outcome_constraints", "parameter_constraints", "prior", "roles", "time_budget_s")
"""The arguments that, if a searcher was given them, replace those of a checkpoint."""

Value = float | Sequence[float] | Mapping[str, Any]
Method = TypeVar("Method", bound=Callable[..., Any])


def timed(method: Method) -> Method:
    """Add the time for which a method holds up Tune to `seconds`. Nested calls count once."""

    @wraps(method)
    def wrapper(self: Any, *args: Any, **kwargs: Any) -> Any:
        before, start = self.seconds, time.perf_counter()
        try:
            return method(self, *args, **kwargs)
        finally:
            self.seconds = before + time.perf_counter() - start

    return cast(Method, wrapper)


def shared(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Of the `locals()` of a searcher's constructor, the arguments that every searcher takes."""
    names = inspect.signature(OptimizerSearch).parameters
    return {name: value for name, value in arguments.items() if name in names}


class OptimizerSearch(Searcher, ABC):
    """A Tune searcher over a `Study`. Subclasses say which optimiser it runs.

    They pass their own keyword arguments on as `options`, which must be plain data or the user's
    objects. Those are saved with the searcher, and an older checkpoint gets a new one's default.

    Attributes:
        seconds: How long it has spent on suggestions, results and checkpoints.
    """

    _is_in_tuner = False
    _unit = STEPS
    _model = ""  # what is being tuned, which may tell what a key means
    _error: ValueError | None = None  # raised once the running trials have ended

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
        **options: Any,
    ) -> None:
        metric, mode = check_objectives(metric, mode)
        if not isinstance(prior, Mapping | None):
            raise TypeError(f"prior must be one dict, such as {{'lr': 3e-4}}, not {prior!r}.")
        check_roles({} if roles is None else roles, names=PARAMETER_NAMES)
        super().__init__(metric=metric, mode=mode)
        self.seconds = 0.0
        self._options: State = options | {
            "seed": seed,
            "time_budget_s": check_budget(time_budget_s),
            "scope": scope if scope is None else check_one_of("scope", scope, ("last", "best")),
            "outcome_constraints": [*map(str, read_constraints(outcome_constraints))] or None,
            "prior": None if prior is None else dict(prior),
            "parameter_constraints": read_functions(parameter_constraints),
            "roles": None if roles is None else dict(roles),
        }
        self._clock = Clock(self._options["time_budget_s"])
        self._seed = check_seed(seed)
        self._configure()
        self._given = Given.of(points_to_evaluate, continue_from, metric, mode)
        self._slots = job.Slots()
        self._concurrency: int | None = None
        self._batch = self._is_checked = self._is_closed = False
        self._log: TrialLog | None = None
        self._trainings: TrialLog | None = None
        self._study: Study | None = None
        self._space: Space | None = None
        self._own_space = None if space is None or space == {} else read_space(space)
        if self._own_space is not None:
            self._check(self._adopt(self._own_space), is_whole=False)

    def _configure(self) -> None:
        """Check `_options` and derive what follows from them, at the start and after a restore."""

    @abstractmethod
    def _make_optimizer(self, space: Space) -> Optimizer:
        """Called before the first suggestion, and again after a restore."""

    def _optimizer(self, space: Space) -> Optimizer:
        made, guess = self._make_optimizer(space), self._given.guess
        if guess is None:
            return made
        from ray_warmstart.algorithms.first_points import with_guess

        return with_guess(made, guess)

    @property
    def study(self) -> Study:
        """The space, the trials and the optimiser. A scheduler and callbacks share it."""
        if self._space is None:
            raise RuntimeError(
                "No search space: give the searcher `space`, or the Tuner one. After "
                "`Tuner.restore`, this means that it failed: see the error that Tune logged."
            )
        if self._log is None:
            self._log = TrialLog(self._goal(), self._unit)
        if self._study is None:
            parts = self._space, self._log, self._optimizer, self._seed, self._given.queue
            self._study = Study(*parts, self._trainings)
            self._trainings = self._study.trainings if self._space.axes else None
        self._study.clock = self._clock
        self._given.hand_over(self._study)
        return self._study

    def set_search_properties(
        self, metric: str | None, mode: str | None, config: dict[str, Any], **spec: Any
    ) -> bool:
        """Take from Tune whatever the constructor was not given."""
        self._is_in_tuner = "num_samples" in spec
        self._begin_experiment()
        self._set_clock(spec)
        arguments, wanted = internals.trainer()
        if wanted and metric in (None, "objective"):
            metric, mode = "objective", mode or wanted
        if metric is None or self._metric in (None, metric):
            if mode and self._mode not in (None, mode):
                raise ValueError(
                    f"The searcher has mode={self._mode!r}, but the job has {mode!r}. Give one."
                )
            self._metric, self._mode = self._metric or metric, self._mode or mode
        if self._mode and not self._metric:
            self._metric = DEFAULT_METRIC
        if config:
            space = combine(self._own_space, self._space, config, internals.hidden_objects())
            self._check(self._adopt(space), is_whole=True)
        if arguments is not None and self._space is not None:
            job.check_casts(self._space, arguments)
        return True

    def set_max_concurrency(self, max_concurrent: int) -> bool:
        """Apply the limit here, since Tune's limiter drops the result of a retried trial."""
        self._concurrency, self._batch = max_concurrent, internals.limits_in_batches()
        self._begin_experiment()
        return True

    @timed
    def suggest(self, trial_id: str) -> Any:
        """The next configuration, None to wait, or `Searcher.FINISHED` once none is left."""
        if (tune := controller()) is not None and not tune.get_trials():
            self._set_clock(internals.job_spec(tune))  # Tune passes none with no `param_space`
            self._is_closed = False
            job.begin(self.study, tune, self._model)
        self._is_in_tuner = self._is_in_tuner or tune is not None
        study = self.study
        if not self._is_checked:
            self._check(study.space, is_whole=True)
        self._slots.count(study, tune, self._concurrency or math.inf)
        if self._error is not None and tune is not None:
            return self._fail_when_idle(self._error, tune)
        if self._must_wait(study.trainings) or (tune and not self._slots.queue(tune, self._clock)):
            return None
        try:
            config = study.ask(trial_id)
        except ConstraintError as error:
            if tune is None or not tune.get_trials():
                raise
            return self._fail_when_idle(error, tune)
        return Searcher.FINISHED if config is None else config

    @timed
    def on_trial_result(self, trial_id: str, result: dict[str, Any]) -> None:
        """Log each report. It is also the only result of a trial that is stopped while paused."""
        if self._log is not None and (trial := self.study.find(trial_id, result)):
            self.study.report(trial, flatten_dict(result))

    @timed
    def on_trial_complete(
        self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False
    ) -> None:
        """Record the trial's last value. Errors, NaN, infinity and no value are failures."""
        flat: Config = flatten_dict(result or {})
        if self._log is None or not (trial := self.study.find(trial_id, flat)):
            return
        log = self.study.trainings
        if (repeater := internals.repeater()) is not None:  # its `error` is the last repeat's
            flat, status = job.repeated(log, trial, flat, repeater)
        else:
            status = "failed" if error else job.final_status(log, trial, flat)
        self.study.tell(trial, flat, status)
        job.note_constraints(self._log, trial_id)
        if trial.status == "failed" and flat and not error:
            job.explain_failure(log.objective.metric, flat)
        self._after_trial(trial_id, result or {})
        if flat and (message := job.missing_metrics(log, trial, flat)):
            if controller() is None:
                raise ValueError(message)
            warnings.warn(message, stacklevel=2)
            self._error = ValueError(message)  # raised here, it would end Tune's running trials
        elif trial.status == "finished" and not isinstance(self._error, ConstraintError):
            self._error = None

    def add_evaluated_point(
        self,
        parameters: dict[str, Any],
        value: Value | None,
        error: bool = False,
        pruned: bool = False,
        intermediate_values: list[float] | None = None,
    ) -> None:
        """Learn from a configuration that was run elsewhere. It will not be suggested.

        `value` may also be a list with one for each objective, or a dict of metrics.
        """
        last = intermediate_values[-1] if value is None and intermediate_values else value
        values = [None if error else last]
        self._given.add(self._space, [parameters], values, self._metric, pruned=pruned)

    def add_evaluated_points(self, parameters: Sequence[Config], values: Sequence[Value]) -> None:
        """Add several configurations and their values. If one is invalid, none is added."""
        self._given.add(self._space, parameters, values, self._metric)

    def add_evaluated_trials(self, trials_or_analysis: Any, metric: str) -> None:
        """Add the trials of an earlier experiment. If one is invalid, none is added."""
        if isinstance(self._metric, list):
            raise ValueError("This reads one metric. For several objectives, use `continue_from`.")
        before = len(self._given.evaluated)
        try:
            super().add_evaluated_trials(trials_or_analysis, metric)
        except ValueError:
            del self._given.evaluated[before:]
            raise

    def best(self, metric: str | None = None) -> Recommendation:
        """The configuration to use: the best of the feasible, finished ones, repeats by their mean.

        With several objectives it is the best by `metric`, which by default is the first.

        Raises:
            ValueError: If no trial has finished, or none meets the constraints.
        """
        from ray_warmstart.analysis.recommendation import best_of

        return best_of(self.study.space, self.study.log, self.study.config_of, metric)

    def pareto_front(self) -> pd.DataFrame:
        """The feasible, finished trials that no other dominates, with their configurations."""
        return front_table(self.study.space, self.study.log)

    def progress(self) -> pd.DataFrame:
        """Each ended trial's metrics, the best so far and the expected gain, in starting order."""
        return progress_table(self.study.log)

    def importance(self, metric: str | None = None) -> pd.Series:
        """Each parameter's share of the effect on an objective so far, the largest first."""
        from ray_warmstart.analysis.importance import importance_table

        log = self.study.log
        return importance_table(self.study.space, log.view(log.goal.objective(metric)))

    def report(self, path: str | os.PathLike[str]) -> Path:
        """Write what the search has found as one self-contained HTML page, and return its path."""
        from ray_warmstart.report.page import write_search

        return write_search(path, self.study, title=type(self).__name__)

    def get_state(self) -> State:
        """Everything that the search needs to go on, with none of the package's classes in it."""
        options = dict(self._options)
        if functions := options.get("parameter_constraints"):  # `pickle` cannot save a lambda
            options["parameter_constraints"] = cloudpickle.dumps(functions)
        return files.header(self) | self._given.dump() | {
            "options": options,
            "metric": self._metric,
            "mode": self._mode,
            "seed": self._seed,
            "space": dump_space(self._space),
            "own_space": dump_space(self._own_space),
            "log": None if self._log is None else dump_log(self._log),
            "trainings": None if self._trainings is None else dump_log(self._trainings),
            "concurrency": self._concurrency,
            "batch": self._batch,
            "seconds": self.seconds,
            "clock": fields_of(self._clock),
        }  # fmt: skip

    def set_state(self, state: State) -> None:
        self._load(files.checked(state, self))

    def __getstate__(self) -> State:
        return self.get_state()

    __setstate__ = set_state

    @timed
    def save(self, checkpoint_path: str) -> None:
        files.write(checkpoint_path, self.get_state())

    @timed
    def save_to_dir(self, checkpoint_dir: str, session_str: str = "default") -> None:
        """Tune calls this every few seconds, and once more when the job has ended."""
        if (tune := controller()) is not None and self._log is not None:
            self._clock.now()  # a restored job has the time that was left at its last snapshot
            if not self._is_closed and tune.is_finished():
                self._is_closed = True
                job.close(self.study, tune)
                job.name_best(self.study)
        self._before_checkpoint()
        super().save_to_dir(checkpoint_dir, session_str)

    def restore(self, checkpoint_path: str) -> None:
        """Load a checkpoint. Like Tune's own it is a pickle, so load only those you trust.

        Raises:
            ValueError: If it is of another class, space, objective, task or store.
        """
        state = files.checked(files.read(checkpoint_path), self)
        # These belong to the present experiment.
        state |= {"concurrency": self._concurrency, "batch": self._batch}
        if controller() is None:  # Tune would answer an error by starting the experiment afresh
            state = self._reconciled(state)
        self._load(state)

    def restore_from_dir(self, checkpoint_dir: str) -> None:
        """Load the latest whole checkpoint in a folder, and agree with Tune on its trials."""
        saved = internals.saved_trials(checkpoint_dir)
        for path in sorted(Path(checkpoint_dir).glob(self.CKPT_FILE_TMPL.format("*")))[::-1]:
            with suppress(files.DamagedCheckpointError):  # the driver died while copying it
                self.restore(str(path))
                break
        else:
            if saved is None or self._space is None or not self._mode:
                raise RuntimeError(
                    f"There is no whole checkpoint of a searcher in {checkpoint_dir}. "
                    "Give `Tuner.restore` the `param_space`, to rebuild it from Tune's trials."
                )
        if self._space is not None and saved is not None:
            self._catch_up(saved)
        self._clock.now()  # it runs again from here

    def _load(self, state: State) -> None:
        self._options, self._seed, self.seconds = state["options"], state["seed"], state["seconds"]
        if isinstance(functions := self._options.get("parameter_constraints"), bytes):
            self._options = self._options | {"parameter_constraints": cloudpickle.loads(functions)}
        self._metric, self._mode = state["metric"], state["mode"]
        self._configure()
        self._given, self._slots = Given.load(state), job.Slots()
        self._concurrency, self._batch = state["concurrency"], state["batch"]
        self._is_checked, self._is_closed = state["log"] is not None, False
        self._space = with_objects(load_space(state["space"]), vars(self).get("_space"))
        self._own_space = load_space(state["own_space"])
        self._log, self._trainings = (
            data and load_log(data, self._goal()) for data in (state["log"], state.get("trainings"))
        )
        self._study, self._clock = None, Clock(**state["clock"])
        if self._space is not None:
            self._adopt(self._space)

    def _reconciled(self, state: State) -> State:
        """A checkpoint's state, checked against this searcher's arguments and completed by them."""
        ours = {"metric": self._metric, "mode": self._mode}
        given = {name: self._options[name] for name in RENEWED if self._options[name] is not None}
        state = state | {"options": state["options"] | given}
        if "prior" in given:
            state["guess"] = None
        if (budget := given.get("time_budget_s")) and budget != state["clock"].get("budget"):
            state["clock"] = fields_of(Clock(budget))
        files.check_arguments(self, self._options | ours, state)
        saved = load_space(state["space"])
        return state | {key: state[key] or value for key, value in ours.items()} | {
            "space": dump_space(restored(self._space, saved)),
            "own_space": dump_space(self._own_space) or state["own_space"],
        }  # fmt: skip

    def _catch_up(self, saved: Mapping[str, TuneTrial]) -> None:
        job.catch_up(self.study, saved)

    def _after_trial(self, trial_id: str, result: Config) -> None:
        """A chance to store the run, once the log has a trial's last result."""

    def _fail_when_idle(self, error: ValueError, tune: Any) -> None:
        """Raise once no trial runs, after a last snapshot, which Tune skips on an error."""
        self._error = error
        if all(t.status not in (t.RUNNING, t.PENDING) for t in tune.get_live_trials()):
            self._error = None
            tune.checkpoint(force=True, wait=True)
            raise error

    def _before_checkpoint(self) -> None:
        """A chance to store the run, which by now holds any trials that the job's end cut short."""

    def _must_wait(self, log: TrialLog) -> bool:
        return self._is_full(log, len(log.live))

    def _is_full(self, log: TrialLog, busy: int) -> bool:
        if self._concurrency is None or not busy:
            return False
        if self._batch:
            return sum(trial.source != "import" for trial in log) % self._concurrency == 0
        return busy >= self._concurrency

    def _set_clock(self, spec: Mapping[str, Any]) -> None:
        budget = self._options["time_budget_s"] or check_budget(spec.get("time_budget_s") or None)
        trials = spec.get("num_samples") or -1  # Tune's -1 is no limit
        self._clock = Clock(budget, trials=trials if trials > 0 else math.inf)

    def _begin_experiment(self) -> None:
        """Interrupt the trials that an earlier experiment left live, which would never end."""
        self._is_closed, self._error = False, None
        if self._log is not None and self._log.live:
            self.study.interrupt()

    def _check(self, space: Space, *, is_whole: bool) -> None:
        """Refuse arguments that do not fit the space. Unless it `is_whole`, Tune may add keys."""
        check_bounds(space, self._options["outcome_constraints"], self._metric)
        if is_whole and space.roles:
            keys = [*read_roles(space).names, *space.grid_keys, *space.drawn]
            check_roles(space.roles, keys, PARAMETER_NAMES)
        try:
            self._given.check_constraints(space)
        except ConstraintError as error:
            if is_whole or not isinstance(error.__cause__, KeyError):
                raise
        self._is_checked = is_whole

    def _goal(self) -> Goal:
        if not self._mode:
            raise RuntimeError(
                "The searcher needs a metric and mode: give it both, as in metric='loss', "
                "mode='min'. It takes those of the job only if the job was given the space too."
            )
        self._metric = self._metric or DEFAULT_METRIC
        scope = self._options["scope"] or (
            "last" if self._space is None else read_roles(self._space).default_scope
        )
        return Goal.of(self._metric, self._mode, self._options.get("outcome_constraints"), scope)

    def _adopt(self, space: Space) -> Space:
        """Search this space from now on, under the searcher's roles and constraints."""
        space = replace(space, roles=self._options.get("roles") or {})
        space = constrained(space, self._options.get("parameter_constraints"))
        self._given.place(space, self._options.get("prior"))
        self._space, self._study = space, None
        return space
