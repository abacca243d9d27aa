"""Configurations as trials received them, where Tune showed the searcher only placeholders."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ray_warmstart.space.core import Space
from ray_warmstart.space.parameters import Array
from ray_warmstart.space.template import (
    Path,
    children,
    is_drawn,
    leaves,
    spell,
    with_children,
)


def drawn_values(space: Space, row: Array, result: Mapping[str, Any]) -> dict[Path, Any]:
    """What `sample_from` functions drew, from the configuration that Tune adds to a flat result."""
    paths = [path for path, node in leaves(space.config(row)) if is_drawn(node)]
    return {path: value for path in paths for value in _at(result, ("config", *path))}


def received(space: Space, row: Array, drawn: Mapping[Path, Any]) -> dict[str, Any]:
    """With the objects and drawn values. A key whose drawn value is unknown is left out."""

    def filled(node: Any, path: Path) -> Any:
        if path in drawn or not children(node):
            return drawn.get(path, node)
        items = {key: filled(item, (*path, key)) for key, item in children(node).items()}
        if isinstance(node, dict):
            return {key: item for key, item in items.items() if not is_drawn(item)}
        return with_children(node, items)

    return dict(filled(space.visible.config(row), ()))


def _at(flat: Mapping[str, Any], path: Path) -> list[Any]:
    """The value at a path, if there is one. Tune flattens dicts, and leaves lists whole."""
    prefix = f"{spell(path)}/"
    if keys := [key.removeprefix(prefix).split("/")[0] for key in flat if key.startswith(prefix)]:
        return [{key: _at(flat, (*path, key))[0] for key in keys}]
    for depth in range(len(path), 0, -1):
        if (key := spell(path[:depth])) in flat:
            found = [flat[key]]
            for step in path[depth:]:
                found = [children(node)[step] for node in found if step in children(node)]
            return found
    return []
