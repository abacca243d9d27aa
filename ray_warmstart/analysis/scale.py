"""The range in which to draw results, so that a few very poor ones do not flatten the rest."""

from __future__ import annotations

import numpy as np

from ray_warmstart.records.numbers import largest_sound
from ray_warmstart.space.core import Mask
from ray_warmstart.space.parameters import Array


def diverged(losses: Array) -> Mask:
    """The losses that are orders of magnitude beyond the rest, however many they are."""
    known = losses[np.isfinite(losses)]
    return abs(losses) > (largest_sound(known, known.min()) if len(known) else np.inf)


def shown_range(losses: Array, wanted: Mask | None = None) -> tuple[float, float]:
    """The best loss, and the worst that is not an outlier. `wanted` ones may lie further out."""
    is_sound = np.isfinite(losses) & ~diverged(losses)
    if not is_sound.any():
        return 0, 0
    gaps = losses - (best := losses[is_sound].min())
    if not (is_worse := is_sound & (gaps > 0)).any():
        return best, best
    median, most = np.quantile(gaps[is_worse], [0.5, 0.85], method="lower")
    is_shown = (gaps <= 3 * most) | (False if wanted is None else wanted)
    return best, losses[is_sound & is_shown & (gaps <= 100 * median)].max()
