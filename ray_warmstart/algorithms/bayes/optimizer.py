"""The one loop: Bayesian optimisation, cold or warm, for any goal, with or without a deadline.

Every proposal maximises an acquisition function plus the log weights of some factors. At first
that function is the improvement that experience expects or, with no experience, closeness to a
Sobol point. Later it is the improvement that a surrogate expects, times a decaying power of the
former.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
from scipy.stats import qmc

from ray_warmstart.algorithms.bayes import factors
from ray_warmstart.algorithms.bayes.acquisition import LogGain, OtherMetrics, main_objective
from ray_warmstart.algorithms.bayes.repeats import leader_to_repeat
from ray_warmstart.algorithms.bayes.trust import TRUST, is_informative, trust
from ray_warmstart.algorithms.candidates import Candidates, keys
from ray_warmstart.algorithms.goals.ranking import ranked_log
from ray_warmstart.algorithms.optimizer import UNGUIDED, Acquisition, Guidance, Proposal, proposal
from ray_warmstart.models.curves import history_of
from ray_warmstart.models.prior import Posterior, Prior
from ray_warmstart.models.selection import surrogate_named
from ray_warmstart.models.surrogate import Prediction, Surrogate
from ray_warmstart.records import History, TrialLog
from ray_warmstart.space.core import MIDDLE, Space
from ray_warmstart.space.parameters import Array, is_unordered


@dataclass(frozen=True)
class LoopSettings:
    """How a search begins.

    Attributes:
        design: With no experience, so many trials are spread over the space.
        design_width: They keep to this middle share of each range, whose ends are seldom best.
        design_pull: The log weight that such a trial loses for moving across a whole range.
        explored_share: Under our scheduler, this share of the later trials are design points too,
            as in BOHB (Falkner et al. 2018). Poor ones cost little, since they are soon stopped.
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
    explored_share: float = 0.4
    wave: float = 6
    wave_share: float = 0.6
    wave_weights: tuple[float, float] = (0.5, 8)
    steps: tuple[float, ...] = (0.3, 0.2, 0.2, 0.1, 0.05)
    anchors: int = 60


LOOP = LoopSettings()


