"""Shipping the sweeps of tree ensembles, and the network that is fitted to them."""

from __future__ import annotations

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.shipping import sweeps
from ray_warmstart import Experience
from ray_warmstart.encoders.encoder import PROBES
from ray_warmstart.families import FAMILIES
from ray_warmstart.records import Run
from ray_warmstart.store.folder import BUILTIN
from ray_warmstart.transfer.builtin import builtin_runs

SAMPLES = Path(__file__).with_name("samples")
"""The runs on samples of the tables. Only training reads them, so they stay out of the wheel."""


def export(data: Path, work: Path) -> None:
    """Each table's largest run becomes a built-in one, and the others go to `SAMPLES`."""
    found, staged = sweeps.runs(data, work), work / "built-in"
    largest = {run.id: run for runs in found.values() for run in runs}
    for folder in (staged, SAMPLES):
        shutil.rmtree(folder, ignore_errors=True)
    for size, runs in found.items():
        for run in runs:
            if run is largest[run.id]:
                Experience(staged / run.model).folder.write(_unlimited_depth(run))
            else:
                probes = {PROBES: run.descriptions[PROBES]}
                Experience(SAMPLES / size).folder.write(replace(run, descriptions=probes))
    shutil.copytree(staged, BUILTIN, dirs_exist_ok=True)


def all_runs() -> list[Run]:
    models = [model for model, family in FAMILIES.items() if family.trees]
    return [run for model in models for run in builtin_runs(model)] + Experience(SAMPLES).runs()


def _unlimited_depth(run: Run) -> Run:
    """LightGBM's -1 would be taken for the shallowest tree that a user's space allows."""
    if "max_depth" not in run.configs:
        return run
    depth, unlimited = (
        run.configs["max_depth"],
        FAMILIES["lightgbm"].vocabulary.defaults["max_depth"],
    )
    return replace(run, configs={**run.configs, "max_depth": np.where(depth > 0, depth, unlimited)})
