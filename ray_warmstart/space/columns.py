"""Configurations as plain data: a column of values for each key, whatever space they came from."""

from __future__ import annotations

import ast
import math
import re
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from enum import Enum
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ray_warmstart.checks import is_number
from ray_warmstart.space.parameters import Array, plain

Column = NDArray[Any]
"""Floats, or objects unless all are numbers. NaN marks a configuration without the key."""
Columns = Mapping[str, Column]

LONGEST_LIST = 32
LONGEST_LITERAL = 200
PRINTED = re.compile(r"<(?:class '|function )?(?:\S*\.)?(\w+)(?:'|(?: object)? at 0x\w+)>")
"""A class, function or plain object as Python prints it."""


def flatten(config: Mapping[Any, Any], prefix: str = "") -> dict[str, Any]:
    """Nested dicts as one, with keys joined as Tune joins them in results."""
    flat: dict[str, Any] = {}
    for key, value in config.items():
        if is_nested(value):
            items = value if isinstance(value, Mapping) else dict(enumerate(value))
            flat |= flatten(items, f"{prefix}{key}/")
        else:
            flat[f"{prefix}{key}"] = value
    return flat


def is_nested(value: Any) -> bool:
    """Whether it is a dict, or a short list with one inside. Any other list is one value."""
    is_list = isinstance(value, list | tuple) and len(value) <= LONGEST_LIST
    return any(map(is_nested, value)) if is_list else isinstance(value, Mapping)


def label(value: Any) -> Any:
    """A value that JSON can hold. An object leaves only a name, since it may hold anything."""
    value = plain(value)
    if isinstance(value, Enum):
        return str(value)
    if value is None or isinstance(value, str | bool | int):
        return value
    if isinstance(value, Real | Decimal):
        return str(value) if math.isinf(value) else float(value)
    if isinstance(value, list | tuple) and len(value) <= LONGEST_LIST:
        return tuple(None if is_absent(item) else label(item) for item in value)
    if hasattr(value, "get_params") and not isinstance(value, type):
        return repr(value)  # scikit-learn's estimators show their settings, and nothing learnt
    return str(getattr(value, "__name__", type(value).__name__))


def identity(value: Any) -> Hashable:
    """Equal for values that are one and the same after a trip through JSON, CSV or pandas."""
    value = label(value)
    if isinstance(value, str) and (printed := PRINTED.fullmatch(value)):
        return printed[1]
    if isinstance(value, str) and len(value) <= LONGEST_LITERAL and "\\" not in value:
        with suppress(ValueError, SyntaxError, TypeError):
            parsed = ast.literal_eval(value)
            value = label(parsed) if isinstance(parsed, Real | list | tuple | None) else value
    return tuple(map(identity, value)) if isinstance(value, tuple) else value


def is_absent(value: Any) -> bool:
    return isinstance(value, float) and math.isnan(value)


def column(values: Sequence[Any]) -> Column:
    if {*map(type, values)} <= {float, int} or all(map(is_number, values)):
        return np.array(values, dtype=float)
    return np.fromiter(map(label, values), dtype=object, count=len(values))


def by_key(configs: Sequence[Mapping[str, Any]]) -> dict[str, Column]:
    """Flat configurations as columns."""
    keys = dict.fromkeys(key for config in configs for key in config)
    return {key: column([label(config.get(key, math.nan)) for config in configs]) for key in keys}


def config_at(columns: Columns, position: int) -> dict[str, Any]:
    values = {key: plain(values[position]) for key, values in columns.items()}
    return {key: value for key, value in values.items() if not is_absent(value)}


def with_integers(columns: Columns) -> Columns:
    """For showing. A run does not know 5 from 5.0, so numbers that are all whole become ints."""

    def shown(values: Column) -> Column:
        if values.dtype == object or (values[present(values)] % 1).any():
            return values
        return np.array([x if is_absent(x) else int(x) for x in values.tolist()], dtype=object)

    return {key: shown(values) for key, values in columns.items()}


def present(values: Column) -> NDArray[np.bool_]:
    return np.asarray(values == values, dtype=bool)


def numbers(values: Column) -> Array:
    """NaN for whatever is no number."""
    if values.dtype != object:
        return values
    return np.array([v if isinstance(v, Real) else np.nan for v in map(identity, values)], float)


def varies(values: Column) -> bool:
    return not present(values).all() or len(set(values.tolist())) > 1
