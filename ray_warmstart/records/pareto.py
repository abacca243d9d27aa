"""Pareto dominance. Losses have a row for each trial and a column for each objective."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from ray_warmstart.space.core import Mask
from ray_warmstart.space.parameters import Array


def nondominated(losses: Array) -> Mask:
    """The rows that no other matches in every column and beats in one. None of them has a NaN."""
    front = np.asarray(~np.isnan(losses).any(axis=1))
    for row in np.lexsort(losses.T):  # a row can dominate only those after it in this order
        if front[row]:
            front &= (losses < losses[row]).any(axis=1) | (losses == losses[row]).all(axis=1)
    return front


def pareto_ranks(losses: Array) -> NDArray[np.intp]:
    """0 on the front, 1 on the front of the rest, and so on. Rows with a NaN come last."""
    ranks, left = np.zeros(len(losses), dtype=np.intp), np.arange(len(losses))
    while (front := nondominated(losses[left])).any():
        left = left[~front]
        ranks[left] += 1
    return ranks
