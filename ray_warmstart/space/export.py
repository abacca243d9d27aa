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
        self._source = space
        self.space: cs.ConfigurationSpace = copy.deepcopy(space.original) or _stand_in(space)

    def row(self, configuration: Mapping[str, Any]) -> Array:
        values = {name: plain(value) for name, value in dict(configuration).items()}
        row = np.full(len(self._source), np.nan)
        for column, parameter in enumerate(self._source.parameters):
            if (name := self._name(column)) not in values:
                continue
            if self._source.original is not None:
                row[column] = parameter.code(values[name])
            else:
                decode = parameter.from_unit if _is_unit(parameter) else np.asarray
                row[column] = decode(np.array(values[name]))
        return row

    def configuration(self, row: Array) -> cs.Configuration:
        values: dict[str, Any] = {}
        for column in np.flatnonzero(~np.isnan(row)).tolist():
            name, parameter, code = self._name(column), self._source.parameters[column], row[column]
            if self._source.original is not None:
                values[name] = parameter.value(code)
            elif _is_unit(parameter):
                values[name] = float(parameter.to_unit(np.array(code)))
            else:
                values[name] = int(code) if isinstance(parameter, Choice) else parameter.value(code)
        return cs.Configuration(self.space, values)

    def _name(self, column: int) -> str:
        name = self._source.parameters[column].name
        return name if self._source.original is not None else _numbered(name, column)


def _numbered(name: str, column: int) -> str:
    """Two branches of a choice may each have a parameter of the same name."""
    return f"{name} #{column}"


def _is_unit(parameter: Parameter) -> bool:
    if isinstance(parameter, Choice):
        return False
    is_plain = parameter.step == (1 if parameter.integer else None) and not parameter.quantiles
    bounds = parameter.low, parameter.high
    is_rounded = any(np.round(bound, DECIMALS) != bound for bound in bounds)
    return not is_plain or is_rounded or parameter.size == 1


def _stand_in(space: Space) -> cs.ConfigurationSpace:
    made = [_hyperparameter(_numbered(p.name, i), p) for i, p in enumerate(space.parameters)]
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
