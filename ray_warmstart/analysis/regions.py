"""The tree's regions in the user's own terms."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from ray_warmstart.algorithms.partition import Node, Step
from ray_warmstart.space.columns import looks
from ray_warmstart.space.core import Mask, Space
from ray_warmstart.space.parameters import Array, Choice, Parameter
from ray_warmstart.space.template import Slot, has_placeholders, has_slots, leaves

CUTS = 64


@dataclass(frozen=True)
class Region:
    """A node of the tree.

    Attributes:
        name: "1" for the whole space. A region's children add ".1" if good and ".2" if poor.
        members: The positions of the results in it.
        rule: The test of one parameter that comes closest to the boundary with its sibling.
        fidelity: The share of its parent's results that the rule puts on the right side.
        selected: Whether the next trial goes there.
    """

    name: str
    members: NDArray[np.intp]
    rule: str
    fidelity: float
    selected: bool


def regions(space: Space, rows: Array, root: Node, path: Sequence[Step]) -> Iterator[Region]:
    """Every region, parents first."""
    X, chosen = space.features(rows), "1" + "".join(".1" if turn.good else ".2" for turn in path)
    stack = [(root, Region("1", np.arange(len(rows)), "everything", 1.0, True))]
    while stack:
        node, region = stack.pop()
        yield region
        if (split := node.split) is None:
            continue
        good = split.boundary.is_good(X[region.members])
        fidelity, if_good, if_poor = _closest_rule(space, rows[region.members], good)
        sides = (split.poor, ".2", ~good, if_poor), (split.good, ".1", good, if_good)
        for child, suffix, side, rule in sides:
            name, members = region.name + suffix, region.members[side]
            stack.append((child, Region(name, members, rule, fidelity, chosen.startswith(name))))


def _closest_rule(space: Space, rows: Array, good: Mask) -> tuple[float, str, str]:
    found = []
    for parameter, codes in zip(space.parameters, rows.T, strict=True):
        for passes, rule, opposite in _tests(parameter, codes):
            agreement = float((passes == good).mean())
            found += [(agreement, rule, opposite), (1 - agreement, opposite, rule)]
    return max(found, key=lambda option: option[0])


def _tests(parameter: Parameter, codes: Array) -> Iterator[tuple[Mask, str, str]]:
    """Each test's verdicts, its words, and those of its opposite."""
    name, seen = parameter.name, np.unique(codes[~np.isnan(codes)])
    unset = " or unset" if np.isnan(codes).any() else ""
    if isinstance(parameter, Choice) and not parameter.ordered:
        names = _option_names(parameter)
        for code in seen.astype(int):
            yield codes == code, f"{name} = {names[code]}", f"{name} ≠ {names[code]}{unset}"
        return
    for low, high in [*pairwise([*seen, np.inf])][:: 1 + len(seen) // CUTS]:
        value = parameter.value(low)
        shown = _between(low, high) if parameter.size == np.inf else value
        yield codes <= low, f"{name} ≤ {shown}", f"{name} > {shown}{unset}"
        if unset:
            yield codes > low, f"{name} > {shown}", f"{name} ≤ {shown}{unset}"


def _between(low: float, high: float) -> str:
    """The shortest number that divides the trials as `low` does."""
    middle = (low + high) / 2 if high < np.inf else low
    rounded = (float(f"{middle:.{digits}g}") for digits in range(1, 18))
    return str(next((number for number in rounded if low <= number < high), low))


def _option_names(choice: Choice) -> list[str]:
    """A branch is known by its constants, and by its position if they do not tell it apart."""
    names = []
    for option in choice.values:
        constants = [node for _, node in leaves(option) if not isinstance(node, Slot)]
        words = [node for node in constants if isinstance(node, str)]
        shown = (words or constants) if has_slots(option) or isinstance(option, dict) else [option]
        unreadable = has_placeholders(shown) or any(isinstance(node, dict) for node in shown)
        names.append("" if unreadable else ", ".join(str(looks(node)) for node in shown))
    counts = Counter(names)
    return [n if n and counts[n] == 1 else f"option {i}" for i, n in enumerate(names, start=1)]
