"""Configurations as plain data: a column of values for each key, whatever space they came from."""

from __future__ import annotations

import ast
import math
import os
import re
from collections.abc import Collection, Hashable, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from enum import Enum
from itertools import chain
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ray_warmstart.checks import is_number
from ray_warmstart.space.fingerprints import DIGEST_BYTES, fingerprint
from ray_warmstart.space.parameters import Array, plain

Column = NDArray[Any]
"""Floats, or objects unless all are numbers. NaN marks a configuration without the key."""
Columns = Mapping[str, Column]

LONGEST_LIST = 2_000
"""As many as a space may have parameters."""
LONGEST_LITERAL = 10_000
MOST_SHOWN = 32
PRINTED = re.compile(r"<(?:class '|function )?(?:\S*\.)?(\w+)(?:'|(?: object)? at 0x\w+)>")
"""A class, function or plain object as Python prints it."""
SEALED = re.compile(rf"([\w<>]*)#([0-9a-f]{{{2 * DIGEST_BYTES}}})")
"""A digest in place of a value, after the name of its class or function if it is an object."""
CHECKSUM = re.compile(r"#[0-9a-f]{2}\?")
LEFT_OUT = "#"
"""Stands for an item of a list that is not stored."""

_ADDRESS = re.compile(r" at 0x\w+")
_LITERAL = re.compile(r"\s*(?:[-+.\d(\[]|True|False|None)[^\\]*")
_SIMPLE = (int, float, str, bool, type(None))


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
    """Whether it is a dict with keys, or a list with a dict inside. Other lists are one value."""
    if type(value) in _SIMPLE:
        return False
    if isinstance(value, list | tuple):
        return len(value) <= LONGEST_LIST and any(
            isinstance(item, Mapping) or is_nested(item) for item in value
        )
    return isinstance(value, Mapping) and bool(value)


def is_object(value: Any) -> bool:
    """Whether JSON has no form for it."""
    kinds = (*_SIMPLE, Real, Decimal, Enum, list, tuple, Mapping, os.PathLike)
    return not isinstance(plain(value), kinds)


def is_estimator(value: Any) -> bool:
    return hasattr(value, "get_params") and not isinstance(value, type)


def label(value: Any) -> Any:
    """A value that JSON can hold. An object may hold anything, so it leaves a name and a digest."""
    if type(value) in _SIMPLE and value not in (math.inf, -math.inf):
        return value
    value = plain(value)
    if isinstance(value, Enum):
        return str(value)
    if isinstance(value, str | bool | int):
        return value
    if isinstance(value, Real | Decimal):
        return str(value) if math.isinf(value) else float(value)
    if isinstance(value, list | tuple) and len(value) <= LONGEST_LIST:
        return tuple("nan" if is_absent(item) else label(item) for item in value)
    if isinstance(value, os.PathLike):
        return seal(os.fsdecode(value))
    if isinstance(value, Mapping) and not value:
        return "{}"
    return f"{_name(value)}#{fingerprint(value)}"


def looks(value: Any) -> Any:
    """For showing: as `label`, but an object has only its name, and an estimator its settings."""
    if isinstance(value, list | tuple):
        return tuple(map(looks, value)) if len(value) <= MOST_SHOWN else _name(value)
    if is_estimator(value):
        return repr(value)
    return _name(value) if is_object(value) or isinstance(value, os.PathLike) else label(value)


def printed(value: Any) -> Any:
    """As Tune writes it to a trial's JSON files."""
    if isinstance(value, np.ndarray) and value.size <= LONGEST_LIST:
        value = value.tolist()
    if isinstance(value, list | tuple) and len(value) <= LONGEST_LIST:
        return tuple(map(printed, value))
    return str(value) if is_object(value) and not PRINTED.fullmatch(str(value)) else label(value)


def identity(value: Any) -> Hashable:
    """Equal for values that are one and the same after a trip through JSON, CSV or pandas."""
    value = label(value)
    if isinstance(value, str) and (name := PRINTED.fullmatch(value)):
        return name[1]
    if isinstance(value, str) and len(value) <= LONGEST_LITERAL and _LITERAL.fullmatch(value):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError):
            parsed = ast.literal_eval(value)
            value = label(parsed) if isinstance(parsed, Real | list | tuple | None) else value
    return tuple(map(identity, value)) if isinstance(value, tuple) else value


def digest(value: Any) -> str:
    """Equal for values of one identity, whether they are sealed wholly, in part or not at all."""
    value = identity(value)
    if isinstance(value, str):
        sealed = SEALED.fullmatch(value)
        return sealed[2] if sealed else fingerprint(_ADDRESS.sub("", value))
    return fingerprint([*map(digest, value)] if isinstance(value, tuple) else value)


