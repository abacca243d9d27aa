"""The one loop: Bayesian optimisation, cold or warm, for any goal, with or without a deadline.

Every proposal maximises an acquisition function plus the log weights of some factors. At first
that function is the improvement that experience expects or, with no experience, closeness to a
Sobol point. Later it is the improvement that a surrogate expects, times a decaying power of the
former.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np
from scipy.stats import qmc

from ray_warmstart.algorithms import factors
from ray_warmstart.algorithms.acquisition import LogGain, OtherMetrics, main_objective
from ray_warmstart.algorithms.candidates import Candidates, keys
from ray_warmstart.algorithms.deadline import Deadline
from ray_warmstart.algorithms.optimizer import UNGUIDED, Acquisition, Guidance, Proposal, proposal
from ray_warmstart.algorithms.ranking import ranked_log
from ray_warmstart.algorithms.repeats import leader_to_repeat
from ray_warmstart.algorithms.trust import TRUST, is_informative, trust
from ray_warmstart.models.curves import history_of
from ray_warmstart.models.prior import Posterior, Prior
from ray_warmstart.models.selection import surrogate_named
from ray_warmstart.models.surrogate import Prediction
from ray_warmstart.records import Goal, History, TrialLog
from ray_warmstart.space.core import MIDDLE, Space
from ray_warmstart.space.parameters import Array, is_unordered


@dataclass(frozen=True)
class LoopSettings:
    """How a search begins.

    Attributes:
        design: With no experience, so many trials are spread over the space.
        design_width: They keep to this middle share of each range, whose ends are seldom best.
        design_pull: The log weight that such a trial loses for moving across a whole range.
        sampled_share: Under our scheduler, this share of the surrogate's trials are only the best
            of some random rows. Poor ones cost little, since they are soon stopped. Against 40% of
            design points, that took 0.01 off the development tasks' regret, which is within noise.
        sampled_rows: The least and greatest number of those rows. It is drawn log-uniformly.
        wave: With more running trials than this, a growing share of those that follow experience
            are design points instead, each drawn towards the optimum of one plausible task.
        wave_share: The limit of that share.
        wave_weights: The least and greatest weight of that task's log regret.
        steps: Of the local search, until there is a surrogate.
        anchors: How many variations of the best trial a search begins from, near a deadline.
    """

    design: int = 8
    design_width: float = 0.75
    design_pull: float = 3
    sampled_share: float = 0.75
    sampled_rows: tuple[float, float] = (1, 200)
    wave: float = 6
    wave_share: float = 0.6
    wave_weights: tuple[float, float] = (0.5, 8)
    steps: tuple[float, ...] = (0.3, 0.2, 0.2, 0.1, 0.05)
    anchors: int = 60


LOOP = LoopSettings()


class _Problem:
    """What depends only on the space, the goal and the priors.

    Attributes:
        prior: That of the main objective.
        sample: Random rows.
        models: The columns of the choices among models.
    """

    def __init__(self, space: Space, goal: Goal, priors: Mapping[str, Prior]) -> None:
        empty = History(rows := np.empty((0, len(space))), np.empty(0), rows)
        self.prior = prior = priors.get(main_objective(goal).metric)
        self.sample = Candidates(space, empty, np.random.default_rng(0)).random()
        self.models = {
            *factors.branching(space, self.sample),
            *(prior.alternatives if prior else ()),
        }
        self.goal, self.others = goal, OtherMetrics(goal, priors)


@dataclass
class _State:
    """What one proposal is made from. `history` is that of the main objective."""

    problem: _Problem
    log: TrialLog
    history: History
    candidates: Candidates
    weights: list[Acquisition] = field(default_factory=list)

    @cached_property
    def posterior(self) -> Posterior:
        prior = self.problem.prior
        assert prior is not None
        return Posterior(prior, self.history, [one.odds(self.log) for one in prior.scenarios])

    def gain(self, *gains: tuple[float, LogGain]) -> Acquisition:
        """The product of these gains, each to its power, within the other metrics' bounds."""
        space, problem = self.candidates.space, self.problem
        bounds = problem.others.bounds(space, self.log, self.history, problem.sample)
        return bounds.acquisition(gains)

    def weighted(self, *terms: Acquisition) -> Acquisition:
        """The product of these and of the factors."""
        return partial(_total, [*self.weights, *terms])


