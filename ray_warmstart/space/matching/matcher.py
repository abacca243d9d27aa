"""Matching a user's space with past runs, whether the user's own or the built-in ones."""

from __future__ import annotations

import warnings
from collections import Counter
from collections.abc import Collection, Hashable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ray_warmstart.checks import is_number
from ray_warmstart.space.columns import (
    LEFT_OUT,
    Column,
    Columns,
    column,
    identity,
    is_object,
    numbers,
    objects,
    present,
    seal,
)
from ray_warmstart.space.core import Mask, Space
from ray_warmstart.space.matching.options import DIFFERENT, OptionFinder
from ray_warmstart.space.matching.sources import (
    SEPARATOR,
    Adjustment,
    Source,
    Vocabulary,
    groups,
    sources,
    split_key,
)
from ray_warmstart.space.parameters import Array, Choice, Numeric, is_unordered, middle, same
from ray_warmstart.space.spelling import NUMBER_ADVICE, loosely, reads_as_number
from ray_warmstart.space.template import Slot, is_placeholder, leaves, spell

FEWEST_FAITHFUL = 3


@dataclass(frozen=True)
class Placement:
    """A run's trials in a space. Masks have a row for each trial and a column for each parameter.

    Attributes:
        rows: The nearest legal codes, with NaN where inactive or where no choice compares.
        beyond: How far each number lay outside its range, in units of that range.
        moved: Where the space lacks the trial's value.
        missing: Where the trial did not set an active parameter. Its row then has the library's
            default if that is known, and otherwise the middle of the range.
        excluded: The trials in a branch that the space lacks and, if enough others remain, those
            with an option that it lacks or another value of one of its constants.
        exact: The trials that are configurations of the space, just as they were run.
    """

    rows: Array
    beyond: Array
    moved: Mask
    missing: Mask
    excluded: Mask
    exact: Mask


