"""A search space whose configurations are the rows of an array."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ray_warmstart.space.parameters import Array, Choice, Parameter, is_unordered
from ray_warmstart.space.template import (
    Path,
    Reader,
    Slot,
    fill,
    is_drawn,
    is_placeholder,
    leaves,
    spell,
    unhide,
    without_data,
)

Mask = NDArray[np.bool_]
Counts = NDArray[np.intp]
Rule = Callable[[Array], Mask]

INACTIVE = -1.0
"""The feature of an inactive number, as in SMAC."""
MIDDLE = 0.5
"""Where a kernel takes an inactive number to lie. Its parent tells the branches apart."""
CHAINS, ROUNDS = 400, 250
"""How many rows `repair` moves at once, and how often."""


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
        forbidden: For each row, how many forbidden clauses it matches. Any rules it out.
        original: The `ConfigurationSpace` that it was read from, if any.
        objects: What Tune's placeholders stand for. Checkpoints leave them out.
        roles: What the user says that keys mean, by flat key. None is no bearing on results.
        axes: The values of each `grid_search`, by path. A configuration is trained in every cell of
            their product, so they are in neither its row nor the template.
        unmet: For one row, how many `parameter_constraints` it does not meet. Those may be slow,
            so only `Candidates` asks, and only about the rows that it would propose.
    """

    parameters: tuple[Parameter, ...]
    template: dict[str, Any]
    conditions: Mapping[int, Rule] = field(default_factory=dict)
    forbidden: Callable[[Array], Counts] | None = None
    original: Any = None
    objects: Mapping[Any, Any] = field(default_factory=dict, compare=False, repr=False)
    roles: Mapping[str, str | None] = field(default_factory=dict)
    axes: Mapping[Path, tuple[Any, ...]] = field(default_factory=dict)
    unmet: Callable[[Array], int] | None = field(default=None, compare=False, repr=False)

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
        axes = {path: tuple(unhide(x, self.objects) for x in xs) for path, xs in self.axes.items()}
        return replace(self, parameters=tuple(parameters), template=template, axes=axes, objects={})

    @cached_property
    def recorded(self) -> Space:
        """As runs hold it: `visible`, and without constants such as a large lookup table."""
        return replace(self.visible, template=without_data(self.visible.template))

    @cached_property
    def hidden(self) -> list[str]:
        """The choices that have placeholders for unknown objects among their options."""
        choices = [p for p in self.visible.parameters if isinstance(p, Choice)]
        return [choice.name for choice in choices if any(map(is_placeholder, choice.values))]

    @cached_property
    def drawn(self) -> list[str]:
        """The keys of the `sample_from` functions, in any branch."""
        choices = [p for p in self.parameters if isinstance(p, Choice)]
        inner = (leaf for p in choices for option in p.values for leaf in leaves(option, (p.name,)))
        found = (spell(path) for path, node in (*leaves(self.template), *inner) if is_drawn(node))
        return [*dict.fromkeys(found)]

    @cached_property
    def cells(self) -> int:
        """How many cells the grid has. With no grid there is one."""
        return math.prod(map(len, self.axes.values()))

    @property
    def grid_keys(self) -> list[str]:
        return [*map(spell, self.axes)]

    def cell(self, index: int) -> dict[Path, Any]:
        """The grid's values in one cell. The first axis changes fastest."""
        values = {}
        for path, options in self.axes.items():
            index, position = divmod(index, len(options))
            values[path] = options[position]
        return values

    def config(self, row: Array, cell: int | None = None) -> dict[str, Any]:
        """What a trial receives. With no `cell`, it lacks the grid's keys."""
        config = dict(fill(self.template, self.parameters, row))
        for (*parents, key), value in self.cell(cell).items() if cell is not None else ():
            node = config
            for parent in parents:
                node[parent] = {**(node.get(parent) or {})}  # an empty one is the template's own
                node = node[parent]
            node[key] = value
        return config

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
        rows = self._filled(rows, rng)
        return rows[self.allows(rows)]

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        """`count` random rows, less the forbidden ones. If few are left, some are repaired."""
        blank = np.full(len(self), np.nan)
        rows = self.complete(np.tile(blank, (count, 1)), rng)
        more = self.repair(blank, rng, self.violations)
        while len(rows) < math.sqrt(count) and (found := next(more, None)) is not None:
            rows = np.vstack([rows, found])
        return rows[:count]

    def repair(
        self, fixed: Array, rng: np.random.Generator, violations: Callable[[Array], Counts]
    ) -> Iterator[Array]:
        """Find rows with the `fixed` codes and no violation, where random ones seldom are such.

        Each round redraws some values of each row, keeps the change unless it adds violations, and
        yields the new rows that have none. So rules are met one by one, as in min-conflicts search.
        """
        rows, counts = np.tile(fixed, (CHAINS, 1)), np.full(CHAINS, np.inf)
        for _ in range(ROUNDS):
            moved = self._filled(np.where(_some(~np.isnan(rows), rng), fixed, rows), rng)
            kept = (now := violations(moved)) <= counts
            rows[kept], counts[kept] = np.where(np.isnan(fixed), moved, fixed)[kept], now[kept]
            yield moved[now == 0]

    def _filled(self, rows: Array, rng: np.random.Generator) -> Array:
        rows, gaps = rows.copy(), np.isnan(rows)
        for column, count in enumerate(gaps.sum(axis=0).tolist()):
            if count:
                rows[gaps[:, column], column] = self.parameters[column].from_unit(rng.random(count))
            if column in self.conditions:
                rows[~self.conditions[column](rows), column] = np.nan
        return rows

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
        moved, rows = _some(~np.isnan(rows), rng), rows.copy()
        for column in np.flatnonzero(moved.any(axis=0)):
            parameter, which = self.parameters[column], np.flatnonzero(moved[:, column])
            if is_unordered(parameter):
                rows[which, column] = np.nan
            else:
                steps = rng.normal(0, max(scale, 0.7 / parameter.size), len(which))
                unit = parameter.to_unit(rows[which, column]) + steps
                rows[which, column] = parameter.from_unit(unit.clip(0, 1))
        return rows

    def every_row(self, fixed: Array, limit: int) -> Array | None:
        """All the allowed rows with the `fixed` codes where active, or None if over `limit`."""
        rows = np.full((1, len(self)), np.nan)
        for column, parameter in enumerate(self.parameters):
            active, is_free = self.active(column, rows), np.isnan(fixed[column])
            if count := int(active.sum()):
                if is_free and count * parameter.size > limit:
                    return None
                codes = parameter.codes() if is_free else fixed[[column]]
                grown = np.repeat(rows[active], len(codes), axis=0)
                grown[:, column] = np.tile(codes, count)
                rows = np.vstack([rows[~active], grown[self.allows(grown)]])
        return rows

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

    def violations(self, rows: Array) -> Counts:
        """How many forbidden clauses each row matches."""
        return np.zeros(len(rows), np.intp) if self.forbidden is None else self.forbidden(rows)

    def allows(self, rows: Array) -> Mask:
        """The rows that are not forbidden."""
        return np.asarray(self.violations(rows) == 0)


def _some(active: Mask, rng: np.random.Generator) -> Mask:
    """A random part of each row's active columns: at least one, and more often few than many."""
    draws = np.where(active, rng.random(active.shape), np.inf)
    share = rng.random((len(active), 1)) ** 2
    return np.asarray(draws <= np.maximum(share, draws.min(axis=1, keepdims=True, initial=1)))