def seal(value: Any) -> str:
    """Text that identifies a value to whoever has it, and does not show it to anyone else."""
    return value if is_sealed(value) else f"#{digest(value)}"


def is_sealed(value: Any) -> bool:
    return isinstance(value, str) and SEALED.fullmatch(value) is not None


def checksum(value: Any) -> str:
    """Eight bits of a digest: enough to notice that a value has changed, too few to guess it."""
    is_checksum = isinstance(value, str) and CHECKSUM.fullmatch(value)
    return value if is_checksum else f"#{digest(value)[:2]}?"


def shown(cell: Any) -> Any:
    """A stored value or key for people to read, in which no digest can be taken for a value."""
    if isinstance(cell, tuple):
        return tuple(map(shown, cell))
    is_hidden = is_sealed(cell) or (isinstance(cell, str) and cell == LEFT_OUT)
    return f"<hidden {cell}: `space` brings it back>" if is_hidden else cell


def _name(value: Any) -> str:
    name = getattr(value, "__name__", None)
    return re.sub(r"[^\w<>]", "_", name if isinstance(name, str) else type(value).__name__)


def is_absent(value: Any) -> bool:
    return isinstance(value, float) and math.isnan(value)


def column(values: Sequence[Any]) -> Column:
    if not {*map(type, values)} <= {float, int} or math.inf in map(abs, values):
        distinct = {id(value): value for value in values}  # an object's digest takes a while
        labels = {key: label(value) for key, value in distinct.items()}
        values = [labels[id(value)] for value in values]
        if not all(map(is_number, values)):
            return objects(values)
    return np.array(values, dtype=float)


def objects(values: Sequence[Any]) -> Column:
    return np.fromiter(values, dtype=object, count=len(values))


def exact_columns(cells: Mapping[str, Sequence[Any]]) -> tuple[Columns, tuple[str, ...]]:
    """Columns that lose no number's type, and the keys that `with_integers` needs to restore it.

    Numbers are objects only where floats cannot stand for them, as in [1, 1.0].
    """
    columns, integers = {key: column(values) for key, values in cells.items()}, []
    for key, values in columns.items():
        kinds = {kind for kind in {*map(type, cells[key])} if issubclass(kind, Integral)}
        if kinds and values.dtype != object:
            ints = np.array([type(cell) in kinds for cell in cells[key]])
            if (ints == (values % 1 == 0)).all() and abs(values[ints]).max() < 2**53:
                integers.append(key)
            else:
                columns[key] = objects([*map(label, cells[key])])
    return columns, tuple(integers)


def cells_by_key(configs: Sequence[Mapping[str, Any]]) -> dict[str, list[Any]]:
    """Of flat configurations, with NaN where one lacks a key."""
    keys = dict.fromkeys(chain.from_iterable(configs))
    return {key: [config.get(key, math.nan) for config in configs] for key in keys}


def by_key(configs: Sequence[Mapping[str, Any]]) -> dict[str, Column]:
    """Flat configurations as columns."""
    return {key: column(cells) for key, cells in cells_by_key(configs).items()}


def config_at(columns: Columns, position: int) -> dict[str, Any]:
    values = {key: plain(values[position]) for key, values in columns.items()}
    return {key: value for key, value in values.items() if not is_absent(value)}


def with_integers(columns: Columns, keys: Collection[str]) -> Columns:
    """With the whole numbers under these keys as ints."""

    def typed(values: Column) -> Column:
        return objects([int(x) if x % 1 == 0 else x for x in values.tolist()])

    return {key: typed(values) if key in keys else values for key, values in columns.items()}


def present(values: Column) -> NDArray[np.bool_]:
    return np.asarray(values == values, dtype=bool)


def numbers(values: Column) -> Array:
    """NaN for whatever is no number."""
    if values.dtype != object:
        return values
    if {*map(type, values)} <= {int, float}:
        return values.astype(float)
    return np.array([v if isinstance(v, Real) else np.nan for v in map(identity, values)], float)


def codes_of(values: Column) -> NDArray[np.intp]:
    """Numbers from 0 that are equal for equal cells, gaps included."""
    if values.dtype != object:
        return np.unique(values, return_inverse=True)[1]
    codes: dict[str, int] = {}
    return np.array([codes.setdefault(repr(value), len(codes)) for value in values], np.intp)


def varies(values: Column) -> bool:
    return not present(values).all() or len(set(values.tolist())) > 1
