"""The one rule for the winner, which a search, its stored run and an import of it all follow.

Only feasible trials that had their whole training compete. Repeats of a configuration are judged
by their mean, and ties are broken by the other objectives, so the winner is never dominated. No
model has a say, since an import has no space to fit one in.
"""

from __future__ import annotations

import re
import statistics
from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from ray_warmstart.records.pareto import nondominated
from ray_warmstart.roles import REPEATS, Roles
from ray_warmstart.roles.keys import Given
from ray_warmstart.space.columns import Column, Columns, codes_of, numbers, present, varies
from ray_warmstart.space.core import Mask
from ray_warmstart.space.parameters import Array

Positions = NDArray[np.intp]

REPEATER_INDEX = "__trial_index__"
"""The key that Tune's `Repeater` adds to each configuration."""


class Ranking:
    """Trials in the order that the rule gives them.

    Args:
        losses: A row for each trial, and a column for each objective.
        eligible: The trials that are feasible and had their whole training.
        configs: Their configurations.
        roles: The user's, which may name a seed or a fold.

    Attributes:
        eligible: Those of them that have a value for the first objective, and lack no fold.
        lacks_folds: Those whose configuration was dropped before it had all the folds.
        groups: For each trial, the position of the first one with its configuration. Seeds and
            folds are no part of that.
        means: `losses` averaged over each configuration's eligible trials, and NaN for the others.
    """

    def __init__(
        self, losses: Array, eligible: Mask, configs: Columns, roles: Given | None = None
    ) -> None:
        names, eligible = Roles(configs, roles), eligible & np.isfinite(losses[:, 0])
        repeated = [key for key in names.having(*REPEATS) if _are_numbered(configs[key])]
        if repeated:  # each repeat may have its own name and folder
            repeated += [k for k in configs if not names.has_bearing(k) and _is_unique(configs[k])]
        if repeated and not any(varies(x) for key, x in configs.items() if key not in repeated):
            repeated = []  # the search was for the best seed
        self.groups = equal_rows(configs, len(losses), ignored=[*repeated, REPEATER_INDEX])
        self.lacks_folds = np.zeros(len(losses), dtype=bool)
        for key in {*repeated}.intersection(names.having("fold")):
            self.lacks_folds |= _lack_some(configs[key], self.groups, eligible)
        self.eligible = eligible & ~self.lacks_folds
        self._losses = np.where(self.eligible[:, None], losses, np.nan)
        self.means = np.column_stack([group_means(x, self.groups) for x in self._losses.T])

    def order(self, objective: int = 0) -> Positions:
        """The best trial of each configuration that competes, with the winner first."""
        means = self.means[:, objective]
        by_trial = np.argsort(self._losses[:, objective], kind="stable")
        by_trial = by_trial[np.isfinite(means[by_trial])]
        best = by_trial[np.unique(self.groups[by_trial], return_index=True)[1]]
        return best[np.lexsort([*self.means[best].T[::-1], means[best]])]

    def winner(self, objective: int = 0) -> int | None:
        """The position of the best trial by the objective with this index, if any competes."""
        return next(iter(self.order(objective).tolist()), None)

    def front(self) -> Positions:
        """Those of `order()` that no other dominates."""
        order = self.order()
        return order[nondominated(self.means[order])]


def equal_rows(configs: Columns, count: int, ignored: Collection[str]) -> Positions:
    """For each of so many trials, the position of the first with its values under other keys."""
    groups = np.zeros(count, np.intp)
    for key, values in configs.items():
        if key not in ignored and groups.max(initial=0) < count - 1:  # some are still equal
            groups = codes_of(groups * count + codes_of(values))
    return np.unique(groups, return_index=True)[1][groups]


def group_means(values: Array, groups: Positions) -> Array:
    """Each finite value's mean with the others of its group. It is exact, so ties stay ties."""
    if (groups == np.arange(len(groups))).all():
        return values
    means, known = values.copy(), np.flatnonzero(np.isfinite(values))
    known = known[np.bincount(groups[known])[groups[known]] > 1]
    known = known[np.argsort(groups[known], kind="stable")]
    for members in np.split(known, np.flatnonzero(np.diff(groups[known])) + 1):
        if len(members):
            means[members] = statistics.mean(values[members].tolist())
    return means


def _are_numbered(values: Column) -> bool:
    """Seeds and folds are whole numbers, or words such as "fold0". A share of 0.8 is neither."""
    cells = values[present(values)]
    are_words = all(isinstance(cell, str) and re.fullmatch(r"\D+\d+", cell) for cell in cells)
    return varies(values) and (are_words or not (numbers(cells) % 1).any())


def _is_unique(values: Column) -> bool:
    return bool(codes_of(values).max() == len(values) - 1)


def _lack_some(folds: Column, groups: Positions, eligible: Mask) -> Mask:
    """If any configuration was scored on every fold, the trials of those that were not."""
    known = eligible & present(folds)
    scored = np.unique(np.column_stack([groups, codes_of(folds)])[known], axis=0)
    counts = np.bincount(scored[:, 0], minlength=len(groups))[groups]
    return np.asarray(known & (counts < counts.max()) & (counts.max() == len({*scored[:, 1]})))
