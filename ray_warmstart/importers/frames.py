"""Tables of trials: those of Tune, Optuna, scikit-learn, MLflow and W&B, or the user's own."""

from __future__ import annotations

import ast
import json
import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable
from contextlib import suppress
from itertools import pairwise
from typing import Any

import pandas as pd

from ray_warmstart.importers import dates, dialects, optuna, states
from ray_warmstart.importers.curves import curve
from ray_warmstart.importers.dialects import MLFLOW, OPTUNA, SCIKIT_LEARN, Dialect
from ray_warmstart.records import STEPS, Status, Trial, as_float
from ray_warmstart.space.columns import flatten, is_absent
from ray_warmstart.store.results import UNNAMED, Results

Row = dict[str, Any]

SYSTEM = "system_attrs_"
RESOURCES = "n_resources"
"""The budget of a row from one of scikit-learn's halving searches."""
PARENT = "tags.mlflow.parentRunId"
MLFLOWS_INFINITY = 1.79e308
"""Its databases store infinity as the largest float."""
REPEAT = re.compile(r"params\.(cv_?)?(fold|split|seed|repeat)(_?(id|idx|index|num|number))?", re.I)


def from_frame(frame: pd.DataFrame, searched: Collection[str] = ()) -> Results:
    return from_rows(_rows(frame), searched)


def from_rows(rows: list[Row], searched: Collection[str] = ()) -> Results:
    """A column that is named in `searched` is a parameter, even if it is called "state"."""
    dialect = dialects.dialect_of({name for row in rows for name in row})
    rows = _mlflows_trials(rows) if dialect is MLFLOW else rows
    names, prefix = [*dict.fromkeys(name for row in rows for name in row)], dialect.parameters
    usual = dialects.bookkeeping(names) | (set() if prefix else dialects.metric_columns(rows))
    keys = {n: n.removeprefix(prefix) for n in names if n.startswith(prefix) and n not in usual}
    others, marks = [n for n in names if n not in keys], ("tags.", SYSTEM, *dialect.metrics)
    bare = [name for name in others if name not in keys.values() and not name.startswith(marks)]
    about = [name for name in others if not (name in searched and name in bare)]
    state_columns = [*filter(states.is_state_column, about)]
    unit = RESOURCES if dialect is SCIKIT_LEARN and RESOURCES in names else STEPS

    statuses, trials = _statuses(rows, state_columns, dialect), []
    results = [_result(row, keys if prefix else (), dialect) for row in rows]
    budgets = [as_float(result.get(unit)) for result in results]
    for positions in _same_trial(_identities(rows, keys, budgets, dialect), budgets):
        row, status = rows[positions[-1]], statuses[positions[-1]]
        if unit == RESOURCES and budgets[positions[-1]] < max(budgets):
            status = "stopped"
        name = next((row[n] for n in dialects.IDS if n in row), positions[-1])
        config = {keys.get(n, n): row[n] for n in (*keys, *bare) if n in row}
        reports = curve(_without_gaps([results[i] for i in positions]), unit)
        trials.append(Trial(str(name), config, status, reports=reports))

    objectives = [n.removeprefix("value_") for n in names if n.partition("_")[0] == UNNAMED]
    objectives += [name for name in names if re.fullmatch(r"values_\d+", name)]
    times = [row.get(name) for name in filter(dialects.is_date_column, about) for row in rows]
    return Results(
        trials,
        dict.fromkeys(objectives) if dialect is OPTUNA else {},
        mixed=not prefix,
        optional=tuple(bare),
        knows_failures=dialect is SCIKIT_LEARN or bool(state_columns),
        budget_unit=unit,
        date=dates.latest(times),
    )


def _rows(frame: pd.DataFrame) -> list[Row]:
    """With a key for each entry of a dict in a cell."""
    if isinstance(frame.columns, pd.MultiIndex):  # Optuna's, with `multi_index=True`
        frame = frame.set_axis(["_".join(map(str, n)).rstrip("_") for n in frame.columns], axis=1)
    frame = frame.reset_index([n for n in frame.index.names if n is not None and n not in frame])
    frame = frame.dropna(how="all")
    names = [str(name).strip() for name in frame.columns]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(
            f"The DataFrame has more than one column named {repeated[0]!r}. Rename or drop one."
        )
    cells = frame.itertuples(index=False, name=None)
    return [flatten(dict(zip(names, map(_read, row), strict=True))) for row in cells]


