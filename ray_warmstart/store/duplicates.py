"""Recognising an experiment that is already stored, whichever way it came in."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import replace

import numpy as np

from ray_warmstart.records import Run
from ray_warmstart.space.columns import Column, identity, is_absent
from ray_warmstart.space.parameters import Array


def merged(old: Run, new: Run, *, knows_failures: bool, is_dated: bool) -> Run | None:
    """The one run to keep if either holds all the trials of the other, and otherwise None.

    It is `old` itself if nothing is new.

    Args:
        old: The stored run.
        new: The imported one.
        knows_failures: Whether `new` can tell a crashed trial from a finished one.
        is_dated: Whether its date is that of its trials, and not of the import.
    """
    pairs = _pairs(old, new)
    if not pairs or len(pairs) < min(len(old), len(new)):
        return None
    before, scores, stopped = old.scores[old.metric], new.scores[new.metric].copy(), {*new.stopped}
    budgets, seconds, statuses = [*new.budgets], [*new.seconds], [*new.statuses]
    was_short, earlier = {*old.stopped}, old.trials()
    for i, j in pairs:
        is_marked = earlier[i].status in ("stopped", "infeasible") and statuses[j] == "finished"
        if (
            (j in stopped and i not in was_short)
            or (np.isnan(before[i]) and not knows_failures)
            or (is_marked and _rounded(before[i]) == _rounded(scores[j]))
        ):
            scores[j] = before[i]
            statuses[j] = earlier[i].status
            if budgets:
                budgets[j] = old.budgets[i] if old.budget_unit == new.budget_unit else None
            if seconds:
                seconds[j] = old.seconds[i] if old.seconds else None
    ours, theirs = np.transpose(pairs)
    changed = not np.array_equal(_rounded(before[ours]), _rounded(scores[theirs]), equal_nan=True)
    changed |= any(statuses[j] == "infeasible" != earlier[i].status for i, j in pairs)
    changed |= len(new.modes) > len(old.modes)
    kept = old
    if len(pairs) == len(old) and (len(new) > len(old) or changed):
        created = new.created if is_dated else old.created
        kept = replace(new, id=old.id, created=created, author=old.author)
        kept = replace(kept, budgets=tuple(budgets), seconds=tuple(seconds))
        kept = replace(kept, scores={**new.scores, new.metric: scores}, statuses=tuple(statuses))
    modes = {**kept.modes, kept.metric: new.modes[new.metric]}
    descriptions = {**new.descriptions, **old.descriptions}
    if kept is old and modes == old.modes and descriptions == old.descriptions:
        return old
    kind, fingerprint = old.kind or new.kind, old.fingerprint or new.fingerprint
    return replace(kept, modes=modes, descriptions=descriptions, kind=kind, fingerprint=fingerprint)


def _pairs(old: Run, new: Run) -> list[tuple[int, int]]:
    """The positions of the trials with the same configuration and no conflict in their scores.

    The score of a trial that failed or was cut short may since have changed, so it proves nothing.
    """
    a, b = _rounded(old.scores[old.metric]), _rounded(new.scores[new.metric])
    shared = [key for key in new.configs if key in old.configs]
    keys = [k for k in shared if not (_is_printed(old.configs[k]) or _is_printed(new.configs[k]))]
    if not shared or not np.isin(a, b).any():
        return []
    waiting = defaultdict(list)
    for i, config in enumerate(_configs(old, keys)):
        waiting[config].append(i)
    pairs, old_short, new_short = [], {*old.stopped}, {*new.stopped}
    for j, config in enumerate(_configs(new, keys)):
        unsure = np.isnan(b[j]) or j in new_short
        equal = [i for i in waiting[config] if a[i] == b[j]]
        open_ended = [i for i in waiting[config] if unsure or np.isnan(a[i]) or i in old_short]
        if found := equal or open_ended:
            waiting[config].remove(found[0])
            pairs.append((found[0], j))
    return pairs if any(a[i] == b[j] for i, j in pairs) else []


def _is_printed(values: Column) -> bool:
    """Whether it holds objects or digests, which are written differently in different forms."""
    return any(re.search(r"#|[)>]'", repr(value)) for value in map(identity, values))


def _configs(run: Run, keys: list[str]) -> list[tuple[Hashable, ...]]:
    return [tuple(_cell(run.configs[key][i]) for key in keys) for i in range(len(run))]


def _cell(value: object) -> Hashable:
    value = identity(value)
    if is_absent(value):
        return None
    return (
        float(_rounded(np.array(value, dtype=float))) if isinstance(value, float | int) else value
    )


def _rounded(numbers: Array) -> Array:
    """A CSV file may change a number's last digits, and writes a float32 with few of them."""
    with np.errstate(over="ignore"):
        return numbers.astype(np.float32).astype(float)
