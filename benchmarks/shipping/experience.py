"""Building the runs that ship, on the development tables alone."""

from __future__ import annotations

from pathlib import Path

from benchmarks.support import corpus
from ray_warmstart.experience.builder import Budget, build_experience
from ray_warmstart.store.bundles import ship

BUDGETS = {
    "lightgbm": Budget(explore=24, tune=26, candidates=48),
    "xgboost": Budget(explore=24, tune=10, candidates=28),
    "random_forest": Budget(explore=12, tune=2, candidates=4),
    "hist_gradient_boosting": Budget(explore=14, tune=2, candidates=6),
    "svm": Budget(explore=14, tune=2, candidates=4),
    "mlp": Budget(explore=18, tune=2, candidates=6),
}


def build(data: Path, work: Path, model: str) -> None:
    tables = list(corpus.index(data).query("not held_out")["path"])
    output, progress = work / "experience" / model, work / "build"
    runs = build_experience(
        tables, output, work=progress, model=model, budget=BUDGETS[model]
    ).runs()
    ship(runs)
