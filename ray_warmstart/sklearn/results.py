"""Candidates with the folds that they have had, and scikit-learn's `cv_results_` of them."""

from __future__ import annotations

import math
import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.stats import rankdata
from sklearn.base import is_classifier
from sklearn.exceptions import FitFailedWarning

from ray_warmstart.sklearn.fitting import Fold, Job, Params, Recipe, Scores
from ray_warmstart.sklearn.spaces import Inputs
from ray_warmstart.space.core import Mask
from ray_warmstart.space.parameters import Array

FEWEST_ALIKE = 3


@dataclass(eq=False)
class Candidate:
    """One configuration in cross-validation.

    Attributes:
        name: That of its trial in the searcher.
        is_untuned: Whether it is an estimator as the user gave it.
        folds: The fits that have ended, by the index of their split.
        started: How many fits have begun.
        is_dropped: Whether it lost a race, and so lacks its last folds.
    """

    name: str
    recipe: Recipe
    is_untuned: bool = False
    folds: dict[int, Fold] = field(default_factory=dict)
    started: int = 0
    is_dropped: bool = False

    @property
    def has_failed(self) -> bool:
        return any(fold.error for fold in self.folds.values())

    def scores(
        self, count: int, key: str | None, part: str = "test", failed: Any = math.nan
    ) -> Array:
        """By the scorer `key`, or else the first, on each of `count` splits. NaN if not run."""
        values = np.full(count, np.nan)
        for split, fold in self.folds.items():
            values[split] = failed if fold.error else _one(fold.scores[part], key)
        return values


def estimated_means(values: Array, dropped: Mask) -> Array:
    """Each candidate's mean over all folds, from a row of values for each.

    Some folds are easier than others. So a dropped candidate's is the mean of the whole ones,
    plus its difference from them on its own folds. It stays below the best of those, and no
    lower than any value that was seen.
    """
    means, whole = values.mean(axis=1), values[np.isfinite(values).all(axis=1)]
    for i in np.flatnonzero(dropped & ~np.isnan(values).all(axis=1)) if len(whole) else ():
        estimate = whole.mean() + np.nanmean(values[i] - whole.mean(axis=0))
        highest = np.nextafter(whole.mean(axis=1).max(), -np.inf)
        means[i] = min(max(estimate, np.nanmin(values)), highest)
    return means


def score_names(candidates: Sequence[Candidate]) -> list[str] | None:
    """Those of several scorers. Only the results show whether a function gives several scores."""
    scores = (fold.scores.get("test") for c in candidates for fold in c.folds.values())
    return next(([*score] for score in scores if isinstance(score, dict)), None)


def cv_results(candidates: Sequence[Candidate], count: int, error_score: Any) -> dict[str, Any]:
    """As `RandomizedSearchCV` has them, for `count` splits, and the column "dropped"."""
    _check_failures([fold for c in candidates for fold in c.folds.values()], error_score)
    results: dict[str, Any] = {}
    for name in ("fit_time", "score_time"):
        times = [[getattr(fold, name) for fold in c.folds.values()] for c in candidates]
        results[f"mean_{name}"] = np.array([*map(np.mean, times)])
        results[f"std_{name}"] = np.array([*map(np.std, times)])
    params = [candidate.recipe.params for candidate in candidates]
    results |= {f"param_{key}": _column(params, key) for each in params for key in each}
    results["params"] = params
    results["dropped"] = dropped = np.array([candidate.is_dropped for candidate in candidates])
    parts = max((fold.scores for c in candidates for fold in c.folds.values()), key=len)
    for key in score_names(candidates) or ["score"]:
        for part in parts:
            values = np.array([c.scores(count, key, part, error_score) for c in candidates])
            name, means = f"{part}_{key}", estimated_means(values, dropped)
            if not np.isfinite(means).all():
                warnings.warn(
                    f"One or more of the {part} scores are non-finite: {means}", stacklevel=3
                )
            results |= {f"split{split}_{name}": values[:, split] for split in range(count)}
            results[f"mean_{name}"] = means
            results[f"std_{name}"] = np.array(
                [np.std(row[sorted(c.folds)]) for c, row in zip(candidates, values, strict=True)]
            )
            if part == "test":
                results[f"rank_{name}"] = _ranks(means, dropped)
    return results


def warn_if_alike(candidates: Sequence[Candidate], job: Job, key: str | None) -> None:
    """If all that were scored have the same score on every fold, name the likely cause."""
    values = np.array([candidate.scores(len(job.splits), key) for candidate in candidates])
    values = values[np.isfinite(values[:, 0])]
    if len(values) < FEWEST_ALIKE:
        return
    lowest, highest = np.fmin.reduce(values), np.fmax.reduce(values)
    if not np.allclose(lowest, highest, rtol=1e-9, atol=0):
        return
    cause = (
        "the searched parameters have no effect, or every model predicts a constant, as it does "
        "if rows are too few to split, or penalties are large beside the target or the weights"
    )
    if lowest.mean() == 1:
        cause = "the task is too easy, or a feature gives the target away"
    elif is_classifier(job.estimator) and Inputs(job.X, job.y).has_rare_class():
        cause = f"no model predicts the rare class, and class weights would help. Otherwise {cause}"
    warnings.warn(
        f"All {len(values)} candidates score {lowest.mean():.5g}, so the winner is arbitrary. "
        f"Probably {cause}.",
        stacklevel=3,
    )


def _one(scores: Scores, key: str | None) -> float:
    if not isinstance(scores, dict):
        return scores
    return scores[key] if key in scores else next(iter(scores.values()))


def _ranks(means: Array, dropped: Mask) -> Array:
    """The whole candidates, then the dropped ones, then those with no score."""
    order = rankdata(-np.where(np.isnan(means), -np.inf, means), "dense")
    tiers = np.where(np.isnan(means), 2, dropped)
    return rankdata(tiers * len(means) + order, "min").astype(np.int32)


def _column(params: Sequence[Params], key: str) -> np.ma.MaskedArray[Any, Any]:
    """Masked where a candidate lacks the key. Anything but numbers is kept as objects."""
    values = {i: each[key] for i, each in enumerate(params) if key in each}
    is_numeric = all(isinstance(value, int | float) for value in values.values())
    dtype = np.array([*values.values()]).dtype if is_numeric else object
    column = np.ma.MaskedArray(np.empty(len(params), dtype), mask=True)
    for i, value in values.items():
        column[i] = value
    return column


def _check_failures(folds: Sequence[Fold], error_score: Any) -> None:
    errors = Counter(fold.error for fold in folds if fold.error)
    details = "\n".join(f"{count} of them with:\n{error}" for error, count in errors.items())
    advice = f"Set error_score='raise' to debug them.\n\n{details}"
    if errors.total() == len(folds):
        raise ValueError(f"All the {len(folds)} fits failed. {advice}")
    if errors:
        message = f"{errors.total()} fits failed out of {len(folds)}, and score {error_score}."
        warnings.warn(f"{message} {advice}", FitFailedWarning, stacklevel=4)
