"""A configuration as Python source that can be pasted, without what a report must not reveal."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Container, Mapping
from enum import Enum
from functools import lru_cache
from typing import Any

from ray_warmstart.roles import role_of, snake_case
from ray_warmstart.space.columns import is_estimator, shown
from ray_warmstart.space.parameters import plain
from ray_warmstart.space.template import MOST_CONSTANTS, Path, children, is_placeholder, spell
from ray_warmstart.store.privacy import is_private, names_account, stored_key

WIDTH = 60
"""A shorter list stays on one line."""
PRIVATE, DATA = "Masked, as credentials, paths or identifiers", "Left out, as data or objects"
SEALED = "Hidden by the store, until a search gives its `space`"

_IDENTIFIER = re.compile(r"(?<!model)(?<!env)(?<!token)_(id|uuid|number|file|folder)s?$|entity$")


class PythonSource:
    """Whatever is hidden is written as `...`.

    Args:
        searched: The flat keys that are not constants.

    Attributes:
        text: A dict, with a line for each key.
        note: Which keys are hidden, and why.
    """

    def __init__(self, config: Mapping[str, Any], searched: Container[str] = ()) -> None:
        self._searched = searched
        self._hidden: dict[str, dict[str, None]] = {}
        self.text = self._container(config, ())
        self.note = " ".join(f"{why}: {', '.join(keys)}." for why, keys in self._hidden.items())

    def _write(self, value: Any, path: Path) -> str:
        value, key = plain(value), spell(tuple(step for step in path if not isinstance(step, int)))
        if isinstance(value, Mapping | list | tuple) and not is_placeholder(value):
            if isinstance(value, Mapping) and any(is_private("", name) for name in value):
                return self._hide(PRIVATE, path)
            is_data = len(value) > MOST_CONSTANTS and not self._holds_searched(value, path)
            return self._hide(DATA, path) if is_data else self._container(value, path)
        is_constant = spell(path) not in self._searched and key not in self._searched
        if is_hidden(key, value) or (is_constant and _is_identifier(key, value)):
            return self._hide(SEALED if shown(value) is not value else PRIVATE, path)
        return _literal(value) or self._hide(DATA, path)

    def _holds_searched(self, value: Any, path: Path) -> bool:
        return any(spell((*path, key)) in self._searched for key in children(value))

    def _hide(self, why: str, path: Path) -> str:
        self._hidden.setdefault(why, {})[shown_key(spell(path))] = None
        return "..."

    def _container(self, value: Any, path: Path) -> str:
        if isinstance(value, Mapping):
            keys = {key: _literal(plain(shown(shown_key(key)))) or "..." for key in value}
            items = [f"{keys[k]}: {self._write(item, (*path, k))}" for k, item in value.items()]
            for key in value:
                if is_private("", key):
                    self._hide(PRIVATE, (*path, key))
            start, end = "{}"
        else:
            items = [self._write(item, (*path, i)) for i, item in enumerate(value)]
            start, end = "[]" if isinstance(value, list) else "()"
        line = ", ".join(items) + "," * (end == ")" and len(items) == 1)
        if not items or (end != "}" and "\n" not in line and len(line) <= WIDTH):
            return start + line + end
        lines = "".join(f"\n{item}," for item in items).replace("\n", "\n    ")
        return f"{start}{lines}\n{end}"


def is_hidden(key: str, value: Any) -> bool:
    """Whether a value is private, holds one that is, or is a store's digest of one."""
    if is_estimator(value):
        value = value.get_params(deep=False)
    if isinstance(value, Mapping):
        return any(is_hidden(str(name), item) for name, item in value.items())
    if isinstance(value, list | tuple):
        return any(is_hidden(key, item) for item in value[:MOST_CONSTANTS])
    return shown(value) is not value or isinstance(value, os.PathLike) or is_private(key, value)


def shown_key(key: Any) -> Any:
    """With digests in place of a path or address."""
    return stored_key(key).replace("#", "hidden #") if is_private("", key) else key


@lru_cache(4096)
def _names_identifier(key: str) -> bool:
    is_named = role_of(key, ("table",)) == "identifier" or names_account(key)
    return is_named or bool(_IDENTIFIER.search(snake_case(key)))


def _is_identifier(key: str, value: Any) -> bool:
    """Whether a constant may name a file, a job or a person. Large amounts are usually round."""
    is_code = type(value) is int and value >= 10**6 and value % 100 and value % 1024
    is_label = isinstance(value, str | int) and not isinstance(value, bool)
    return is_label and (_names_identifier(key) or bool(is_code and not role_of(key)))


def _literal(value: Any) -> str | None:
    """Source for a plain value, an estimator, or a class or function that has a name to import."""
    if isinstance(value, Enum):
        return f"{_literal(type(value)) or type(value).__name__}({_literal(value.value)})"
    if isinstance(value, float) and not math.isfinite(value):
        return f'float("{value}")'
    if isinstance(value, str):
        text = repr(str(value))
        return text if '"' in text else f'"{text[1:-1]}"'
    if value is None or isinstance(value, int | float):
        return repr(value)
    if is_estimator(value):
        return re.sub(r"\n\s*", " ", repr(value))
    name = f"{getattr(value, '__module__', '')}.{getattr(value, '__qualname__', '')}"
    is_importable = all(map(str.isidentifier, name.split(".")))
    return re.sub(r"^(__main__|builtins)\.", "", name) if is_importable else None
