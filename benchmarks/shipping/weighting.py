"""Choosing how past tables are weighted, by leaving out one development table at a time.

The response network's prediction for the table that is left out stands in for its true results.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pandas as pd

from benchmarks.problems.trainings import EARLY_STOPPING, WIDE
from ray_warmstart import Task
from ray_warmstart.encoders.catalogue import embedding
from ray_warmstart.records import Run
from ray_warmstart.space.tune import from_tune
from ray_warmstart.transfer import builtin, relevance
from ray_warmstart.transfer.evidence import Mixture

VARIANTS = {
    "shipped": {},
    "without depth": {"depth_reach": 1e9, "depth_unknown": 1, "depth_softening": 1},
    "wider reach": {"depth_reach": 0.25},
    "small tables in full": {"depth_unknown": 1},
    "encoder in full": {"depth_softening": 1},
}
PICKS, CANDIDATES = 5, 700


def compare() -> pd.DataFrame:
    """For each variant, the mean regret after each pick of a greedy portfolio."""
    rows = [
        row
        for model in ("lightgbm", "xgboost")
        for run in builtin.builtin_runs(model)
        if run.name.endswith(builtin.BIG)
        for row in _left_out(run)
    ]
    return pd.DataFrame(rows).groupby("variant", sort=False).mean()


def _left_out(run: Run) -> Iterator[dict[object, object]]:
    task, rng = Task(run.model, None, run.kind, run.descriptions), np.random.default_rng(1)
    space = from_tune(WIDE[run.model] | EARLY_STOPPING)
    evidence = builtin.BuiltinRuns(None, embedding(None)).fit(task, space, Mixture())
    candidates = np.vstack([space.sample(CANDIDATES, rng), space.complete(evidence.winners, rng)])
    regrets = np.exp(evidence.predict(candidates)[1])
    kept = np.array([other is not run for other in evidence.runs])
    others, truth = [other for other in evidence.runs if other is not run], regrets[:, ~kept][:, 0]
    similar = relevance.builtin_weights(task, others, embedding(None), evidence.profiles[kept])
    for name, changes in VARIANTS.items():
        with patch.object(relevance, "RELEVANCE", replace(relevance.RELEVANCE, **changes)):
            weights = relevance.ensemble_weights(task, others, similar)
        best, picks = np.full(len(others), np.inf), []
        for _ in range(PICKS):
            picks.append((np.minimum(regrets[:, kept], best) @ weights).argmin())
            best = np.minimum(best, regrets[picks[-1], kept])
        found = np.minimum.accumulate(truth[picks]) - truth.min()
        yield {"variant": name, **dict(enumerate(found, 1))}


if __name__ == "__main__":
    print(compare().round(3))
