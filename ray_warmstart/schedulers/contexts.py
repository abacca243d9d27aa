"""Coordinates for configurations whose space is unknown: Tune shows a scheduler only its trials."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ray_warmstart.space.columns import by_key, flatten, varies
from ray_warmstart.space.parameters import Array

WIDE = 30
"""Positive numbers that span this factor, and crowd at the low end, were drawn on a log scale."""
MOST_CATEGORIES = 32


def infer_contexts(configs: Sequence[Mapping[str, Any]]) -> Array:
    """Numbers scaled to [0, 1], with gaps in the middle, and anything else one-hot."""
    parts = [np.empty((len(configs), 0))]
    for values in filter(varies, by_key([flatten(config) for config in configs]).values()):
        if values.dtype == object:
            labels = pd.Series(values).map(repr)
            common = labels.value_counts().index[:MOST_CATEGORIES].to_numpy()
            parts.append(labels.to_numpy()[:, None] == common)
        else:
            parts.append(_unit(values)[:, None])
    return np.hstack(parts).astype(float)


def _unit(values: Array) -> Array:
    low, middle, high = np.nanquantile(values, [0, 0.5, 1])
    if low > 0 and high >= WIDE * low and middle < high / 4:
        values, low, high = np.log(values), np.log(low), np.log(high)
    return np.nan_to_num((values - low) / (high - low or 1), nan=0.5)
