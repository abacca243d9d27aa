"""Reading a `ConfigurationSpace`. ConfigSpace itself judges the conditions and prohibitions."""

from __future__ import annotations

import copy
import inspect
from collections.abc import Sequence
from dataclasses import dataclass
from math import isclose
from typing import Any

import numpy as np
from ConfigSpace import ConfigurationSpace
from ConfigSpace import hyperparameters as hp

from ray_warmstart.space.core import Counts, Mask, Rule, Space
from ray_warmstart.space.parameters import Array, Choice, Numeric, Parameter, plain, same
from ray_warmstart.space.template import Slot
from ray_warmstart.space.tune import check_choices, check_parameters


def from_configspace(space: ConfigurationSpace) -> Space:
    check_parameters(len(space))
    for name, parameter in space.items():
        if not isinstance(parameter, hp.NumericalHyperparameter):
            check_choices(name, int(parameter.size))
    space = copy.deepcopy(space)
    conditions: dict[int, Rule] = {
        space.index_of[name]: _Active(space, clauses, [p.name for p in space.parents_of[name]])
        for name, clauses in space.parent_conditions_of.items()
        if clauses
    }
    return Space(
        tuple(map(_parameter, space.values())),
        {name: Slot(column) for column, name in enumerate(space)},
        conditions,
        _Forbidden(space) if space.forbidden_clauses else None,
        space,
    )


def chosen_defaults(space: ConfigurationSpace) -> dict[str, Any]:
    """The defaults that differ from those which ConfigSpace gives a parameter that has none."""
    chosen = {}
    for name, parameter in space.items():
        if not isinstance(parameter, hp.Constant):
            keys = inspect.signature(type(parameter)).parameters.keys() - {"default_value"}
            bare = type(parameter)(**{key: getattr(parameter, key) for key in keys})
            ours, theirs = (plain(p.default_value) for p in (parameter, bare))
            are_floats = type(ours) is type(theirs) is float
            if not (isclose(ours, theirs, rel_tol=1e-6) if are_floats else same(ours, theirs)):
                chosen[name] = ours
    return chosen


@dataclass(frozen=True)
class _Active:
    space: ConfigurationSpace
    conditions: Sequence[Any]
    parents: Sequence[str]

    def __call__(self, rows: Array) -> Mask:
        vectors = _vectors(self.space, rows, self.parents)
        return np.all([c.satisfied_by_vector_array(vectors) for c in self.conditions], axis=0)


@dataclass(frozen=True)
class _Forbidden:
    space: ConfigurationSpace

    def __call__(self, rows: Array) -> Counts:
        vectors = _vectors(self.space, rows, list(self.space))
        clauses = self.space.forbidden_clauses
        return np.asarray(np.sum([c.is_forbidden_vector_array(vectors) for c in clauses], 0))


def _vectors(space: ConfigurationSpace, rows: Array, names: Sequence[str]) -> Array:
    """The named columns in ConfigSpace's own encoding, which has a row for each parameter."""
    vectors = np.empty(rows.T.shape)  # filling the others would be slow in a wide space
    for name in names:
        column, parameter = space.index_of[name], space[name]
        active = ~np.isnan(rows[:, column])
        codes = rows[active, column]
        if isinstance(parameter, hp.NumericalHyperparameter) and len(codes):
            codes = parameter.to_vector(codes)
        elif isinstance(parameter, hp.Constant):
            codes = parameter.to_vector(parameter.value)
        vectors[column] = np.nan
        vectors[column, active] = codes
    return vectors


def _parameter(source: hp.Hyperparameter[Any, Any]) -> Parameter:
    name = source.name
    if isinstance(source, hp.CategoricalHyperparameter):
        weights = tuple(map(float, source.probabilities))
        return Choice(name, tuple(map(plain, source.choices)), weights=weights)
    if isinstance(source, hp.OrdinalHyperparameter):
        return Choice(name, tuple(map(plain, source.sequence)), ordered=True)
    if isinstance(source, hp.Constant):
        return Choice(name, (plain(source.value),))
    if not isinstance(source, hp.NumericalHyperparameter):
        raise ValueError(
            f"{name!r} is a {type(source).__name__}, which cannot be searched. "
            "Use a number, a categorical or an ordinal."
        )
    low, high = plain(source.lower), plain(source.upper)
    integer = isinstance(source, hp.IntegerHyperparameter)
    quantiles: tuple[float, ...] = ()
    if not isinstance(source, hp.UniformFloatHyperparameter | hp.UniformIntegerHyperparameter):
        draws = source.sample_value(4096, seed=np.random.RandomState(0))
        quantiles = (low, *np.quantile(draws, np.linspace(0, 1, 129)[1:-1]).tolist(), high)
    return Numeric(name, low, high, source.log, 1 if integer else None, integer, quantiles)
