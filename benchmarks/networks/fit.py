"""Fits the prior that ships: python -m benchmarks.networks.fit DATA

Each recipe or sweep is a noisy measurement of some settings' optima. A Bayesian linear regression
moves the rules towards them. The measurements of one source share offsets, which are not kept, so
a source's habits move the result little, however many tasks it has.
"""

from __future__ import annotations

import argparse
import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import groupby
from pathlib import Path

import numpy as np

from benchmarks.networks.problem import Sweep
from benchmarks.networks.recipes import SOURCE as RECIPES
from benchmarks.networks.rules import RULES
from ray_warmstart.families.networks import NETWORKS
from ray_warmstart.roles import read_roles
from ray_warmstart.space.parameters import Array
from ray_warmstart.transfer.network_model import ASSUMED, PRIORS, NetworkPrior, distance

MOST_TASKS = 40
"""Of one source."""
BEST_SHARE, FEWEST_BEST = 0.1, 3
"""Which of a sweep's rows show where its optimum is."""
MOST_VARIANCE = 0.8
"""They show nothing if their variance is above this share of all rows', as by chance."""
TASK_DEVIATION, RECIPE_DEVIATION, SWEEP_DEVIATION = 0.7, 0.7, 1.5
"""Of a task's and a source's offsets, in the rule's deviations between tasks.

A source of sweeps strays further, since its ranges and its small models bias all its tasks alike.
"""
RULE_SOURCES = 4
"""The rule's deviation between tasks counts as so many sources."""


@dataclass(frozen=True)
class Measurement:
    """Of how far one task's optimum lies above the rule's."""

    source: str
    offset: float
    variance: float
    predictors: Mapping[str, float]


def fit(model: str, sweeps: Sequence[Sweep]) -> NetworkPrior:
    """The family's prior, given those of the sweeps that are of it."""
    by_source, measured = defaultdict(list), defaultdict(list)
    for sweep in sweeps:
        if sweep.task.model == model and len(by_source[sweep.source]) < MOST_TASKS:
            by_source[sweep.source].append(sweep)
    chosen = [sweep for same in by_source.values() for sweep in same]
    for sweep in chosen:
        for term, measurement in _measurements(sweep):
            measured[term].append(measurement)
    coefficients = dict(RULES[model].coefficients)
    for term, measurements in measured.items():
        coefficients |= _posterior(term, coefficients, measurements)
    return NetworkPrior(
        {name: [round(float(x), 3) for x in pair] for name, pair in coefficients.items()},
        sorted(by_source),
        sum(len(sweep.configs) for sweep in chosen),
    )


def _posterior(
    term: str, rules: Mapping[str, Sequence[float]], measured: Sequence[Measurement]
) -> dict[str, tuple[float, float]]:
    predictors = [name for name in measured[0].predictors if f"{term}.{name}" in rules]
    means, deviations = np.array([rules[f"{term}.{name}"] for name in predictors]).T
    X = np.array([[each.predictors[name] for name in predictors] for each in measured])
    y, noise = np.array([(each.offset, each.variance) for each in measured]).T
    sources, spread = np.array([each.source for each in measured]), deviations[0]
    together = sources[:, None] == sources
    shared = np.where(noise > 0, SWEEP_DEVIATION, RECIPE_DEVIATION)
    alike = (X * deviations**2) @ X.T
    errors = shared**2 * together * alike + (TASK_DEVIATION * spread) ** 2 * np.eye(len(y))
    weighted = np.linalg.solve(errors + np.diag(noise), X)
    covariance = np.linalg.inv(X.T @ weighted + np.diag(deviations**-2.0))
    change = covariance @ weighted.T @ y
    # Slopes keep their uncertainty. The optimum's deviation is that of the tasks around the fit.
    weights = spread**2 / (spread**2 + noise) / together.sum(axis=1)
    scatter = RULE_SOURCES * spread**2 + weights @ (y - X @ change) ** 2
    deviations = np.sqrt([scatter / (RULE_SOURCES + weights.sum()), *np.diag(covariance)[1:]])
    pairs = zip(predictors, means + change, deviations, strict=True)
    return {f"{term}.{name}": (mean, deviation) for name, mean, deviation in pairs}


@cache
def _measurements(sweep: Sweep) -> list[tuple[str, Measurement]]:
    return [*_measure(sweep)]


def _measure(sweep: Sweep) -> Iterator[tuple[str, Measurement]]:
    family, rules = NETWORKS[sweep.task.model], RULES[sweep.task.model]
    roles = read_roles(sweep.space, sweep.task.model)
    odds, size = family.likely_optimizers(roles), family.size(sweep.task.descriptions)
    terms = family.terms(roles, sweep.rows, size, [max(odds, key=odds.get)])
    average = {name: np.array(pair[:1]) for name, pair in rules.coefficients.items()}
    source = sweep.group if sweep.source == RECIPES else sweep.source  # each has its own authors
    for name in terms.keys() & rules.terms:
        rows = np.flatnonzero(~np.isnan(terms[name].values[:, 0, 0]))
        apart = distance(name, terms[name], average | {ASSUMED: np.array([0])})[rows, 0, 0]
        if sweep.losses is None:  # a recipe's length of training is a budget, not an optimum
            is_stated = len(rows) and name in roles.keys_by_role and name != "steps"
            found = (apart[0], 0.0) if is_stated else None
        else:
            order = np.argsort(sweep.regrets[rows], kind="stable")
            order = order[: max(round(BEST_SHARE * len(rows)), FEWEST_BEST)]
            found, rows = _optimum(apart[order], apart), rows[order]
        if found:
            predictors = {
                key: float(np.broadcast_to(x, terms[name].values.shape)[rows].mean())
                for key, x in terms[name].predictors.items()
            }
            yield name, Measurement(source, *found, predictors)


def _optimum(best: Array, tried: Array) -> tuple[float, float] | None:
    """The peak and variance of the best rows' density over all rows', both taken to be normal.

    A setting that does not matter has its best values all over its range, and so gives nothing.
    """
    if len(best) < FEWEST_BEST or np.ptp(tried) < 1e-9:
        return None
    variance = best.var() + tried.var() / len(best)
    if variance > MOST_VARIANCE * tried.var():
        return None
    precision = 1 / variance - 1 / tried.var()
    peak = (best.mean() / variance - tried.mean() / tried.var()) / precision
    # A peak beyond the range is only a bound, which a rule that is beyond it too agrees with.
    low, high = min(tried.min(), 0), max(tried.max(), 0)
    return float(high if peak > tried.max() else low if peak < tried.min() else peak), 1 / precision


def _text(prior: NetworkPrior) -> str:
    """As JSON, with a line for each setting."""
    terms = groupby(prior.coefficients.items(), lambda item: item[0].partition(".")[0])
    lines = ",\n  ".join(json.dumps(dict(items))[1:-1] for _, items in terms)
    head = json.dumps({"sources": prior.sources, "trials": prior.trials})[:-1]
    return f'{head}, "coefficients": {{\n  {lines}\n}}}}'


def main() -> None:
    from benchmarks.networks.sources import all_sweeps

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    sweeps = all_sweeps(parser.parse_args().data)
    priors = ",\n".join(f'"{model}": {_text(fit(model, sweeps))}' for model in NETWORKS)
    PRIORS.write_text(f"{{\n{priors}\n}}\n", "utf-8")


if __name__ == "__main__":
    main()
