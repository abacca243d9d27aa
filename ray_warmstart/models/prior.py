"""A prior from past tasks, whatever their source, and its posterior given a search's results.

The new task is modelled as one of the past ones plus a Gaussian process residual. Each
pick is the configuration that most lowers the expected best regret over that mixture. Before
any result, this is a greedy, complementary portfolio weighted by similarity. Each result then
reweights the past tasks by how well they predicted it, and corrects their predictions.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp, ndtr, softmax

from ray_warmstart.models.cost import Timing
from ray_warmstart.models.gaussian_process import GaussianProcess
from ray_warmstart.models.kernels import matern
from ray_warmstart.models.surrogate import best_of, representatives
from ray_warmstart.records import History, TrialLog, gaps_from_best
from ray_warmstart.space.core import Mask
from ray_warmstart.space.parameters import Array

Predict = Callable[[Array], tuple[Array, Array]]
"""For rows of the space, their coordinates and each past task's log regret (a column each)."""
HOPELESS = 3.0
"""A log regret that is worse than any prediction."""
ORDINARY = 0.4
"""About the log regret of the median random configuration."""


@dataclass(frozen=True)
class Hypothesis:
    """A model of how the new task relates to the past ones. Results reweight these models.

    Attributes:
        probability: Its prior probability.
        trust: 1 if the past tasks' surfaces apply, 0 if they say nothing.
        amplitude: The deviation of the new task's log regret from theirs.
        noise: The deviation of the observation noise.
    """

    probability: float
    trust: float
    amplitude: float
    noise: float


@dataclass(frozen=True)
class PortfolioSettings:
    """The mixture that models a new task.

    Attributes:
        max_results: Longer searches model only this many `representatives`.
        projection_noise: The deviation of a log regret that is projected from no training at all.
        min_probability: Less probable hypotheses are left out of the acquisition function.
        max_scenarios: So are all but this many scenarios, and one fewer for every two results.
        blend: The share of the variance between past tasks that is modelled as a Gaussian.
        length_scale: Of the new task's deviation from the past ones.
        particles: How many pairs of a past task and a floor are kept.
        floors: Candidates for how far the unknown optimum lies below the best loss, in units of
            the losses' spread.
        first_sharpness: Until a trial has a usable result or is running, a log weight of 1 is worth
            1 / this in regret. Otherwise the factors alone would decide. Each trial that diverged
            or broke a constraint lowers it, as does a prior that is not validated.
    """

    hypotheses: tuple[Hypothesis, ...] = (
        Hypothesis(probability=0.5, trust=1, amplitude=0.25, noise=0.03),
        Hypothesis(probability=0.45, trust=1, amplitude=0.25, noise=0.12),
        Hypothesis(probability=0.04, trust=1, amplitude=0.8, noise=0.05),
        Hypothesis(probability=0.01, trust=0, amplitude=0.8, noise=0.05),
    )
    max_results: int = 64
    projection_noise: float = 0.5
    min_probability: float = 0.03
    max_scenarios: int = 4
    blend: float = 0.6
    length_scale: float = 0.7
    particles: int = 96
    floors: tuple[float, ...] = tuple(2.0**power for power in range(-4, 8))
    first_sharpness: float = 20


PORTFOLIO = PortfolioSettings()


@dataclass(frozen=True)
class Scenario:
    """One possibility for what the space leaves unsaid, such as a booster's number of rounds.

    Attributes:
        odds: Its weight, given what the trials show apart from their losses.
        timing: How long rows are expected to train for.
        deviation: A factor on the amplitude of each hypothesis.
    """

    predict: Predict
    odds: Callable[[TrialLog], float]
    timing: Timing
    deviation: float = 1


@dataclass(frozen=True)
class Prior:
    """What experience expects of a new task.

    Attributes:
        predict: Under the likeliest of any `scenarios`.
        weights: How similar each past task is; they sum to 1.
        winners: Rows that did well on past tasks, with NaN where those had no such parameter.
        costs: For rows, the logarithm of their training time, if that is known and matters.
        scenarios: The possible meanings of the space, if it has several.
        hypotheses: How the task may differ from the past ones.
        validated: Whether benchmarks validated it. If not, results must bear it out.
        alternatives: The columns of any choices among models.
    """

    predict: Predict
    weights: Array
    winners: Array
    costs: Callable[[Array], Array] | None = None
    scenarios: tuple[Scenario, ...] = ()
    hypotheses: tuple[Hypothesis, ...] = PORTFOLIO.hypotheses
    validated: bool = False
    alternatives: tuple[int, ...] = ()

    def mean(self, rows: Array) -> Array:
        """The log regret expected of each row before any result."""
        return self.predict(rows)[1] @ self.weights


