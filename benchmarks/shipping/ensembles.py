"""Shipping the sweeps of tree ensembles, and the network that is fitted to them."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.shipping import sweeps
from ray_warmstart.encoders.encoder import PROBES
from ray_warmstart.families import FAMILIES
from ray_warmstart.records import Run
from ray_warmstart.store.bundles import SUFFIX, builtin_runs, read_bundle, ship, write_bundle

SAMPLES = Path(__file__).with_name("samples")
"""The runs on samples of the tables. Only training reads them, so they stay out of the wheel."""


def export(data: Path, work: Path) -> None:
    """Each table's largest run becomes a built-in one, and the others go to `SAMPLES`."""
    found = sweeps.runs(data, work)
    largest = {run.id: run for runs in found.values() for run in runs}
    ship(map(_unlimited_depth, largest.values()))
    for size, runs in found.items():
        others = [run for run in runs if run is not largest[run.id]]
        if samples := [replace(r, descriptions={PROBES: r.descriptions[PROBES]}) for r in others]:
            write_bundle(SAMPLES / f"{size}{SUFFIX}", samples)


def all_runs() -> list[Run]:
    models = [model for model, family in FAMILIES.items() if family.trees]
    samples = [run for path in sorted(SAMPLES.glob(f"*{SUFFIX}")) for run in read_bundle(path)]
    return [run for model in models for run in builtin_runs(model)] + samples


def _unlimited_depth(run: Run) -> Run:
    """LightGBM's -1 would be taken for the shallowest tree that a user's space allows."""
    if "max_depth" not in run.configs:
        return run
    depth, unlimited = (
        run.configs["max_depth"],
        FAMILIES["lightgbm"].vocabulary.defaults["max_depth"],
    )
    return replace(run, configs={**run.configs, "max_depth": np.where(depth > 0, depth, unlimited)})
