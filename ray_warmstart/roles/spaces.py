"""The roles of a space's keys, and the numbers that its rows give them."""

from __future__ import annotations

import re
import weakref
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, is_dataclass, replace
from enum import Enum
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from ray_warmstart.roles.keys import TRANSFORM, Roles
from ray_warmstart.roles.spellings import MEMORY, NO_BEARING, TIME, WORDS, snake_case
from ray_warmstart.space.columns import identity
from ray_warmstart.space.core import Mask, Space
from ray_warmstart.space.matching.sources import Source, sources, split_key
from ray_warmstart.space.parameters import Array, Choice, Numeric
from ray_warmstart.space.template import Slot, has_slots, is_placeholder, spell

USUAL_PATIENCE = 30
OTHER = -1
"""The number of a word that is not in `WORDS`."""
FRACTIONS = {"momentum", "beta1", "beta2", "gamma", "gae_lambda", "warmup_ratio", "tau"}
FRACTIONS |= {"dropout", "lora_dropout"}
"""A key with such a name and a value above 1 means something else."""
FLAGS = {"batch_norm", "nesterov", "normalize_advantage", "target_network", "prioritized"}
FLAGS |= {"decoupled_decay", "patience"}
"""Roles that may be True or False. Of any other, such a value switches the role on or off."""
ADAPTER = ("rank", "lora_alpha", "lora_dropout")
"""The roles that the role "lora" switches."""

_READ: dict[tuple[int, str], SpaceRoles] = {}


@dataclass(frozen=True)
class _Place:
    """Where a key takes values.

    Attributes:
        numbers: One for each option, or the two ends of a range.
        transform: "one_minus" or "log10", if the key holds that of its role's value.
    """

    role: str
    source: Source
    numbers: Array
    is_range: bool = False
    transform: str = ""

    @property
    def columns(self) -> set[int]:
        """The parameters that its value depends on."""
        node, option = self.source.node, self.source.chosen_by
        return {*([node.column] if isinstance(node, Slot) else []), *(option or ())[:1]}

    def read(self, rows: Array) -> Array:
        node, option = self.source.node, self.source.chosen_by
        if isinstance(node, Slot):
            codes = rows[:, node.column]
        else:
            codes = np.where(True if option is None else rows[:, option[0]] == option[1], 0, np.nan)
        if not self.is_range:
            codes = np.append(self.numbers, np.nan)[np.fmax(codes, -1).astype(int)]
        return np.full(len(rows), self.converted(codes))

    def converted(self, values: Array) -> Array:
        if self.transform == "log10":
            return 10 ** values.clip(max=10)
        return 1 - values if self.transform else values


