"""Reconciling the space given to a searcher with the Tuner's `param_space`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeAlias

from ray_warmstart.space.core import Space
from ray_warmstart.space.parameters import Choice, Parameter, same
from ray_warmstart.space.template import is_placeholder, leaves
from ray_warmstart.space.tune import from_tune

if TYPE_CHECKING:
    from ConfigSpace import ConfigurationSpace

UserSpace: TypeAlias = "dict[str, Any] | ConfigurationSpace"


def read_space(space: UserSpace) -> Space:
    if isinstance(space, dict):
        return from_tune(space)
    from ConfigSpace import ConfigurationSpace

    from ray_warmstart.space.configspace import from_configspace

    if not isinstance(space, ConfigurationSpace):
        raise TypeError(
            f"space must be a Tune dict or a ConfigurationSpace, not a {type(space).__name__}."
        )
    return from_configspace(space)


def combine(own: Space | None, param_space: Mapping[str, Any]) -> Space:
    """The space to search. `param_space` may supply it, repeat it, or add constants to it."""
    given = from_tune(param_space)
    if own is None:
        return given
    if not len(given):
        return replace(own, template=_overlay(given.template, own.template))
    if len(given) == len(own) and all(map(_alike, own.parameters, given.parameters)):
        return replace(given, template=_overlay(own.template, given.template))
    names = ", ".join(repr(parameter.name) for parameter in given.parameters)
    raise ValueError(
        f"The searcher already has a space, but `param_space` defines another, with {names}. "
        "Define the space in one place; `param_space` may still hold constants."
    )


def _overlay(under: Any, over: Any) -> Any:
    if not (isinstance(under, dict) and isinstance(over, dict)):
        return over
    return under | {key: _overlay(under.get(key), item) for key, item in over.items()}


def _alike(a: Parameter, b: Parameter) -> bool:
    if a != b or a.size != b.size:
        return False
    return not (isinstance(a, Choice) and isinstance(b, Choice)) or all(
        same(x, y) or any(is_placeholder(leaf) for _, leaf in leaves(y))
        for x, y in zip(a.values, b.values, strict=True)
    )
