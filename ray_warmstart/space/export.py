"""Any space as a `ConfigurationSpace`, for SMAC's facades."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from typing import Any

import ConfigSpace as cs
import numpy as np

from ray_warmstart.space.core import Chosen, Space
from ray_warmstart.space.parameters import Array, Choice, Parameter, plain

DECIMALS = 13
"""ConfigSpace rounds bounds to this many."""


class Export:
    """The user's own `ConfigurationSpace`, or else one that stands in for a Tune space.

    The stand-in has positions in place of a choice's values, which may be any objects. Numbers
    that ConfigSpace cannot express, such as quantised ones, are their unit coordinates.
    """

    def __init__(self, space: Space) -> None:
        self._parameters, self._is_own = space.parameters, space.original is not None
        self._names = [p.name for p in space.parameters]
        if self._is_own:
            self.space: cs.ConfigurationSpace = copy.deepcopy(space.original)
        else:  # two branches of a choice may each have a parameter of the same name
            self._names = [f"{name} #{column}" for column, name in enumerate(self._names)]
            self.space = _stand_in(space, self._names)

    def row(self, configuration: Mapping[str, Any]) -> Array:
        row = np.full(len(self._names), np.nan)
        for name, value in dict(configuration).items():
            parameter = self._parameters[column := self._names.index(name)]
            if self._is_own:
                row[column] = parameter.code(plain(value))
            else:
                row[column] = parameter.from_unit(np.array(value)) if _is_unit(parameter) else value
        return row

    def configuration(self, row: Array) -> cs.Configuration:
        values: dict[str, Any] = {}
        for column in np.flatnonzero(~np.isnan(row)).tolist():
            name, parameter, code = self._names[column], self._parameters[column], row[column]
            if self._is_own:
                values[name] = parameter.value(code)
            elif _is_unit(parameter):
                values[name] = float(parameter.to_unit(np.array(code)))
            else:
                values[name] = int(code) if isinstance(parameter, Choice) else parameter.value(code)
        return cs.Configuration(self.space, values)


def _is_unit(parameter: Parameter) -> bool:
    if isinstance(parameter, Choice):
        return False
    is_plain = parameter.step == (1 if parameter.integer else None) and not parameter.quantiles
    bounds = parameter.low, parameter.high
    is_rounded = any(np.round(bound, DECIMALS) != bound for bound in bounds)
    return not is_plain or is_rounded or parameter.size == 1


def _stand_in(space: Space, names: list[str]) -> cs.ConfigurationSpace:
    made = [*map(_hyperparameter, names, space.parameters)]
    conditions = [
        cs.EqualsCondition(made[column], made[rule.column], rule.code)
        for column, rule in space.conditions.items()
        if isinstance(rule, Chosen)
    ]
    stand_in = cs.ConfigurationSpace()
    stand_in.add(made, conditions)
    return stand_in


def _hyperparameter(name: str, parameter: Parameter) -> Any:
    if isinstance(parameter, Choice):
        return cs.Categorical(name, [*range(parameter.size)], ordered=parameter.ordered)
    if _is_unit(parameter):
        return cs.Float(name, (0, 1))
    kind: Any = cs.Integer if parameter.integer else cs.Float
    return kind(name, (parameter.low, parameter.high), log=parameter.log)