class SpaceRoles(Roles):
    """It also looks at values: a `dropout` of 64 has no role, and an `l1` of 64 is a layer's size.

    Attributes:
        names: Every key of the space, with or without a role.
        keys_by_role: Several keys may share a role, as do the dropout rates of several layers.
            Where some of them are searched, the constants are left out.
        searched: The roles that the space varies.
        unknown: The columns of the space that have no role.
    """

    def __init__(self, space: Space, model: str = "", among: Sequence[Source] = ()) -> None:
        """Read the whole space, or only `among` some of its places."""
        found = [s for source in among or sources(space) for s in _unpacked(source)]
        self.names = [*dict.fromkeys(source.key for source in found)]
        super().__init__(self.names, space.roles, model)
        places = [place for source in found for place in self._places(source, space.visible)]
        self._switches = [place for place in places if place.role.startswith("use_")]
        off = {p.role for p in self._switches if not (p.columns or p.numbers.any())}
        places = [p for p in places if not p.role.startswith("use_") and f"use_{p.role}" not in off]
        self.searched = {place.role for place in places if place.columns}
        places = [p for p in places if p.columns or p.role not in self.searched - {"patience"}]
        self._by_role: dict[str, dict[str, list[_Place]]] = {}
        for place in places:
            self._by_role.setdefault(place.role, defaultdict(list))[place.source.key].append(place)
        self.keys_by_role = {role: [*keys] for role, keys in self._by_role.items()}
        known = {column for place in places + self._switches for column in place.columns}
        self.unknown = [column for column in range(len(space)) if column not in known]
        kept = {key: role for key, role in self.items() if role in NO_BEARING}
        self.clear()
        self.update(kept | {place.source.key: place.role for place in places})
        self._sample = space.sample(65, np.random.default_rng(0))
        self._middles: dict[tuple[str, float], Array] = {}

    def columns(self, *roles: str) -> set[int]:
        """The parameters that set or switch any of these roles."""
        places = [p for role in roles for key in self._by_role.get(role, {}).values() for p in key]
        places += [p for p in self._switches if p.role.removeprefix("use_") in roles]
        return {column for place in places for column in place.columns}

    def numbers(self, role: str, rows: Array) -> Array:
        """Rows by the role's keys. NaN where a key is in another branch, or is switched off.

        A word is its position in `WORDS`.
        """
        keys = self._by_role.get(role, {}).values()
        values = np.array([np.fmax.reduce([p.read(rows) for p in places]) for places in keys])
        values = values.reshape(len(keys), len(rows)).T
        for switch in self._switches:
            if switch.role == f"use_{role}":
                values[switch.read(rows) == 0] = np.nan
        return values

    def number(self, role: str, rows: Array) -> Array:
        """The largest among the role's keys, or NaN."""
        return np.asarray(np.fmax.reduce(self.numbers(role, rows), axis=1, initial=np.nan))

    def uses_lora(self, rows: Array) -> Mask | None:
        """The rows that train adapters, or None if the space has no sign of them."""
        switches = [place.read(rows) for place in self._switches if place.role == "use_rank"]
        if not switches and self._by_role.keys().isdisjoint(ADAPTER):
            return None
        rank, alpha, dropout = (self.number(role, rows) for role in ADAPTER)
        return np.asarray((np.fmax.reduce([rank, alpha, dropout + 1, *switches]) > 0) & (rank != 0))

    def batches_per_step(self, rows: Array) -> Array:
        """How many devices' batches, and accumulated ones, make a step of the optimiser."""
        devices = self._count("devices", rows, 1) * self._count("nodes", rows, 1)
        return self._count("workers", rows, devices) * self._count("accumulation", rows, 1)

    def batch_size(self, rows: Array) -> Array:
        """The examples in one step of the optimiser, over all devices. NaN if it is not given."""
        plain, micro = (self._count(role, rows) for role in ("batch_size", "micro_batch_size"))
        # Beside a batch for each device, a plain one is the total, as in DeepSpeed.
        total = self._count("global_batch_size", rows, np.where(np.isnan(micro), np.nan, plain))
        each = np.where(np.isnan(micro), plain, micro)
        return np.where(np.isnan(total), each * self.batches_per_step(rows), total)

    def log_time(self, rows: Array) -> Array:
        """A guess at the log of each row's time, relative to the middle of the space."""
        return self._log_product(TIME, rows)

    def log_memory(self, rows: Array) -> Array:
        """The same for its memory."""
        return self._log_product(MEMORY, rows)

    def log_step_size(self, rows: Array) -> Array:
        """The same for the learning rate over 1 - momentum, with which training diverges."""
        momentum = np.nan_to_num(self.number("momentum", rows)).clip(max=0.999)
        return self._log_product({"learning_rate": 1}, rows, least=1e-12) - np.log1p(-momentum)

    @property
    def patience(self) -> float | None:
        """The rounds without gain that end a training: 0 if none do, None if it is not said."""
        keys = self._by_role.get("patience", {}).values()
        options = [np.hstack([place.numbers for place in places]) for places in keys]
        if not options or not all((values > 0).any() for values in options):
            return 0 if options else None
        waits = [wait for wait in np.hstack(options) if 0 < wait < np.inf]
        return float(np.median(waits)) if waits else USUAL_PATIENCE

    @property
    def default_scope(self) -> str:
        """A training that stops early keeps its best round, so its best report counts."""
        return "best" if self.patience else "last"

    def _count(self, role: str, rows: Array, default: Array | float = np.nan) -> Array:
        return np.where((values := self.number(role, rows)) >= 1, values, default)

    def _log_product(self, powers: Mapping[str, float], rows: Array, least: float = 1) -> Array:
        def logs(role: str, rows: Array) -> Array:
            values = self.numbers(role, rows)
            return np.log(np.where(values >= least, values, np.nan))

        total = np.zeros(len(rows))
        for role in sorted(self.searched & powers.keys()):
            if (role, least) not in self._middles:
                usual = (key[~np.isnan(key)] for key in logs(role, self._sample).T)
                middles = [np.median(key) if len(key) else np.nan for key in usual]
                self._middles[role, least] = np.array(middles)
            is_set = ~np.isnan(apart := logs(role, rows) - self._middles[role, least])
            total += powers[role] * apart.sum(axis=1, where=is_set) / is_set.sum(axis=1).clip(1)
        return total

    def _places(self, source: Source, space: Space) -> Iterator[_Place]:
        parameter = space.parameters[source.node.column] if isinstance(source.node, Slot) else None
        options: list[Any] = [source.node]
        if isinstance(parameter, Choice):
            options = [*parameter.values]
        elif parameter is not None:
            options = [*(parameter.quantiles or (parameter.low, parameter.high))]
        is_range = isinstance(parameter, Numeric)
        marked = TRANSFORM.search(snake_case(split_key(self.spelling(source.key))[1]))
        for role, values in self._meanings(source, options):
            numbers = np.array([_number(role, value) for value in values])
            place = _Place(role, source, numbers, is_range, marked[0].strip("_") if marked else "")
            numbers = place.converted(numbers[~np.isnan(numbers)])
            is_valid = ((numbers >= 0) & (numbers <= (1 if role in FRACTIONS else np.inf))).all()
            if len(numbers) and (not is_range if role in WORDS else is_valid):
                yield place

    def _meanings(self, source: Source, options: list[Any]) -> list[tuple[str, list[Any]]]:
        """The roles that a key stands for, each with its value in each of the key's options."""
        role, last = self.get(source.key), source.path[-1]
        if source.lists and source.lists[-1] == source.path[:-1]:  # an item of a searched list
            role = self.role(spell(source.path[:-1]))
            if role == "betas":
                return [(f"beta{last + 1}", options)]
            return [("hidden_size", options)] if role in ("hidden_size", "num_layers") else []
        lists = [option if _is_list(option) else [option] for option in options]
        if role == "lora" or (not role and any(map(_names_lora, options))):
            is_on = [
                _number("lora", option) not in ((0,) if role else (0, OTHER)) for option in options
            ]
            return [(f"use_{each}", is_on) for each in ADAPTER]
        if role not in FLAGS and role not in WORDS and all(type(o) is bool for o in options):
            role = role or self.role(re.sub(r"(use|enable)_|_enabled?$", "", source.key))
            return [(f"use_{role}", options)] if role else []
        if role == "betas":
            return [
                (f"beta{i + 1}", [o[i] if len(o) == 2 else None for o in lists]) for i in (0, 1)
            ]
        if role in ("hidden_size", "num_layers") and any(map(_is_list, options)):
            return [("hidden_size", [np.mean([_number(role, w) for w in o]) for o in lists])]
        if role == "devices":
            return [(role, [len(o) if _is_list(o) else o for o in options])]
        if last in ("l1", "l2") and any(_number(last, option) > 10 for option in options):
            return [("hidden_size", options)]  # as in the tutorials of torch and Ray
        return [(role, options)] if role and role not in NO_BEARING else []


