"""Which parts of a configuration are stored, and which of those only as a digest.

A digest identifies a value to a later search whose space has it, so transfer loses nothing.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from ray_warmstart.checks import is_number
from ray_warmstart.space.columns import (
    LEFT_OUT,
    MOST_SHOWN,
    PRINTED,
    Column,
    Columns,
    column,
    identity,
    is_absent,
    is_sealed,
    present,
    seal,
)
from ray_warmstart.space.matching.sources import groups
from ray_warmstart.space.matching.translation import Translation
from ray_warmstart.space.template import MOST_CONSTANTS
from ray_warmstart.store import sensitive


def storable(configs: Sequence[Mapping[str, Any]], translation: Translation | None) -> Columns:
    """Of flat configurations: what was searched or differs between them, and constant numbers.

    Args:
        configs: They may mix trials of a stored run with new ones.
        translation: Into the space that was searched, if it is known.
    """
    cells = _cells(configs, translation)
    ours = {theirs: key for key, theirs in translation.match(cells).items()} if translation else {}
    varied = {key for key in ours if translation and ours[key] in translation.varied}
    columns = {key: column(values) for key, values in cells.items()}
    live = varied | {key for key, values in columns.items() if _varies(key, values)}
    kept = live | _constant_numbers({k: v for k, v in columns.items() if k not in live})
    accounts = {k for k in live if sensitive.names_account(k) and columns[k].dtype == object}
    if translation and not translation.needs({ours[key] for key in accounts & varied}):
        kept -= accounts & varied
    if translation:
        kept -= accounts - varied
    open_groups = {group for key in live for group in groups(key)}
    writer = _Writer(translation)
    return {
        _stored_key(key, open_groups): writer.column(key, ours.get(key), cells[key], values)
        if key in live
        else values
        for key, values in columns.items()
        if key in kept
    }


def without_credentials(cells: Mapping[str, Any]) -> dict[str, Any]:
    """With a digest for each address, and for text under the name of an account or password."""
    return {
        key: seal(cell)
        if isinstance(cell, str) and ("://" in cell or sensitive.names_account(key))
        else cell
        for key, cell in cells.items()
    }


def _cells(
    configs: Sequence[Mapping[str, Any]], translation: Translation | None
) -> dict[str, list[Any]]:
    cells: dict[str, list[Any]] = {}
    for key in dict.fromkeys(key for config in configs for key in config):
        values = [config.get(key, math.nan) for config in configs]
        name = translation.unsealed(key) if translation else key
        if name in cells:
            values = [a if is_absent(b) else b for a, b in zip(cells[name], values, strict=True)]
        cells[name] = values
    return cells


def _varies(key: str, values: Column) -> bool:
    """A table writes None as a gap, so one value and gaps may be two options."""
    there = present(values)
    distinct = len({*map(repr, values[there].tolist())})
    return distinct > 1 or (distinct == 1 and not there.all() and not sensitive.names_account(key))


def _constant_numbers(constants: Columns) -> set[str]:
    """They may be parameters that a later search varies."""
    sizes = Counter(key.rpartition("/")[0] for key in constants)
    return {
        key
        for key, values in constants.items()
        if sizes[key.rpartition("/")[0]] <= MOST_CONSTANTS
        and isinstance(values[0], float | int)
        and present(values).all()
        and not sensitive.names_account(key)
    }


def _stored_key(key: str, open_groups: Collection[str]) -> str:
    """The keys of a dict may be labels or columns, if its name says so or nothing in it varies."""
    first, *rest = key.split("/")
    parts, is_data = [first], False
    for group, part in zip(groups(key), rest, strict=True):
        is_data = is_data or group not in open_groups or sensitive.names_data(group)
        is_plain = sensitive.is_setting(part) and sensitive.is_word(part, "")
        parts.append(seal(part) if is_data and not is_plain else part)
    return "/".join(parts)


class _Writer:
    """Seals the values that may be private, going by what the space says of their keys."""

    def __init__(self, translation: Translation | None) -> None:
        self._translation = translation
        self._searched = {*translation.keys} if translation else set()
        self._lists = translation.lists if translation else set()

    def column(self, key: str, ours: str | None, given: list[Any], values: Column) -> Column:
        spelt = self._ambiguous(ours, given)
        if values.dtype != object and not spelt and not sensitive.names_password(key):
            return values
        written: dict[str, Any] = {}
        for cell in values.tolist():
            if repr(cell) not in written:
                written[repr(cell)] = self._cell(key, ours, cell)
        return column(
            [
                str(value) if is_number(value) and value in spelt else written[repr(cell)]
                for value, cell in zip(given, values.tolist(), strict=True)
            ]
        )

    def _ambiguous(self, ours: str | None, given: list[Any]) -> set[float]:
        """The numbers that need their type, as a forest's `max_features` of 1 and 1.0 do."""
        whole = [
            value for value in given if is_number(value) and math.isfinite(value) and value % 1 == 0
        ]
        if self._translation is None or ours is None:
            floats = {value for value in whole if isinstance(value, float)}
            return {1.0} & floats & {value for value in whole if not isinstance(value, float)}
        return {value for value in set(whole) if self._translation.is_ambiguous(ours, value)}

    def _cell(self, key: str, ours: str | None, cell: Any, *, is_item: bool = False) -> Any:
        value = identity(cell)
        if value is None or isinstance(value, bool) or is_absent(value) or is_sealed(cell):
            return cell
        if ours and ours in self._searched and self._is_searched_number(ours, cell):
            return cell
        if sensitive.names_password(key):
            return seal(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
        if isinstance(value, tuple):
            return self._list(key, ours, cell if isinstance(cell, tuple) else value)
        if not isinstance(cell, str) or cell == LEFT_OUT:
            return cell
        if PRINTED.fullmatch(cell):
            return value
        return cell if self._is_public(key, ours, cell, is_item) else seal(cell)

    def _is_searched_number(self, ours: str, cell: Any) -> bool:
        """A stored run may hold it as text, with its type."""
        return is_number(cell) or bool(self._ambiguous(ours, [identity(cell)]))

    def _list(self, key: str, ours: str | None, items: tuple[Any, ...]) -> Any:
        if self._translation and ours in self._lists:
            fixed = self._translation.fixed
            return tuple(
                LEFT_OUT
                if f"{ours}/{i}" in fixed and not is_number(item)
                else self._cell(key, f"{ours}/{i}", item, is_item=True)
                for i, item in enumerate(items)
            )
        if len(items) > MOST_SHOWN:
            return seal(items)
        return tuple(self._cell(key, None, item, is_item=True) for item in items)

    def _is_public(self, key: str, ours: str | None, text: str, is_item: bool) -> bool:
        if sensitive.names_account(key) or not sensitive.is_word(text, key):
            return False
        if sensitive.is_setting(text) or text in ("inf", "-inf", "nan"):
            return True
        if is_item or any(map(sensitive.names_data, [key, *groups(key)[-1:]])):
            return False
        # Text that merely comes with an option, or from `sample_from`, may be anything.
        is_searched = self._translation is None or ours in self._searched
        return is_searched or sensitive.is_setting(key.rpartition("/")[2])
