"""Figures of the results: progress, the Pareto front, learning curves and the workers' timeline."""

from __future__ import annotations

from itertools import combinations

import numpy as np

from ray_warmstart.records import Objective, sign
from ray_warmstart.report import style
from ray_warmstart.report.style import MARKERS, Figure, Scale, by_kind, time_unit
from ray_warmstart.report.trials import Trials, looks_logarithmic

MOST_CURVES = 200
STOP = {"color": style.RED, "symbol": "line-ns-open", "size": 13, "line": {"width": 2}}


def progress(trials: Trials, objective: Objective) -> list[Figure]:
    """The best so far by trials and, if they were timed, by their summed training time."""
    scale, direction = Scale.of(trials, objective), sign(objective.mode)
    means = trials.ranking.means[:, trials.goal.objectives.index(objective)]
    best = direction * np.fmin.accumulate(np.where(trials.kinds == "diverged", np.nan, means))
    best = best.clip(min(scale.best, scale.edge), max(scale.best, scale.edge))
    numbers = [int(name) for name in trials.names if name.isdecimal() and len(name) < 10]
    is_numbered = len(numbers) == len(trials) and numbers == sorted(numbers)
    axes = {"Trial": np.array(numbers if is_numbered else range(1, len(trials) + 1), dtype=float)}
    if (elapsed := np.nancumsum(trials.seconds))[-1] > 0:
        unit, seconds = time_unit(elapsed[-1])
        axes[f"Training time, summed over trials ({unit})"] = elapsed / seconds
    figures = [Figure(title, objective.metric) for title in axes]
    for figure, x in zip(figures, axes.values(), strict=True):
        figure.add_steps("best so far", x, best)
        figure.add_trials(trials, x, scale.shown, scale.is_beyond)
    figures[0].layout["xaxis"] = {"dtick": 1} if np.ptp(axes["Trial"]) < 10 else {}
    return figures


def pareto(trials: Trials) -> list[Figure]:
    """One for each pair of objectives. With one objective, time is the second."""
    front = trials.front
    axes = [(o.metric, o.mode, Scale.of(trials, o, front)) for o in trials.goal.objectives]
    if is_timed := len(axes) == 1:
        seconds = Scale(trials.seconds, np.zeros(len(trials), bool), 0, 0)
        axes.append(("Training time (seconds)", "min", seconds))
    figures = []
    for (y_name, _, y_scale), (x_name, x_mode, x_scale) in combinations(axes, 2):
        x, y = np.where(trials.statuses == "failed", np.nan, x_scale.shown), y_scale.shown
        figures.append(figure := Figure(x_name, y_name, 380))
        if is_timed and looks_logarithmic(x[np.isfinite(x)]):
            figure.layout["xaxis"] = style.LOG_AXIS
        at = np.flatnonzero(front)[np.argsort(sign(x_mode) * x[front], kind="stable")]
        if len(axes) == 2:  # in a projection of more objectives, the front is no line
            figure.add_steps("", x[at], y[at])
        figure.add_trials(trials, x, y, x_scale.is_beyond | y_scale.is_beyond)
        ring = {"color": style.ORANGE, "symbol": "circle-open", "size": 14}
        figure.add_points("Pareto front", at, x[at], y[at], ring)
    return figures


def learning_curves(trials: Trials, objective: Objective) -> list[Figure]:
    """Each trial's reports, with a marker where it ended."""
    scale, direction = Scale.of(trials, objective), sign(objective.mode)
    curves = [
        [
            (report.budget, loss)
            for report in trial.reports
            if report.level is not None and np.isfinite(loss := objective.loss_at(report))
        ]
        for trial in trials.log
    ]
    budgets = {budget for curve in curves for budget, _ in curve}
    if len(budgets) < 2:
        return []
    # Early reports can be far worse than any result, and would flatten the ends of the curves.
    edge, span = direction * scale.edge, abs(scale.edge - scale.best)
    worst = edge + 2 * span if span else np.inf
    worst = max([edge, *(loss for curve in curves for _, loss in curve if loss <= worst)])
    figure = Figure(trials.log.unit, objective.metric, 400)
    for kind, members in by_kind(trials, trials.sample(MOST_CURVES)):
        points: list[tuple[int, float, float, int]] = []
        for position in members.tolist():
            points += [(position, x, direction * min(y, worst), 0) for x, y in curves[position]]
            if curves[position]:  # NaN breaks the line between two trials
                points[-1] = (*points[-1][:3], MARKERS[kind]["size"])
                points.append((position, np.nan, np.nan, 0))
        if points:
            at, xs, ys, sizes = zip(*points, strict=True)
            marker = MARKERS[kind] | {"size": sizes, "opacity": 1, "line": {"width": 0}}
            line = {"color": marker["color"], "width": 2.5 if kind == "recommended" else 0.8}
            figure.add_points(kind, at, xs, ys, marker, mode="lines+markers", line=line)
    if max(budgets) > 20 * min(budgets):
        figure.layout["xaxis"] = style.LOG_AXIS
    return [figure]


def timeline(trials: Trials) -> list[Figure]:
    """A bar for each time that a trial held a worker, if the job had several.

    Trials do not say which worker they had, so each takes the row that was free first.
    """
    spans, ends, rows = trials.spans, list[float](), []
    if trials.workers < 2 or not spans:
        return []
    for start, end, _ in spans:
        if min(ends, default=np.inf) > start and len(ends) < trials.workers:
            ends.append(-np.inf)
        rows.append(row := int(np.argmin(ends)))
        ends[row] = end
    unit, length = time_unit(max(ends) - spans[0][0])
    (starts, stops), y = (np.array(spans)[:, :2].T - spans[0][0]) / length, np.array(rows) + 1
    owners = np.array([position for _, _, position in spans])
    is_last = np.isin(np.arange(len(spans)), [*{i: k for k, i in enumerate(owners)}.values()])
    axis = {"autorange": "reversed", "showgrid": False, "dtick": 1 + len(ends) // 24}
    layout = {"barmode": "overlay", "yaxis": axis}
    height = min(130 + 26 * len(ends), 700)
    figure = Figure(f"Time since the first trial began ({unit})", "Worker", height, layout=layout)
    for kind, members in by_kind(trials, np.isin(np.arange(len(trials)), owners)):
        at, marker = np.flatnonzero(np.isin(owners, members)), MARKERS[kind]
        bars = {"type": "bar", "orientation": "h", "base": starts[at], "width": 0.7}
        fill = {"color": marker["color"], "opacity": 0.75}
        figure.add_points(kind, owners[at], (stops - starts)[at], y[at], fill, **bars)
        if kind not in ("finished", "recommended"):
            at, marker = at[is_last[at]], STOP if kind == "stopped" else marker
            figure.add_points(kind, owners[at], stops[at], y[at], marker, showlegend=False)
    return [figure]
