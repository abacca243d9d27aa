"""`parameter_constraints`: the user's functions of a configuration, as a test of rows."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from ray_warmstart.space.core import Space
from ray_warmstart.space.parameters import Array, Choice
from ray_warmstart.space.template import leaves

Function = Callable[[dict[str, Any]], Any]

MOST_CACHED = 2**18
_EXAMPLE = "[lambda c: c['width'] % c['heads'] == 0]"


class ConstraintError(ValueError):
    """No configuration can be suggested, since none was found or a constraint cannot be tested."""


def read_functions(given: object) -> list[Function] | None:
    if given is None:
        return None
    if not isinstance(given, list | tuple) or not all(map(callable, given)):
        raise TypeError(
            f"parameter_constraints must be a list of functions, such as {_EXAMPLE}, not {given!r}."
        )
    return [*given] or None


def constrained(space: Space, functions: Sequence[Function] | None) -> Space:
    """The space, with these functions as its `unmet`."""
    return replace(space, unmet=_Unmet(space.visible, functions) if functions else None)


class _Unmet:
    def __init__(self, space: Space, functions: Sequence[Function]) -> None:
        self._space, self._functions = space, functions
        self._cached = lru_cache(MOST_CACHED)(self._count)
        options = [o for p in space.parameters if isinstance(p, Choice) for o in p.values]
        self._optional_keys = {key for o in options for path, _ in leaves(o) for key in path}
        self._optional_keys |= {space.parameters[column].name for column in space.conditions}

    def __call__(self, row: Array) -> int:
        return self._cached(row.tobytes())

    def _count(self, key: bytes) -> int:
        """The first function that is false, and those after it, which are not called."""
        row = np.frombuffer(key)
        configs = [self._space.config(row, cell) for cell in range(self._space.cells)]
        for position in range(len(self._functions)):
            for config in configs:
                if not self._holds(position, config):
                    return len(self._functions) - position
        return 0

    def _holds(self, position: int, config: dict[str, Any]) -> bool:
        try:
            verdict = self._functions[position](config)
        except Exception as error:
            if isinstance(error, KeyError) and self._optional_keys.intersection(error.args):
                return True  # it is about another branch
            raise ConstraintError(
                f"parameter_constraints[{position}] raised {error!r} for {config!r:.300}. It must "
                "accept every configuration of the space, nested as trials receive it."
            ) from error
        if not isinstance(verdict, bool | np.bool_):
            raise ConstraintError(
                f"parameter_constraints[{position}] returned {verdict!r}. Return True for a "
                f"configuration that may be tried, and otherwise False, as in {_EXAMPLE}."
            )
        return bool(verdict)
