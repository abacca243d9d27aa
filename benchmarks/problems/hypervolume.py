"""The hypervolume of a front. Losses have a row for each trial and a column for each objective."""

from __future__ import annotations

import numpy as np

from ray_warmstart.records.pareto import nondominated
from ray_warmstart.space.parameters import Array


def nondominated_boxes(losses: Array, reference: Array) -> tuple[Array, Array]:
    """The lower and upper corners of disjoint boxes, which fill all that no row dominates.

    They reach from minus infinity to `reference`.
    """
    lower, upper = np.full((1, len(reference)), -np.inf), np.array([reference], dtype=float)
    front = losses[nondominated(losses)]
    for point in front[np.argsort(front[:, 0], kind="stable")]:
        is_cut = (point < upper).all(axis=1)
        low, high = lower[is_cut], upper[is_cut]
        lowers, uppers = [lower[~is_cut]], [upper[~is_cut]]
        for column, value in enumerate(point):  # keep the part below the point in this column
            has_part = low[:, column] < value
            lowers.append(low[has_part])
            uppers.append(high[has_part])
            uppers[-1][:, column] = value
            low[has_part, column] = value
        lower, upper = np.vstack(lowers), np.vstack(uppers)
    return lower, upper


def hypervolume(losses: Array, reference: Array) -> float:
    """The volume that the rows dominate, up to `reference`."""
    inside = losses[(losses < reference).all(axis=1)]
    if not len(inside):
        return 0.0
    ideal, (lower, upper) = inside.min(axis=0), nondominated_boxes(inside, reference)
    return float(np.prod(reference - ideal) - (upper - np.maximum(lower, ideal)).prod(axis=1).sum())
