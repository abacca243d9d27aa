"""The tables and plot of the replayed schedulers."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.stats import wilcoxon

from benchmarks.replay.problems import FIDELITIES, problem
from benchmarks.replay.searches import BUDGETS, LABELS, SEEDS, SHARES, path, share
from benchmarks.support.pages import finished, log_regret_axis, markdown, picture, replace_block

WORST = 3
"""The regret of a search with no result yet, and the most that any counts as."""
TARGETS = [("hyperucb", "asha", 1 / 2), ("hyperucb", "hyperband", 1 / 3), ("warm", "asha", 1 / 5)]
CASES = [(name, workers) for name in FIDELITIES for workers in BUDGETS]


def write(data: Path, work: Path, page: Path) -> None:
    curves = read(data, work)
    means = curves.groupby(["name", "workers", "method"]).mean()
    targets = [
        {"Scenario": name, "Workers": workers}
        | {
            f"{LABELS[ours]} to reach {LABELS[peer]} (target {goal:.2f})": _verdict(
                curves.loc[name, workers], ours, peer, goal
            )
            for ours, peer, goal in TARGETS
            if share(ours, name, workers)
        }
        for name, workers in CASES
    ]
    shown = [(method, 1) for method in ("asha", "hyperband")]
    shown += [(method, 1 / 3 if method == "warm" else 1 / 2) for method in LABELS]
    regrets = [
        {"Method": LABELS[method], "Time": f"{moment:.2f}"}
        | {
            name: " / ".join(
                f"{means.loc[(name, w, method), moment]:.3f}" if share(method, name, w) else "-"
                for w in BUDGETS
            )
            for name in FIDELITIES
        }
        for method, moment in shown
    ]
    plot = picture(_plot(means), page, "schedulers", "Mean regret against time")
    caption = "Mean regret at a share of the time, with 1 / 4 / 32 workers:"
    replace_block(
        page, "replay", "\n\n".join([markdown(targets), plot, caption, markdown(regrets)])
    )


def read(data: Path, work: Path) -> pd.DataFrame:
    """Regret by scenario, workers, method and seed (rows) and share of the time."""
    losses = {
        key: finished(path(work, *key))["best"]
        for key in ((*case, method, s) for case in CASES for method in LABELS for s in range(SEEDS))
        if share(key[2], key[0], key[1])
    }
    index = pd.MultiIndex.from_tuples(losses, names=["name", "workers", "method", "seed"])
    frame = pd.DataFrame([*losses.values()], index, SHARES)
    tasks = [problem(data, name, seed) for name, _, _, seed in index]
    guesses = pd.DataFrame([task.guesses[0] for task in tasks], index)
    lowest = np.minimum(frame.min(axis=1), guesses.min(axis=1))
    best = lowest.groupby(["name", np.array([task.instance for task in tasks])]).transform("min")
    regret = frame.sub(best, axis=0).div(guesses.median(axis=1) - best, axis=0)
    return regret.clip(upper=WORST).sort_index()


def _verdict(curves: pd.DataFrame, ours: str, peer: str, goal: float) -> str:
    """The share of the time needed, and Wilcoxon's p for our regret at `goal` and their last."""
    own, final = curves.loc[ours].dropna(axis=1), curves.loc[peer][1]
    reached = own.columns[own.mean() <= final.mean()]
    needed = f"{reached[0]:.2f}" if len(reached) else f"over {own.columns[-1]:.2f}"
    return f"{needed} ({wilcoxon(own[goal] - final, zero_method='pratt').pvalue:.1g})"


def _plot(means: pd.DataFrame) -> Figure:
    figure, lines = Figure(figsize=(11, 8.5), layout="constrained"), {}
    grid = figure.subplots(len(FIDELITIES), len(BUDGETS), sharex=True, sharey="row")
    for axes, (name, workers) in zip(grid.flat, CASES, strict=True):
        for color, (method, label) in enumerate(LABELS.items()):
            if share(method, name, workers):
                width = 2.5 if method in ("hyperucb", "warm") else 1.2
                curve = means.loc[name, workers, method]
                [lines[label]] = axes.plot(curve, color=f"C{color}", linewidth=width)
        title = f"{name}, {workers} worker{'s' * (workers > 1)}"
        axes.set(title=title, xscale="log", xlim=(0.02, 1))
        axes.set_xticks([0.02, 0.05, 0.1, 0.2, 0.5, 1], ["0.02", "0.05", "0.1", "0.2", "0.5", "1"])
        log_regret_axis(axes)
        axes.grid(alpha=0.3)
    for axes in grid[-1]:
        axes.set_xlabel("Share of the time")
    figure.supylabel("Mean regret")
    figure.legend(lines.values(), lines, loc="outside lower center", ncols=4)
    return figure