class Matcher:
    """Converts between the rows of a space and the columns of past runs.

    Built-in runs have the vocabulary's standard names and units: see `values` and `rows`. A user's
    runs have the keys and values of their own spaces: see `match` and `place`.

    Args:
        space: What is searched.
        vocabulary: The model's.
        among: The places of the space that may be the model's. By default, all.

    Attributes:
        keys: The key of each of the space's parameters.
        lists: The keys of the lists whose items are searched one by one.
        varied: Those keys, and those of the constants in the options of a choice.
        fixed: The constants that every trial has, by key.
        shared: The standard name of each column of the space that built-in runs varied.
        unreadable: The keys that name such a parameter, but choose among no visible values.
    """

    def __init__(
        self, space: Space, vocabulary: Vocabulary, among: Iterable[Source] | None = None
    ) -> None:
        self.space, self.sources = space.recorded, sources(space)
        self.vocabulary = vocabulary = replace(vocabulary, roles=space.roles)
        self._paths = {s.node.column: s.path for s in self.sources if isinstance(s.node, Slot)}
        self.keys = [spell(self._paths[index]) for index in range(len(space))]
        self.lists = {spell(path) for source in self.sources for path in source.lists}
        self.varied = {*self.keys, *self.lists, *(s.key for s in self.sources if s.chosen_by)}
        self.fixed = {s.key: s.node for s in self.sources if s.key not in self.varied}
        keys = [*sorted(self.lists, key=len), *(source.key for source in self.sources)]
        self._names = {key: vocabulary.name(key) for key in keys}
        self._matches: dict[tuple[str, ...], dict[str, str]] = {}
        self._spellings: dict[int, dict[Hashable, float]] = {}

        self.shared: dict[int, str] = {}
        self.unreadable: list[str] = []
        self._places: dict[str, list[Source]] = {name: [] for name in vocabulary.defaults}
        self._extras: list[str] = []
        self._defaults = np.full(len(space), np.nan)

        def precedence(source: Source) -> tuple[bool, bool, int]:
            """Among keys for one name: it mentions the model, is searched, is least nested."""
            is_named = vocabulary.is_named_in(source.key)
            return not is_named, type(source.node) is not Slot, len(source.path)

        places = sorted(self.sources if among is None else among, key=precedence)
        optional = {source.key for source in places if source.chosen_by}
        foreign = vocabulary.foreign((source.key for source in places), optional)
        for source in places:
            self._assign(source, "" if source.key in foreign else self._names[source.key])

    def _assign(self, source: Source, name: str) -> None:
        """Take a place for the standard parameter of this name, or else for an extra one."""
        # Of two keys that can both be present, only one can be the model's.
        is_free = name in self._places and all(
            source.chosen_by != taken.chosen_by for taken in self._places[name]
        )
        untuned = self.vocabulary.untuned
        if type(source.node) is not Slot:
            if is_free:
                self._places[name].append(source)
            elif name in untuned and source.chosen_by and same(source.node, untuned[name]):
                self._defaults[source.chosen_by[0]] = source.chosen_by[1]
            return
        index, parameter = source.node.column, self.space.parameters[source.node.column]
        if is_free and isinstance(parameter, Choice) and all(map(is_placeholder, parameter.values)):
            self.unreadable.append(parameter.name)
            is_free, name = False, ""
        if is_free:
            self._places[name].append(source)
            self.shared[index] = name
            default = self.vocabulary.defaults[name]
        else:
            self._extras.append(parameter.name)
            default = untuned.get(name, np.nan)
        is_known = is_free or name in untuned
        code = self._codes(index, name, column([default]))[0] if is_known else middle(parameter)
        self._defaults[index] = code

    # Runs with standard names

    @property
    def ignored(self) -> dict[str, str]:
        """The keys that have no effect in this space, each with the parameter that enables it."""
        return {
            self._places[name][0].key: switch
            for name, switch in self.vocabulary.switches.items()
            if name in self.shared.values()
            and all(same(source.node, 0) for source in self._places[switch])
        }

    def reading(self, inferred: str | None = None) -> str:
        """Which key was taken for which parameter, and what was assumed of the others.

        Nothing is assumed of the parameter that is `inferred` from results.
        """
        parts = {
            "Recognised": [
                name if key == name else f"{key!r} as {name}"
                for name, places in self._places.items()
                for key in dict.fromkeys(source.key for source in places)
            ],
            "Assumed, unless you add them to the space as constants": [
                f"{name}={self.vocabulary.library_default(name)!r}"
                for name, places in self._places.items()
                if not places and name != inferred
            ],
            "Learnt from results only": [*map(repr, dict.fromkeys(self._extras))],
        }
        return " ".join(f"{title}: {', '.join(part)}." for title, part in parts.items() if part)

    def sets(self, name: str) -> bool:
        """Whether the space searches or fixes a standard parameter."""
        return bool(self._places[name])

    def values(self, rows: Array) -> Columns:
        """Each standard parameter's value in each row, or its default where a row has none."""
        columns = {}
        for name, places in self._places.items():
            default = self.vocabulary.defaults[name]
            kind = object if isinstance(default, str | tuple) else float
            values = column([default]).astype(kind).repeat(len(rows))
            for source in reversed(places):
                found = self._read(name, source, rows)
                values = np.where(present(found), found, values)
            columns[name] = values
        return columns

    def rows(self, values: Columns) -> Array:
        """The nearest partial rows. Extra parameters take their default, or their mid-range."""
        rows = np.tile(self._defaults, (len(next(iter(values.values()))), 1))
        for index, name in self.shared.items():
            rows[:, index] = self._codes(index, name, values[name])
        return rows

    def extras(self, rows: Array) -> Array:
        """Features of the parameters that built-in runs know nothing about."""
        rows = rows.copy()
        rows[:, list(self.shared)] = np.nan
        return self.space.features(rows)

    def departure(self, rows: Array) -> Array:
        """The extra parameters' squared unit distance from their default or mid-range."""
        total = np.zeros(len(rows))
        for index, parameter in enumerate(self.space.parameters):
            if index not in self.shared:
                default = parameter.to_unit(self._defaults[[index]])
                apart = parameter.to_unit(rows[:, index]) - default
                total += np.nan_to_num(np.sign(apart) if is_unordered(parameter) else apart) ** 2
        return total

    def adjustments(self, winners: Columns) -> list[Adjustment]:
        """What `rows` changes about these winning configurations."""
        changes = [Adjustment(key, "filled in", "no run varied it") for key in self._extras]
        fitted = self.values(self.rows(winners))
        searched = {name: self.space.parameters[i].name for i, name in self.shared.items()}
        for name, values in winners.items():
            moved = sum(not same(a, b) for a, b in zip(values, fitted[name], strict=True))
            if name not in searched and len(set(values.tolist())) > 1:
                changes.append(Adjustment(name, "dropped", "the space does not vary it"))
            elif name in searched and moved and name not in self.vocabulary.untuned:
                detail = f"{moved} of {len(values)} best trials had values that the space lacks"
                changes.append(Adjustment(searched[name], "clipped", detail))
        return changes

    def _read(self, name: str, source: Source, rows: Array) -> Column:
        """What a place holds in each row, in the vocabulary's unit, or NaN."""
        if isinstance(source.node, Slot):
            parameter = self.space.parameters[source.node.column]
            codes = rows[:, source.node.column]
            if isinstance(parameter, Numeric):
                return codes * self.vocabulary.scale(name, integer=parameter.integer)
            options, taken = [*parameter.values, np.nan], np.nan_to_num(codes, nan=-1)
        else:
            options, option = [np.nan, source.node], source.chosen_by
            taken = np.ones(len(rows)) if option is None else rows[:, option[0]] == option[1]
        if isinstance(self.vocabulary.defaults[name], str | tuple):
            return column(options).astype(object)[taken.astype(int)]
        amounts = np.array([self.vocabulary.number(name, option) for option in options])
        return np.where(np.isfinite(amounts), amounts, np.nan)[taken.astype(int)]

    def _codes(self, index: int, name: str, values: Column) -> Array:
        """The nearest codes to values in the vocabulary's unit, or NaN where none compares."""
        parameter, vocabulary = self.space.parameters[index], self.vocabulary
        if name in vocabulary.untuned and index in self.shared:
            with suppress(ValueError):  # its default may be no quantity, as -1 is not
                return np.full(len(values), parameter.code(vocabulary.untuned[name]))
        cells = values.tolist()
        amounts = np.array([v if is_number(v) else vocabulary.number(name, v) for v in cells])
        if isinstance(parameter, Numeric):
            return parameter.nearest(amounts / vocabulary.scale(name, integer=parameter.integer))
        codes = self._nearest_options(parameter, name, amounts)
        for code, option in reversed([*enumerate(parameter.values)]):
            if not is_number(option):
                codes[[same(option, cell) for cell in cells]] = code
        return codes

    def _nearest_options(self, choice: Choice, name: str, amounts: Array) -> Array:
        options = np.array([self.vocabulary.number(name, option) for option in choice.values])
        distances = np.nan_to_num(abs(amounts[:, None] - options), nan=np.inf)
        return np.where(np.isfinite(distances).any(axis=1), distances.argmin(axis=1), np.nan)

    # Runs with keys of their own

    def match(self, keys: Collection[str]) -> dict[str, str]:
        """The run's key for each of the space's: the same, or one with a name that no other has."""
        if tuple(keys) not in self._matches:
            stored = {self.unsealed(key): key for key in keys}
            found = {key: key for key in self._names if key in stored}
            foreign = self.vocabulary.foreign(self._names), self.vocabulary.foreign(stored)
            for vocabulary in (self.vocabulary, Vocabulary(), None):  # aliases may blur a match
                taken = set(found.values())
                ours = _by_name([k for k in self._names if k not in found], vocabulary, foreign[0])
                theirs = _by_name([k for k in stored if k not in taken], vocabulary, foreign[1])
                found |= {key: theirs[name] for name, key in ours.items() if name in theirs}
            self._matches[tuple(keys)] = {ours: stored[theirs] for ours, theirs in found.items()}
        return self._matches[tuple(keys)]

    def unsealed(self, key: str) -> str:
        """A stored key, with the names that the space has in place of their digests."""
        return "/".join(self._sealed.get(p, p) for p in key.split("/")) if "#" in key else key

    def overlap(self, keys: Collection[str]) -> float:
        """The share of the space's parameters that a run with these keys has, in any form."""
        found = self.match(keys).keys() & self.varied
        covered, lists = found.union(*map(groups, found)), found & self.lists
        has = [key in covered or not lists.isdisjoint(groups(key)) for key in self.keys]
        return sum(has) / max(len(has), 1)

    def place(self, configs: Columns, count: int) -> Placement:
        """Of so many trials. Give a run's `typed` columns, which tell 1 from 1.0."""
        stored = {ours: configs[theirs] for ours, theirs in self.match(configs).items()}
        found, shape = self._columns(configs), (count, len(self.space))
        finder = OptionFinder(self.space, found, stored, count, self._spellings)
        rows, beyond = np.full(shape, np.nan), np.zeros(shape)
        moved, missing, lost = np.zeros((3, *shape), dtype=bool)
        for index, parameter in enumerate(self.space.parameters):
            key, active = self.keys[index], self.space.active(index, rows)
            values = found.get(key, np.full(count, np.nan))
            if isinstance(parameter, Numeric):
                given = self._amounts(key, values, integer=parameter.integer)
                for text in [*filter(reads_as_number, values[active & np.isnan(given)])][:1]:
                    warnings.warn(
                        f"An earlier run has text for {key!r}, such as {text!r}, which counts as "
                        f"mid-range. {NUMBER_ADVICE} Then import it again.",
                        stacklevel=2,
                    )
                codes = parameter.nearest(given)
                beyond[active, index] = parameter.beyond(given)[active]
                had, equal = present(values), np.isclose(codes, given, rtol=1e-9, atol=0)
            else:
                codes, equal, had = finder.choose(index, self._paths[index])
                given = self._amounts(key, values)
                near = self._nearest_options(parameter, self._names[key], given)
                codes = np.where(equal | np.isnan(near), codes, near)
                lost[:, index] = active & had & np.isnan(codes)
            codes = np.where(~had & np.isnan(codes), self._defaults[index], codes)
            rows[active, index] = np.where(np.isnan(codes), middle(parameter), codes)[active]
            moved[:, index] = active & had & ~equal
            missing[:, index] = active & ~had & (parameter.size > 1)
        kept = ~np.any([np.zeros(count, bool), *self.conflicts(configs).values()], axis=0)
        unordered = [i for i, p in enumerate(self.space.parameters) if is_unordered(p)]
        faithful = kept & ~moved[:, unordered].any(axis=1)
        branches = [s.chosen_by[0] for s in self.sources if s.chosen_by and type(s.node) is Slot]
        excluded = np.asarray(lost[:, branches].any(axis=1))
        if faithful.sum() >= max(FEWEST_FAITHFUL, count / 5):
            excluded |= ~faithful
        exact = kept & ~(moved | missing).any(axis=1)
        return Placement(rows, beyond, moved, missing, excluded, exact)

    def conflicts(self, configs: Columns) -> dict[str, Mask]:
        """For each constant of the space that some trials had another value of, those trials."""
        found, conflicts = self._columns(configs), {}
        count = max(map(len, found.values()), default=0)
        finder = OptionFinder(self.space, found, {}, count, self._spellings)
        for key in sorted(self.fixed.keys() & found.keys()):
            node = self.fixed[key]
            # A constant object, such as a dataset's handle, may be made anew for each job.
            if not any(is_placeholder(leaf) or is_object(leaf) for _, leaf in leaves(node)):
                conflicts[key] = finder.distance(node, key) >= DIFFERENT
        return {key: trials for key, trials in conflicts.items() if trials.any()}

    def coordinates(self, rows: Array, beyond: Array | None = None) -> Array:
        """Unit coordinates, mid-range where inactive. Different choices lie one unit apart."""
        columns = [np.empty((len(rows), 0))]
        for index, parameter in enumerate(self.space.parameters):
            codes = rows[:, [index]]
            if is_unordered(parameter):
                columns.append((codes == parameter.codes()) / np.sqrt(2))
            else:
                unit = np.where(np.isnan(codes), 0.5, parameter.to_unit(codes))
                columns.append(unit if beyond is None else unit + beyond[:, [index]])
        return np.hstack(columns)

    @cached_property
    def _sealed(self) -> dict[str, str]:
        return {seal(part): part for key in self._names for part in key.split("/")}

    def _columns(self, configs: Columns) -> Columns:
        """A run's under the space's keys, with one for each item of the lists that are searched."""
        found = {ours: configs[theirs] for ours, theirs in self.match(configs).items()}
        lists: dict[str, list[Hashable]] = {}
        for key in self._names:
            parent, _, position = key.rpartition("/")
            if parent in self.lists and parent in found and position.isdigit():
                if parent not in lists:
                    lists[parent] = [v if type(v) is tuple else identity(v) for v in found[parent]]
                own = found[key] if key in found else np.full(len(found[parent]), np.nan)
                pairs = zip(lists[parent], own.tolist(), strict=True)
                found[key] = objects([_item(items, int(position), cell) for items, cell in pairs])
        return found

    def _amounts(self, key: str, values: Column, *, integer: bool | None = None) -> Array:
        """In the vocabulary's unit, or else as a parameter that is `integer` or not takes them."""
        name, given = self._names[key], numbers(values)
        finite = given[np.isfinite(given)]
        # A table may not tell 5 from 5.0. Only 1 can be either a count or a share.
        ones = bool(integer) if (finite == 1).all() else not (finite % 1).any()
        counted = np.where(given == 1, ones, given > 1)
        scales = [self.vocabulary.scale(name, integer=kind) for kind in (False, True)]
        unit = 1 if integer is None else scales[integer]
        given = given * np.where(counted, scales[1] / unit, scales[0] / unit)
        if values.dtype != object or name not in self.vocabulary.words:
            return np.asarray(given)
        words = [self.vocabulary.number(name, np.nan if is_number(v) else v) for v in values]
        return np.where(np.isnan(words), given, np.divide(words, unit))


def _by_name(
    keys: list[str], vocabulary: Vocabulary | None, foreign: Collection[str]
) -> dict[Hashable, str]:
    """The keys by the names that only one has: standard names, or else loosely the whole key.

    A key of another step than the model's is named together with its step.
    """

    def name(key: str) -> Hashable:
        if vocabulary is None:
            return loosely(key)
        if split_key(key)[1].isdigit():
            return key
        step = SEPARATOR.split(key)[-2] if key in foreign else ""
        return step, vocabulary.name(key)

    counts = Counter(names := [*map(name, keys)])
    return {name: key for name, key in zip(names, keys, strict=True) if counts[name] == 1}


def _item(items: Hashable, position: int, otherwise: Any) -> Any:
    if isinstance(items, tuple) and position < len(items) and items[position] != LEFT_OUT:
        return items[position]
    return otherwise
