"""A space as users write it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, TypeAlias

from ray.tune.search.sample import Function

from ray_warmstart.space.core import Space
from ray_warmstart.space.tune import check_plain, check_shape, from_tune

if TYPE_CHECKING:
    from ConfigSpace import ConfigurationSpace

UserSpace: TypeAlias = "dict[str, Any] | ConfigurationSpace"


def read_space(space: UserSpace | Space) -> Space:
    if isinstance(space, Space):
        return space
    if isinstance(space, dict):
        return from_tune(space)
    from ConfigSpace import ConfigurationSpace

    from ray_warmstart.space.configspace import from_configspace

    if not isinstance(space, ConfigurationSpace):
        check_plain("`space`", space)
        raise TypeError(
            f"space must be a Tune dict or a ConfigurationSpace, not a {type(space).__name__}. "
            "For a space with branches, use `tune.choice` over dicts."
        )
    return from_configspace(space)


def read_searched(space: UserSpace) -> Space:
    """A whole `param_space`, less the `sample_from` functions that are Tune's to call."""
    if isinstance(space, dict):
        check_shape(space)
    return read_space(_without_functions(space))


def _without_functions(node: Any) -> Any:
    if not isinstance(node, dict):
        return node
    return {k: _without_functions(v) for k, v in node.items() if not isinstance(v, Function)}
