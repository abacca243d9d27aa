"""Many workers, on measured learning curves."""

from __future__ import annotations

from pathlib import Path

import pandas as pd

from benchmarks.methods import METHODS
from benchmarks.problems.curves import SOURCES
from benchmarks.problems.problem import Job
from benchmarks.results import BASELINE, Row, Searches, by_source, headline, interval, mean
from benchmarks.runner import Part, Suite

PEERS = ("random", "asha", "median", "tpe", "tpe-asha", "tpe-median", "one-epoch")
ALL = ("pair", "ours", *PEERS)
AT_128 = ("pair/2", *(method for method in ALL if not method.startswith("tpe-")))
"""TPE with early stopping takes a minute for each search of that size."""
SIZES = (4, 8, 32, 128)
LARGE = ("taskset", "lcbench")
"""With opda, the sources with at least 500 configurations of a task."""
MEDIUM = ("arlbench", "epochs", "warm-up", "boosting")
"""Those with at least 200."""

SUITE = Suite(
    "workers",
    SOURCES,
    [
        Part("4w3t", ALL, tasks=4, seeds=6),
        Part("8w3t", ("pair/2", *ALL), tasks=4, seeds=6),
        Part("32w3t", ("pair/2", *ALL), 2, ["opda"]),
        Part("32w3t", ("pair/2", *ALL), 1, [*LARGE, *MEDIUM]),
        Part("128w3t", AT_128, 2, ["opda"]),
        Part("128w3t", AT_128, 1, LARGE),
        Part("32w128n", ALL, 2, ["opda"]),
        Part("32w128n", ALL, 1, LARGE),
    ],
    startup=0.02,
)


def _job(workers: int) -> str:
    return str(Job(workers, trainings=3))


def _best_peer(searches: Searches, workers: int) -> tuple[str, pd.Series]:
    regrets = {METHODS[peer].label: searches.regret(_job(workers), peer) for peer in PEERS}
    best = pd.DataFrame(regrets).mean().idxmin()
    return best, regrets[best]


def _halved(searches: Searches, workers: int, method: str = "pair") -> pd.Series:
    tasks = searches.regret(_job(workers), "random").index
    return searches.regret(_job(workers // 2), method).reindex(tasks).dropna()


def headlines(searches: Searches) -> list[Row]:
    rows = []
    for workers in SIZES[1:]:
        label, peer = _best_peer(searches, workers)
        title = f"{workers // 2} workers against the best peer's {workers} ({label})"
        ours, before = (_halved(searches, workers, m) for m in ("pair", f"pair@{BASELINE}"))
        rows.append(headline(title, ours, peer, before))
    four = (searches.regret(_job(4), m) for m in ("pair", "asha", f"pair@{BASELINE}"))
    return [*rows, headline("4 workers against ASHA's 4", *four)]


def tables(searches: Searches) -> dict[str, list[Row]]:
    def pooled(method: str) -> pd.Series:
        regrets = pd.concat([searches.regret(_job(n), method) for n in SIZES], keys=SIZES)
        return regrets.rename_axis(["workers", "source", "task", "seed"])

    sources = {
        "Our pair": pooled("pair"),
        "random": pooled("random"),
        "our searcher": pooled("ours"),
    }
    return {
        "half": [_against_best(searches, workers) for workers in SIZES],
        "methods": [_by_size(searches, method) for method in (*ALL, f"pair@{BASELINE}")],
        "sources": by_source(sources, ["random", "our searcher"]),
        "accuracy": [_accuracy(searches, t, n) for t in ("alexnet", "deberta") for n in SIZES[1:]],
        "samples": [_with_samples(searches, method) for method in ALL],
    }


def _against_best(searches: Searches, workers: int) -> Row:
    (label, peer), whole = _best_peer(searches, workers), searches.regret(_job(workers), "pair")
    half = _halved(searches, workers)
    return {
        "Workers": workers,
        "Tasks": len(peer.groupby(["source", "task"])),
        "Best peer": label,
        "Its regret": mean(peer),
        "Our pair, less that": interval(whole - peer),
        "With half the workers": interval(half - peer),
    }


def _by_size(searches: Searches, method: str) -> Row:
    name, _, version = method.partition("@")
    row: Row = {"Method": METHODS[name].label + (version and f" in {version}")}
    for workers in SIZES:
        end, late = (
            searches.regret(_job(workers), method),
            searches.late_regret(_job(workers), method),
        )
        row[f"{workers} workers"] = f"{mean(end)} / {mean(late)}" if len(end) else ""
    return row


def _accuracy(searches: Searches, task: str, workers: int) -> Row:
    def accuracy(method: str, workers: int) -> str:
        losses = searches.figure(_job(workers), method, "loss")
        return mean(100 - 100 * losses[losses.index.get_level_values("task") == task], 2)

    hours = searches.figure(_job(workers), "random", "seconds").xs(task, level="task").mean() / 3600
    return {
        **{"Task": task, "Workers": workers, "Hours": f"{hours:.1f}"},
        **{METHODS[m].label: accuracy(m, workers) for m in ("random", "asha", "tpe")},
        "Our pair": accuracy("pair", workers),
        "With half the workers": accuracy("pair", workers // 2),
    }


def _with_samples(searches: Searches, method: str, job: str = "32w128n") -> Row:
    def share(figure: str) -> str:
        shares = searches.figure(job, method, figure) / searches.figure(job, "random", figure)
        return f"{shares.mean():.0%}"

    regret, pair = searches.regret(job, method), searches.regret(job, "pair")
    return {
        "Method": METHODS[method].label,
        "Regret": mean(regret),
        "Our pair, less this": "" if method == "pair" else interval(pair - regret),
        "Time to the end": share("seconds"),
        "Workers' time": share("trainings"),
    }


def picture(searches: Searches, path: Path) -> None:
    """Regret against workers, on the tasks that have every size."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    tasks = searches.regret(_job(SIZES[-1]), "random").index
    figure = Figure(figsize=(6.4, 3.2), layout="constrained")
    axes, sizes = figure.subplots(), [2**power for power in range(2, 8)]
    for method in ("random", "asha", "tpe", "pair"):
        means = {
            n: searches.regret(_job(n), method).reindex(tasks).mean(skipna=False) for n in sizes
        }
        style = {"color": "black", "linewidth": 2.5} if method == "pair" else {"linewidth": 1.2}
        axes.plot(
            pd.Series(means).dropna(), "o-", markersize=4, label=METHODS[method].label, **style
        )
    axes.set_xscale("log", base=2)
    axes.set(xlabel="Workers", ylabel="Regret at the deadline", ylim=(0, None))
    axes.set_xticks(sizes, map(str, sizes))
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "workers"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})
