"""Tables of trials: those of Tune, Optuna, scikit-learn, MLflow and W&B, or the user's own.

A table is kept as columns, and a trial refers to its row, so a large one takes little memory.
"""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from ray_warmstart.importers import dates, headings, mlflow_runs, optuna
from ray_warmstart.importers.csv_files import CsvFormat, exact_column, literal, read_trials
from ray_warmstart.importers.curves import curve, unwrapped
from ray_warmstart.importers.headings import MLFLOW, OPTUNA, PLAIN, Dialect, role
from ray_warmstart.importers.rows import RESOURCES, by_trial, is_fixed, without_remarks
from ray_warmstart.records import STEPS, Report, Status, Trial, as_float
from ray_warmstart.records.early_stops import mark_dropped
from ray_warmstart.space.columns import (
    Column,
    Columns,
    cells_by_key,
    flatten,
    is_absent,
    objects,
    present,
)
from ray_warmstart.store.privacy import is_private
from ray_warmstart.store.progress import tracked
from ray_warmstart.store.results import UNNAMED, Results

MOST_LINES = 1_000_000
SYSTEM = "system_attrs_"
NAMES = ("trial_id", "number", "tags.number", "tags.numbers", "tags.mlflow.runName", "Name", "name")
"""The columns that best name a trial for a reader, before any other ids."""
ID = re.compile(r"(?i)(id|name|index|number|trial|run)$")


class TableRow(Mapping[str, Any]):
    """One row of some columns."""

    __slots__ = ("_columns", "_position")

    def __init__(self, columns: Columns, position: int) -> None:
        self._columns, self._position = columns, position

    def __getitem__(self, name: str) -> Any:
        return self._columns[name].item(self._position)

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)


def from_csv(data: bytes, given: CsvFormat, searched: Collection[str] = ()) -> Results:
    if data.count(b"\n") > MOST_LINES:
        raise ValueError(f"The file has over {MOST_LINES:,} lines. Export fewer rows.")
    cells, found = read_trials(data, given)
    typed = {}
    for name in tracked(_names(cells), "Reading columns"):
        texts = cells.pop(name)
        is_code = role(name) == "identifier" and texts.str.fullmatch(r"0\d+|\d+e\d+").any()
        typed[name] = _column(texts) if is_code else found.column(texts)
    columns = {n: _as_integers(c) for n, c in without_remarks(typed, is_typed=True).items()}
    about = headings.bookkeeping(columns) - {*searched}
    for name, values in columns.items():
        if name not in about and values.dtype == object:
            found.check_numbers(name, filter(np.isscalar, values))
    return _from_columns(columns, searched)


def from_frame(frame: pd.DataFrame, searched: Collection[str] = ()) -> Results:
    if isinstance(frame.columns, pd.MultiIndex):  # Optuna's, with `multi_index=True`
        frame = frame.set_axis(["_".join(map(str, n)).rstrip("_") for n in frame.columns], axis=1)
    frame = frame.reset_index([n for n in frame.index.names if n is not None and n not in frame])
    columns = {
        name: _as_integers(_column(frame.iloc[:, i])) for i, name in enumerate(_names(frame))
    }
    return _from_columns(without_remarks(columns, is_typed=False), searched)


def from_rows(rows: list[dict[str, Any]], searched: Collection[str] = ()) -> Results:
    return _from_columns(_as_columns(rows), searched)