def greedy(regrets: Array, size: int) -> list[int]:
    """Rows of a configurations-by-tasks table, each the best complement to those before it."""
    chosen: list[int] = []
    best = np.full(regrets.shape[1], np.inf)
    for _ in range(min(size, len(regrets))):
        totals = np.minimum(regrets, best).sum(axis=1)
        totals[chosen] = np.inf
        chosen.append(int(totals.argmin()))
        best = np.minimum(best, regrets[chosen[-1]])
    return chosen


class Posterior:
    """The prior, updated with a history. `odds` weigh its scenarios, if it has any."""

    def __init__(self, prior: Prior, history: History, odds: Sequence[float] = ()) -> None:
        gaps = _gaps(history.losses) if history.successes else history.losses[:0]
        kept = representatives(gaps, PORTFOLIO.max_results)
        noise = PORTFOLIO.projection_noise**2 * history.unknown[kept]
        predictors = [scenario.predict for scenario in prior.scenarios] or [prior.predict]
        wider = prior.scenarios[0].deviation if prior.scenarios else 1
        hypotheses = [replace(h, amplitude=h.amplitude * wider) for h in prior.hypotheses]
        grid = [
            [_Mixture(h, prior.weights, seen, gaps, kept, noise) for h in hypotheses]
            for seen in (predict(history.rows[kept]) for predict in predictors)
        ]
        evidence = np.array([[mixture.evidence for mixture in mixtures] for mixtures in grid])
        joint = softmax(evidence + np.log(odds or [1])[:, None])
        self.prior, self._probabilities = prior, joint.sum(axis=1)
        least = PORTFOLIO.min_probability * self._probabilities.max()
        likely = [
            [(p, mixture) for p, mixture in zip(shares, mixtures, strict=True) if p > least]
            for shares, mixtures in zip(joint, grid, strict=True)
        ]
        most = max(PORTFOLIO.max_scenarios - history.successes // 2, 1)
        likeliest = np.argsort(-self._probabilities, kind="stable")[:most]
        self._views = [(predictors[i], likely[i]) for i in likeliest if likely[i]]
        self._running, self._results = history.pending, len(history.rows)
        doubts = history.evidence + (not prior.validated)
        self._sharpness = PORTFOLIO.first_sharpness / (1 + 3 * doubts)
        self._unranked = self._results - len(gaps)  # failures, while no trial has succeeded

    def improvement(self, rows: Array, rivals: Mask | None = None) -> Array:
        """The expected fall in the best regret if each row is tried next.

        With `rivals`, there is a column for each set of them.
        """
        everyone = np.ones((1, self._results + len(self._running)), dtype=bool)
        sets = (everyone if rivals is None else rivals)[:, self._unranked :]
        total = np.zeros((len(rows), len(sets)))
        for (predict, mixtures), (running, levels) in zip(self._views, self._levels, strict=True):
            points, regrets = predict(rows)
            gain = sum(
                share * mixture.improvement(points, regrets, best_of(own, sets, ORDINARY, HOPELESS))
                for (share, mixture), own in zip(mixtures, levels, strict=True)
            )
            # Local penalisation keeps proposals away from running trials.
            novelty = 1 - matern(points, running).max(axis=1, initial=0, keepdims=True)
            total += np.maximum(gain, 1e-100) * np.sqrt(novelty + 1e-6)
        return total[:, 0] if rivals is None else total

    def log_improvement(self, rows: Array, rivals: Mask) -> Array:
        """With no rival, a row's gain is a constant less its expected regret."""
        gain = self.improvement(rows, rivals)
        return np.log(gain) if rivals.any() else self._sharpness * gain

    def timing(self) -> Timing:
        """The likeliest scenario's, with the seconds averaged over all the likely ones."""
        timings, odds = [scenario.timing for scenario in self.prior.scenarios], self._probabilities
        likely = np.flatnonzero(odds > odds.max() / 4)

        def seconds(rows: Array) -> Array:
            guesses = [timings[i].seconds(rows) for i in likely]
            return np.asarray(np.average(guesses, axis=0, weights=odds[likely]))

        return replace(timings[odds.argmax()], seconds=seconds)

    def draw(self, rng: np.random.Generator) -> Callable[[Array], Array]:
        """The log regret of rows on one task, drawn by how likely the new one is to be like it."""
        pairs = [(share, view[0], mixture) for view in self._views for share, mixture in view[1]]
        shares = np.array([share for share, *_ in pairs])
        _, predict, mixture = pairs[rng.choice(len(pairs), p=shares / shares.sum())]
        particle = rng.choice(len(mixture.weights), p=mixture.weights)
        return lambda rows: mixture.predict(*predict(rows))[0][:, particle]

    @cached_property
    def _levels(self) -> list[tuple[Array, list[Array]]]:
        """For each scenario, the running trials' coordinates, and all trials' log regrets."""
        found = []
        for predict, mixtures in self._views:
            points, regrets = predict(self._running)
            levels = [np.vstack([m.levels, m.predict(points, regrets)[0]]) for _, m in mixtures]
            found.append((points, levels))
        return found


class _Mixture:
    """Under one hypothesis, a Gaussian process around each past task. They share a covariance.

    Attributes:
        weights: Of the particles. Each is a past task and a way to turn losses into log regrets.
        levels: The log regret of each result (rows) under each particle (columns).
    """

    def __init__(
        self,
        hypothesis: Hypothesis,
        similarity: Array,
        seen: tuple[Array, Array],
        gaps: Array,
        kept: NDArray[np.intp],
        noise: Array,
    ) -> None:
        self._hypothesis, self._similarity, self._points = hypothesis, similarity, seen[0]
        self._loadings, expected = self._expect(seen[1])
        gram = self._covariance(self._points, self._loadings)
        self._process = GaussianProcess(gram, hypothesis.noise**2 + noise)
        self.evidence = np.log(hypothesis.probability) - self._process.log_determinant() / 2
        if len(gaps):
            floors, offsets = self._condition(gaps[kept], expected)
            self.levels = np.log(gaps[:, None] + floors) - offsets
        else:
            self._tasks = np.argsort(-similarity, kind="stable")[: PORTFOLIO.particles]
            self.weights = similarity[self._tasks] / similarity[self._tasks].sum()
            self._alpha = self.levels = np.empty((0, len(self._tasks)))

    def improvement(self, points: Array, regrets: Array, targets: Array) -> Array:
        """A column for each row of `targets`, which has a log regret for each particle."""
        mean, deviation = self.predict(points, regrets)
        expected, gains = np.exp(mean + deviation**2 / 2), []
        for best in targets:
            z = (best - mean) / deviation
            gains.append((np.exp(best) * ndtr(z) - expected * ndtr(z - deviation)) @ self.weights)
        return np.column_stack(gains)

    def _condition(self, gaps: Array, expected: Array) -> tuple[Array, Array]:
        """Choose and weigh the particles, and give the floor and the level of each.

        log(regret + shift) is log(loss - floor) + level, and neither the floor nor the level is
        known for a new task. The floor is summed over a grid, and the level is integrated out.
        """
        grid = np.array(PORTFOLIO.floors)
        logs = np.log(gaps[:, None] + grid)
        residuals = logs[:, :, None] - expected[:, None, :]
        precision = self._process.precision()
        ones = precision.sum(axis=0)
        levels = np.tensordot(ones / ones.sum(), residuals, 1)
        residuals = (residuals - levels).reshape(len(gaps), -1)
        alpha = precision @ residuals
        fit = -0.5 * (residuals * alpha).sum(axis=0).reshape(levels.shape)
        jacobian = np.log(grid) - logs.sum(axis=0)
        evidence = fit + jacobian[:, None] + np.log(self._similarity)
        self.evidence += logsumexp(evidence) - np.log(ones.sum()) / 2
        kept = np.argsort(-evidence, axis=None, kind="stable")[: PORTFOLIO.particles]
        floors, self._tasks = np.unravel_index(kept, evidence.shape)
        self.weights = softmax(evidence.ravel()[kept])
        self._alpha = alpha[:, kept]
        return grid[floors], levels.ravel()[kept]

    def _expect(self, regrets: Array) -> tuple[Array, Array]:
        """Factors of the covariance across tasks, and each task's expectation."""
        regrets = self._hypothesis.trust * regrets
        mean = (regrets @ self._similarity)[:, None]
        loadings = (regrets - mean) * np.sqrt(PORTFOLIO.blend * self._similarity)
        return loadings, mean + np.sqrt(1 - PORTFOLIO.blend) * (regrets - mean)

    def _covariance(self, points: Array, loadings: Array) -> Array:
        length = PORTFOLIO.length_scale
        own = self._hypothesis.amplitude**2 * matern(points / length, self._points / length)
        return np.asarray(loadings @ self._loadings.T + own)

    def predict(self, points: Array, regrets: Array) -> tuple[Array, Array]:
        """The mean log regret under each particle, and its deviation."""
        loadings, expected = self._expect(regrets)
        cross = self._covariance(points, loadings)
        prior = (loadings**2).sum(axis=1) + self._hypothesis.amplitude**2
        deviation = np.sqrt(self._process.variance(prior, cross) + self._hypothesis.noise**2)
        return expected[:, self._tasks] + cross @ self._alpha, deviation[:, None]


def _gaps(losses: Array) -> Array:
    """Each loss's distance from the best, in typical distances. Failures come out worst."""
    finite = np.isfinite(losses)
    gaps = gaps_from_best(losses)
    positive = gaps[finite & (gaps > 0)]
    typical = np.quantile(positive, 0.75, method="lower") if len(positive) else 1.0
    gaps = np.minimum(gaps / typical, 30)
    return np.where(finite, gaps, 1 + gaps[finite].max())
