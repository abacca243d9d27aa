"""A stored run as a search. A run holds no space, so one is inferred from the values it tried."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ray_warmstart.records import STEPS, Run, TrialLog
from ray_warmstart.report.trials import Trials, looks_logarithmic
from ray_warmstart.space.columns import Column, present
from ray_warmstart.space.core import Mask, Rule, Space
from ray_warmstart.space.parameters import Array, Choice, Numeric, Parameter
from ray_warmstart.space.template import Slot


def stored_trials(run: Run) -> Trials:
    """The run's trials, in the smallest space that holds them."""
    counts = {name: present(values).sum() for name, values in run.configs.items()}
    names = sorted(filter(counts.get, counts), key=lambda name: -counts[name])  # parents first
    rows, conditions = np.full((len(run), len(names)), np.nan), {}
    parameters: list[Parameter] = []
    for column, name in enumerate(names):
        is_set = present(run.configs[name])
        parameter, rows[is_set, column] = _parameter(name, run.configs[name][is_set])
        if not is_set.all() and (rule := _condition(parameters, rows, is_set)):
            conditions[column] = rule
        parameters.append(parameter)
    log = TrialLog(run.goal, run.budget_unit or STEPS)
    log.roles = run.roles or {}
    for trial, row in zip(run.trials(), rows, strict=True):
        config = {k: v for k, v in trial.config.items() if k in run.configs}  # not its checksums
        log.add(replace(trial, config=config, row=row))
    template = {name: Slot(names.index(name)) for name in counts if counts[name]}
    space = Space(tuple(parameters), template, conditions)
    is_imported = all(trial.source == "import" for trial in log)
    own_names = run.trial_ids if is_imported else ()
    return Trials(space, log, lambda trial: _nested(trial.config), own_names, is_stored=True)


def _nested(flat: Mapping[str, Any]) -> Any:
    """The reverse of `flatten`. A key that is also the start of others leaves them flat."""
    groups: dict[str, dict[str, Any]] = {}
    for key, value in flat.items():
        head, _, rest = key.partition("/")
        head, rest = (key, "") if head in flat or not rest else (head, rest)
        groups.setdefault(head, {})[rest] = value
    items = {head: group[""] if "" in group else _nested(group) for head, group in groups.items()}
    return [*items.values()] if items and [*items] == [*map(str, range(len(items)))] else items


def _parameter(name: str, values: Column) -> tuple[Parameter, Array]:
    """A parameter that has these values, and their codes."""
    if values.dtype == object:
        options = {repr(value): value for value in values}
        codes = {text: code for code, text in enumerate(options)}
        return Choice(name, (*options.values(),)), np.array([codes[repr(v)] for v in values])
    is_whole, is_log = not (values % 1).any(), looks_logarithmic(values)
    low, high = float(values.min()), float(values.max())
    return Numeric(name, low, high, is_log, 1 if is_whole else None, is_whole), values


def _condition(earlier: Sequence[Parameter], rows: Array, is_set: Mask) -> Rule | None:
    """The options of an earlier choice that a parameter always and only comes with."""
    for column, parameter in enumerate(earlier):
        options = np.unique(rows[is_set, column])
        if isinstance(parameter, Choice) and (np.isin(rows[:, column], options) == is_set).all():
            break
    else:
        return None
    return lambda rows: np.isin(rows[:, column], options)