class BayesianOptimizer:
    """An `Optimizer`, for one space and one goal.

    Args:
        seed: Of the design.
        surrogate: "gp", "forest", None for both, or a model of your own.
        priors: What experience expects of each metric that it knows.
        thrift: The power of the weight on predicted time, if the job has no deadline.
    """

    def __init__(
        self,
        seed: int,
        surrogate: str | Surrogate | None = None,
        priors: Mapping[str, Prior] | None = None,
        thrift: float = 0,
    ) -> None:
        self._seed, self._priors, self._thrift = seed, priors or {}, thrift
        is_name = isinstance(surrogate, str | None)
        self._surrogate = surrogate_named(surrogate) if is_name else surrogate
        self._others: OtherMetrics | None = None

    def propose(
        self, space: Space, log: TrialLog, rng: np.random.Generator, guidance: Guidance = UNGUIDED
    ) -> Proposal | None:
        ranked = log.cached(ranked_log)
        candidates = Candidates(space, history_of(space, ranked), rng, guidance.fixed)
        if not len(space):
            return proposal(candidates.first(), "design")
        if self._others is None:
            self._set_up(space, log)
        assert self._others is not None
        history, prior = _main_history(space, log), self._prior
        posterior = cache(lambda: Posterior(prior, history, [s.odds(log) for s in prior.scenarios]))
        guidance = self._with_factors(space, log, guidance, posterior)
        is_final = bool(prior and guidance.deadline and guidance.deadline.is_final(log))
        power = trust(prior, history, log, may_test=not is_final) if prior else 0
        follows = power > 0 and (is_final or rng.random() <= np.sqrt(power))
        explores = log.scheduled is not None and rng.random() < LOOP.explored_share
        weights, gains = guidance.weights(log), list[tuple[float, LogGain]]()
        starts, steps, source = self._starts, LOOP.steps, "design"

        if follows and (is_final or len(history.rows) < TRUST.portfolio_trials):
            source = "experience"
            if rng.random() < LOOP.wave_share * (1 - LOOP.wave / max(len(history.pending), 1)):
                task, weight = (
                    posterior().draw(rng),
                    np.exp(rng.uniform(*np.log(LOOP.wave_weights))),
                )
                weights.append(lambda rows: -weight * task(rows))
            else:
                gains.append((1, posterior().log_improvement))
        elif len(log) >= LOOP.design and is_informative(history) and not explores:
            if ranked is log and guidance.fixed is None and log.scheduled is None:
                leader = leader_to_repeat(space, history, guidance.trials_left)
                if leader is not None:
                    return Proposal(leader, "repeat")
            source, prediction = "model", self.fit(candidates, history)
            gains.append((1, prediction.log_improvement))
            gains += [(power, posterior().log_improvement)] if follows else []
            steps = prediction.steps

        if gains:
            weights.append(
                self._others.bounds(space, log, history, self._sample).acquisition(gains)
            )
            starts = starts if follows else starts[:0]
            if is_final and guidance.deadline:
                starts = np.vstack([starts, guidance.deadline.anchor(log).repeat(LOOP.anchors, 0)])
            maximise = self.maximise if source == "model" else Candidates.best
            row = maximise(candidates, partial(_total, weights), starts, steps)
        else:
            row = self._design(candidates, len(log), weights)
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
        starts: Array,
        steps: tuple[float, ...],
    ) -> Array | None:
        """The best row by an acquisition function that has a surrogate in it."""
        return candidates.best(acquisition, starts, steps)

    def _set_up(self, space: Space, log: TrialLog) -> None:
        """Work out what depends only on the space and the goal."""
        none = np.empty((0, len(space)))
        self._sample = Candidates(
            space, History(none, np.empty(0), none), np.random.default_rng(0)
        ).random()
        self._prior = self._priors.get(main_objective(log.goal).metric)
        self._starts = self._prior.winners if self._prior else none
        self._models = {*factors.branching(space, self._sample)}
        self._models |= {*(self._prior.alternatives if self._prior else ())}
        self._others = OtherMetrics(log.goal, self._priors)

    def _with_factors(
        self, space: Space, log: TrialLog, guidance: Guidance, posterior: Callable[[], Posterior]
    ) -> Guidance:
        prior, deadline = self._prior, guidance.deadline
        if prior and deadline and prior.scenarios:
            timing = posterior().timing()
            if len(log.goal.objectives) > 1:  # no fidelity is low, and no one trial is best
                timing = replace(timing, off_fidelity=lambda rows: np.zeros(len(rows)))
                timing = replace(timing, fidelities=[*range(len(space))])
            guidance = replace(guidance, deadline=replace(deadline, timing=timing))
        elif prior and not deadline and (costs := prior.costs) and self._thrift:
            guidance = guidance.with_factors(lambda _: lambda rows: -self._thrift * costs(rows))
        return guidance.with_factors(
            partial(factors.no_error, space, self._sample),
            partial(factors.no_divergence, space, self._sample),
            partial(factors.untried_options, space, self._models),
        )

    def _design(
        self, candidates: Candidates, position: int, weights: list[Acquisition]
    ) -> Array | None:
        """A Sobol point, moved along the parameters that the weights depend on."""
        space = candidates.space
        unit = qmc.Sobol(len(space), seed=self._seed).random_base2(position.bit_length())[
            [position]
        ]
        ordered = np.array([not is_unordered(parameter) for parameter in space.parameters])
        if position < LOOP.design:
            unit = np.where(ordered, 0.5 + LOOP.design_width * (unit - 0.5), unit)
        if (row := candidates.first(space.from_unit(unit))) is None or not weights:
            return row
        origin = space.features(row[None], MIDDLE)
        # Another option is about as far away as a random value of a range.
        pulls = LOOP.design_pull * np.where(ordered, 1, 1 / 6)[space.owners]

        def closeness(rows: Array) -> Array:
            return np.asarray(-((space.features(rows, MIDDLE) - origin) ** 2) @ pulls)

        return candidates.best(partial(_total, [*weights, closeness]), row[None], LOOP.steps)


def _main_history(space: Space, log: TrialLog) -> History:
    """An error says nothing about the loss, so it counts as a wholly uncertain median."""
    main = main_objective(log.goal)
    history = history_of(space, log if main == log.objective else log.view(main))
    if not (failed := factors.raised(log) | factors.diverged(log)).any():
        return history
    positions = {key: position for position, key in enumerate(keys(log.rows(len(space))))}
    trials = [positions[key] for key in keys(history.rows)]
    losses, raised = np.where(failed[trials], np.nan, history.losses), factors.raised(log)[trials]
    if np.isfinite(losses).sum() > 1:
        losses[raised] = np.nanquantile(losses, 0.5, method="higher")
    return replace(history, losses=losses, noise=np.where(raised, 1, history.unknown))


def _total(weights: list[Acquisition], rows: Array) -> Array:
    return np.asarray(np.sum([weight(rows) for weight in weights], axis=0))
