"""Recognising the trials that a scheduler such as ASHA stopped, which Tune does not record."""

from __future__ import annotations

import numpy as np

from ray_warmstart.space.columns import Column, Columns
from ray_warmstart.space.core import Mask
from ray_warmstart.space.parameters import Array

STRAYS = 0.15
"""The share of trials that may end between rungs, as at a time limit."""


def halved(steps: Array, losses: Array, configs: Columns) -> Mask:
    """Successive halving leaves the worse trials at a few lengths that grow geometrically.

    Trials that stop themselves end at any length, and a searched length follows a parameter.

    Args:
        steps: Each trial's length.
        losses: Its result, or NaN unless it finished.
        configs: Its configuration.
    """
    known = np.isfinite(steps) & np.isfinite(losses)
    lengths, counts = np.unique(steps[known], return_counts=True)
    short = known & (steps < lengths.max(initial=0))
    rungs = lengths[:-1][counts[:-1] > 1]
    return short & bool(
        len(rungs)
        and (rungs[1:] >= 2 * rungs[:-1]).all()
        and np.isin(steps[short], rungs, invert=True).sum() <= STRAYS * known.sum()
        and np.median(losses[short]) >= losses[known & ~short].min()
        and not any(_decides(values[known], steps[known]) for values in configs.values())
    )


def _decides(values: Column, steps: Array) -> bool:
    texts = [*map(repr, values)]
    return len({*zip(texts, steps, strict=True)}) == len({*texts}) <= len(texts) / 2
