"""Resolving the status "ended": Tune does not record that a scheduler such as ASHA stopped a trial.

A search judges by its learning curves. Imported results may hold only each trial's last report, so
they are judged by the trials' lengths.
"""

from __future__ import annotations

from itertools import combinations_with_replacement

import numpy as np
from numpy.typing import NDArray

from ray_warmstart.space.columns import Columns, numbers
from ray_warmstart.space.core import Mask
from ray_warmstart.space.parameters import Array

BEHIND_SHARE = 2 / 3
"""A scheduler is at work if this share of the trials that ended early were behind the others."""
OFF_RUNG_SHARE = 0.15
"""The share of trials that may end between rungs, as at a time limit."""


def stopped_by_curves(curves: Array, ended: Mask) -> Mask:
    """Those of `ended` that were shorter than others, if most of them were behind at the time.

    Trials that stop themselves, or whose length is searched, are as often ahead as behind.
    """
    ends = last_levels(curves)
    short, behind = ended & (ends >= 0) & (ends < curves.shape[1] - 1), 0
    for end in np.unique(ends[short]):
        behind += (curves[short & (ends == end), end] >= np.median(curves[ends > end, end])).sum()
    return short & (behind >= BEHIND_SHARE * short.sum())


def stopped_by_lengths(budgets: Array, losses: Array, configs: Columns) -> Mask:
    """Successive halving leaves the worse trials at a few lengths that grow geometrically.

    Trials that stop themselves end at any length, and a searched length follows a parameter.

    Args:
        budgets: Each trial's length.
        losses: Its result, or NaN unless it ended.
        configs: Its configuration.
    """
    known = np.isfinite(budgets) & np.isfinite(losses)
    lengths, counts = np.unique(budgets[known], return_counts=True)
    short = known & (budgets < lengths.max(initial=0))
    rungs = lengths[:-1][counts[:-1] > 1]
    return short & bool(
        len(rungs)
        and (rungs[1:] >= 2 * rungs[:-1]).all()
        and np.isin(budgets[short], rungs, invert=True).sum() <= OFF_RUNG_SHARE * known.sum()
        and np.median(losses[short]) >= losses[known & ~short].min()
        and not is_searched(budgets, configs, known)
    )


def shorter_than_most(budgets: Array, losses: Array, configs: Columns) -> Mask:
    """Where crashes leave no mark: the trials below a full length that most others reached.

    The arguments are those of `stopped_by_lengths`.
    """
    known = np.isfinite(budgets) & np.isfinite(losses)
    short = known & (budgets < budgets[known].max(initial=0))
    return short & (0 < 2 * short.sum() < known.sum() and not is_searched(budgets, configs, known))


def last_levels(curves: Array) -> NDArray[np.intp]:
    """Each row's last column with a value, or -1."""
    return np.where(np.isnan(curves), -1, np.arange(curves.shape[1])).max(axis=1, initial=-1)


def is_searched(budgets: Array, configs: Columns, known: Mask) -> bool:
    """Whether the lengths of the `known` trials follow from their configurations.

    A parameter may be the length. Or one or two with few values, such as the epochs and the batch
    size, always come with the same length.
    """
    budgets, columns = budgets[known], [values[known] for values in configs.values()]
    if not np.ptp(budgets):
        return False
    if any(np.ptp(budgets - numbers(values)) == 0 for values in columns):
        return True
    few = [[*map(repr, values)] for values in columns]
    few = [texts for texts in few if 1 < len({*texts}) <= len(texts) / 2]
    return any(
        len({*zip(a, b, budgets, strict=True)}) == len({*zip(a, b, strict=True)}) <= len(a) / 2
        for a, b in combinations_with_replacement(few, 2)
    )
