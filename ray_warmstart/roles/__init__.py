"""The one reader of names: what the keys of a space, and the names of metrics, mean.

A name is a hint. It may move the first suggestions, but results overrule it.
"""

from ray_warmstart.roles.keys import Roles, check_roles, counts_repeats, role_of
from ray_warmstart.roles.spaces import USUAL_PATIENCE, SpaceRoles, read_roles
from ray_warmstart.roles.spellings import LENGTHS, REPEATS, WARM_UPS, snake_case

__all__ = [
    "LENGTHS",
    "REPEATS",
    "USUAL_PATIENCE",
    "WARM_UPS",
    "Roles",
    "SpaceRoles",
    "check_roles",
    "counts_repeats",
    "read_roles",
    "role_of",
    "snake_case",
]
