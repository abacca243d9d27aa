"""Resolving the status "ended": Tune does not record that a scheduler such as ASHA stopped a trial.

A search judges by its learning curves. Imported results may hold only each trial's last report, so
they are judged by the trials' lengths.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from itertools import combinations_with_replacement, compress

import numpy as np
from numpy.typing import NDArray

from ray_warmstart.records.numbers import as_float
from ray_warmstart.records.trial import Trial
from ray_warmstart.roles import counts_repeats
from ray_warmstart.space.columns import Columns, by_key, numbers
from ray_warmstart.space.core import Mask
from ray_warmstart.space.parameters import Array

BEHIND_SHARE = 2 / 3
"""A scheduler is at work if this share of the trials that ended early were behind the others."""
OFF_RUNG_SHARE = 0.15
"""The share of trials that may end between rungs, as at a time limit."""
BARELY_BEGUN = 0.1
"""A trial with at most this share of the length that most others reached was cut short."""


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
        and not _is_searched(budgets, configs, known)
    )


def shorter_than_most(budgets: Array, losses: Array, configs: Columns) -> Mask:
    """Where crashes leave no mark: the trials below a full length that most others reached.

    The arguments are those of `stopped_by_lengths`.
    """
    known = np.isfinite(budgets) & np.isfinite(losses)
    short = known & (budgets < budgets[known].max(initial=0))
    return short & (0 < 2 * short.sum() < known.sum() and not _is_searched(budgets, configs, known))


def mark_dropped(trials: Sequence[Trial], ignored: Collection[str] = ()) -> None:
    """Mark as stopped the imported trials that ended too soon to have stopped themselves.

    Such a trial lacks a fold, or had no time to see a lack of progress. If most short trials ended
    that soon, a scheduler stopped all of them. `ignored` keys are no parameters.
    """
    ended = [trial for trial in trials if trial.status == "ended" and trial.budget > 0]
    ended.sort(key=lambda trial: trial.budget)
    lengths = np.array([trial.budget for trial in ended])
    if not (short := lengths < lengths.max(initial=0)).any():
        return
    firsts = [trial.reports[0].budget for trial in ended if trial.reports[1:]]
    first_report = min(filter(np.isfinite, firsts), default=1)
    barely = BARELY_BEGUN * lengths[-1] if short.mean() < 0.5 else 0
    soon = short & (lengths <= max(first_report, barely))
    counts = (
        np.array([as_float(trial.reports[-1].metrics.get(key)) for trial in ended])
        for key in filter(counts_repeats, ended[0].reports[-1].metrics)
    )
    is_by_fold = any((np.diff(count) >= 0).all() and count[0] < count[-1] for count in counts)
    dropped = short if is_by_fold or 2 * soon.sum() >= max(short.sum(), 3) else soon
    if not dropped.any():
        return
    configs = by_key([{k: v for k, v in t.config.items() if k not in ignored} for t in ended])
    if not any(_is_searched(x, configs, lengths > 0) for x in (lengths, soon.astype(float))):
        for trial in compress(ended, dropped):
            trial.status = "stopped"


def last_levels(curves: Array) -> NDArray[np.intp]:
    """Each row's last column with a value, or -1."""
    return np.where(np.isnan(curves), -1, np.arange(curves.shape[1])).max(axis=1, initial=-1)


def _is_searched(budgets: Array, configs: Columns, known: Mask) -> bool:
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
