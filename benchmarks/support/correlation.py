"""How well the distances between encoded tables follow those between their landmarkers."""

from __future__ import annotations

import numpy as np
from scipy.stats import spearmanr

DRAWS = 20
PAIRS = 1000


def distance_correlation(
    vectors: np.ndarray, landmarkers: np.ndarray, seconds: np.ndarray | None = None
) -> str:
    """Spearman's, over draws of pairs. The second of each pair comes from `seconds` if given."""
    rng, found = np.random.default_rng(0), []
    seconds = vectors if seconds is None else seconds
    for _ in range(DRAWS):
        a = rng.integers(len(vectors), size=PAIRS)
        b = (a + rng.integers(1, len(vectors), size=PAIRS)) % len(vectors)
        gaps = vectors[a] - seconds[b], landmarkers[a] - landmarkers[b]
        found.append(spearmanr(*(np.linalg.norm(gap, axis=1) for gap in gaps)).statistic)
    return f"{np.mean(found):.3f} ± {np.std(found):.3f}"
