"""Upgrading format 1, in which 0.1.0 and 0.2.0 pickled the attributes of their objects.

Ray unpickles `tuner.pkl` itself, so the classes that it names must be importable. Each one that is
gone gets a stand-in, which only holds attributes. A user's own pickles from 0.3.0 may name
`store.Experience`, which leads here, and inside it `experience.folder.RunFolder`.
"""

from __future__ import annotations

import math
import sys
from dataclasses import fields
from types import ModuleType
from typing import Any

from ray_warmstart.checkpoints.plain import Data, dump_space
from ray_warmstart.records import STEPS, Report
from ray_warmstart.records.trial import LEVELS_PER_DOUBLING
from ray_warmstart.space.columns import flatten
from ray_warmstart.space.core import Space
from ray_warmstart.store import folder, results
from ray_warmstart.store.experience import Experience as Experience

GONE = {
    "algorithms.brackets": ["Bracket", "Ladder"],
    "algorithms.curves": ["Curve"],
    "algorithms.rules": ["Rules"],
    "algorithms.tournament": ["Entry", "Heat", "Tournament"],
    "experience.recorder": ["Recorder"],
    "experience.results": ["Outcome", "Results"],
    "experience.store": ["Experience"],
    "experience.transfer.options": ["Options"],
    "search.trials": ["Trial", "Trials"],
}
STATUSES = {False: "finished", True: "stopped", None: "ended"}
STATES = {"finished": "ended", "unfinished": "running"}


def _install_stand_ins() -> None:
    for path, names in GONE.items():
        module = sys.modules[f"ray_warmstart.{path}"] = ModuleType(f"ray_warmstart.{path}")
        vars(module).update({name: type(name, (), {}) for name in names})
    sys.modules["ray_warmstart.experience.folder"] = folder


_install_stand_ins()


def upgraded(old: Data) -> Data:
    """The state of a searcher or scheduler in format 2. Any other state is returned as it is."""
    if "_tournament" in old:
        return _scheduler(old)
    return _searcher(old) if old.get("_format") == 1 else old


def _scheduler(old: Data) -> Data:
    options = _settings(old["rules"], old["_time_attr"])
    return _header("HyperUCBScheduler", old) | {
        "options": options | {"stop_last_trials": old["_stop_last_trials"]},
        "promotions": {},  # Tune has them, with its trials
        "resumes": False,
    }


def _searcher(old: Data) -> Data:
    space, trials, earlier = _space(old["_space"]), old["_trials"], old["_earlier"]
    has_log = bool(space is not None and old["_metric"] and old["_mode"])
    metric = old["_metric"] if has_log else results.UNNAMED
    logged = [_trial(trial, i, space, metric) for i, trial in enumerate(trials.all)]
    log = {
        "trials": logged,
        "aliases": {str(name): trial.name for name, trial in trials.by_id.items()},
        "unit": trials.unit,
        "pauses": trials.pause,
        "snapshot": trials.snapshot and [part.tolist() for part in trials.snapshot],
    }
    early = [
        _imported("", config, {results.UNNAMED: value}, STATUSES[any(pruned)])
        for config, value, *pruned in old["_early_results"]
    ]
    if earlier is not None:
        earlier = vars(earlier).copy()
        earlier["trials"] = [
            _imported(
                o.id, o.config, o.metrics, STATES.get(o.state, o.state), earlier["budget_unit"]
            )
            for o in earlier.pop("outcomes")
        ]
    kind, own = _particulars(old)
    own["options"] |= {"scope": "last", "time_budget_s": None}
    return _header(kind, old) | own | {
        "seed": old["_seed"],
        "space": dump_space(space),
        "own_space": dump_space(_space(old["_own_space"])),
        "log": log if has_log else None,
        "queue": [row.tolist() for row in old["_queue"]],
        "points": old["_early_points"],
        "evaluated": early if has_log else logged + early,
        "earlier": [earlier] if earlier and earlier["trials"] else [],
        "concurrency": old.get("concurrency"),
        "batch": False,
        "seconds": old.get("seconds", 0.0),
        "clock": {},
    }  # fmt: skip


def _space(old: Space | None) -> Space | None:
    """With defaults for the fields that are newer than it."""
    names = {field.name for field in fields(Space)}
    return None if old is None else Space(**{k: x for k, x in vars(old).items() if k in names})


def _particulars(old: Data) -> tuple[str, Data]:
    """The kind of searcher, which format 1 did not record, and what only that kind has."""
    if "_rules" in old:
        return "HyperUCBSearch", {"options": _settings(old["_rules"], old["_trials"].unit)}
    if "_surrogate" not in old:
        return "OptimizerSearch", {"options": {}}
    options = {"surrogate": old["_surrogate"]}
    if "_facade" in old:
        options |= {"facade": old["_facade"], "n_trials": old["_n_trials"]}
        return "SMACSearch", {"options": options}
    if "_tree" in old:
        names = ("leaf_size", "exploration", "curvature", "confinement")
        return "LAMCTSSearch", {"options": options | dict(zip(names, old["_tree"], strict=True))}
    options |= vars(old["_options"]) | {"optimizer": "lamcts" if old["_has_tree"] else "smac"}
    store = old["_experience"] and vars(old["_experience"].folder)
    return "WarmStartSearch", {
        "options": options,
        "task": dict(vars(old["_task"])),
        "store": store and {
            "path": store["root"],
            "filesystem": store["_filesystem"],
            "read_only": store["read_only"],
            "author": store.get("author"),
        },
        "run_id": old["_recorder"] and vars(old["_recorder"])["run_id"],
    }  # fmt: skip


def _header(kind: str, old: Data) -> Data:
    return {"format": 2, "kind": kind, "metric": old["_metric"], "mode": old["_mode"]}


def _settings(rules: Any, time_attr: str) -> Data:
    ladder = rules.ladder
    options = {"max_t": ladder.most, "reduction_factor": ladder.eta, "grace_period": ladder.least}
    kept = {name: getattr(rules, name) for name in ("method", "kernel", "alpha", "gamma")}
    return {"time_attr": time_attr} | options | kept


def _trial(old: Any, position: int, space: Any, metric: str) -> Data:
    """Its curve had a value for each level of budget, which becomes a report at that level."""
    levels = enumerate(old.curve.values, old.curve.first)
    budgets = [(2 ** ((level + 1e-9) / LEVELS_PER_DOUBLING), value) for level, value in levels]
    reports = [(x, math.nan, {metric: value}) for x, value in budgets if not x > old.budget]
    if old.finished or not math.isnan(old.value):
        reports.append((old.budget, old.seconds, {metric: old.value}))
    status = STATUSES[old.stopped] if math.isfinite(old.value) else "failed"
    source = "import" if old.name is None else "experience" if old.is_advised else "model"
    return {
        "id": old.name or f"known#{position}",
        "config": flatten(space.config(old.row)) | old.revealed,
        "status": status if old.finished else "running",
        "source": source,
        "reports": reports,
        "row": old.row.tolist(),
    }


def _imported(name: str, config: Any, metrics: Any, status: str, unit: str = STEPS) -> Data:
    report = Report.of(metrics, unit)
    reports = [(report.budget, report.seconds, metrics)]
    return {"id": name, "config": config, "status": status, "reports": reports, "row": None}
