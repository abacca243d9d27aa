"""Pictures of a finished or running search. They need the `plots` extra.

Each function draws on `axes`, or else on a new pyplot figure, and returns the axes.
"""

from __future__ import annotations

import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from ray.tune import ResultGrid
from ray.tune.schedulers import TrialScheduler

from ray_warmstart.analysis.scale import shown_range
from ray_warmstart.checks import listed
from ray_warmstart.importers import read_results
from ray_warmstart.records import STEPS, Objective, TrialLog, sign
from ray_warmstart.search.adapter import OptimizerSearch
from ray_warmstart.search.lamcts import LAMCTSSearch
from ray_warmstart.search.warm_start import WarmStartSearch
from ray_warmstart.tune_internals import analysis_of, scheduler_options

try:
    from matplotlib import pyplot
    from matplotlib.axes import Axes
    from matplotlib.ticker import LogLocator, MaxNLocator, PercentFormatter
except ImportError as error:
    raise ImportError("Plots need Matplotlib: pip install 'ray-warmstart[plots]'.") from error

NOTHING_TO_DRAW = "There is nothing to draw: no trial has a result yet. Run the search first."
SELECTED, OTHER = "#cfe3f5", "#f2f2f2"
FATES: dict[str, dict[str, Any]] = {
    "Best": {"color": "C1", "marker": "o", "linewidth": 2, "zorder": 4},
    "Finished": {"color": "C0", "marker": "o", "linewidth": 1, "markersize": 4, "zorder": 3},
    "Stopped": {"color": "0.55", "marker": "x", "linewidth": 0.7, "markersize": 5},
    "Failed": {"color": "C3", "marker": "v", "linewidth": 0.7, "markersize": 5},
}


def best_so_far(
    searchers: OptimizerSearch | Mapping[str, OptimizerSearch], axes: Axes | None = None
) -> Axes:
    """The best result against the number of trials, for a searcher or for several by name."""
    named = searchers if isinstance(searchers, Mapping) else {type(searchers).__name__: searchers}
    tables = [searcher.progress() for searcher in named.values()]
    if not any(table.iloc[:, 0].count() for table in tables):
        raise ValueError(NOTHING_TO_DRAW)
    axes = axes or _new_axes(6, 4)
    lines = [axes.step(t.index, t.iloc[:, 1], where="post")[0] for t in tables]
    for table, line in zip(tables, lines, strict=True):
        axes.plot(table.iloc[:, 0], ".", color=line.get_color(), alpha=0.35)
    axes.set(xlabel="Trials", ylabel=_plain(f"Best {tables[0].columns[0]} so far"))
    direction = sign(next(iter(named.values())).study.log.objective.mode)
    low, high = shown_range(direction * np.concatenate([table.iloc[:, 0] for table in tables]))
    margin = (high - low) / 10 or max(abs(low), 1) / 10
    axes.set_ylim(*sorted([direction * (low - margin), direction * (high + margin)]))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend(lines, [_plain(str(name)) for name in named])
    return axes


def pareto_front(
    searcher: OptimizerSearch, axes: Axes | None = None, *, metrics: Sequence[str] | None = None
) -> Axes:
    """The trials and their Pareto front, by two `metrics`: objectives or constrained ones.

    By default they are the first two. With more objectives, the front's colour shows the next one.
    """
    goal, table, front = searcher.study.log.goal, searcher.progress(), searcher.pareto_front()
    shown = [*(goal.metrics[:2] if metrics is None else metrics)]
    if len({*shown}) != 2 or len(shown) != 2 or not {*shown} <= {*goal.metrics}:
        raise ValueError(
            f"A front is drawn by two metrics of the search, which has {listed(goal.metrics)}."
        )
    if table[shown].dropna().empty:
        raise ValueError(NOTHING_TO_DRAW)
    axes, (y, x) = axes or _new_axes(6, 4), shown
    feasible = table["feasible"] if goal.constraints else pd.Series(True, table.index)
    axes.plot(table[x][feasible], table[y][feasible], ".", color="0.6", label="Trials")
    if not feasible.all():
        axes.plot(table[x][~feasible], table[y][~feasible], "x", color="C3", label="Infeasible")
    third = next((o.metric for o in goal.objectives if o.metric not in shown), None)
    colors = front[third] if third else "C0"
    points = axes.scatter(front[x], front[y], c=colors, zorder=3, label="Pareto front")
    if third:
        axes.figure.colorbar(points, ax=axes, label=_plain(third))
    for constraint in goal.constraints:
        if line := {x: axes.axvline, y: axes.axhline}.get(constraint.metric):
            line(constraint.bound, color="C3", linestyle="--", linewidth=1)
    axes.set(xlabel=_plain(x), ylabel=_plain(y))
    axes.legend()
    return axes


