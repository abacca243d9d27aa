"""The tables and plot of a suite of cold searches."""

from __future__ import annotations

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.stats import wilcoxon

from benchmarks.cold.methods import METHODS
from benchmarks.cold.problems import problem
from benchmarks.cold.searches import SUITES
from benchmarks.support.pages import finished, log_regret_axis, markdown, picture, replace_block
from benchmarks.support.yahpo import RANDOM_CONFIGS
from ray_warmstart.space.user import read_space

ALL = "Mean"
COMPARED = [
    *(("smac", peer) for peer in ("stock", "tpe", "gp")),
    *(("lamcts", peer) for peer in ("stock", "tpe", "smac")),
    ("confined", "smac"),
    ("forest-tree", "forest"),
]


def write(data: Path, work: Path, suite: str, page: Path) -> None:
    curves, seconds = read(data, work, suite)
    final = curves.iloc[:, -1].unstack("method")
    groups = {name: final.loc[name] for name in SUITES[suite].problems}
    groups[ALL] = final
    means = [
        {"Method": METHODS[method][0]}
        | {name: f"{group[method].mean():.3f}" for name, group in groups.items()}
        | {"ms per trial": f"{1000 * seconds[method]:.0f}"}
        for method in SUITES[suite].methods
    ]
    changes = [
        {"Change in regret (p)": f"{METHODS[ours][0]} against {METHODS[peer][0]}"}
        | {name: change(group[ours], group[peer]) for name, group in groups.items()}
        for ours, peer in COMPARED
        if ours in final and peer in final
    ]
    parts = [markdown(means), markdown(changes)]
    if SUITES[suite].pending == 1:
        parts.insert(0, picture(_plot(curves, suite), page, suite, "Mean regret against trials"))
    replace_block(page, suite, "\n\n".join(parts))


def change(ours: pd.Series, peer: pd.Series) -> str:
    """In the mean, with the two-sided p of Wilcoxon's test on the pairs."""
    ours = ours[(peer := peer.dropna()).index]
    p = 1 if ours.equals(peer) else wilcoxon(ours - peer, zero_method="pratt").pvalue
    return f"{ours.mean() / peer.mean() - 1:+.0%} ({p:.1g})"


def read(data: Path, work: Path, suite: str) -> tuple[pd.DataFrame, pd.Series]:
    """Regret by problem, seed and method (rows) and trial, and each method's seconds per trial."""
    plan, curves, seconds = SUITES[suite], {}, {}
    for name in plan.problems:
        for seed in range(plan.seeds):
            best, ordinary = _scale(data, work, name, seed)
            for method in (m for m in plan.methods if seed in plan.seeds_of(m)):
                search = finished(work / suite / name / method / f"{seed}.json")
                leaders = np.minimum.accumulate(search["losses"])
                curves[name, seed, method] = (leaders - best) / (ordinary - best)
                seconds[name, seed, method] = search["seconds"]
    index = pd.MultiIndex.from_tuples(curves, names=["problem", "seed", "method"])
    frame = pd.DataFrame([*curves.values()], index, range(1, plan.trials + 1))
    return frame, pd.Series([*seconds.values()], index).groupby("method").mean()


@cache
def _scale(data: Path, work: Path, name: str, seed: int) -> tuple[float, float]:
    """The best loss known from any suite, method or seed on the problem, and an ordinary one."""
    task = problem(data, name, seed)
    alike = [other for other in range(seed) if problem(data, name, other).name == task.name]
    if alike:
        return _scale(data, work, name, alike[0])
    space = read_space(task.space)
    rows = space.sample(RANDOM_CONFIGS, np.random.default_rng(0))
    guesses = [task.loss(space.config(row)) for row in rows]
    found = [
        min(finished(path)["losses"])
        for suite, plan in SUITES.items()
        for other in range(plan.seeds if name in plan.problems else 0)
        if problem(data, name, other).name == task.name
        for path in (work / suite / name).glob(f"*/{other}.json")
    ]
    return min(task.lowest, *guesses, *found), float(np.median(guesses))


def _plot(curves: pd.DataFrame, suite: str) -> Figure:
    plan, means = SUITES[suite], curves.groupby(["problem", "method"]).mean()
    figure = Figure(figsize=(11, 3.8), layout="constrained")
    for axes, name in zip(figure.subplots(1, len(plan.problems)), plan.problems, strict=True):
        for color, (method, (label, _)) in enumerate(METHODS.items()):
            if method in plan.methods:
                style = ":" if method.startswith(("forest", "confined")) else "-"
                axes.plot(means.loc[name, method], style, color=f"C{color}", label=label)
        axes.set(title=name, xlabel="Trials")
        log_regret_axis(axes)
        axes.grid(alpha=0.3, axis="y")
    figure.axes[0].set_ylabel("Mean regret")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=4)
    return figure
