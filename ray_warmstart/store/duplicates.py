"""Recognising an experiment that is already stored, whichever way it came in."""

from __future__ import annotations

import hashlib
from collections import defaultdict
from collections.abc import Collection, Hashable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ray_warmstart.records import Run, Status, Trial
from ray_warmstart.records.run import PER_TRIAL
from ray_warmstart.records.trial import CUT_SHORT
from ray_warmstart.records.winner import REPEATER_INDEX, equal_rows
from ray_warmstart.space.columns import Column, digest, identity, is_absent, is_sealed, varies
from ray_warmstart.store.folder import anchor, short_scores


def content_id(run: Run) -> str:
    """For an import. Jobs that import one experiment at once then write one file."""
    hashed = hashlib.sha256(repr((run.model, run.name, run.constants, run.integers)).encode())
    for key, values in (*run.configs.items(), *run.scores.items()):
        cells = values.tolist() if values.dtype == object else values.tobytes()
        hashed.update(repr((key, cells)).encode())
    return (anchor(run) + hashed.hexdigest())[:16]


def averaged(run: Run, grid: Collection[str]) -> Run:
    """One result for each configuration of a `Repeater` or grid job, as its search recorded it."""
    if not grid and REPEATER_INDEX not in run.configs:
        return run
    repeated = {*grid, REPEATER_INDEX}
    groups = equal_rows(run.configs, len(run), repeated)
    first, sizes = np.unique(groups, return_counts=True)
    statuses, outcomes = np.array(run.statuses), list[Status]()
    for group, size in zip(first, sizes, strict=True):
        own = statuses[groups == group].tolist()
        own = own if grid else [status for status in own if status != "failed"] or own
        own += ["interrupted"] * bool(
            2 * (sizes > size).sum() >= len(sizes)
        )  # most had more repeats
        outcomes.append(min(own, key=("failed", "stopped", *CUT_SHORT, *own).index))
    scores = {}
    for metric, values in run.scores.items():
        means = pd.Series(values).groupby(groups).mean().to_numpy()
        scores[metric] = np.where(np.array(outcomes) == "failed", np.nan, means)
    fields = {name: tuple(x[i] for i in first) for name in PER_TRIAL if (x := getattr(run, name))}
    configs = {key: values[first] for key, values in run.configs.items() if key not in repeated}
    return replace(run, **fields | {"statuses": tuple(outcomes)}, configs=configs, scores=scores)  # type: ignore[arg-type]


def pairs_with(old: Run, new: Run) -> dict[int, int]:
    """For trials of `new`, their positions in `old`. It is empty unless the runs are one.

    They are one if the larger has every trial of the smaller, with the same configuration and
    result, and if the parameters of one include those of the other.
    """
    metric = new.metric if new.metric in old.scores else old.metric
    before, after = short_scores(old.scores[metric]), short_scores(new.scores[new.metric])
    shared = [key for key in new.configs if key in old.configs]
    if not shared or {*before}.intersection(after) <= {""}:
        return {}
    if any((new.constants or {}).get(key, x) != x for key, x in (old.constants or {}).items()):
        return {}
    extras = [
        [key for key, values in run.configs.items() if varies(values) and key not in other]
        for run, other in ((old, {*new.configs, *new.scores}), (new, {*old.configs, *old.scores}))
    ]
    is_told_apart = any(varies(old.configs[key]) or varies(new.configs[key]) for key in shared)
    if all(extras) or (any(extras) and not is_told_apart) or (extras[0] and len(new) > len(old)):
        return {}
    # A search stores an object's digest, and Tune's files hold it as it prints.
    keys = [k for k in shared if _has_objects(old.configs[k]) == _has_objects(new.configs[k])]
    waiting, earlier, later = defaultdict(list), old.trials(), new.trials()
    for i, config in enumerate(_configs(old, keys)):
        waiting[config].append(i)
    configs, pairs = _configs(new, keys), dict[int, int]()
    for must_equal in (True, False):
        for j, config in enumerate(configs):
            for i in waiting[config] if j not in pairs else ():
                if before[i] == after[j] if must_equal else _may_differ(earlier[i], later[j]):
                    waiting[config].remove(pairs.setdefault(j, i))
                    break
    is_proven = any(before[i] == after[j] != "" for j, i in pairs.items())
    return pairs if is_proven and len(pairs) == min(len(old), len(new)) else {}


