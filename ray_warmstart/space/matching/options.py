"""Finding which option of a choice each past trial took."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Mapping
from functools import cache
from itertools import compress
from typing import Any, cast

import numpy as np

from ray_warmstart.checks import is_number
from ray_warmstart.space.columns import (
    SEALED,
    Columns,
    checksum,
    digest,
    identity,
    label,
    looks,
    numbers,
    present,
    printed,
)
from ray_warmstart.space.core import Mask, Space
from ray_warmstart.space.matching.sources import parts
from ray_warmstart.space.parameters import Array, Choice, Numeric
from ray_warmstart.space.spelling import loosely
from ray_warmstart.space.template import Path, Slot, spell

# An option's distance from a trial is the sum of these over its keys. The nearest option is taken.
SPELT = 1e-9  # the same number, as text that shows its type
EQUAL = 1e-7  # the same value after a trip through JSON, CSV or a digest
ALIKE = 1e-3  # the same name, but for case; or a gap for None
ABSENT = 0.5  # the trial lacks one of the option's keys
STRAY = 1.0  # the trial has another option's key, as flat tables do
OUTSIDE = 2.0  # a number lies outside the option's range
DIFFERENT = 1e4  # another number, length or object of the same class


class OptionFinder:
    """Compares a space's options with the trials of one run.

    Args:
        space: What is searched.
        columns: The run's under the space's keys, with the items of searched lists.
        stored: The same, without those items.
        count: The number of trials.
        spellings: Of the space's constants, by their ids. It is filled here, and shared by runs.
    """

    def __init__(
        self,
        space: Space,
        columns: Columns,
        stored: Columns,
        count: int,
        spellings: dict[int, dict[Hashable, float]],
    ) -> None:
        self._parameters, self._spellings = space.parameters, spellings
        self._columns, self._count = columns, count
        self._stored = {key: present(values) for key, values in stored.items()}
        self._present = {key: present(values) for key, values in columns.items()}
        self._index, self._nearest = cache(self._indexed), cache(self._nearest_option)
        self._keys_by_option = cache(self._option_keys)

    def choose(self, column: int, path: Path) -> tuple[Array, Mask, Mask]:
        """Each trial's nearest option or NaN, whether it took that one, and whether any."""
        keys = self._keys_by_option(column, path)
        codes, distances, had = self._nearest(column, path)
        if self._columns.keys().isdisjoint(set().union(*keys)):
            return np.full(self._count, np.nan), np.zeros(self._count, dtype=bool), had
        # An option may leave no trace, since an import drops text that never varies.
        unstored = len(set.intersection(*keys) - self._columns.keys())
        codes = np.where(had | (distances < ABSENT * (unstored + 1)), codes, np.nan)
        return codes, ~np.isnan(codes) & (distances < DIFFERENT), had | ~np.isnan(codes)

    def distance(self, constant: Any, key: str) -> Array:
        """Of each trial's value from a constant."""
        # pandas and CSV files turn None into a gap, and an empty dict leaves no column at all.
        gap = ALIKE if isinstance(constant, dict) and not constant else ABSENT
        if key not in self._columns:
            return np.full(self._count, gap)
        if id(constant) not in self._spellings:
            self._spellings[id(constant)] = _spellings(constant)
        distances = np.where(self._present[key], np.inf, 2 * ALIKE if constant is None else gap)
        for form, distance in self._spellings[id(constant)].items():
            if trials := self._index(key).get(form):
                distances[trials] = np.minimum(distances[trials], distance)
        return distances

    def _indexed(self, key: str) -> dict[Hashable, list[int]]:
        """The trials by the forms of their values under a key."""
        trials, forms = defaultdict(list), {}
        for trial, cell in compress(enumerate(self._columns[key].tolist()), self._present[key]):
            if (text := repr(cell)) not in forms:
                forms[text] = _forms(cell)
            for form in forms[text]:
                trials[form].append(trial)
        return trials

    def _nearest_option(self, column: int, path: Path) -> tuple[Array, Array, Mask]:
        keys = self._keys_by_option(column, path)
        everyones = set().union(*keys, [spell(path)])
        had = self._tally(self._present, everyones) > 0
        stored = self._tally(self._stored, everyones)
        codes, least = np.full(self._count, np.nan), np.full(self._count, np.inf)
        for code, (option, own) in enumerate(zip(self._options(column), keys, strict=True)):
            strays = stored - self._tally(self._stored, own)
            distances = self._measure(option, path) + STRAY * strays
            distances[had & (self._tally(self._present, own) == 0)] = np.inf
            # Options that fit equally well give the same configuration only if they fit exactly.
            codes[(distances == least) & (least >= ALIKE)] = np.nan
            codes[distances < least] = code
            least = np.minimum(least, distances)
        return codes, least, had

    def _measure(self, node: Any, path: Path) -> Array:
        key = spell(path)
        values = self._columns.get(key, np.full(self._count, np.nan))
        if isinstance(node, Slot):
            if not isinstance(parameter := self._parameters[node.column], Numeric):
                return self._nearest(node.column, path)[1]
            given, kind = numbers(values), int if parameter.integer else float
            inside = np.isclose(parameter.nearest(given), given, rtol=1e-9, atol=0)
            apart = np.where(inside, EQUAL / 2, OUTSIDE + abs(parameter.beyond(given)) / 10)
            apart += [EQUAL * (type(identity(value)) is not kind) for value in values.tolist()]
            return np.where(present(values), np.where(np.isnan(given), np.inf, apart), ABSENT)
        if not parts(node):
            return self.distance(node, key)
        distances = [self._measure(part, (*path, name)) for name, part in parts(node).items()]
        if not isinstance(node, dict):
            lengths = [
                DIFFERENT * (len(items) != len(node)) if isinstance(items, tuple) else np.inf
                for items in map(identity, values)
            ]
            distances.append(np.where(present(values), lengths, 0))
        return np.asarray(np.sum(distances, axis=0))

    def _tally(self, masks: Mapping[str, Mask], keys: Collection[str]) -> Array:
        """How many of these keys each trial has."""
        return np.asarray(sum([masks[key] for key in keys if key in masks], np.zeros(self._count)))

    def _option_keys(self, column: int, path: Path) -> list[set[str]]:
        """For each option of a choice, the keys that a trial may have under it."""
        return [set(self._keys_in(option, path)) for option in self._options(column)]

    def _options(self, column: int) -> tuple[Any, ...]:
        return cast(Choice, self._parameters[column]).values

    def _keys_in(self, node: Any, path: Path) -> Iterator[str]:
        if isinstance(node, Slot) and isinstance(self._parameters[node.column], Choice):
            yield from set().union(*self._keys_by_option(node.column, path))
        elif not (isinstance(node, dict) and parts(node)):
            yield spell(path)
        for key, part in parts(node).items():
            yield from self._keys_in(part, (*path, key))


def _spellings(constant: Any) -> dict[Hashable, float]:
    """The `_forms` in which a run may hold a constant, and their distances from it."""
    cell = label(constant)
    forms: dict[Hashable, float] = {
        ("class", _class_of(cell)): DIFFERENT,
        ("loose", loosely(identity(looks(constant)))): ALIKE,
        ("digest", digest(printed(constant))): EQUAL,
        ("digest", digest(cell)): EQUAL,
        ("equal", identity(cell)): EQUAL,
        repr(checksum(cell)): EQUAL,
    }
    if is_number(cell):  # a column of floats rounds integers beyond 2**53, such as 64-bit seeds
        forms = {("equal", float(cell)): ALIKE, **forms, "number": DIFFERENT, f"'{cell!r}'": SPELT}
    return forms | {repr(cell): 0}


def _forms(cell: Any) -> list[Hashable]:
    value, name = identity(cell), _class_of(cell)
    forms = [repr(cell), ("equal", value), ("loose", loosely(value)), ("digest", digest(cell))]
    return [*forms, *[("class", name)] * bool(name), *["number"] * isinstance(value, int | float)]


def _class_of(cell: Any) -> str:
    return match[1] if isinstance(cell, str) and (match := SEALED.fullmatch(cell)) else ""
