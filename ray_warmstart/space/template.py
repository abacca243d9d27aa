"""The shape of a configuration: nested dicts, lists and constants, with slots for parameters."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ray_warmstart.checks import listed
from ray_warmstart.space.parameters import Array, Choice, Parameter, is_copy, plain
from ray_warmstart.tune_internals import FUNCTION_TOKEN, PLACEHOLDER_TOKENS

Path = tuple[Any, ...]

_CONTAINERS = (dict, list, tuple)

MOST_CONSTANTS = 200
"""A dict or list with more constants than this holds data, not settings."""


@dataclass(frozen=True)
class Slot:
    """Where the value of a row's `column` goes. The values of a choice are templates too."""

    column: int


def is_placeholder(node: Any) -> bool:
    return (
        type(node) is tuple
        and len(node) == 2
        and isinstance(node[0], str)
        and node[0] in PLACEHOLDER_TOKENS
    )


def is_drawn(node: Any) -> bool:
    """Whether it stands for a `sample_from` function, which Tune calls and no searcher sees."""
    return is_placeholder(node) and node[0] == FUNCTION_TOKEN


def children(node: Any) -> dict[Any, Any]:
    """The items of a dict, list or tuple by key or position; nothing for any other object."""
    if isinstance(node, dict):
        return node
    return dict(enumerate(node)) if type(node) in (list, tuple) and not is_placeholder(node) else {}


def with_children(node: Any, items: dict[Any, Any]) -> Any:
    """A container like `node` that holds `items`."""
    return items if isinstance(node, dict) else type(node)(items.values())


