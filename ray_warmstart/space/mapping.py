"""Mapping a user's space onto the parameter names that past runs used."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from ray_warmstart.space.core import Space
from ray_warmstart.space.parameters import Array, Choice, Numeric, Parameter, is_unordered, same
from ray_warmstart.space.template import Path, Slot, is_placeholder, leaves, spell


@dataclass(frozen=True)
class _Source:
    """A place in a space that holds a value: a column, or a constant that a choice may select."""

    path: Path
    node: Any
    chosen_by: tuple[int, int] | None


class Projection:
    """Translates between the rows of a space and columns of values under standard names.

    A key stands for the standard name that its last part spells, directly or as an alias, so
    `{"model": {"eta": ...}}` and `"clf__learning_rate"` both set `learning_rate`.

    Attributes:
        shared: The standard name of each column of the space that past runs varied.
        unreadable: The keys that name such a parameter, but choose among no visible numbers.
    """

    def __init__(
        self,
        space: Space,
        names: Mapping[str, float],
        aliases: Mapping[str, str],
        untuned: Mapping[str, Any],
        hint: str,
    ) -> None:
        """Take the standard `names` with their defaults, and what past runs left `untuned`.

        Of several keys for one name, one whose path matches `hint` wins, then a searched one,
        then the least nested.
        """

        def precedence(source: _Source) -> tuple[bool, bool, int]:
            hinted = re.search(hint, spell(source.path), re.IGNORECASE)
            return not hinted, not isinstance(source.node, Slot), len(source.path)

        self._space, self._defaults, self._untuned = space, names, untuned
        self._sources: dict[str, list[_Source]] = {name: [] for name in names}
        self.shared: dict[int, str] = {}
        self.unreadable: list[str] = []
        self._usual = np.array([_middle(parameter) for parameter in space.parameters])
        for source in sorted(_sources(space, space.template, (), None), key=precedence):
            key = re.split(rf"__|[/.:]|(?:{hint})_", spell(source.path), flags=re.IGNORECASE)[-1]
            name = aliases.get(key, key)
            parameter = space.parameters[source.node.column] if type(source.node) is Slot else None
            if name in names and not any(_rivals(source, s) for s in self._sources[name]):
                if isinstance(parameter, Choice) and all(map(is_placeholder, parameter.values)):
                    self.unreadable.append(parameter.name)
                    continue
                self._sources[name].append(source)
                if parameter is not None:
                    self.shared[source.node.column] = name
            elif name in untuned and parameter is not None:
                self._usual[source.node.column] = _nearest(parameter, untuned[name])
            elif name in untuned and source.chosen_by and same(source.node, untuned[name]):
                self._usual[source.chosen_by[0]] = source.chosen_by[1]
        self._usual[list(self.shared)] = np.nan

    def values(self, rows: Array) -> dict[str, Array]:
        """Each standard parameter's value in each row, or its default where a row has none."""
        columns = {}
        for name, sources in self._sources.items():
            values = np.full(len(rows), self._defaults[name], dtype=float)
            for source in reversed(sources):
                found = self._read(source, rows)
                values = np.where(np.isfinite(found), found, values)
            columns[name] = values
        return columns

    def rows(self, values: Mapping[str, Array]) -> Array:
        """The nearest partial rows. Extra parameters take their default, or their mid-range."""
        rows = np.tile(self._usual, (len(next(iter(values.values()))), 1))
        for column, name in self.shared.items():
            parameter = self._space.parameters[column]
            rows[:, column] = [_nearest(parameter, value) for value in values[name]]
            if name in self._untuned:  # its default may be no quantity, as -1 is for "no limit"
                with suppress(ValueError):
                    rows[:, column] = parameter.code(self._untuned[name])
        return rows

    def extras(self, rows: Array) -> Array:
        """Features of the parameters that past runs know nothing about."""
        rows = rows.copy()
        rows[:, list(self.shared)] = np.nan
        return self._space.features(rows)

    def departure(self, rows: Array) -> Array:
        """The extra parameters' squared unit distance from their default or mid-range."""
        total = np.zeros(len(rows))
        for column in np.flatnonzero(~np.isnan(self._usual)):
            parameter, usual = self._space.parameters[column], self._usual[[column]]
            apart = parameter.to_unit(rows[:, column]) - parameter.to_unit(usual)
            if is_unordered(parameter):
                apart = np.sign(apart)
            total += np.nan_to_num(apart) ** 2
        return total

    def _read(self, source: _Source, rows: Array) -> Array:
        if isinstance(source.node, Slot):
            parameter = self._space.parameters[source.node.column]
            codes = rows[:, source.node.column]
            if isinstance(parameter, Numeric):
                return codes
            numbers = np.array([*map(_number, parameter.values), np.nan])
            return np.asarray(numbers[np.nan_to_num(codes, nan=-1).astype(int)])
        if source.chosen_by is None:
            return np.full(len(rows), _number(source.node))
        column, code = source.chosen_by
        return np.where(rows[:, column] == code, _number(source.node), np.nan)


def _sources(
    space: Space, template: Any, prefix: Path, chosen_by: tuple[int, int] | None
) -> Iterator[_Source]:
    for path, node in leaves(template, prefix):
        if path != prefix or isinstance(node, Slot):
            yield _Source(path, node, chosen_by)
        if isinstance(node, Slot) and isinstance(choice := space.parameters[node.column], Choice):
            for code, branch in enumerate(choice.values):
                yield from _sources(space, branch, path, (node.column, code))


def _rivals(a: _Source, b: _Source) -> bool:
    """Whether two keys can both be present, so that only one of them can be the model's."""
    return a.chosen_by == b.chosen_by


def _number(value: Any) -> float:
    return float(value) if isinstance(value, Real) else np.nan


def _middle(parameter: Parameter) -> float:
    if is_unordered(parameter):
        return np.nan
    return float(parameter.from_unit(np.array([0.5]))[0])


def _nearest(parameter: Parameter, value: Any) -> float:
    """The code of the closest value, or NaN if none compares."""
    if isinstance(parameter, Numeric):
        return float(parameter.nearest(np.array(_number(value))))
    distances = [
        0 if same(known, value) else abs(_number(known) - _number(value))
        for known in parameter.values
    ]
    return np.nan if np.isnan(distances).all() else float(np.nanargmin(distances))
