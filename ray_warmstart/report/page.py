"""Putting the figures and tables on one page."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from plotly.io.json import to_json_plotly
from plotly.offline import get_plotlyjs
from pyarrow import fs
from threadpoolctl import threadpool_limits

from ray_warmstart.checks import is_number
from ray_warmstart.models.curves import planned_budgets
from ray_warmstart.records import SECONDS, STEPS, Objective, Run
from ray_warmstart.report import parameters, results, style
from ray_warmstart.report.stored import stored_trials
from ray_warmstart.report.trials import Trials, as_text
from ray_warmstart.space.columns import is_absent
from ray_warmstart.space.core import Mask
from ray_warmstart.space.parameters import Array
from ray_warmstart.store.files import replace_file
from ray_warmstart.study import Study

MOST_CELLS = 60_000
"""A browser takes seconds to lay out a larger table."""
CLEAR_AGREEMENT = 0.3
SOURCES = {
    "design": "initial design",
    "repeat": "repeat of a leader",
    "explore": "random",
    "model": "optimiser",
    "prior": "your prior",
    "restore": "an earlier job",
}


def write_search(
    path: str | os.PathLike[str],
    study: Study,
    *,
    title: str,
    account: Mapping[str, Any] | None = None,
) -> Path:
    """Write the report of a running or finished search. `account` is that of its experience."""
    positions = {trial.id: position for position, trial in enumerate(study.log)}
    spans = [(*span, positions[t.group or t.id]) for t in study.trainings for span in t.spans]
    trials = Trials(study.space, study.log, study.config_of, (), spans, study.clock.workers)
    return _write_page(path, title, {}, trials, account)


def write_run(path: str | os.PathLike[str], run: Run) -> Path:
    """Write the report of one of `Experience.runs()` to a local file, and return its path."""
    facts = {
        "Model": run.model,
        "Run": run.id,
        "Date": run.created and run.created[:10],
        "Author": run.author,
    }
    return _write_page(path, run.name or run.model, facts, stored_trials(run), run.account)


def _write_page(
    path: str | os.PathLike[str],
    title: str,
    facts: Mapping[str, Any],
    trials: Trials,
    account: Mapping[str, Any] | None,
) -> Path:
    """Replace the file in one step, so that a browser never loads half of a live report."""
    if "://" in os.fspath(path):
        raise ValueError("A report is written to a local file. Give a path, and copy the file.")
    target = Path(path).expanduser()
    if target.is_dir():
        raise IsADirectoryError(f"{target} is a folder. Give a file, such as 'report.html'.")
    with threadpool_limits(1):
        sections = _sections(trials, account) if len(trials) else {}
    template = _environment().get_template("page.html")
    page = template.render(
        title=title, facts=facts, trials=trials, plotly=get_plotlyjs(), **sections
    )
    target.parent.mkdir(parents=True, exist_ok=True)
    replace_file(fs.LocalFileSystem(), str(target.resolve()), page.encode())
    return target


def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"text": as_text, "duration": _duration, "shortened": style.shortened}
    # Plotly's encoder knows what to do with arrays and NaN.
    environment.policies["json.dumps_function"] = lambda data, **_: to_json_plotly(data)
    return environment


def _sections(trials: Trials, account: Mapping[str, Any] | None) -> dict[str, Any]:
    columns = _columns(trials)
    listed = trials.sample(max(MOST_CELLS // len(columns), 30))
    reported = [o for o in trials.goal.objectives if np.isfinite(trials.losses(o)).any()]
    planned = planned_budgets(trials.log)
    trained = np.array([trial.budget for trial in trials.log]).clip(1e-9) / planned
    is_cut = (trials.statuses == "stopped") & (trained < 1)
    saved = np.where(is_cut, trials.seconds * (1 / trained - 1), np.nan)
    losses = np.nan_to_num(trials.losses(trials.log.objective), nan=np.inf)
    is_luckier = trials.winner is not None and losses.min() < losses[trials.winner]
    cells = zip(*([_cell(x, digits) for x in values] for _, values, digits in columns), strict=True)
    return {
        "counts": Counter(trials.kinds).most_common(),
        "seconds": np.nansum(trials.seconds),
        "saved": np.nansum(saved),
        "best_observed": int(losses.argmin()) if is_luckier else None,
        "objectives": [_figures(trials, objective) for objective in reported],
        "pareto": results.pareto(trials) if trials.front.any() else [],
        "timeline": results.timeline(trials),
        "account": account,
        "verdict": account and _verdict(trials, account),
        "positions": {trial.id: position for position, trial in enumerate(trials.log)},
        "headings": [name for name, _, _ in columns],
        "rows": {position: row for position, row in enumerate(cells) if listed[position]},
        "details": _details(trials, listed, planned, saved),
        "is_sampled": len(trials) > style.MOST_POINTS,
    }


def _figures(trials: Trials, objective: Objective) -> dict[str, Any]:
    shares = parameters.importance(trials, objective)
    drawn = parameters.most_important(trials, shares)
    is_first = objective is trials.goal.objectives[0]
    return {
        "metric": objective.metric,
        "has_outliers": style.Scale.of(trials, objective).is_beyond.any(),
        "progress": results.progress(trials, objective),
        "curves": results.learning_curves(trials, objective),
        "importance": shares.head(2 * parameters.MOST_DRAWN).to_dict(),
        "slices": parameters.slices(trials, objective, drawn),
        "parallel": [parameters.parallel_coordinates(trials, drawn)] if drawn and is_first else [],
    }


def _verdict(trials: Trials, account: Mapping[str, Any]) -> str:
    """Whether experience "helped" or "misled", or if that is "unclear" or "unknown".

    Experience that is very good may show little agreement, since it tries nothing poor. Its trials
    then beat the one that ignored it.
    """
    if (agreement := account["agreement"]) is None:
        return "unknown"
    if abs(agreement) >= CLEAR_AGREEMENT:
        return "helped" if agreement > 0 else "misled"
    losses = np.nan_to_num(trials.ranking.means[:, 0], nan=np.inf)
    sources = np.array([trial.source for trial in trials.log])
    chosen = losses[sources == "experience"]
    blind = np.isin(sources, ("design", "explore", "random"))
    blind &= np.isin(trials.statuses, ("finished", "stopped", "failed"))
    is_ahead = blind.any() and len(chosen) and np.median(chosen) < losses[blind].min()
    return "helped" if is_ahead and not account["dropped_after"] else "unclear"


def _details(trials: Trials, listed: Mask, planned: Array, saved: Array) -> dict[str, Any]:
    """What a click on a trial shows. Configurations share most lines, which are sent once."""
    drawn = trials.sample(style.MOST_POINTS) | trials.sample(results.MOST_CURVES) | trials.front
    drawn[[position for _, _, position in trials.spans if trials.workers > 1]] = True
    lines: dict[str, int] = {}
    found = {}
    for i in np.flatnonzero(listed | drawn).tolist():
        trial, source = trials.records[i], trials.source(i)
        facts = [f"{k}: {as_text(v[i], 6)}" for k, v in trials.metrics.items() if np.isfinite(v[i])]
        if trials.statuses[i] == "stopped" and np.isfinite(trial.budget):
            whole = f" of {planned[i]:g}" if planned[i] > trial.budget else ""
            facts.append(f"Stopped at {trials.log.unit} {trial.budget:g}{whole}")
        if np.isfinite(saved[i]):
            facts.append(f"That saved about {_duration(saved[i])}")
        found[str(i)] = {
            "title": as_text(f"{trials.title(i)} ({trials.kinds[i]})"),
            "facts": [*map(as_text, facts)],
            "lines": [lines.setdefault(line, len(lines)) for line in source.text.split("\n")],
            "note": lines.setdefault(as_text(source.note), len(lines)),
        }
    return {"lines": [*lines], "trials": found}


def _columns(trials: Trials) -> list[tuple[str, Iterable[Any], int]]:
    """Of the table of trials: each heading, its values, and the digits to round them to."""
    log, metrics = trials.log, trials.metrics
    columns: list[tuple[str, Iterable[Any], int]] = [("Trial", trials.names, 0)]
    columns.append(("Status", trials.kinds, 0))
    columns += [(name, values.tolist(), 6) for name, values in metrics.items()]
    if len(trials.goal.objectives) > 1:
        columns.append(("Pareto front", np.where(trials.front, "yes", ""), 0))
    if np.isfinite(trials.seconds).any() and SECONDS not in metrics:
        columns.append(("Seconds", trials.seconds.tolist(), 3))
    if any(t.budget >= 0 and (t.budget, log.unit) != (1, STEPS) for t in log):
        columns.append((log.unit, [trial.budget for trial in log], 6))
    columns += [(d.name, d.values, 4) for d in trials.dimensions.values() if d.varies]
    if (ids := [trial.id for trial in log]) != trials.names:
        columns.append(("Chosen by", [SOURCES.get(t.source, t.source) for t in log], 0))
        columns.append(("Id", ids, 0))
    return columns


def _cell(value: Any, digits: int) -> tuple[str, float | None]:
    """Its rounded text, and the number that it sorts by, if it has one."""
    return as_text(value, digits), value if is_number(value) and not is_absent(value) else None


def _duration(seconds: float) -> str:
    unit, length = style.time_unit(seconds)
    return f"{as_text(seconds / length, 3)} {unit}"