def leaves(node: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """Every slot and constant, with its path."""
    if not children(node):
        yield path, node
    for key, child in children(node).items():
        yield from leaves(child, (*path, key))


def has_slots(node: Any) -> bool:
    return any(isinstance(leaf, Slot) for _, leaf in leaves(node))


def has_placeholders(node: Any) -> bool:
    return any(is_placeholder(leaf) for _, leaf in leaves(node))


def mapped(node: Any, convert: Callable[[Any], Any]) -> Any:
    """With each part replaced by what `convert` makes of it, from the outside in."""
    if (converted := convert(node)) is not node or not children(node):
        return converted
    return with_children(node, {k: mapped(child, convert) for k, child in children(node).items()})


def unhide(node: Any, objects: Mapping[Any, Any]) -> Any:
    """With the known objects in place of their placeholders."""

    def revealed(part: Any) -> Any:
        key = tuple(part) if type(part) is list else part  # as Tune's snapshots hold them
        return plain(objects.get(key, part)) if is_placeholder(key) else part

    return mapped(node, revealed) if objects else node


def without_data(node: Any) -> Any:
    """A template without its large constant lists, and without the constants of its large dicts."""
    items = children(node)
    if not (isinstance(node, dict) and items):
        return None if len(items) > MOST_CONSTANTS and not has_slots(node) else node
    searched = {key: child for key, child in items.items() if has_slots(child)}
    kept = searched if len(items) - len(searched) > MOST_CONSTANTS else items
    thinned = {key: without_data(child) for key, child in kept.items()}
    return {k: child for k, child in thinned.items() if children(child) or child is kept[k]}


def spell(path: Path) -> str:
    """A path as Tune spells it in results."""
    return "/".join(map(str, path))


def fill(node: Any, parameters: Sequence[Parameter], row: Array) -> Any:
    """The configuration of `row`, without its inactive parameters."""
    if isinstance(node, Slot):
        return fill(parameters[node.column].value(row[node.column]), parameters, row)
    if not isinstance(node, _CONTAINERS) or not (items := children(node)):
        return node
    active = {
        key: fill(child, parameters, row)
        for key, child in items.items()
        if not (isinstance(child, Slot) and math.isnan(row[child.column]))
    }
    return with_children(node, active)


class Reader:
    """The reverse of `fill`: finds the codes that a whole or partial configuration sets.

    A `strict` reader refuses keys that the space lacks and constants that differ from its own.
    """

    def __init__(self, parameters: Sequence[Parameter], *, strict: bool) -> None:
        self._parameters = parameters
        self._strict = strict

    def read(self, node: Any, given: Any, path: Path = ()) -> dict[int, float]:
        if isinstance(node, Slot):
            parameter = self._parameters[node.column]
            if isinstance(parameter, Choice):
                return self._read_choice(node.column, parameter, given, path)
            return {node.column: parameter.code(given)}
        if not has_slots(node) and not (isinstance(node, dict) and isinstance(given, Mapping)):
            if self._strict and not is_placeholder(node) and not is_copy(node, given):
                raise ValueError(
                    f"{spell(path)!r} is fixed at {node!r}, so it cannot be {given!r}. "
                    "Leave it out, or change the space."
                )
            return {}
        codes: dict[int, float] = {}
        for key, item in _items(node, given, path).items():
            if key in children(node):
                codes |= self.read(node[key], item, (*path, key))
            elif self._strict:
                raise ValueError(
                    f"{spell((*path, key))!r} is not in the search space. "
                    f"Remove it, or use one of: {listed(children(node))}."
                )
        return codes

    def _read_choice(self, column: int, choice: Choice, given: Any, path: Path) -> dict[int, float]:
        if any(is_copy(value, given) for value in choice.values):
            return {column: choice.code(given)}
        strict = Reader(self._parameters, strict=True)
        matches, reasons = [], []
        for code, branch in enumerate(choice.values):
            if isinstance(branch, Slot) or children(branch):
                try:
                    matches.append({column: float(code)} | strict.read(branch, given, path))
                except ValueError as error:
                    reasons.append(str(error))
        hidden = has_placeholders(list(choice.values))
        if hidden:
            matches = [m for m in matches if not _is_guess(choice.value(m[column]), given)]
        if len(matches) == 1 or (matches and not hidden):
            return min(matches, key=lambda codes: _unset(choice.value(codes[column]), codes))
        if hidden:
            reasons.append(
                "Tune hides the objects in `param_space` from searchers; "
                "to name one, move the space from `param_space` to the searcher's `space`."
            )
        elif not reasons:
            reasons.append(f"Use one of: {listed(choice.values)}.")
        problem = f"{given!r} is not among the choices of {spell(path)!r}."
        raise ValueError(" ".join([problem, *dict.fromkeys(reasons)]))


def _is_guess(branch: Any, given: Any) -> bool:
    """Whether `given` names an object that Tune has hidden, and no constant that confirms it."""
    named = {spell(path) for path, _ in leaves(given)}
    constants = [v for path, v in leaves(branch) if spell(path) in named and type(v) is not Slot]
    return bool(constants) and all(map(is_placeholder, constants))


def _unset(branch: Any, codes: dict[int, float]) -> int:
    return sum(isinstance(leaf, Slot) and leaf.column not in codes for _, leaf in leaves(branch))


def _items(node: Any, given: Any, path: Path) -> dict[Any, Any]:
    """The items of `given`, with flattened keys such as "model/depth" nested one level."""
    if not isinstance(given, Mapping):
        if isinstance(node, dict) or len(children(given)) != len(node):
            shape = "a dict" if isinstance(node, dict) else f"a list of {len(node)}"
            raise ValueError(f"{spell(path) or 'A configuration'!r} must be {shape}: {given!r}.")
        return children(given)
    known = {str(key): key for key in children(node)}
    items: dict[Any, Any] = {}
    for key in sorted(given, key=lambda key: str(key) not in known):  # flattened keys last
        head, _, rest = str(key).partition("/")
        group = items.get(known[head], {}) if head in known else None
        if str(key) in known or not isinstance(group, Mapping):
            items[known.get(str(key), key)] = given[key]
        else:
            items[known[head]] = {**group, rest: given[key]}
    return items
