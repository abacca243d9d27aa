"""The paper's tables and critical-difference diagrams."""

from __future__ import annotations

from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.stats import friedmanchisquare, wilcoxon

from benchmarks.paper.landmarkers import landmarkers
from benchmarks.paper.searches import LABELS, encode
from benchmarks.support.correlation import distance_correlation
from benchmarks.support.pages import finished, markdown, picture, replace_block
from ray_warmstart.encoders.catalogue import shipped
from ray_warmstart.encoders.encoder import Encoder

AT = (5, 20)
LEVEL = 0.05
THEIRS = {
    "dataset2vec": "0.037 ± 0.024",
    "metric": "0.332 ± 0.030",
    "reconstruction": "0.177 ± 0.027",
}
ADDED = ("ours",)


def write(data: Path, work: Path, weights: Path, page: Path) -> None:
    distances = adtm(_aucs(work))
    rows = [
        {"Method": label} | {f"ADTM at {t}": f"{distances[t][name].mean():.3f}" for t in AT}
        for name, label in LABELS.items()
    ]
    for title, left_out in (("the paper's methods", ADDED), ("all", ())):
        tests = {t: friedmanchisquare(*distances[t].drop(columns=[*left_out]).T.values) for t in AT}
        cells = {f"ADTM at {t}": f"{test.pvalue:.2g}" for t, test in tests.items()}
        rows.append({"Method": f"*Friedman p, {title}*"} | cells)
    figure = Figure(figsize=(10, 3.4), layout="constrained")
    for axes, trial in zip(figure.subplots(1, 2), AT, strict=True):
        _diagram(axes, distances[trial], f"After {trial} trials")
    parts = [
        markdown(_correlations(data, work, weights)),
        markdown(rows),
        picture(figure, page, "critical-differences", "Critical-difference diagrams"),
    ]
    replace_block(page, "paper", "\n\n".join(parts))


def adtm(aucs: dict[str, pd.DataFrame]) -> dict[int, pd.DataFrame]:
    """At each reported trial, the scaled distance to the maximum by table (rows) and method."""
    every = pd.concat(aucs.values(), axis=1)
    top, span = every.max(axis=1), (every.max(axis=1) - every.min(axis=1)).replace(0, 1)
    return {
        t: pd.DataFrame({m: (top - own.iloc[:, :t].max(axis=1)) / span for m, own in aucs.items()})
        for t in AT
    }


def different(distances: pd.DataFrame) -> set[frozenset[str]]:
    """The pairs of methods that Wilcoxon's test tells apart, under Holm's correction."""
    pvalues = {
        frozenset((a, b)): wilcoxon(distances[a] - distances[b], zero_method="pratt").pvalue
        for a, b in combinations(distances, 2)
        if not distances[a].equals(distances[b])
    }
    found = set()
    for done, pair in enumerate(sorted(pvalues, key=pvalues.get)):
        if pvalues[pair] > LEVEL / (len(pvalues) - done):
            break
        found.add(pair)
    return found


def _aucs(work: Path) -> dict[str, pd.DataFrame]:
    def table(method: str) -> pd.DataFrame:
        paths = sorted((work / "searches" / method).glob("*.json"))
        return pd.DataFrame({path.stem: finished(path) for path in paths}).T

    return {method: table(method) for method in LABELS}


def _correlations(data: Path, work: Path, weights: Path) -> list[dict[str, str]]:
    truth, rows = landmarkers(data, work, True, 1), []
    for name, theirs in THEIRS.items():
        encoders = {"Ours, shipped widths": shipped(name)}
        if (wide := weights / "shrink-1" / f"{name}.safetensors").exists():
            encoders["Ours, published widths"] = Encoder.load(wide)
        vectors = {title: encode(e, data, work, True) for title, e in encoders.items()}
        readings = {"": None}
        if name == "reconstruction":
            readings = {", predicted to predicted": None, ", predicted to true": truth}
        rows += [
            {"Distance correlation": LABELS[name] + reading, "Theirs": theirs}
            | {title: distance_correlation(v, truth, seconds) for title, v in vectors.items()}
            for reading, seconds in readings.items()
        ]
    return rows


def _diagram(axes: Axes, distances: pd.DataFrame, title: str) -> None:
    """Methods by mean rank. A bar joins those of which no two differ significantly."""
    ranks, apart = distances.rank(axis=1).mean().sort_values(), different(distances)
    names, groups = list(ranks.index), []
    for first in range(len(names)):
        last = max(
            end
            for end in range(first, len(names))
            if not any(frozenset(pair) in apart for pair in combinations(names[first : end + 1], 2))
        )
        if last > max([first, *(end for _, end in groups)]):
            groups.append((first, last))
    levels = -np.arange(len(names))
    axes.vlines(ranks, levels, 0.6 * len(groups) + 0.6, color="0.75", lw=0.8)
    axes.plot(ranks, levels, "o", color="C0")
    for name, rank, level in zip(names, ranks, levels, strict=True):
        axes.annotate(f"{LABELS[name]} ({rank:.1f})  ", (rank, level), ha="right", va="center")
    for height, (first, last) in enumerate(groups, start=1):
        axes.hlines(0.6 * height, ranks.iloc[first], ranks.iloc[last], color="black", lw=3)
    axes.set(title=f"{title}: mean rank, lower is better", yticks=[], xlim=(-1, len(names) - 1))
    axes.set_xticks(range(1, len(names)))
    axes.xaxis.tick_top()
    axes.spines[["left", "right", "bottom"]].set_visible(False)
