"""HyperUCB as a Tune scheduler."""

from __future__ import annotations

import math
import warnings
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from ray.tune.experiment import Trial
from ray.tune.result import DEFAULT_METRIC
from ray.tune.schedulers import HyperBandScheduler
from threadpoolctl import threadpool_limits

from ray_warmstart.algorithms.fidelity.halving import Decision, Promotions, SuccessiveHalving
from ray_warmstart.algorithms.fidelity.settings import PUBLISHED, Gram, HyperUCBSettings
from ray_warmstart.algorithms.fidelity.stopping import StoppingRule
from ray_warmstart.checkpoints import files
from ray_warmstart.checkpoints.files import State
from ray_warmstart.checkpoints.plain import fields_of
from ray_warmstart.checks import Names, check_budget, check_objectives
from ray_warmstart.clock import Clock, Throttle
from ray_warmstart.families import PARAMETER_NAMES
from ray_warmstart.records import Goal, Report, Status, as_float, sign
from ray_warmstart.records import Trial as Record
from ray_warmstart.records.goal import read_constraints
from ray_warmstart.records.trial import LIVE
from ray_warmstart.roles import check_roles
from ray_warmstart.schedulers.roster import Roster, combined_goal, has_checkpoint
from ray_warmstart.space.parameters import Array
from ray_warmstart.tune_internals import hold, read_note, starting_trials, write_note

MANY_RUNNING, STARTING_SHARE = 16, 0.15
"""All workers that report wait while the driver creates a trial. So with this many running, the
stopping rule waits while that takes more than this share of the driver's time."""