def merged(
    old: Run, new: Run, pairs: dict[int, int], *, knows_failures: bool, is_dated: bool
) -> Run:
    """The one run to keep of two that have `pairs`. It is `old` itself if nothing is new.

    Args:
        old: The stored run.
        new: The imported one.
        pairs: What `pairs_with` found.
        knows_failures: Whether `new` can tell a crashed trial from a finished one.
        is_dated: Whether its date is that of its trials, and not of the import.
    """
    names = {} if new.metric in old.scores else {old.metric: new.metric}
    earlier, trials = old.trials(), new.trials()
    before = short_scores(old.scores[old.metric if names else new.metric])
    after = short_scores(new.scores[new.metric])
    has_changed = len(new) > len(old) or len(new.modes) > len(old.modes)
    scores = {metric: values.copy() for metric, values in new.scores.items()}
    for j, i in pairs.items():
        was, now = earlier[i].status, trials[j].status
        is_stale = (
            (now in CUT_SHORT and was not in CUT_SHORT)
            or (was == "failed" and not knows_failures)
            or (before[i] == after[j] and was in ("stopped", "infeasible") and now == "finished")
        )
        if is_stale:
            trials[j] = earlier[i]
            for metric, values in old.scores.items():
                if names.get(metric, metric) in scores:
                    scores[names.get(metric, metric)][j] = values[i]
        else:
            has_changed |= before[i] != after[j] or (now == "infeasible" != was)
            trials[j].source = earlier[i].source
    kept = old
    is_whole = all(
        key in new.configs or key in new.scores or not varies(x) for key, x in old.configs.items()
    )
    if has_changed and is_whole and len(pairs) == len(old):
        fixed = {
            k: x[:1].repeat(len(new))
            for k, x in old.configs.items()
            if k not in new.configs and not varies(x)
        }
        kept = replace(
            new.describing(trials, [trial.reports[-1] for trial in trials], new.metric),
            id=old.id,
            budget_unit=new.budget_unit or old.budget_unit,
            created=new.created if is_dated else old.created,
            author=old.author,
            account=old.account,
            scores=scores,
            configs={**new.configs, **fixed},
            integers=(*new.integers, *(key for key in old.integers if key in fixed)),
        )
    modes = {**kept.modes, (kept.metric if names else new.metric): new.modes[new.metric]}
    descriptions = {**new.descriptions, **old.descriptions}
    if kept is old and modes == old.modes and descriptions == old.descriptions:
        return old
    kind, fingerprint = old.kind or new.kind, old.fingerprint or new.fingerprint
    return replace(kept, modes=modes, descriptions=descriptions, kind=kind, fingerprint=fingerprint)


def _may_differ(a: Trial, b: Trial) -> bool:
    """Whether two scores may be one trial's, at different times."""
    statuses = {a.status, b.status}
    is_resumed = "stopped" in statuses and abs(a.budget - b.budget) > 0
    return is_resumed or not statuses <= {"finished", "stopped", "infeasible"}


def _has_objects(values: Column) -> bool:
    def is_object(cell: Any) -> bool:
        if isinstance(cell, tuple):
            return any(is_object(item) or item == "#" for item in cell)
        return is_sealed(cell) and not cell.startswith("#")

    return values.dtype == object and any(map(is_object, values))


def _configs(run: Run, keys: list[str]) -> list[tuple[Hashable, ...]]:
    def cell(value: Any) -> Hashable:
        if (value := identity(value)) is None or is_absent(value):
            return ""  # a table writes None as a gap
        is_number = isinstance(value, float | int)
        return short_scores(np.array([value], dtype=float))[0] if is_number else digest(value)

    columns = [run.configs[key] for key in keys]
    cells = [[*map(cell, x)] if x.dtype == object else short_scores(x) for x in columns]
    return [*zip(*cells, strict=True)] if cells else [()] * len(run)
