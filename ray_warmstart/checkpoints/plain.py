"""Spaces and trials in built-in types, and back."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import fields, replace
from typing import Any

import numpy as np

from ray_warmstart.records import Goal, Report, Trial, TrialLog
from ray_warmstart.space.core import Chosen, Space
from ray_warmstart.space.parameters import Choice, Numeric, Parameter
from ray_warmstart.space.template import Slot, mapped
from ray_warmstart.space.user import read_space

Data = dict[str, Any]

SLOT = "__slot"
"""In a template, `(SLOT, column)` stands for a parameter."""


def fields_of(record: Any) -> Data:
    """A dataclass's fields. Unlike `asdict`, it copies none of the user's objects."""
    return {field.name: getattr(record, field.name) for field in fields(record) if field.init}


def dump_space(space: Space | None) -> Data | None:
    if space is None:
        return None
    data = {"template": mapped(space.template, _dump_slot), "configspace": space.original}
    data["axes"] = dict(space.axes)
    if space.original is not None:
        return data
    return data | {
        "parameters": [_parameter(fields_of(p), _dump_slot) for p in space.parameters],
        "conditions": {column: fields_of(rule) for column, rule in space.conditions.items()},
    }


def load_space(data: Data | None) -> Space | None:
    if data is None:
        return None
    template, axes = mapped(data["template"], _load_slot), data.get("axes", {})
    if data["configspace"] is not None:
        return replace(read_space(data["configspace"]), template=template, axes=axes)
    parameters: list[Parameter] = [
        (Choice if "values" in p else Numeric)(**_parameter(p, _load_slot))
        for p in data["parameters"]
    ]
    conditions = {column: Chosen(**rule) for column, rule in data["conditions"].items()}
    return Space(tuple(parameters), template, conditions, axes=axes)


def dump_trial(trial: Trial) -> Data:
    return vars(trial) | {
        "config": dict(trial.config),
        "reports": [(r.budget, r.seconds, dict(r.metrics)) for r in trial.reports],
        "row": None if trial.row is None else trial.row.tolist(),
    }


def load_trial(data: Data) -> Trial:
    row = None if data["row"] is None else np.array(data["row"], dtype=float)
    return replace(Trial(**data), reports=[Report(*report) for report in data["reports"]], row=row)


def dump_log(log: TrialLog) -> Data:
    return {
        "trials": [*map(dump_trial, log)],
        "aliases": {name: trial.id for name, trial in log.names.items() if name != trial.id},
        "unit": log.unit,
        "pauses": log.pauses,
        "max_budget": log.max_budget,
        "snapshot": log.snapshot and [part.tolist() for part in log.snapshot],
    }


def load_log(data: Data, goal: Goal) -> TrialLog:
    log = TrialLog(goal, data["unit"])
    for trial in data["trials"]:
        log.add(load_trial(trial))
    log.names |= {name: log.names[own] for name, own in data["aliases"].items()}
    log.pauses, log.max_budget = data["pauses"], data.get("max_budget", log.max_budget)
    if data["snapshot"] and data["snapshot"][1]:
        log.snapshot = np.array(data["snapshot"][0]), np.array(data["snapshot"][1])
    return log


def _parameter(data: Data, convert: Callable[[Any], Any]) -> Data:
    if "values" not in data:
        return data
    return data | {"values": tuple(mapped(value, convert) for value in data["values"])}


def _dump_slot(node: Any) -> Any:
    return (SLOT, node.column) if isinstance(node, Slot) else node


def _load_slot(node: Any) -> Any:
    is_slot = type(node) is tuple and len(node) == 2 and type(node[0]) is str and node[0] == SLOT
    return Slot(node[1]) if is_slot else node
