"""What the built-in runs say about a tree ensemble on a table of the task's own size."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from ray_warmstart.encoders.encoder import PROBES
from ray_warmstart.experience.task import Task
from ray_warmstart.families import FAMILIES
from ray_warmstart.families.family import Family
from ray_warmstart.families.trees import Data
from ray_warmstart.models.cost import Timing
from ray_warmstart.models.prior import Scenario
from ray_warmstart.models.surfaces import SHIFT
from ray_warmstart.records import Run, TrialLog
from ray_warmstart.roles import read_roles
from ray_warmstart.space.columns import Columns
from ray_warmstart.space.core import Space
from ray_warmstart.space.matching.matcher import Matcher
from ray_warmstart.space.parameters import Array
from ray_warmstart.transfer.ensemble_model import ENSEMBLE, EnsembleModel, shipped_response
from ray_warmstart.transfer.evidence import EVIDENCE, Evidence
from ray_warmstart.transfer.knowledge import pooled
from ray_warmstart.transfer.relevance import ensemble_weights
from ray_warmstart.transfer.rounds import Rounds, described, readings


def ensemble_evidence(
    runs: Sequence[Run],
    task: Task,
    space: Space,
    matcher: Matcher,
    metric: str | None,
    similarity: Callable[[Array], Array],
    surfaces: Callable[[], Evidence] | None,
) -> Evidence:
    """`similarity` weighs the runs by their profiles, and `surfaces` fits the small tables'."""
    # The matcher gives penalties in the target's unit.
    data = replace(Data.described(task.descriptions.get(PROBES)), target_scale=1)
    rng = np.random.default_rng(0)
    family = FAMILIES[task.model]
    best = _winners(runs, family, metric)
    winners, sample = matcher.rows(best), space.sample(ENSEMBLE.sample, rng)
    pool = np.vstack([sample, space.complete(winners, rng)])
    vectors = shipped_response().vectors([run.name for run in runs])
    options = [
        EnsembleModel(family, matcher.values, data, vectors, rounds, metric)
        for rounds in _readings(task.model, data, space, matcher, sample)
    ]
    options.sort(key=lambda model: -model.rounds.odds)
    predictors = [_Predictor(model, matcher, pool, len(sample)) for model in options]
    profiles = _profiles(predictors[0].on_pool)
    weights = ensemble_weights(task, runs, similarity(profiles))
    scenarios = tuple(
        Scenario(
            partial(predictor, weights),
            partial(_odds, model.rounds, family, matcher),
            _timing(model, predictor, weights, family, matcher),
            ENSEMBLE.deviation,
        )
        for model, predictor in zip(options, predictors, strict=True)
    )
    evidence = Evidence(
        runs=runs,
        predict=scenarios[0].predict,
        winners=winners,
        profiles=profiles,
        adjustments=partial(matcher.adjustments, best),
        weights=weights,
        costs=_costs(scenarios[0].timing.seconds, pool, np.exp(predictors[0].on_pool) @ weights),
        scenarios=scenarios,
        notes=described([model.rounds for model in options]),
    )
    # The surfaces take the rounds as exact, and as the library's default if the space has none.
    if surfaces is not None and not options[0].rounds.patience and data.rows <= ENSEMBLE.small_rows:
        return _averaged(evidence, surfaces())
    return evidence


def _averaged(network: Evidence, surfaces: Evidence) -> Evidence:
    """The mean of the network and of the small tables' own surfaces, which keep more detail."""
    position = {run.id: i for i, run in enumerate(network.runs)}
    small = [position[run.id] for run in surfaces.runs]

    def predict(rows: Array) -> tuple[Array, Array]:
        (points, own), shared = surfaces.predict(rows), network.predict(rows)[1]
        other = shared + (own - shared[:, small]).mean(axis=1, keepdims=True)
        other[:, small] = own
        return points, (shared + other) / 2

    return replace(
        network,
        predict=predict,
        winners=np.vstack([network.winners, surfaces.winners[len(small) :]]),
        scenarios=(
            replace(network.scenarios[0], predict=predict, deviation=1),
            *network.scenarios[1:],
        ),
    )


