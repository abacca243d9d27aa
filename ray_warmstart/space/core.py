"""A search space whose configurations are the rows of an array."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ray_warmstart.space.parameters import Array, Choice, Parameter, is_unordered
from ray_warmstart.space.template import (
    Reader,
    Slot,
    fill,
    is_placeholder,
    leaves,
    spell,
    unhide,
    without_data,
)
from ray_warmstart.tune_internals import FUNCTION_TOKEN

Mask = NDArray[np.bool_]
Rule = Callable[[Array], Mask]

INACTIVE = -1.0
"""The feature of an inactive number, as in SMAC."""
MIDDLE = 0.5
"""Where a kernel takes an inactive number to lie. Its parent tells the branches apart."""


@dataclass(frozen=True)
class Chosen:
    """The rule that the choice in `column` took the value `code`."""

    column: int
    code: int

    def __call__(self, rows: Array) -> Mask:
        return np.asarray(rows[:, self.column] == self.code)


@dataclass(frozen=True)
class Space:
    """Parameters, the rules between them, and the shape that trials receive them in.

    A row has one code for each parameter, and NaN where it is inactive, so two rows are equal
    exactly when they are the same configuration. Parents come before their children.

    Attributes:
        conditions: For each conditional column, a test of the rows in which it is active.
        forbidden: Tests of the rows that must not be tried.
        original: The `ConfigurationSpace` that it was read from, if any.
        objects: What Tune's placeholders stand for. Checkpoints leave them out.
        roles: What the user says that keys mean, by flat key. None is no bearing on results.
    """

    parameters: tuple[Parameter, ...]
    template: dict[str, Any]
    conditions: Mapping[int, Rule] = field(default_factory=dict)
    forbidden: tuple[Rule, ...] = ()
    original: Any = None
    objects: Mapping[Any, Any] = field(default_factory=dict, compare=False, repr=False)
    roles: Mapping[str, str | None] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.parameters)

    @cached_property
    def visible(self) -> Space:
        """The same rows, with `objects` in place. Tune itself must be given the placeholders."""
        if not self.objects:
            return self
        parameters = [
            replace(p, values=tuple(unhide(option, self.objects) for option in p.values))
            if isinstance(p, Choice)
            else p
            for p in self.parameters
        ]
        template = unhide(self.template, self.objects)
        return replace(self, parameters=tuple(parameters), template=template, objects={})

    @cached_property
    def recorded(self) -> Space:
        """As runs hold it: `visible`, and without constants such as a large lookup table."""
        return replace(self.visible, template=without_data(self.visible.template))

    @property
    def hidden(self) -> list[str]:
        """The choices that have placeholders for unknown objects among their options."""
        choices = [p for p in self.visible.parameters if isinstance(p, Choice)]
        return [choice.name for choice in choices if any(map(is_placeholder, choice.values))]

    @property
    def drawn(self) -> list[str]:
        """The keys of the `sample_from` functions, which Tune calls and no searcher sees."""
        hidden = [(path, node) for path, node in leaves(self.template) if is_placeholder(node)]
        return [spell(path) for path, node in hidden if node[0] == FUNCTION_TOKEN]

    def config(self, row: Array) -> dict[str, Any]:
        """What a trial receives."""
        return dict(fill(self.template, self.parameters, row))

    def point(self, row: Array) -> dict[str, Any]:
        """Only what is searched, under flat keys."""
        slots = [(path, node) for path, node in leaves(self.template) if isinstance(node, Slot)]
        return dict(fill({spell(path): slot for path, slot in slots}, self.parameters, row))

    def partial_row(self, config: Mapping[str, Any], *, strict: bool = True) -> Array:
        """The codes that `config` sets, and NaN for the rest."""
        reader = Reader(self.visible.parameters, strict=strict)
        codes = reader.read(self.template, unhide(config, self.objects))
        row = np.full(len(self), np.nan)
        row[list(codes)] = list(codes.values())
        return row

    def row(self, config: Mapping[str, Any]) -> Array:
        """The row of a whole configuration. Unknown keys and inactive values are ignored."""
        row = self.partial_row(config, strict=False)[None]
        for column, parameter in enumerate(self.parameters):
            if not self.active(column, row)[0]:
                row[0, column] = np.nan
            elif parameter.size == 1:
                row[0, column] = parameter.codes()[0]
            elif np.isnan(row[0, column]):
                raise ValueError(f"The configuration has no value for {parameter.name!r}. Add one.")
        return np.asarray(row[0])

    def complete(self, rows: Array, rng: np.random.Generator) -> Array:
        """Draw the active values that `rows` lack, blank inactive ones, drop forbidden rows."""
        rows, gaps = rows.copy(), np.isnan(rows)
        for column, count in enumerate(gaps.sum(axis=0).tolist()):
            if count:
                rows[gaps[:, column], column] = self.parameters[column].from_unit(rng.random(count))
            if column in self.conditions:
                rows[~self.conditions[column](rows), column] = np.nan
        return rows[self.allows(rows)]

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        """`count` random rows, less the forbidden ones."""
        return self.complete(np.full((count, len(self)), np.nan), rng)

    def from_unit(self, unit: Array) -> Array:
        """Codes for points of the unit cube. `complete` makes legal rows of them."""
        rows = np.empty_like(unit)
        for column, parameter in enumerate(self.parameters):
            rows[:, column] = parameter.from_unit(unit[:, column])
        return rows

    def mutate(self, rows: Array, rng: np.random.Generator, scale: float = 0.2) -> Array:
        """Move a few parameters of each row: ordered ones by about `scale`, others anywhere.

        `complete` makes legal rows of the result.
        """
        active = ~np.isnan(rows)
        luck = np.where(active, rng.random(rows.shape), np.inf)
        share = rng.random((len(rows), 1)) ** 2
        moved = active & (luck <= np.maximum(share, luck.min(axis=1, keepdims=True, initial=1)))
        rows = rows.copy()
        for column in np.flatnonzero(moved.any(axis=0)):
            parameter, which = self.parameters[column], np.flatnonzero(moved[:, column])
            if is_unordered(parameter):
                rows[which, column] = np.nan
            else:
                steps = rng.normal(0, max(scale, 0.7 / parameter.size), len(which))
                unit = parameter.to_unit(rows[which, column]) + steps
                rows[which, column] = parameter.from_unit(unit.clip(0, 1))
        return rows

    def grid(self, limit: int, rng: np.random.Generator) -> Array:
        """Every allowed row, if there are at most `limit`; otherwise some of them."""
        rows = np.full((1, len(self)), np.nan)
        for column, parameter in enumerate(self.parameters):
            active = self.active(column, rows)
            room = limit // max(1, int(active.sum()))
            if parameter.size <= room:
                codes = parameter.codes()
                grown = np.repeat(rows[active], len(codes), axis=0)
                grown[:, column] = np.tile(codes, int(active.sum()))
                rows = np.vstack([rows[~active], grown])
            else:
                rows[active, column] = parameter.from_unit(rng.random(active.sum()))
        return rows[self.allows(rows)]

    @cached_property
    def owners(self) -> NDArray[np.intp]:
        """For each of `features`' columns, that of its parameter."""
        widths = [int(p.size) if is_unordered(p) and p.size > 2 else 1 for p in self.parameters]
        return np.arange(len(self)).repeat(widths)

    def features(self, rows: Array, inactive: float = INACTIVE) -> Array:
        """Rows as input for a model: unit coordinates, and unordered choices one-hot."""
        features, first = np.zeros((len(rows), len(self.owners))), 0
        for parameter, codes in zip(self.parameters, rows.T, strict=True):
            if is_unordered(parameter) and parameter.size > 2:
                features[:, first : first + parameter.size] = codes[:, None] == parameter.codes()
                first += int(parameter.size)
            else:
                features[:, first] = parameter.to_unit(codes)
                first += 1
        return np.where(np.isnan(features), inactive, features)

    def active(self, column: int, rows: Array) -> Mask:
        """The rows in which a parameter applies, given the columns before it."""
        condition = self.conditions.get(column)
        return np.ones(len(rows), dtype=bool) if condition is None else condition(rows)

    def allows(self, rows: Array) -> Mask:
        """The rows that are not forbidden."""
        allowed = np.ones(len(rows), dtype=bool)
        for rule in self.forbidden:
            allowed &= ~rule(rows)
        return allowed
