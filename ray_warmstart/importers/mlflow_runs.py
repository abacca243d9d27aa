"""Which rows of MLflow's table of runs are trials."""

from __future__ import annotations

import math
from collections import defaultdict
from typing import Any

import numpy as np

from ray_warmstart.importers.csv_files import literal
from ray_warmstart.importers.headings import OPTUNAS_CODES, role, state_word
from ray_warmstart.records import as_float
from ray_warmstart.roles import REPEATS
from ray_warmstart.space.columns import flatten, is_absent

Row = dict[str, Any]

STEP = "step"
"""The highest at which a run logged a metric. Only a store has it, and `search_runs` does not."""
TAGS = ("mlflow.parentRunId", "mlflow.runName", "state", "number", "numbers")
"""Optuna's callback sets "state" and "number", and `mlflow.optuna` sets "numbers"."""
INFINITY = 1.79e308
"""MLflow's databases store infinity as the largest float."""


def trials_among(rows: list[Row]) -> list[Row]:
    """A parent run that sums up a search is left out. One whose children are folds absorbs them."""
    runs = [_read(row) for row in rows]
    children = defaultdict(list)
    for run in runs:
        children[run.get("tags.mlflow.parentRunId")].append(run)
    left_out: list[Row] = []
    folds: list[tuple[Row, int]] = []
    for parent in runs:
        if "run_id" in parent and (family := children.get(parent["run_id"])):
            if not _are_folds(family, parent):
                left_out.append(parent)
                continue
            left_out += family
            scored = {repr(x) for run in family for k, x in run.items() if _is_fold(k)}
            folds += [(parent, len(scored))] if scored else []
            for name in dict.fromkeys(name for run in family for name in run if name not in parent):
                cells = [run[name] for run in family if name in run]
                if name.startswith("metrics."):
                    parent[name] = float(np.mean([*map(as_float, cells)]))
                elif _is_setting(name):
                    parent[name] = cells[0]
    most = max((count for _, count in folds), default=0)
    for parent, count in folds:
        if count < most and parent.get("status") == "FINISHED":
            parent["status"] = "stopped"
    gone = {*map(id, left_out)}
    return [run for run in runs if id(run) not in gone]


def _read(row: Row) -> Row:
    """Without gaps, with parameters as values and not as text, and with Optuna's own state."""
    run = {name: cell for name, cell in row.items() if not (cell is None or is_absent(cell))}
    for name, cell in row.items():
        if name.startswith("params.") and isinstance(cell, str):
            run[name] = literal(cell)
        elif isinstance(cell, float) and abs(cell) > INFINITY:
            run[name] = math.inf
    if (state := state_word(run.get("tags.state"))) in OPTUNAS_CODES:
        run["status"] = state
    elif "tags.numbers" in run and run.get("status") == "KILLED":
        run["status"] = "pruned"
    return flatten(run)


def _are_folds(children: list[Row], parent: Row) -> bool:
    """They repeat one configuration, which is the parent's as far as that has one."""
    names = {name for run in children for name in run if name.startswith("params.")}
    settings = [*filter(_is_setting, names)]
    values = ({repr(run[name]) for run in (*children, parent) if name in run} for name in settings)
    is_repeated = len(settings) < len(names) or names <= parent.keys()
    return is_repeated and all(len(distinct) == 1 for distinct in values)


def _is_fold(name: str) -> bool:
    return name.startswith("params.") and role(name) == "fold"


def _is_setting(name: str) -> bool:
    return name.startswith("params.") and role(name) not in REPEATS