class BayesianOptimizer:
    """An `Optimizer`, for one space and one goal.

    Args:
        seed: Of the design.
        surrogate: "gp", "forest", or None for both.
        priors: What experience expects of each metric that it knows.
        thrift: The power of the weight on predicted time, if the job has no deadline.
    """

    def __init__(
        self,
        seed: int,
        surrogate: str | None = None,
        priors: Mapping[str, Prior] | None = None,
        thrift: float = 0,
    ) -> None:
        self._seed, self._priors, self._thrift = seed, priors or {}, thrift
        self._surrogate = surrogate_named(surrogate)
        self._problem: _Problem | None = None

    def propose(
        self, space: Space, log: TrialLog, rng: np.random.Generator, guidance: Guidance = UNGUIDED
    ) -> Proposal | None:
        ranked = log.cached(ranked_log)
        candidates = Candidates(space, history_of(space, ranked), rng, guidance.fixed)
        if not len(space):
            return proposal(candidates.first(), "design")
        if self._problem is None or self._problem.goal != log.goal:  # a scheduler may change it
            self._problem = _Problem(space, log.goal, self._priors)
        state = _State(self._problem, log, _main_history(space, log), candidates)
        history, prior = state.history, self._problem.prior
        guidance = self._with_factors(state, guidance)
        state.weights += guidance.weights(log)
        is_final = bool(prior and guidance.deadline and guidance.deadline.is_final(log))
        power = trust(prior, history, log, may_test=not is_final) if prior else 0
        follows = power > 0 and (is_final or rng.random() <= np.sqrt(power))
        may_repeat = ranked is log and guidance.fixed is None and log.scheduled is None

        if follows and (is_final or len(history.rows) < TRUST.portfolio_trials):
            source, row = (
                "experience",
                self._from_prior(state, guidance.deadline if is_final else None),
            )
        elif len(log) < LOOP.design or not is_informative(history):
            source, row = "design", self._from_design(state)
        elif (
            may_repeat
            and (leader := leader_to_repeat(space, history, guidance.trials_left)) is not None
        ):
            return Proposal(leader, "repeat")
        else:
            source, row = "model", self._from_surrogate(state, power if follows else 0)
        if row is None:
            return None
        return Proposal(row, source, prior.mean(row[None]).item() if prior and power else np.nan)

    def fit(self, candidates: Candidates, history: History) -> Prediction:
        """The surrogate of the main objective, whose `history` this is."""
        return self._surrogate.fit(candidates.space, history, candidates.rng)

    def maximise(
        self,
        candidates: Candidates,
        acquisition: Acquisition,
        starts: Array | None,
        steps: tuple[float, ...],
    ) -> Array | None:
        """The best row by an acquisition function that has a surrogate in it."""
        return candidates.best(acquisition, starts, steps)

    def _from_prior(self, state: _State, deadline: Deadline | None) -> Array | None:
        """Given a `deadline`, this is one of the last trials before it."""
        rng, running = state.candidates.rng, len(state.history.pending)
        if rng.random() < LOOP.wave_share * (1 - LOOP.wave / max(running, 1)):
            regret, weight = state.posterior.draw(rng), _log_uniform(rng, LOOP.wave_weights)
            state.weights.append(lambda rows: -weight * regret(rows))
            return self._from_design(state)
        starts = state.posterior.prior.winners
        if deadline is not None:
            starts = np.vstack([starts, deadline.anchor(state.log).repeat(LOOP.anchors, 0)])
        acquisition = state.weighted(state.gain((1, state.posterior.log_improvement)))
        return state.candidates.best(acquisition, starts, LOOP.steps)

    def _from_surrogate(self, state: _State, power: float) -> Array | None:
        """`power` is that of the prior's expected improvement."""
        prediction, starts = self.fit(state.candidates, state.history), None
        gains: list[tuple[float, LogGain]] = [(1, prediction.log_improvement)]
        if power:
            gains.append((power, state.posterior.log_improvement))
            starts = state.posterior.prior.winners
        gain, rng = state.gain(*gains), state.candidates.rng
        if state.log.scheduled is not None and rng.random() < LOOP.sampled_share:
            count = int(_log_uniform(rng, LOOP.sampled_rows))
            return state.candidates.best_drawn(state.weighted(), gain, count)
        return self.maximise(state.candidates, state.weighted(gain), starts, prediction.steps)

    def _with_factors(self, state: _State, guidance: Guidance) -> Guidance:
        space, problem = state.candidates.space, state.problem
        prior, deadline = problem.prior, guidance.deadline
        if prior and deadline and prior.scenarios:
            timing = state.posterior.timing()
            if len(state.log.goal.objectives) > 1:  # no fidelity is low, and no one trial is best
                timing = replace(timing, off_fidelity=lambda rows: np.zeros(len(rows)))
                timing = replace(timing, fidelities=[*range(len(space))])
            guidance = replace(guidance, deadline=replace(deadline, timing=timing))
        elif prior and not deadline and (costs := prior.costs) and self._thrift:
            guidance = guidance.with_factors(lambda _: lambda rows: -self._thrift * costs(rows))
        return guidance.with_factors(
            partial(factors.no_error, space, problem.sample),
            partial(factors.no_divergence, space, problem.sample),
            partial(factors.untried_options, space, problem.models),
        )

    def _from_design(self, state: _State) -> Array | None:
        """A Sobol point, moved along the parameters that the weights depend on."""
        candidates, position = state.candidates, len(state.log)
        sobol = qmc.Sobol(len(space := candidates.space), seed=self._seed)
        unit = sobol.random_base2(position.bit_length())[[position]]
        ordered = np.array([not is_unordered(parameter) for parameter in space.parameters])
        if position < LOOP.design:
            unit = np.where(ordered, 0.5 + LOOP.design_width * (unit - 0.5), unit)
        if (row := candidates.first(space.from_unit(unit))) is None or not state.weights:
            return row
        origin = space.features(row[None], MIDDLE)
        # Another option is about as far away as a random value of a range.
        pulls = LOOP.design_pull * np.where(ordered, 1, 1 / 6)[space.owners]

        def closeness(rows: Array) -> Array:
            return np.asarray(-((space.features(rows, MIDDLE) - origin) ** 2) @ pulls)

        return candidates.best(state.weighted(closeness), row[None], LOOP.steps)


def _main_history(space: Space, log: TrialLog) -> History:
    """An error says nothing about the loss, so it counts as a wholly uncertain median."""
    main = main_objective(log.goal)
    history = history_of(space, log if main == log.objective else log.view(main))
    raised = factors.raised(log)
    if not (failed := raised | factors.diverged(log)).any():
        return history
    later = enumerate(keys(log.rows(len(space))))  # in order, since a row may have been repeated
    trials = [next(i for i, other in later if other == key) for key in keys(history.rows)]
    losses, raised = np.where(failed[trials], np.nan, history.losses), raised[trials]
    if np.isfinite(losses).sum() > 1:
        losses[raised] = np.nanquantile(losses, 0.5, method="higher")
    return replace(history, losses=losses, noise=np.where(raised, 1, history.unknown))


def _log_uniform(rng: np.random.Generator, limits: tuple[float, float]) -> float:
    return float(np.exp(rng.uniform(*np.log(limits))))


def _total(weights: list[Acquisition], rows: Array) -> Array:
    return sum((weight(rows) for weight in weights), np.zeros(len(rows)))
