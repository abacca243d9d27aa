"""Evidence from the user's own runs, which are modelled in the space being searched."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.spatial.distance import cdist

from ray_warmstart.encoders.catalogue import Embedding
from ray_warmstart.experience.task import Task
from ray_warmstart.families import vocabulary
from ray_warmstart.models import regrets
from ray_warmstart.models.cost import BY_NAME, MOST_TRIALS, SHORTEST, CostModel
from ray_warmstart.models.kernels import Kernel, Observations
from ray_warmstart.models.surfaces import SHIFT, SURFACES, Surfaces
from ray_warmstart.records import Run
from ray_warmstart.space.columns import varies
from ray_warmstart.space.core import MIDDLE, Space
from ray_warmstart.space.matching.matcher import Matcher, Placement
from ray_warmstart.space.matching.sources import Adjustment
from ray_warmstart.space.parameters import Array
from ray_warmstart.transfer.comparable import Selection, scored_by
from ray_warmstart.transfer.evidence import EVIDENCE, Evidence, Mixture
from ray_warmstart.transfer.relevance import own_weights


@dataclass(frozen=True)
class OwnRunSettings:
    """Limits that keep the start of a search quick.

    Attributes:
        max_runs: The most runs that are modelled: the most relevant, and then the newest.
        max_trials: The most trials of each that are modelled.
        leaders: How many of each run's best trials are starting points.
        kernel_runs: How many runs the length scales are fitted to.
        kernel_trials: How many trials of each they are fitted to.
        max_length: The longest length scale that the new task's model is given.
    """

    max_runs: int = 100
    max_trials: int = 150
    leaders: int = 3
    kernel_runs: int = 16
    kernel_trials: int = 64
    max_length: float = 3.0


OWN = OwnRunSettings()


@dataclass(frozen=True)
class OwnRuns:
    """The user's runs of the task's model."""

    selection: Selection
    embedding: Embedding

    def fit(self, task: Task, space: Space, earlier: Mixture) -> Evidence | None:
        translation = Matcher(space, vocabulary(task.model).on(task.shape))
        placed, weights = self._choose(task, translation, earlier)
        if not placed:
            return None
        evidence = own_evidence(
            placed, translation, earlier.prior().mean if earlier.parts else None
        )
        costs, is_residual = _costs(placed, space), bool(earlier.parts)
        return replace(
            evidence, source="own", weights=weights, is_residual=is_residual, costs=costs
        )

    def _choose(
        self, task: Task, translation: Matcher, earlier: Mixture
    ) -> tuple[list[PlacedRun], Array]:
        """The most relevant runs that have results in the space, and their weights."""
        own, same = self.selection.runs, self.selection.same_task
        overlaps = np.array([translation.overlap(run.configs) for run in own])
        runs = [run for run, overlap in zip(own, overlaps, strict=True) if overlap]
        if not runs:
            return [], np.empty(0)
        builtin = [run for part in earlier.parts for run in part.runs[: part.worth]]
        weights = own_weights(task, runs, same, overlaps[overlaps > 0], builtin, self.embedding)
        chosen: dict[int, PlacedRun] = {}
        for i in np.argsort(weights, kind="stable")[::-1]:
            metric = scored_by(runs[i], self.selection.metric)
            if (placed := PlacedRun(runs[i], translation, metric)).is_usable:
                chosen[i] = placed
            if len(chosen) == OWN.max_runs:
                break
        return [*chosen.values()], weights[[*chosen]] + 1e-9


class PlacedRun:
    """A run's best trials and an even sample of the others, in the space."""

    def __init__(self, run: Run, translation: Matcher, metric: str | None) -> None:
        self.run = run
        self.placement = translation.place(run.typed, len(run))
        losses = run.losses(metric)
        order = np.argsort(losses, kind="stable")
        leaders = run.ranking().order(
            [*run.modes].index(metric) if metric and metric in run.modes else 0
        )
        order = np.append(leaders, order[~np.isin(order, leaders)]).astype(int)
        order = order[~self.placement.excluded[order]]
        if len(order) > (most := OWN.max_trials):
            spread = np.linspace(most // 3, len(order) - 1, most * 2 // 3)
            order = order[np.append(np.arange(most // 3), spread.astype(int))]
        self.positions, self.losses, self.rows = order, losses[order], self.placement.rows[order]
        self.points = translation.coordinates(self.rows, self.placement.beyond[order])

    @property
    def is_usable(self) -> bool:
        return bool(np.isfinite(self.losses).any())


def own_evidence(
    runs: Sequence[PlacedRun], translation: Matcher, baseline: Callable[[Array], Array] | None
) -> Evidence:
    """Given a `baseline` of log regrets, the evidence predicts how each run differs from it."""
    if baseline is None:
        targets = [np.log(regrets.by_density(r.losses, r.points) + SHIFT) for r in runs]
    else:
        usual = np.split(
            baseline(np.vstack([run.rows for run in runs])), np.cumsum([len(r.rows) for r in runs])
        )
        targets = [
            np.log(regrets.by_expectation(run.losses, expected) + SHIFT) - expected
            for run, expected in zip(runs, usual, strict=False)
        ]
    points = [run.points for run in runs]
    kernel = _kernel(points, targets)
    lengths, far = kernel.lengths, 1.0 if baseline is None else 0.0
    surfaces = Surfaces(
        [x / lengths for x in points], targets, far, max(kernel.noise, SURFACES.noise)
    )
    leaders = [run.rows[: OWN.leaders][np.isfinite(run.losses[: OWN.leaders])] for run in runs]
    winners = np.vstack([rows[:1] for rows in leaders] + [rows[1:] for rows in leaders])
    best = translation.coordinates(winners) / lengths

    def predict(rows: Array) -> tuple[Array, Array]:
        unit = translation.coordinates(rows)
        x = unit / lengths
        penalty = EVIDENCE.extrapolation_penalty * surfaces.outside(x)
        penalty += EVIDENCE.distance_penalty * cdist(x, best).min(axis=1)
        return unit / np.minimum(lengths, OWN.max_length), surfaces(x) + penalty[:, None]

    adjustments = partial(_adjustments, runs, translation)
    return Evidence(
        runs=[run.run for run in runs],
        predict=predict,
        winners=winners,
        profiles=surfaces.profiles,
        adjustments=adjustments,
    )


def _kernel(points: Sequence[Array], targets: Sequence[Array]) -> Kernel:
    """Fitted to an even sample of the first runs, which are the most relevant."""
    spans, runs = np.maximum(np.median([np.ptp(x, axis=0) for x in points], axis=0), 1), []
    for x, z in zip(points[: OWN.kernel_runs], targets, strict=False):
        some = np.linspace(0, len(x) - 1, min(len(x), OWN.kernel_trials)).astype(int)
        runs.append(Observations(x[some], z[some] - z[some].mean()))
    return Kernel(EVIDENCE.unknown_length * spans, amplitude=0.8, noise=0.15).fitted(runs)


def _costs(runs: Sequence[PlacedRun], space: Space) -> Callable[[Array], Array] | None:
    """The log of each row's training time over the usual one, or None if that is unknown.

    It is at least 0, or the search would begin with models too small to learn anything.
    Only runs that stopped trials early count, since their aim was to save time, not trials.
    """
    parts = []
    for placed in runs:
        run, at = placed.run, placed.positions
        if run.stopped and run.seconds and run.budgets:
            budgets, seconds = np.array([run.budgets, run.seconds], dtype=float)[:, at]
            if (timed := (budgets > 0) & np.isfinite(seconds + placed.losses)).any():
                logs = np.log([budgets[timed], np.maximum(seconds[timed], SHORTEST)]).T
                parts.append(np.hstack([placed.rows[timed], logs - logs.mean(axis=0)]))
    if not parts:
        return None
    table = np.vstack(parts)
    rows, (budgets, seconds) = table[:MOST_TRIALS, :-2], table[:MOST_TRIALS, -2:].T
    model = CostModel(space.features(rows, MIDDLE), budgets, np.exp(seconds), BY_NAME)

    def log_seconds(rows: Array) -> Array:
        return model.predict(space.features(rows, MIDDLE), np.zeros(len(rows)))[0]

    usual = np.median(
        log_seconds(np.vstack([rows[:1], space.sample(400, np.random.default_rng(0))]))
    )
    return lambda rows: np.maximum(log_seconds(rows) - usual, 0)


def _adjustments(runs: Sequence[PlacedRun], translation: Matcher) -> list[Adjustment]:
    renamed: Counter[tuple[str, str]] = Counter()
    dropped: Counter[str] = Counter()
    for run in (placed.run for placed in runs):
        found = translation.match(run.configs)
        used = {ours: theirs for ours, theirs in found.items() if ours in translation.varied}
        renamed.update(pair for pair in used.items() if not pair[0].startswith(pair[1]))
        dropped.update(k for k, x in run.configs.items() if k not in used.values() and varies(x))
    changes = [
        Adjustment(ours, "renamed", f"it was {theirs} in {count} of {len(runs)} runs")
        for (ours, theirs), count in renamed.items()
    ]
    changes += [
        Adjustment(key, "dropped", f"{count} of {len(runs)} runs varied it, but the space does not")
        for key, count in dropped.items()
    ]
    return changes + _misfits([run.placement for run in runs], translation.keys)


def _misfits(placements: Sequence[Placement], keys: Sequence[str]) -> list[Adjustment]:
    moved = np.vstack([placement.moved for placement in placements])
    excluded = np.concatenate([placement.excluded for placement in placements])
    missing = np.vstack([placement.missing for placement in placements])
    changes = []
    for index, key in enumerate(keys):
        counts = (
            moved[~excluded, index].sum(),
            moved[excluded, index].sum(),
            missing[:, index].sum(),
        )
        clipped, dropped, filled = (f"{count} of {len(moved)} trials" for count in counts)
        found = [
            Adjustment(key, "clipped", f"{clipped} had values that the space lacks"),
            Adjustment(key, "dropped", f"{dropped} took an option that the space lacks"),
            Adjustment(key, "filled in", f"{filled} had no value for it"),
        ]
        changes += [change for change, count in zip(found, counts, strict=True) if count]
    return changes