def _from_columns(columns: Columns, searched: Collection[str]) -> Results:
    """A column that is named in `searched` is a parameter, even if it is called "state"."""
    columns = _expanded(columns)
    if (dialect := headings.dialect_of(columns)) is MLFLOW:
        runs = [dict(TableRow(columns, i)) for i in range(_height(columns))]
        columns = _as_columns(mlflow_runs.trials_among(runs))
    prefix, usual = dialect.parameters, headings.bookkeeping(columns)
    marked = [name for name in columns if name.startswith(prefix) and name not in usual]
    results = _results({n: c for n, c in columns.items() if not (prefix and n in marked)}, dialect)
    about = {name: columns[name] for name in results if name in columns and name not in searched}

    unit, groups = _grouped(columns, about, marked, dialect)
    last = np.array([group[-1] for group in groups], dtype=np.intp)
    if dialect is PLAIN:
        fixed = [name for name in marked if is_fixed(columns[name], groups)]
        marked = headings.settings({name: columns[name][last] for name in fixed})
    configs = {name.removeprefix(prefix): columns[name] for name in marked}
    # The other columns become parameters only if the space names them.
    marks = ("tags.", SYSTEM, *dialect.metrics)
    bare = [n for n in results if n in columns and n not in configs and not n.startswith(marks)]
    configs |= {name: columns[name] for name in bare}
    if unit in results and 0 in results[unit]:  # a count that begins at 0
        results[unit] = exact_column([as_float(cell) + 1 for cell in results[unit]])

    states = {name: cells for name, cells in about.items() if headings.is_state_column(name)}
    statuses = _statuses(columns, states, unit, is_optunas=dialect is OPTUNA)
    ids = _ids({n: c[last] for n, c in about.items() if n in NAMES or role(n) == "identifier"})
    times = [dates.unix_times(about[name][last]) for name in filter(headings.is_date_column, about)]
    is_in_order = STEPS in columns or dialect is OPTUNA  # as Tune and Optuna list them
    trials = []
    for position, i in enumerate(_by_time([] if is_in_order else times, len(groups))):
        rows, row = [TableRow(results, row) for row in groups[i]], groups[i][-1]
        reports = curve(_without_gaps(rows), unit) if rows[1:] else [Report.of(rows[0], unit)]
        name = ids[i] if ids else str(position)
        trials.append(Trial(name, TableRow(configs, row), statuses[row], reports=reports))
    mark_dropped(trials, ignored=bare)

    objectives = [n.removeprefix("value_") for n in columns if n.partition("_")[0] == UNNAMED]
    objectives += [name for name in columns if re.fullmatch(r"values_\d+", name)]
    return Results(
        trials,
        dict.fromkeys(objectives) if dialect is OPTUNA else {},
        mixed=not prefix,
        optional=tuple(bare),
        knows_failures=bool(states) or any(name.startswith("mean_test_") for name in columns),
        searched=prefix in ("params_", "param_", "params/"),  # of tuners, which list no constants
        budget_unit=unit,
        date=dates.latest(time for column in times for time in column),
    )


def _results(columns: Columns, dialect: Dialect) -> dict[str, Column]:
    """The columns that may be metrics, under their short names too."""
    results = {**columns}
    for name, cells in columns.items():
        if cells.dtype == object and str in map(type, cells):
            results[name] = exact_column([*map(unwrapped, cells)])
    for start in dialect.metrics:
        short = {n.removeprefix(start): c for n, c in results.items() if n.startswith(start)}
        results = short | results
    return results


def _grouped(
    columns: Columns, about: Columns, parameters: list[str], dialect: Dialect
) -> tuple[str, Sequence[Sequence[int]]]:
    """The column that counts a trial's training, and the rows of each trial."""
    units = [name for name in (RESOURCES, STEPS) if name in about]
    units = units or [name for name in about if role(name) == "counter"]
    ids = [name for name in about if role(name) == "identifier" and present(about[name]).all()]
    for unit in units:
        if groups := by_trial(columns, unit, ids, parameters, is_marked=dialect is not PLAIN):
            return unit, groups
    logged = (n for n in units if n not in parameters and not headings.counts_rows(about[n]))
    return next(logged, STEPS), [(row,) for row in range(_height(columns))]


def _names(frame: pd.DataFrame) -> list[str]:
    names = [str(name).strip() for name in frame.columns]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(
            f"The table has more than one column named {repeated[0]!r}. Rename or drop one."
        )
    return names


