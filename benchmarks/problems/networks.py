"""Measured sweeps of neural networks. The prior is fitted again without a sweep's whole group."""

from __future__ import annotations

import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

from benchmarks.networks.fit import fit
from benchmarks.networks.problem import Sweep
from benchmarks.networks.sources import OWN, all_sweeps
from benchmarks.problems.problem import Problem
from benchmarks.problems.table import Table
from ray_warmstart import Experience
from ray_warmstart.families.networks import NETWORKS
from ray_warmstart.transfer import network_model

FEWEST_ROWS = 12
"""A smaller sweep is fitted to, but not searched."""
FEWEST_TO_SPLIT = 5
RESERVED = 4
"""Every third sweep of a source is for development, up to so many, as are those not reported."""
MOST_DEVELOPMENT, MOST_REPORTED = 8, 6
MOST_AGENTS = 12
"""Reinforcement learning has only one source, so more of its sweeps are reported."""
PAST_RUNS, PAST_TRIALS = 3, 30
MISLEADING = -2.0
"""What the "misleading" start adds to the log10 of the prior's learning rate."""


def split(sweeps: Sequence[Sweep], model: str) -> tuple[list[Sweep], list[Sweep]]:
    """A family's sweeps that are reported, and those that constants are chosen on."""
    by_source, reported, development = defaultdict(list), [], []
    for sweep in sweeps:
        if sweep.task.model == model and sweep.losses is not None:
            by_source[sweep.source] += [sweep] * (len(sweep.losses) >= FEWEST_ROWS)
    for source, own in sorted(by_source.items()):
        if source == OWN or len(own) < FEWEST_TO_SPLIT:
            reported += own
            continue
        chosen, most = own[::3][:RESERVED], MOST_AGENTS if "ARLBench" in source else MOST_REPORTED
        others = [sweep for sweep in own if sweep not in chosen]
        development += [*chosen, *others[most:]][:MOST_DEVELOPMENT]
        reported += others[:most]
    return reported, development


def problem(sweep: Sweep, sweeps: tuple[Sweep, ...]) -> Problem:
    starts = {name: partial(_start, sweep, sweeps, name) for name in ("warm", "own", "misleading")}
    table = Table.of_finals(sweep.user_space, sweep.configs.assign(loss=sweep.losses))
    return table.problem(f"{sweep.group}/{sweep.task.name}", starts=starts)


@cache
def _held_out_prior(model: str, group: str, sweeps: tuple[Sweep, ...]) -> Any:
    return fit(model, [sweep for sweep in sweeps if sweep.group != group])


@contextmanager
def _start(sweep: Sweep, sweeps: tuple[Sweep, ...], name: str) -> Iterator[dict[str, Any]]:
    prior = _held_out_prior(sweep.task.model, sweep.group, sweeps)
    if name == "misleading":
        mean, *rest = prior.coefficients["learning_rate.optimum"]
        shifted = {"learning_rate.optimum": (mean + MISLEADING, *rest)}
        prior = replace(prior, coefficients=prior.coefficients | shifted)
    with (
        patch.object(network_model, "shipped_prior", lambda _: prior),
        tempfile.TemporaryDirectory() as folder,
    ):
        store = _past_runs(sweep, sweeps, folder) if name == "own" else None
        yield {"task": sweep.task, "experience": store}


def _past_runs(sweep: Sweep, sweeps: Sequence[Sweep], folder: str) -> Experience:
    """Random searches of development sweeps from the same source stand for the user's own."""
    development = split(sweeps, sweep.task.model)[True]
    for other in [s for s in development if s.source == sweep.source and s != sweep][:PAST_RUNS]:
        rows = np.random.default_rng(0).permutation(len(other.losses))[:PAST_TRIALS]
        options = {"task": other.task, "space": other.user_space, "metric": "loss", "mode": "min"}
        Experience(folder).add(other.configs.iloc[rows].assign(loss=other.losses[rows]), **options)
    return Experience(folder, read_only=True)


def _problems(model: str, data: Path, is_development: bool) -> Iterator[Problem]:
    sweeps = tuple(all_sweeps(data))
    for sweep in sorted(split(sweeps, model)[is_development], key=lambda sweep: sweep.order):
        yield problem(sweep, sweeps)


SOURCES = {model: partial(_problems, model) for model in NETWORKS}