def importance(searcher: OptimizerSearch, axes: Axes | None = None, *, top: int = 15) -> Axes:
    """A bar for each of the `top` parameters of `searcher.importance()`."""
    shares = searcher.importance().dropna().head(top)[::-1]
    axes = axes or _new_axes(6, 1 + 0.3 * len(shares))
    bars = axes.barh(range(len(shares)), shares, tick_label=[*map(_plain, shares.index)])
    axes.bar_label(bars, fmt="{:.0%}", padding=3)
    axes.set_xlabel("Share of the effect on the metric")
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def tree(
    searcher: LAMCTSSearch | WarmStartSearch, axes: Axes | None = None, *, depth: int = 4
) -> Axes:
    """`searcher.regions()` down to `depth`, with the way to the next trial in blue."""
    if not isinstance(searcher, LAMCTSSearch | WarmStartSearch):
        raise TypeError(f"{type(searcher).__name__} has no tree. LAMCTSSearch has one.")
    table = searcher.regions()
    table = table[[name.count(".") <= depth for name in table.index]]
    tips = [name for name in table.index if f"{name}.1" not in table.index]
    heights = {name: float(-place) for place, name in enumerate(tips)}
    for name in table.index.difference(tips)[::-1]:
        heights[name] = (heights[f"{name}.1"] + heights[f"{name}.2"]) / 2
    levels = 1 + max(name.count(".") for name in tips)
    axes = axes or _new_axes(2.3 * levels, 0.4 + 0.85 * len(tips))
    for name, region in table.iterrows():
        x, y, parent = name.count("."), heights[name], name.rpartition(".")[0]
        if parent:
            color = "C0" if region["selected"] else "0.7"
            axes.plot([x - 1, x - 1, x], [heights[parent], y, y], color=color)
        box = {"boxstyle": "round", "fc": SELECTED if region["selected"] else OTHER, "ec": "0.6"}
        text = _caption(region, is_root=not parent)
        axes.text(x, y, _plain(text), ha="center", va="center", fontsize=8, bbox=box)
    axes.set(xlim=(-0.5, levels - 0.5), ylim=(0.5 - len(tips), 0.5))
    axes.set_axis_off()
    return axes


def learning_curves(
    results: ResultGrid, scheduler: TrialScheduler, axes: Axes | None = None
) -> Axes:
    """Each trial's curve and how it ended. `scheduler` has the settings that ran them."""
    analysis, (unit, metric, mode) = analysis_of(results), scheduler_options(scheduler)
    unit, metric = unit or STEPS, str(metric or analysis.default_metric)
    log = TrialLog(Objective(metric, mode or analysis.default_mode or "min"))
    for trial in read_results(results).trials:
        log.add(replace(trial, source="tune"))
    log.set_schedule(unit, pauses=False)
    frames, statuses = analysis.trial_dataframes, dict(zip(log, log.statuses(), strict=True))
    drawn = [trial for trial in log if {unit, metric} <= {*frames.get(trial.id, ())}]
    if not drawn:
        raise ValueError(
            f"There is nothing to draw: no trial reported {unit!r} and {metric!r}. "
            "Give the scheduler that ran these results."
        )
    best = None if (winner := log.ranking().winner()) is None else [*log][winner]
    axes, legend = axes or _new_axes(7, 4.5), {}
    for trial in drawn:
        fate = {"finished": "Finished", "failed": "Failed"}.get(statuses[trial], "Stopped")
        fate, curve = "Best" if trial is best else fate, frames[trial.id][[unit, metric]].dropna()
        [legend[fate]] = axes.plot(curve[unit], curve[metric], markevery=[-1], **FATES[fate])
    axes.set(xlabel=_plain(unit), ylabel=_plain(metric), xscale="log")
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter("")
    axes.grid(axis="x", alpha=0.4)
    fates = [fate for fate in FATES if fate in legend]
    axes.legend([legend[fate] for fate in fates], fates)
    return axes


def _caption(region: pd.Series, is_root: bool) -> str:
    rule = region["rule"] if is_root else f"{region['rule']} ({region['fidelity']:.0%})"
    return f"{textwrap.fill(rule, 30)}\n{region['trials']} trials, best {region['best']:.4g}"


def _new_axes(width: float, height: float) -> Axes:
    return pyplot.figure(figsize=(width, height), layout="constrained").add_subplot()


def _plain(text: str) -> str:
    """Matplotlib would read what lies between dollar signs as a formula."""
    return text.replace("$", r"\$")