def _column(cells: pd.Series) -> Column:
    """With NaN for gaps."""
    values = [x.tolist() if isinstance(x, np.ndarray) else x for x in cells.tolist()]
    is_gap = (x is pd.NA or x is pd.NaT or (isinstance(x, str) and not x.strip()) for x in values)
    return exact_column([math.nan if gap else x for gap, x in zip(is_gap, values, strict=True)])


def _as_integers(cells: Column) -> Column:
    """pandas turns integers into floats where a column has gaps. A lone 1.0 may be a share."""
    finite = cells[np.isfinite(cells)] if cells.dtype != object else np.empty(0)
    if present(cells).all() or not (finite > 1).any() or (finite % 1).any():
        return cells
    return objects([int(x) if math.isfinite(x) else x for x in cells.tolist()])


def _as_columns(rows: list[dict[str, Any]]) -> Columns:
    return {name: exact_column(cells) for name, cells in cells_by_key(rows).items()}


def _height(columns: Columns) -> int:
    return max(map(len, columns.values()), default=0)


def _expanded(columns: Columns) -> Columns:
    """With a column for each key of the dicts in a column, also if a file has made text of them."""
    expanded: dict[str, Column] = {}
    for name, cells in columns.items():
        values = cells.tolist() if cells.dtype == object else []
        values = [literal(v) if isinstance(v, str) and v.startswith("{") else v for v in values]
        is_unread = any(isinstance(value, str) and value.startswith("{") for value in values)
        if is_unread or not any(isinstance(value, Mapping | list | tuple) for value in values):
            expanded[name] = cells
        else:
            expanded |= _as_columns([flatten({name: value}) for value in values])
    return expanded


def _statuses(columns: Columns, states: Columns, unit: str, *, is_optunas: bool) -> list[Status]:
    statuses = headings.read_states(states, _height(columns), is_optunas=is_optunas)
    system = {n.removeprefix(SYSTEM): cells for n, cells in columns.items() if n.startswith(SYSTEM)}
    for i in range(len(statuses) if system else 0):
        cells = TableRow(system, i).items()
        given = {n: literal(c) if isinstance(c, str) else c for n, c in cells if not is_absent(c)}
        if statuses[i] == "ended" and not optuna.is_feasible(given):
            statuses[i] = "infeasible"
    if unit == RESOURCES:
        for i in np.flatnonzero(columns[unit] < columns[unit].max()).tolist():
            statuses[i] = "stopped"
    return statuses


def _ids(columns: Columns) -> list[str] | None:
    """From the best column that names every trial differently."""
    for name in [*filter(columns.__contains__, NAMES), *filter(ID.search, columns)]:
        ids = [str(cell) for cell in columns[name].tolist() if not is_absent(cell)]
        if len({*ids}) == len(columns[name]) and all(map(_is_plain_id, ids)):
            return ids
    return None


def _is_plain_id(text: str) -> bool:
    """It is no path, note or credential. A tracker's hexadecimal id only looks like one."""
    is_name = re.fullmatch(r"[\w .=+-]{1,64}", text) and not is_private("", text)
    return bool(is_name or re.fullmatch(r"[-0-9a-f]{1,36}", text))


def _by_time(times: list[Column], count: int) -> Sequence[int]:
    """The trials in the order they ran. Trackers list the newest first."""
    for column in times:
        if count and np.isfinite(column).all():
            return sorted(range(count)[:: -1 if column[0] > column[-1] else 1], key=column.item)
    return range(count)


def _without_gaps(rows: list[TableRow]) -> list[dict[str, Any]]:
    """A gap is not a NaN if that metric has a value after one, since it is logged only at times."""
    sparse = {
        name
        for before, after in pairwise(rows)
        for name, cell in before.items()
        if is_absent(cell) and not is_absent(after[name])
    }
    return [{n: c for n, c in row.items() if not (n in sparse and is_absent(c))} for row in rows]
