"""Which parts of a configuration are stored. Constant text may be a path or a password."""

from __future__ import annotations

from collections.abc import Collection

from ray_warmstart.space.columns import Column, Columns, column, present

LONGEST_WORD = 16


def storable(configs: Columns, searched: Collection[str]) -> Columns:
    """What was searched or differs between trials, and constant numbers."""
    parts = {k: v for key, values in configs.items() for k, v in _parts(key, values).items()}
    return {key: values for key, values in parts.items() if key in searched or _tells(values)}


def _tells(values: Column) -> bool:
    there = present(values)
    distinct = set(values[there].tolist())
    if len(distinct) != 1:
        return bool(distinct)
    [only] = distinct
    # A table writes None as a gap, so a choice between None and "balanced" has only one value.
    is_option = isinstance(only, str) and only.isalpha() and len(only) <= LONGEST_WORD
    return isinstance(only, float | bool) or (is_option and (~there).sum() > 1)


def _parts(key: str, values: Column) -> Columns:
    """The column itself, or a column for each item if its lists have some text in common."""
    lists = values[present(values)].tolist() if values.dtype == object else []
    if not lists or not all(isinstance(items, tuple) for items in lists):
        return {key: values}
    if not any(isinstance(item, str) for item in set.intersection(*map(set, lists))):
        return {key: values}
    rows = [items if isinstance(items, tuple) else () for items in values]
    return {
        f"{key}/{i}": column([row[i] if i < len(row) else float("nan") for row in rows])
        for i in range(max(map(len, lists)))
    }
