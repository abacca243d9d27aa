"""Sampling a Ray Data dataset, so that only the sample comes to the driver."""

from __future__ import annotations

import random
import sys
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ray_warmstart.encoders.kinds import Kind
from ray_warmstart.encoders.sample import ROWS, Sample, draw_sample

FETCHED_ROWS = 20_000
"""More than are described, so that rare classes are among them."""


def is_dataset(X: Any) -> bool:
    """Ray Data is slow to import, and whoever has a dataset has imported it."""
    return "ray.data" in sys.modules and isinstance(X, sys.modules["ray.data"].Dataset)


def sampler(dataset: Any, target: Any) -> Callable[..., Sample]:
    """The sizes of the whole and of its classes are scaled up from a seeded random sample."""
    if not isinstance(target, str):
        raise TypeError("With a Ray Data dataset, y must be the name of its target column.")
    if not (total := dataset.count()):
        raise ValueError("The dataset has no rows. Check how it was loaded.")
    if target not in (names := dataset.columns()):
        raise ValueError(
            f"The dataset has no column {target!r}. Set y to one of: {', '.join(names)}."
        )
    batch = _fetch(dataset, FETCHED_ROWS / total)
    y = batch.pop(target)
    dtype = dataset.schema().base_schema.types[names.index(target)]
    if isinstance(dtype, pa.DictionaryType | pd.CategoricalDtype):  # in Arrow's blocks, or pandas'
        y = pd.Categorical(y)
    # A tensor column is as many columns as it has cells.
    parts = [pd.DataFrame(values.reshape(len(y), -1)) for values in batch.values()]
    X, scale = pd.concat([pd.DataFrame(index=range(len(y))), *parts], axis=1), total / len(y)

    def draw(kind: Kind | None, size: int = ROWS) -> Sample:
        sample = draw_sample(X, y, kind, size)
        return replace(
            sample,
            class_sizes=np.round(scale * sample.class_sizes).astype(np.intp),
            total_rows=round(scale * sample.total_rows),
        )

    return draw


def _fetch(dataset: Any, share: float) -> dict[str, Any]:
    """The same rows in the same order every time. The dataset keeps its own settings."""
    state = random.getstate()  # Ray 2.41 seeds the caller's generator
    sampled = dataset.random_sample(share, seed=0) if share < 1 else dataset
    random.setstate(state)
    options = sampled.context.execution_options
    before, options.preserve_order = options.preserve_order, True
    try:
        return dict(sampled.take_batch(2 * FETCHED_ROWS, batch_format="numpy"))
    finally:
        options.preserve_order = before
