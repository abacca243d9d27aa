"""The tree's regions in the user's own terms."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import pandas as pd

from ray_warmstart.algorithms.lamcts import LAMCTSOptimizer
from ray_warmstart.algorithms.ranking import ranked_log
from ray_warmstart.models.curves import history_of
from ray_warmstart.records import TrialLog, sign
from ray_warmstart.space.columns import looks
from ray_warmstart.space.core import Mask, Space
from ray_warmstart.space.parameters import Array, Choice, Parameter
from ray_warmstart.space.template import Slot, has_placeholders, has_slots, leaves

CUTS = 64


def region_table(space: Space, log: TrialLog, optimizer: LAMCTSOptimizer) -> pd.DataFrame:
    """A row for each node of the tree, parents first. docs/results.md explains the columns."""
    history, ranked = history_of(space, log), history_of(space, log.cached(ranked_log))
    stack = [(optimizer.tree(space, ranked), "1", np.arange(len(history.rows)), "everything", 1.0)]
    chosen = "1" + "".join(".1" if turn.good else ".2" for turn in optimizer.path(space, ranked))
    X, direction, table = space.visible.features(history.rows), sign(log.objective.mode), {}
    while stack:
        node, name, members, rule, fidelity = stack.pop()
        losses = pd.Series(history.losses[members]).dropna()
        table[name] = {
            "rule": rule,
            "fidelity": fidelity,
            "trials": len(members),
            "best": direction * losses.min(),
            "median": direction * losses.median(),
            "selected": chosen.startswith(name),
        }
        if (split := node.split) is not None:
            good = split.boundary.is_good(X[members])
            fidelity, if_good, if_poor = _closest_rule(space.visible, history.rows[members], good)
            stack.append((split.poor, f"{name}.2", members[~good], if_poor, fidelity))
            stack.append((split.good, f"{name}.1", members[good], if_good, fidelity))
    return pd.DataFrame.from_dict(table, orient="index").rename_axis("region")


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
