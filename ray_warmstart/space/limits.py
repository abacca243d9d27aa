"""The largest space that is searched. Past these, a suggestion would take minutes, or overflow."""

from __future__ import annotations

from typing import Any

from ray.tune.search.sample import Categorical

from ray_warmstart.space.template import Path, children, spell

MOST_PARAMETERS = 2_000
MOST_CHOICES = 10_000
MOST_DEPTH = 32


def check_parameters(count: int) -> None:
    if count > MOST_PARAMETERS:
        raise ValueError(f"The space has over {MOST_PARAMETERS:,} parameters. Fix some of them.")


def check_choices(name: str, count: int) -> None:
    if count > MOST_CHOICES:
        raise ValueError(
            f"{name!r} has {count:,} choices, and the limit is {MOST_CHOICES:,}. "
            "For numbers, use a range."
        )


def check_shape(node: Any, path: Path = (), depth: int = 0) -> None:
    """Of a Tune space, in which each dict, list and choice is a level."""
    if depth > MOST_DEPTH:
        raise ValueError(
            f"The space is nested over {MOST_DEPTH} levels deep, under {spell(path[:3])!r}. "
            "Flatten it, and check that it does not contain itself."
        )
    if isinstance(node, Categorical):
        check_choices(spell(path), len(node.categories))
        for option in node.categories:
            check_shape(option, path, depth + 1)
    for key, child in children(node).items():
        check_shape(child, (*path, key), depth + 1)