class _Predictor:
    """Log regrets on the scale of one space: about 0 at its best, and 1 at its median."""

    def __init__(self, model: EnsembleModel, matcher: Matcher, pool: Array, random: int) -> None:
        """The first rows of `pool` are `random`, and the rest are promising."""
        self._model, self._projection, self.pool = model, matcher, pool
        regrets = model.regrets(pool)[0]
        lowest = regrets.min(axis=0)
        spread = np.median(regrets[:random], axis=0) - lowest
        self._scale = spread.clip(0.3, ENSEMBLE.max_scale * (1 + np.maximum(lowest, 0)))
        self._best = lowest - 0.1 * self._scale  # the pool does not hold the very best
        self.on_pool = self._rescaled(regrets)

    def __call__(self, weights: Array, rows: Array) -> tuple[Array, Array]:
        regrets, best, outside = self._model.regrets(rows)
        length, points = EVIDENCE.unknown_length, self._model.coordinates(rows, best @ weights)
        unknown = outside + self._projection.departure(rows) / length**2
        return (
            np.hstack([points, self._projection.extras(rows) / length]),
            self._rescaled(regrets) + EVIDENCE.extrapolation_penalty * unknown[:, None],
        )

    def _rescaled(self, regrets: Array) -> Array:
        return np.log(np.maximum((regrets - self._best) / self._scale, -SHIFT / 2) + SHIFT)


def _readings(
    library: str, data: Data, space: Space, matcher: Matcher, sample: Array
) -> list[Rounds]:
    family = FAMILIES[library]
    if family.rounds is None:
        return [Rounds(1)]
    declared = read_roles(space, library).patience
    if declared is None:
        declared = family.default_patience(data.rows)
    given = matcher.values(sample)[family.rounds] if matcher.sets(family.rounds) else None
    return readings(given, declared, family.vocabulary.defaults[family.rounds], library)


def _timing(
    model: EnsembleModel,
    predictor: _Predictor,
    weights: Array,
    family: Family,
    matcher: Matcher,
) -> Timing:
    """The learning rate is a fidelity where a higher one can mean fewer rounds."""
    names = {family.rounds or "n_estimators"}
    if family.rounds and (model.rounds.patience or family.rounds in matcher.shared.values()):
        names.add("learning_rate")
    columns = [column for column, name in matcher.shared.items() if name in names]
    off = model.off_fidelity if len(names) > 1 else lambda rows: np.zeros(len(rows))
    order = np.argsort(predictor.on_pool @ weights + 10 * off(predictor.pool))
    seconds = partial(model.log_seconds, weights=weights)
    return Timing(seconds, off, columns, predictor.pool[order[:9]])


def _odds(rounds: Rounds, family: Family, matcher: Matcher, log: TrialLog) -> float:
    """A reading's weight, given how many reports each finished trial made."""
    pairs = zip(log, log.statuses(), strict=True)
    counted = [t for t, status in pairs if status == "finished" and t.budget >= 1]
    if not counted or family.rounds is None or log.unit == "time_total_s":
        return rounds.odds
    given = matcher.values(np.array([trial.row for trial in counted]))[family.rounds]
    return rounds.odds * rounds.likelihood(np.array([trial.budget for trial in counted]), given)


def _winners(runs: Sequence[Run], family: Family, metric: str | None) -> Columns:
    starts = np.cumsum([0, *map(len, runs)])[:-1]
    at = starts + [run.losses(metric).argmin() for run in runs]
    return {name: values[at] for name, values in pooled(runs, family).items()}


def _profiles(logs: Array) -> Array:
    """The leading components of how each table ranks the better half of the configurations."""
    good = logs[logs.mean(axis=1) <= np.median(logs.mean(axis=1))]
    centred = good - good.mean(axis=1, keepdims=True)
    _, sizes, tables = np.linalg.svd(centred - centred.mean(axis=0), full_matrices=False)
    return np.asarray((tables.T * sizes)[:, :16])


def _costs(
    log_seconds: Callable[[Array], Array], pool: Array, expected: Array
) -> Callable[[Array], Array]:
    """The log of a row's time over that of the quickest row that is about as good as any."""
    good = pool[expected <= expected.min() + ENSEMBLE.negligible]
    enough = max(log_seconds(good).min(), np.log(ENSEMBLE.brief))
    return lambda rows: np.maximum(log_seconds(rows) - enough, 0)