def read_roles(space: Space, model: str = "") -> SpaceRoles:
    """A space's roles. They are read once, and kept for as long as the space is."""
    if (key := (id(space), model)) not in _READ:
        _READ[key] = SpaceRoles(space, model)
        weakref.finalize(space, _READ.pop, key)
    return _READ[key]


def _unpacked(source: Source) -> Iterator[Source]:
    """A place, and the settings inside it if it holds a `partial` or a dataclass."""
    node = source.node
    yield source
    is_record = is_dataclass(node) and not isinstance(node, type | Slot)
    fields = getattr(node, "__dict__", {}) if is_record else {}
    for name, value in (node.keywords if isinstance(node, partial) else fields).items():
        yield replace(source, path=(*source.path, name), node=value)


def _names_lora(value: Any) -> bool:
    return isinstance(value, str) and value.lower() in ("lora", "qlora", "dora")


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple) and bool(value) and not is_placeholder(value)


def _number(role: str, value: Any) -> float:
    if isinstance(value, dict | Slot) or has_slots(value):
        return np.nan
    if role == "patience" and not isinstance(value, str):  # infinite if it is on, with no number
        is_count = isinstance(value, Real) and not isinstance(value, bool)
        return (
            max(float(value), 0) if is_count else 0 if value is None or value is False else np.inf
        )
    if is_placeholder(value):
        return np.nan
    if role in WORDS:
        return _word(role, value)
    if isinstance(value, bool) and role not in FLAGS and not role.startswith("use_"):
        return np.nan
    if isinstance(value, str):
        value = identity(value)  # YAML reads 1e-3 as text
    return float(value) if isinstance(value, Real) else np.nan


def _word(role: str, value: Any) -> float:
    """The position in `WORDS` of what a word, class, function or object stands for."""
    value = getattr(value, "func", value)  # functools.partial
    if isinstance(value, Enum):
        names = [value.name]
    elif isinstance(value, str | Real | None):
        names = [str(value).rpartition(".")[2]]
    else:
        names = [getattr(value, "__name__", type(value).__name__)]
    code = getattr(value, "__code__", None)  # a function that builds it names it in its body
    for name in [*names, *(code.co_names if code else ())]:
        for position, pattern in enumerate(WORDS[role].values()):
            if re.search(pattern, name.lower()):
                return position
    return np.nan if code or names[0] in ("None", "auto", "default") else OTHER
