"""Recognising an experiment that is already stored, whichever way it came in."""

from __future__ import annotations

import hashlib
from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from ray_warmstart.records import Run, Status
from ray_warmstart.records.run import PER_TRIAL
from ray_warmstart.records.trial import CUT_SHORT
from ray_warmstart.records.winner import REPEATER_INDEX, equal_rows
from ray_warmstart.space.columns import (
    Column,
    checksum,
    digest,
    identity,
    is_absent,
    is_sealed,
    present,
    varies,
)
from ray_warmstart.store.folder import anchor, short_scores

CONVINCING = 8
"""Runs of one length that share this many distinct scores are one, even if a column is missing."""


def content_id(run: Run) -> str:
    """For an import. Jobs that import one experiment at once then write one file."""
    hashed = hashlib.sha256(repr((run.model, run.name, run.constants, run.integers)).encode())
    for key, values in (*run.configs.items(), *run.scores.items()):
        cells = values.tolist() if values.dtype == object else values.tobytes()
        hashed.update(repr((key, cells)).encode())
    return (anchor(run) + hashed.hexdigest())[:16]


def averaged(run: Run, grid: Collection[str] = (), cells: int = 1) -> Run:
    """One result for each configuration of a `Repeater` or grid job, as its search recorded it.

    A configuration has the worst status of its trials, and is interrupted if it lacks some of the
    grid's `cells`. Like `Repeater` itself, this passes over a failed repeat if another succeeded.
    """
    grid = [key for key in grid if key in run.configs]  # a stored run has the means already
    if not grid and REPEATER_INDEX not in run.configs:
        return run
    repeated = {*grid, REPEATER_INDEX}
    groups = equal_rows(run.configs, len(run), repeated)
    first, sizes = np.unique(groups, return_counts=True)
    usual = cells if grid else np.sort(sizes)[len(sizes) // 2]
    # Constraints apply to the means.
    statuses, outcomes = np.array(run.unconstrained().statuses), list[Status]()
    for group, size in zip(first, sizes, strict=True):
        own = statuses[groups == group].tolist()
        own = own if grid else [status for status in own if status != "failed"] or own
        own += ["interrupted"] if size < usual else []
        outcomes.append(min(own, key=("failed", "stopped", *CUT_SHORT, *own).index))
    scores = {}
    for metric, values in run.scores.items():
        means = pd.Series(values).groupby(groups).mean().to_numpy()
        scores[metric] = np.where(np.array(outcomes) == "failed", np.nan, means)
    fields = {name: tuple(x[i] for i in first) for name in PER_TRIAL if (x := getattr(run, name))}
    configs = {key: values[first] for key, values in run.configs.items() if key not in repeated}
    return replace(run, **fields | {"statuses": tuple(outcomes)}, configs=configs, scores=scores)  # type: ignore[arg-type]


def pairs_with(old: Run, new: Run) -> dict[int, int]:
    """For trials of `new`, their positions in `old`. It is empty unless the runs are certainly one.

    That is so if the larger has each trial of the smaller, with its configuration and its result.
    """
    before = short_scores(old.scores[_metric(old, new)])
    after = short_scores(new.scores[new.metric])
    if {*before}.intersection(after) <= {""}:
        return {}
    # A search stores an object's digest, and Tune's files hold it as it prints.
    shared = [key for key in new.configs if key in old.configs]
    keys = [k for k in shared if _has_objects(old.configs[k]) == _has_objects(new.configs[k])]
    waiting = defaultdict(list)
    for i, config in enumerate(_configs(old, keys)):
        waiting[config].append(i)
    configs, pairs = _configs(new, keys), dict[int, int]()
    for must_equal in (True, False):
        for j, config in enumerate(configs):
            for i in waiting[config] if j not in pairs else ():
                if before[i] == after[j] if must_equal else _may_differ(old, i, new, j):
                    waiting[config].remove(pairs.setdefault(j, i))
                    break
    equal = {after[j] for j, i in pairs.items() if before[i] == after[j]} - {""}
    if not equal or len(pairs) < min(len(old), len(new)):
        return {}
    if len(old) == len(new) and len(equal) >= CONVINCING:
        return pairs
    is_alike = _explains(old, new, [*pairs]) and _explains(new, old, [*pairs.values()])
    return pairs if is_alike else {}


def merged(old: Run, new: Run, pairs: dict[int, int], *, knows_failures: bool) -> Run:
    """The one run to keep of two that have `pairs`. It is `old` itself if nothing is new.

    `knows_failures` says whether `new` can tell a crashed trial from a finished one.
    """
    metric, lists = _metric(old, new), {name: [*getattr(new, name)] for name in PER_TRIAL}
    before, after = short_scores(old.scores[metric]), short_scores(new.scores[new.metric])
    has_changed = len(new) > len(old) or len(new.modes) > len(old.modes)
    scores = {name: values.copy() for name, values in new.scores.items()}
    known = {**old.scores, new.metric: old.scores[metric]}
    for j, i in pairs.items():
        was, now = old.status(i), new.status(j)
        if (
            (now in CUT_SHORT and was not in CUT_SHORT)
            or (was == "failed" and not knows_failures)
            or (before[i] == after[j] and was in ("stopped", "infeasible") and now == "finished")
        ):  # the stored trial got further, or says more about how it ended
            for name, values in lists.items():
                if values and getattr(old, name):
                    values[j] = getattr(old, name)[i]
            lists["statuses"][j] = was
            for name in scores.keys() & known.keys():
                scores[name][j] = known[name][i]
        else:
            has_changed |= before[i] != after[j] or (now == "infeasible" != was)
            lists["origins"][j] = old.origins[i] if old.origins else "import"
    lacking = {k: x for k, x in old.configs.items() if k not in new.configs and k not in scores}
    if has_changed and len(pairs) == len(old) and not any(map(varies, lacking.values())):
        kept = replace(
            new,
            **{name: tuple(values) for name, values in lists.items()},  # type: ignore[arg-type]
            **{field: getattr(old, field) for field in ("id", "author", "account")},
            created=new.created or old.created,
            roles=old.roles,
            scores=scores,
            configs={**new.configs, **{k: x[:1].repeat(len(new)) for k, x in lacking.items()}},
            integers=(*new.integers, *lacking.keys() & old.integers),
        )
    elif old.modes.get(metric) in (None, new.modes[new.metric]):
        kept = old
    else:
        kept = replace(old, modes={**old.modes, metric: new.modes[new.metric]})
    if kept is old and new.descriptions.keys() <= old.descriptions.keys():
        return old
    kind, fingerprint = old.kind or new.kind, old.fingerprint or new.fingerprint
    descriptions = {**new.descriptions, **old.descriptions}
    return replace(kept, descriptions=descriptions, kind=kind, fingerprint=fingerprint)


def _metric(old: Run, new: Run) -> str:
    """The stored name of the import's metric, which each form of results may name differently."""
    return new.metric if new.metric in old.scores else old.metric


def _explains(run: Run, other: Run, positions: list[int]) -> bool:
    """Whether `run` has whatever these trials of `other` set, and the same constants."""
    constants = run.constants or {}
    for key, values in other.typed.items():
        if key not in {*run.configs, *run.scores} and (key in constants or varies(values)):
            cells = values[positions]
            if any(checksum(x) != constants.get(key) for x in cells[present(cells)].tolist()):
                return False
    return all(constants.get(key, x) == x for key, x in (other.constants or {}).items())


def _may_differ(old: Run, i: int, new: Run, j: int) -> bool:
    """Whether two scores may be one trial's, at different times."""
    statuses = {old.status(i), new.status(j)}
    budgets = {run.budgets[at] for run, at in ((old, i), (new, j)) if run.budgets} - {None}
    is_resumed = "stopped" in statuses and len(budgets) == 2
    return is_resumed or not statuses <= {"finished", "stopped", "infeasible"}


def _has_objects(values: Column) -> bool:
    def is_object(cell: Any) -> bool:
        if isinstance(cell, tuple):
            return any(is_object(item) or item == "#" for item in cell)
        return is_sealed(cell) and not cell.startswith("#")

    return values.dtype == object and any(map(is_object, values))


def _configs(run: Run, keys: list[str]) -> list[int]:
    """For each trial, a hash of its values that is the same in any form of the results."""

    @lru_cache(typed=True)
    def spelt(value: Any) -> str:
        if (value := identity(value)) is None or is_absent(value):
            return ""  # a table writes None as a gap
        is_number = isinstance(value, float | int)
        return short_scores(np.array([value], dtype=float))[0] if is_number else digest(value)

    hashes = [0] * len(run)
    for values in (run.configs[key] for key in keys):
        cells = map(spelt, values) if values.dtype == object else short_scores(values)
        hashes = [*map(hash, zip(hashes, cells, strict=True))]
    return hashes
