"""The portfolio, landmarkers and warm start of Zajko and Woźnica, as published.

A table's landmarkers are the scores that a fixed portfolio of configurations reaches on it.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy.stats import rankdata
from sklearn.cluster import KMeans
from sklearn.preprocessing import minmax_scale

from ray_warmstart.space.parameters import Array

NEIGHBOURS = 5


def cluster_portfolio(features: Array, loss: Callable[[int, int], float], size: int) -> list[int]:
    """For each k-means cluster of tables, the member whose winner ranks best on all its members.

    Args:
        features: A row of meta-features for each table.
        loss: `loss(i, j)` is that of table i's winning configuration on table j.
        size: The number of clusters.
    """
    labels = KMeans(size, n_init=10, random_state=0).fit_predict(minmax_scale(features))
    chosen = []
    for label in np.unique(labels):
        members = np.flatnonzero(labels == label).tolist()
        losses = [[loss(winner, table) for winner in members] for table in members]
        chosen.append(members[rankdata(losses, axis=1).mean(axis=0).argmin()])
    return chosen


def nearest(past: Array, new: Array) -> list[int]:
    """The past tables closest by Euclidean distance, whose winners the warm start runs."""
    return np.argsort(np.linalg.norm(past - new, axis=1), kind="stable")[:NEIGHBOURS].tolist()


def rank_normalised(scores: Array) -> Array:
    """Each row's ranks on [0, 1]: which configurations a table prefers, not how hard it is."""
    return (rankdata(scores, axis=1) - 1) / max(scores.shape[1] - 1, 1)
