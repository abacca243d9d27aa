"""A space as users write it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, TypeAlias

from ray_warmstart.space.core import Space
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
