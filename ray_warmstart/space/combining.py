"""Reconciling the space given to a searcher with the Tuner's `param_space`, or a checkpoint's."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from ray_warmstart.checks import is_number, listed
from ray_warmstart.space.columns import label
from ray_warmstart.space.core import Space
from ray_warmstart.space.parameters import Choice, Numeric, Parameter, same
from ray_warmstart.space.template import Path, has_placeholders, has_slots, leaves, spell
from ray_warmstart.space.tune import from_tune


def combine(
    own: Space | None,
    current: Space | None,
    param_space: Mapping[str, Any],
    objects: Mapping[Any, Any],
) -> Space:
    """The space to search. `param_space` may supply it, repeat it, or add constants and grids.

    Args:
        own: The space that the searcher was constructed with.
        current: The space that its trials are in, perhaps from an earlier `param_space`.
        param_space: The Tuner's.
        objects: What the placeholders in that stand for.
    """
    if current is None:
        return from_tune(param_space, objects)
    given = from_tune(_ordered_like(current.template, param_space), objects)
    if not len(given):
        base = current if own is None else own
        return _over(base, given, replace(base, objects={**base.objects, **given.objects}))
    current, given = _agreed(current, given)
    if not _all_pairs(_is_copy, current, given):
        names = ", ".join(repr(parameter.name) for parameter in given.parameters)
        raise ValueError(
            f"The searcher already has a space, but the job defines another, with {names}. Give "
            "it in one place: as the searcher's `space`, or as the job's `param_space` (`hp_space` "
            "in Hugging Face's Trainer). The job's may still hold constants."
        )
    return given if own is None else _over(own, given, given)


def with_objects(saved: Space | None, current: Space | None) -> Space | None:
    """A checkpoint's space, with the objects that Tune has hidden from the restored searcher."""
    return saved if saved is None or current is None else replace(saved, objects=current.objects)


def restored(ours: Space | None, saved: Space | None) -> Space | None:
    """The space of a restored search: the checkpoint's, with the searcher's own constants."""
    if ours is None or saved is None:
        return saved if ours is None else ours
    saved, ours = _agreed(saved, ours)
    if not _all_pairs(_is_copy, ours, saved):
        raise ValueError(
            f"The checkpoint is of another space, with {listed(p.name for p in saved.parameters)}. "
            "Give the searcher the same space or none, or use `continue_from`."
        )
    return _over(saved, ours, ours)


def is_alike(a: Any, b: Any) -> bool:
    """Whether one may be a copy of the other. Objects that cannot be compared go by their names."""
    return same(a, b) or same(label(a), label(b))


def _over(under: Space, over: Space, space: Space) -> Space:
    """`space`, with the constants and grids of both. Where they differ, those of `over` count."""
    template = _overlay(under.template, over.template)
    fixed = {path for path, _ in leaves(over.template)}
    axes = {path: xs for path, xs in under.axes.items() if path not in fixed} | dict(over.axes)
    for path in axes:
        template = _without(template, path, path)
    return replace(space, template=template, axes=axes)


def _without(node: Any, rest: Path, path: Path) -> Any:
    """A template without the constant at `path`, of which `rest` lies within `node`."""
    if not isinstance(node, dict) or rest[0] not in node:
        return node
    if rest[1:] and isinstance(node[rest[0]], dict):
        return node | {rest[0]: _without(node[rest[0]], rest[1:], path)}
    _overlay(node[rest[0]], None, path)  # refuses a searched key
    return {key: child for key, child in node.items() if key != rest[0]}


def _agreed(old: Space, new: Space) -> tuple[Space, Space]:
    """Both with the same parameters, if `new` only adds values, as a later `search_space` may.

    A range may grow. A choice stays as it was, since rows hold the positions of its options.
    """
    if not _all_pairs(_lies_within, old, new):
        return old, new
    pairs = [*zip(old.parameters, new.parameters, strict=True)]
    if kept := [a.name for a, b in pairs if isinstance(b, Choice) and a.size != b.size]:
        warnings.warn(
            f"The search began with other values for {listed(kept)}, and goes on with those. "
            "To search today's, start a new search with `continue_from`.",
            stacklevel=2,
        )
    olds = tuple(b if isinstance(b, Numeric) else a for a, b in pairs)
    news = tuple(a if a.name in kept else b for a, b in pairs)
    return replace(old, parameters=olds), replace(new, parameters=news)


def _all_pairs(test: Callable[[Parameter, Parameter], bool], a: Space, b: Space) -> bool:
    return len(a) == len(b) and all(map(test, a.parameters, b.parameters))


def _is_same_option(x: Any, y: Any) -> bool:
    """One that Tune has hidden may be any."""
    return is_alike(x, y) or has_placeholders([x, y])


def _is_copy(a: Parameter, b: Parameter) -> bool:
    if isinstance(a, Choice) and isinstance(b, Choice):  # `==` ignores their values
        return a == b and a.size == b.size and all(map(_is_same_option, a.values, b.values))
    return a == b


def _lies_within(a: Parameter, b: Parameter) -> bool:
    if a.name != b.name:
        return False
    if _is_copy(a, b):  # the usual case, in which options need not be compared in all pairs
        return True
    if isinstance(a, Choice):
        options = b.values if isinstance(b, Choice) else ()
        return all(any(_is_same_option(x, y) for y in options) for x in a.values)
    if isinstance(b, Numeric):
        return replace(a, low=min(a.low, b.low), high=max(a.high, b.high)) == b
    return all(map(is_number, b.values)) and min(b.values) <= a.low and a.high <= max(b.values)


def _ordered_like(model: Any, node: Any) -> Any:
    if not (isinstance(model, dict) and isinstance(node, dict)):
        return node
    return {key: _ordered_like(model.get(key), node[key]) for key in model | node if key in node}


def _overlay(under: Any, over: Any, path: Path = ()) -> Any:
    if isinstance(under, dict) and isinstance(over, dict):
        return under | {k: _overlay(under.get(k), item, (*path, k)) for k, item in over.items()}
    if has_slots(under) and not has_slots(over):
        raise ValueError(
            f"`param_space` fixes {spell(path)!r}, which the searcher's space varies. "
            "Remove it from one of them."
        )
    return over
