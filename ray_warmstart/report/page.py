"""Putting the figures and tables on one page."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from plotly.offline import get_plotlyjs
from pyarrow import fs
from threadpoolctl import threadpool_limits

from ray_warmstart.records import Objective
from ray_warmstart.report import parameters, results, style
from ray_warmstart.report.experience import Help
from ray_warmstart.report.table import trial_table
from ray_warmstart.report.trials import Trials, as_text
from ray_warmstart.store.files import replace_file
from ray_warmstart.transfer.prior import TransferPrior


def write_page(
    path: str | os.PathLike[str],
    title: str,
    facts: Mapping[str, Any],
    trials: Trials,
    prior: TransferPrior | None,
) -> Path:
    """Replace the file in one step, so that a browser never loads half of a live report."""
    if "://" in os.fspath(path):
        raise ValueError("A report is written to a local file. Give a path, and copy the file.")
    target = Path(path).expanduser()
    if target.is_dir():
        raise IsADirectoryError(f"{target} is a folder. Give a file, such as 'report.html'.")
    with threadpool_limits(1):
        sections = _sections(trials, prior) if len(trials) else {}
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
    environment.filters |= {"text": as_text, "duration": _duration}
    # Only figures become JSON, and Plotly's encoder knows what to do with NaN.
    environment.policies["json.dumps_function"] = lambda figure, **_: figure.to_json()
    return environment


def _sections(trials: Trials, prior: TransferPrior | None) -> dict[str, Any]:
    front = results.pareto_front(trials)
    headings, rows = trial_table(trials, front)
    reported = [o for o in trials.goal.objectives if np.isfinite(trials.losses(o)).any()]
    return {
        "counts": Counter(trials.statuses).most_common(),
        "seconds": np.nansum(trials.seconds),
        "chosen": next(iter(np.flatnonzero(trials.recommended).tolist()), None),
        "objectives": [_figures(trials, objective) for objective in reported],
        "pareto": results.pareto_figures(trials, front) if front.any() else [],
        "help": Help.of(trials, prior) if prior and prior.mixture.runs else None,
        "headings": headings,
        "rows": rows,
        "is_sampled": len(trials) > style.MOST_POINTS,
    }


def _figures(trials: Trials, objective: Objective) -> dict[str, Any]:
    shares = parameters.importance(trials, objective)
    drawn = parameters.most_important(trials, shares)
    is_first = objective is trials.goal.objectives[0]
    return {
        "metric": objective.metric,
        "has_outliers": style.Scale.of(trials, objective).is_outlier.any(),
        "progress": results.progress(trials, objective),
        "curves": results.learning_curves(trials, objective),
        "importance": [parameters.importance_figure(shares, objective)] if len(shares) else [],
        "slices": parameters.slices(trials, objective, drawn),
        "parallel": [parameters.parallel_coordinates(trials, drawn)] if drawn and is_first else [],
    }


def _duration(seconds: float) -> str:
    unit, length = results.time_unit(seconds)
    return f"{as_text(seconds / length, 3)} {unit}"