def _read(cell: Any) -> Any:
    """Gaps become NaN, and a dict that a CSV file has turned into text becomes a dict again."""
    if cell is pd.NA or cell is pd.NaT or (isinstance(cell, str) and not cell.strip()):
        return math.nan
    return _literal(cell) if isinstance(cell, str) and cell.startswith("{") else cell


def _literal(text: str) -> Any:
    with suppress(ValueError, SyntaxError, TypeError, RecursionError):
        return ast.literal_eval(text)
    if text.startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            return json.loads(text)
    return text


def _mlflows_trials(rows: list[Row]) -> list[Row]:
    """Without the parent runs that sum up a search, and the child runs that are a trial's folds."""

    def read(name: str, cell: Any) -> Any:
        if name.startswith(MLFLOW.parameters) and isinstance(cell, str):  # as all of them are
            return _literal(cell)
        is_infinite = isinstance(cell, float) and abs(cell) > MLFLOWS_INFINITY
        return math.nan if cell is None or is_infinite else cell

    def is_fold(row: Row) -> bool:
        given = [n for n, c in row.items() if n.startswith(MLFLOW.parameters) and not is_absent(c)]
        return isinstance(row.get(PARENT), str) and all(map(REPEAT.fullmatch, given))

    rows = [flatten({name: read(name, cell) for name, cell in row.items()}) for row in rows]
    rows = [row for row in rows if not is_fold(row)]
    parents = {row[PARENT] for row in rows if isinstance(row.get(PARENT), str)}
    return [row for row in rows if row.get("run_id") not in parents]


def _statuses(rows: list[Row], columns: list[str], dialect: Dialect) -> list[Status]:
    said = [
        states.read_states(name, [row.get(name) for row in rows], is_optunas=dialect is OPTUNA)
        for name in columns
    ]
    statuses = [states.most_severe([column[i] for column in said]) for i in range(len(rows))]
    for i, row in enumerate(rows):
        attributes = {
            name.removeprefix(SYSTEM): _literal(cell) if isinstance(cell, str) else cell
            for name, cell in row.items()
            if name.startswith(SYSTEM) and not is_absent(cell)
        }
        if statuses[i] == "ended" and not optuna.is_feasible(attributes):
            statuses[i] = "infeasible"
    return statuses


def _result(row: Row, parameters: Collection[str], dialect: Dialect) -> Row:
    """The cells that may be metrics, under their short names too."""
    result = {name: cell for name, cell in row.items() if name not in parameters}
    for start in dialect.metrics:
        short = {n.removeprefix(start): cell for n, cell in row.items() if n.startswith(start)}
        result = short | result
    return result


def _without_gaps(results: list[Row]) -> list[Row]:
    """A gap is not a NaN if that metric has a value after one, since it is logged only at times."""
    sparse = {
        name
        for before, after in pairwise(results)
        for name, cell in before.items()
        if is_absent(cell) and not is_absent(after.get(name, cell))
    }
    return [{n: c for n, c in r.items() if not (n in sparse and is_absent(c))} for r in results]


def _identities(
    rows: list[Row], parameters: Collection[str], budgets: list[float], dialect: Dialect
) -> list[Hashable]:
    """Equal for the rows of one trial. A table may have one for each epoch or rung."""
    names: list[str] = []
    if not all(map(math.isfinite, budgets)):
        return [*range(len(rows))]
    if dialect is SCIKIT_LEARN:  # the resource may be one of the parameters
        names = [n for n in parameters if [as_float(row.get(n)) for row in rows] != budgets]
    elif all(not is_absent(row.get("trial_id", math.nan)) for row in rows):
        names = ["trial_id", *(parameters if dialect.parameters else ())]
    return [tuple(repr(row.get(n)) for n in names) or i for i, row in enumerate(rows)]


def _same_trial(identities: list[Hashable], budgets: list[float]) -> list[list[int]]:
    """The rows of each trial, by rising budget."""
    groups = defaultdict(list)
    for position, identity in enumerate(identities):
        groups[identity].append(position)
    return [sorted(group, key=budgets.__getitem__) for group in groups.values()]