class HyperUCBScheduler(HyperBandScheduler):
    """Stops a trial when even an optimistic bound on its result is behind another trial.

    It works with any searcher and at any concurrency.

    Args:
        time_attr: The rising number in each result that measures training.
        metric: The reported value to optimise, or a list of up to four. By default, the objectives
            of our searcher, or else that of `TuneConfig`.
        mode: "min" or "max", or a list with one for each metric.
        max_t: A whole training, in `time_attr`. By default it is learned from the trials that
            finish by themselves. The methods that pause need it.
        reduction_factor: A higher one stops more trials. In the methods that pause, one trial in
            this many goes on from each rung.
        grace_period: No trial is judged before this much training.
        stop_last_trials: Whether to stop trials at `max_t`.
        outcome_constraints: Bounds on reported metrics, such as "latency <= 20", beside any that
            our searcher has. A trial that cannot come to meet them is stopped.
        roles: What keys of the space mean, as for our searchers, such as {"passes": "epochs"}.
        method: "asynchronous" judges each trial as it reports, and never pauses one.
            "synchronous" fills HyperBand's brackets, pauses trials until their bracket has arrived,
            and promotes by the bandit's score. "published" does so exactly as in the paper.
        kernel: The bandit's: "matern", "linear", or a function of two arrays of rows that gives
            their Gram matrix. By default "matern", and as published "linear".
        alpha: How much the bandit values uncertainty. By default 0.25, and as published 0.4.
        gamma: The bandit's ridge penalty. By default 0.01, and as published 0.1.
    """

    _is_idle: bool

    def __init__(
        self,
        time_attr: str = "training_iteration",
        metric: Names | None = None,
        mode: Names | None = None,
        max_t: float | None = None,
        reduction_factor: float = 3,
        *,
        grace_period: float = 1,
        stop_last_trials: bool = True,
        outcome_constraints: Sequence[str] | None = None,
        roles: Mapping[str, str | None] | None = None,
        method: str = "asynchronous",
        kernel: str | Gram | None = None,
        alpha: float | None = None,
        gamma: float | None = None,
    ) -> None:
        metric, mode = check_objectives(metric, mode)
        self.outcome_constraints = [*map(str, read_constraints(outcome_constraints))]
        check_roles({} if roles is None else roles, names=PARAMETER_NAMES)
        self.time_attr, self.roles = time_attr, dict(roles or {})
        bandit: dict[str, Any] = dict(PUBLISHED) if method == "published" else {}
        given = {"kernel": kernel, "alpha": alpha, "gamma": gamma}
        bandit |= {name: value for name, value in given.items() if value is not None}
        self.settings = HyperUCBSettings(
            time_attr, max_t, reduction_factor, grace_period, method, **bandit
        )
        self._given = metric, mode
        if isinstance(metric, list):  # Tune reads one name and mode from a scheduler
            self.settings.check_several_objectives()
            metric, mode = metric[0], mode[0]
        super().__init__(time_attr, metric, mode, math.ceil(max_t or 1), self.settings.rungs.eta)
        self._stops_at_max_t = stop_last_trials
        self._restored: dict[str, Any] = {}
        self._clock = Clock()
        self._begin({})

    @property
    def objective(self) -> tuple[Any, Any]:
        """The metric and mode, which are lists if it was given several."""
        return self._given if isinstance(self._given[0], list) else (self._metric, self._mode)

    def set_search_properties(self, metric: str | None, mode: str | None, **spec: Any) -> bool:
        """Tune calls this as an experiment begins. Its objective must not contradict ours."""
        own = [self.objective]
        if isinstance(self._given[0], list):
            own = [*zip(*self._given, strict=True)]
        if not any(_agree(metric, ours[0]) and _agree(mode, ours[1]) for ours in own):
            return False
        self._mode = self._mode or mode
        self._metric = self._metric or metric or (self._mode and DEFAULT_METRIC)
        self._clock = Clock(check_budget(spec.get("time_budget_s") or None), is_real=True)
        self._clock.now()  # the first reading starts it
        self._begin(self._restored)
        self._restored = {}
        return True

    def on_trial_add(self, tune_controller: Any, trial: Trial) -> None:
        """Tune also adds every trial of a restored experiment, and a failed one to retry it."""
        if not self._roster.names:
            self._begin(self._saved, self._goal(tune_controller))
        self._starts.charge()
        note = read_note(trial)
        if note and note["losses"] and trial.trial_id not in self._roster.names:
            self._held.add(trial.trial_id)
        name = self._roster.add(tune_controller, trial, self._reports(note) if note else [])
        self._halving.add(name, _promotions(note) if note else None)
        self._roster.log_of(name).scheduled = self._halving.started
        if trial.is_finished():
            self._end(trial, failed=trial.status == Trial.ERROR)
        self._publish()

    def on_trial_result(self, tune_controller: Any, trial: Trial, result: dict[str, Any]) -> str:
        if trial.trial_id not in self._roster.names:  # the scheduler was restored without it
            self.on_trial_add(tune_controller, trial)
        name, self._is_idle = self._roster.names[trial.trial_id], False
        if self._report(trial, result):
            can_pause = partial(self._can_pause, trial, result)
            self._halving.advance(name, self._roster.record(name).reports[-1], can_pause)
            is_over = self._halving.is_complete(name) or self._halving.promotions[name].stopped
            if not is_over and self._should_stop(tune_controller, name):
                self._halving.stop(name)
            self._publish()
        if self._roster.is_behind(trial, result):
            return self.CONTINUE
        if self._halving.is_complete(name) and self._stops_at_max_t:
            return self.STOP
        return self._halving.decision(name).upper()

    def on_trial_complete(self, tune_controller: Any, trial: Trial, result: dict[str, Any]) -> None:
        is_timed = trial.trial_id in self._roster.live and self.time_attr in result
        if is_timed and self._report(trial, result):
            name = self._roster.names[trial.trial_id]
            self._halving.record(name, self._roster.record(name).reports[-1])
        self._end(trial)
        self._check_reported(trial)

    def on_trial_error(self, tune_controller: Any, trial: Trial) -> None:
        self._end(trial, failed=True)

    def on_trial_remove(self, tune_controller: Any, trial: Trial) -> None:
        self._end(trial)

    def choose_trial_to_run(self, tune_controller: Any) -> Trial | None:
        """Tune calls this at every step, just after asking the searcher for more trials."""
        live = self._roster.live
        self._starts.mark()
        for trial in [trial for trial in live.values() if trial.is_finished()]:
            self._end(trial, failed=trial.status == Trial.ERROR)  # Tune does not always say
        if self.settings.pauses:
            self._advance_brackets(tune_controller)
        resumed = self._resumable()
        limit = self._roster.concurrency
        if resumed and sum(t.status != Trial.PAUSED for t in live.values()) < limit:
            return resumed
        pending = [trial for trial in live.values() if trial.status == Trial.PENDING]
        starting = starting_trials() if pending else ()
        return next((trial for trial in pending if trial not in starting), None)

    def has_stopped(self, trial_id: str) -> bool:
        """Whether it cut the trial short."""
        name = self._roster.names.get(trial_id)
        return name is not None and self._halving.promotions[name].stopped

    def occupancy(self) -> dict[float, int]:
        """How many trials have reached each rung, by its budget. With no `max_t`, those reached."""
        counts = np.count_nonzero(~np.isnan(self._halving.table()[1]), axis=0).tolist()
        rungs = zip(self.settings.rungs.milestones, counts, strict=True)
        return {budget: count for budget, count in rungs if count or self.settings.max_t}

    def state(self) -> dict[str, int]:
        stopped = sum(map(self.has_stopped, self._roster.names))
        return {"num_brackets": len(self._halving.brackets), "num_stopped": stopped}

    def debug_string(self) -> str:
        stopped = f"{self.state()['num_stopped']} of {len(self._roster.names)} trials stopped"
        return f"Using {self.settings.method} HyperUCB: {stopped}."

    def save(self, checkpoint_path: str) -> None:
        files.write(checkpoint_path, self.__getstate__())

    def restore(self, checkpoint_path: str) -> None:
        """Load a checkpoint, whose trials count at their rungs in the next experiment."""
        state = files.checked(files.read(checkpoint_path), self)
        ours = dict(zip(("metric", "mode"), self.objective, strict=True))
        files.check_arguments(self, self.__getstate__()["options"] | ours, state)
        objective = {key: state[key] or value for key, value in ours.items()}
        self.__setstate__(state | objective | {"resumes": True})

    def __getstate__(self) -> State:
        ranked = {name for bracket in self._halving.brackets.values() for name in bracket.ranked}
        options = {
            "stop_last_trials": self._stops_at_max_t,
            "outcome_constraints": [*self.outcome_constraints] or None,
            "roles": self.roles or None,
        }
        return files.header(self) | {
            "options": fields_of(self.settings) | options,
            "metric": self.objective[0],
            "mode": self.objective[1],
            "promotions": {n: self._note(n) for n in self._halving.promotions if n in ranked},
            "resumes": bool(self._restored),
        }

    def __setstate__(self, state: State) -> None:
        state = files.checked(state, self)
        objective = {"metric": state["metric"], "mode": state["mode"]}
        HyperUCBScheduler.__init__(self, **state["options"], **objective)
        self._restored = state["promotions"] if state["resumes"] else {}
        self._begin(state["promotions"])

    def _goal(self, controller: Any) -> Goal:
        is_own = bool(self._given[0])
        goal = combined_goal(controller, *self.objective, self.outcome_constraints, is_own=is_own)
        if len(goal.objectives) > 1:
            self.settings.check_several_objectives()
        return goal

    def _begin(self, saved: Mapping[str, Any], goal: Goal | None = None) -> None:
        """`saved` has the notes of an earlier experiment. The first trial settles the `goal`."""
        goal = goal or Goal.of(self._metric or DEFAULT_METRIC, self._mode or "min")
        score = self._judge if self.settings.pauses else None
        self._halving = SuccessiveHalving(self.settings.rungs, goal.objectives[0], score)
        self._roster, self._saved = Roster(goal, self.settings, self.roles), saved
        for name, note in saved.items():
            self._halving.add(name, _promotions(note))
            self._halving.remove(name)
            status: Status = note.get("status", "stopped")
            status = "interrupted" if status in LIVE else status  # its experiment is over
            self._roster.saved[name] = Record(name, {}, status, "searcher", self._reports(note))
        self._halving.changed.clear()
        self._rules: dict[int, StoppingRule] = {}  # for each cell of a grid
        self._held: set[str] = set()  # restored trials, which Tune would start all at once
        self._warned: set[str] = set()
        self._starts = Throttle(STARTING_SHARE)
        self._is_idle = False  # whether the searcher has had a turn since anything last happened

    def _rule(self, name: str) -> StoppingRule:
        roster = self._roster
        if (cell := roster.record(name).cell) not in self._rules:
            rivals = partial(roster.rivals, self._halving.order, cell)
            self._rules[cell] = StoppingRule(
                roster.goal, self.settings, rivals, roster.log, self._is_driver_busy
            )
        return self._rules[cell]

    def _is_driver_busy(self) -> bool:
        running = (trial.status == Trial.RUNNING for trial in self._roster.live.values())
        return self._starts.is_exceeded() and sum(running) >= MANY_RUNNING

    def _should_stop(self, controller: Any, name: str) -> bool:
        def has_next() -> bool:
            waiting = (trial.status == Trial.PENDING for trial in self._roster.live.values())
            return not controller.search_alg.is_finished() or any(waiting)

        record, left = self._roster.record(name), (self._roster.clock or self._clock).left()
        return self._roster.is_dropped(name) or self._rule(name).should_stop(record, left, has_next)

    def _note(self, name: str) -> dict[str, Any]:
        """What is known of a trial, as the plain data that Tune saves with that trial."""
        if not self._roster.trials_of(name):
            return dict(self._saved[name])
        own, record = self._halving.promotions[name], self._roster.record(name)
        reports = [(report.budget, report.seconds, report.metrics) for report in record.reports]
        return vars(own) | {"losses": [*own.losses], "reports": reports, "status": record.status}

    def _reports(self, note: Mapping[str, Any]) -> list[Report]:
        """Format 1 kept only the losses at the rungs."""
        if "reports" in note:
            return [Report(*report) for report in note["reports"]]
        objective = self._roster.goal.objectives[0]
        return [
            Report(budget, math.nan, {objective.metric: sign(objective.mode) * loss})
            for budget, loss in zip(self.settings.rungs.milestones, note["losses"], strict=False)
        ]

    def _check_reported(self, trial: Trial) -> None:
        name = self._roster.names.get(trial.trial_id)
        if name is None or (record := self._roster.record(name)).status != "finished":
            return
        for metric in self._roster.goal.metrics[1:] if record.reports else ():
            if not any(metric in report.metrics for report in record.reports):
                self._warn(
                    f"A trial finished without reporting {metric!r}, so the scheduler cannot judge "
                    "by it. Report it with every result, or correct its name."
                )

    def _report(self, trial: Trial, result: Mapping[str, Any]) -> bool:
        if math.isnan(as_float(result.get(self.time_attr))):
            self._warn(
                f"A result has no number for {self.time_attr!r}, so it cannot be judged. "
                "Report it with every result, or correct `time_attr`."
            )
            return False
        return self._roster.report(trial, result)

    def _can_pause(self, trial: Trial, result: Mapping[str, Any]) -> bool:
        if self._roster.repeater is not None:  # it takes a repeat that ends paused for a failure
            return False
        if not (is_saved := has_checkpoint(trial, result)):
            self._warn(
                "A trial had no checkpoint at a rung, so it cannot wait there for the others. Such "
                "trials are ranked by their losses as they arrive. "
                "To let them wait, report a checkpoint with each result."
            )
        return is_saved

    def _end(self, trial: Trial, *, failed: bool = False) -> None:
        if trial.trial_id in self._roster.live:
            status: Status = "stopped" if self.has_stopped(trial.trial_id) else "finished"
            if ended := self._roster.end(trial, status, failed=failed):
                self._halving.remove(self._roster.names[trial.trial_id], failed=ended == "failed")
            if ended in ("finished", "failed"):
                self._rule(self._roster.names[trial.trial_id]).note_end()
            self._publish()

    def _publish(self) -> None:
        """Copy new decisions to the log, and to Tune's trials, with which they are saved."""
        for name in self._halving.changed:
            note, decision = self._note(name), self._halving.decision(name)
            for trial in self._roster.trials_of(name):
                write_note(trial, note)
                if trial.trial_id in self._roster.live and decision != "stop":
                    status: Status = "paused" if decision == "pause" else "running"
                    self._roster.log_of(name).set_status(self._roster.record(name), status)
            self._is_idle = False
        self._halving.changed.clear()

    def _advance_brackets(self, controller: Any) -> None:
        """Promote where possible, stop the paused trials that lost, and break any deadlock."""
        self._halving.promote()
        self._publish()
        for trial in [*self._roster.live.values()]:
            decision = self._decision(trial)
            is_held = decision == "pause" or trial.trial_id in self._held
            if decision == "stop" and trial.status in (Trial.PAUSED, Trial.PENDING):
                controller.stop_trial(trial)
            elif is_held and trial.status == Trial.PENDING:
                hold(controller, trial)
                self._is_idle = False
        self._held.clear()
        statuses = {trial.status for trial in self._roster.live.values()}
        if statuses == {Trial.PAUSED} and self._is_idle and not self._resumable():
            if not (ended := controller.search_alg.is_finished()):
                self._warn(
                    "Too few trials can be live to fill a bracket, so they are ranked by their "
                    "losses as they arrive. Raise max_concurrent_trials, or use HyperUCBSearch, "
                    "whose paused trials do not count towards it."
                )
            self._halving.unblock(for_good=ended)
            self._publish()
        else:
            self._is_idle = True

    def _decision(self, trial: Trial) -> Decision:
        if self._roster.is_behind(trial, None):
            return "continue"
        return self._halving.decision(self._roster.names[trial.trial_id])

    def _resumable(self) -> Trial | None:
        """A paused trial that may go on: one that was promoted, or that a wrapper paused."""
        paused = (trial for trial in self._roster.live.values() if trial.status == Trial.PAUSED)
        return next((trial for trial in paused if self._decision(trial) == "continue"), None)

    def _judge(self, ranked: Sequence[str]) -> Array:
        """The bandit's scores. Format 1's `tuner.pkl` refers to this method by its name."""
        from ray_warmstart.algorithms.fidelity.hyperucb import promotion_scores

        names, losses = self._halving.table()
        present = [i for i, name in enumerate(names) if self._roster.trials_of(name)]
        places = {names[i]: place for place, i in enumerate(present)}
        X, expected = self._roster.contexts([*places])
        with threadpool_limits(1):
            positions = [places[name] for name in ranked]
            return promotion_scores(self.settings, X, losses[present], expected, positions)

    def _warn(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            warnings.warn(message, stacklevel=3)


def _promotions(note: Mapping[str, Any]) -> Promotions:
    return Promotions(note["position"], [*note["losses"]], note["passed"], note["stopped"])


def _agree(theirs: str | None, ours: str | None) -> bool:
    return not theirs or ours in (None, theirs)
