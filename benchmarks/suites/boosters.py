"""Boosters on large tables, really trained, with a deadline in default fits."""

from __future__ import annotations

import numpy as np
import pandas as pd

from benchmarks.problems.problem import WORST
from benchmarks.problems.trainings import LARGE, WIDE
from benchmarks.results import BASELINE, Row, Searches, by_source, headline, interval
from benchmarks.runner import Part, Suite

SUITE = Suite(
    "boosters",
    LARGE,
    [
        Part("1w12.5t", ("ours", "tpe", "cfo"), 6, [*WIDE]),
        Part("1w50t", ("tpe", "cfo"), 6, [*WIDE]),
        Part("1w50t", ("ours",), 6, [*WIDE], seeds=1),
        Part("1w200t", ("tpe", "cfo"), 6, [*WIDE], seeds=1),
        Part("1w1n", ("ours", "defaults"), 6, [*WIDE], seeds=1),
        Part("1w12.5t", ("ours",), 12, ["fresh"]),
        Part("1w50t", ("tpe", "cfo"), 12, ["fresh"]),
        Part("1w5n", ("ours", "tpe"), 1, ["flights"], seeds=6),
    ],
)
BEFORE = f"ours@{BASELINE}"
COMPARISONS = {
    "the first trial against the defaults": ("1w1n", "1w1n", "defaults"),
    "12.5 default fits against TPE's 12.5": ("1w12.5t", "1w12.5t", "tpe"),
    "12.5 default fits against TPE's 50": ("1w12.5t", "1w50t", "tpe"),
    "12.5 default fits against CFO's 50": ("1w12.5t", "1w50t", "cfo"),
    "50 default fits against TPE's 200": ("1w50t", "1w200t", "tpe"),
    "50 default fits against CFO's 200": ("1w50t", "1w200t", "cfo"),
}


def _comparisons(searches: Searches) -> list[Row]:
    regret = searches.regret
    return [
        headline(f"Large tables: {title}", ours, regret(theirs, peer), regret(job, BEFORE))
        for title, (job, theirs, peer) in COMPARISONS.items()
        if len(ours := regret(job, "ours"))
    ]


def _of(searches: Searches, *sources: str) -> Searches:
    return Searches(searches.table[searches.table["source"].isin(sources)])


def _percent(searches: Searches, job: str, method: str) -> pd.Series:
    """The loss over the defaults', in log percent. With no result, a user keeps the defaults."""
    return 100 * np.log1p(searches.regret(job, method).replace(WORST, 0))


def _fresh(searches: Searches) -> list[Row]:
    fresh, flights, rows = _of(searches, "fresh"), _of(searches, "flights"), []
    cases = [
        (f"{space}: our 12.5, {label}'s 50", fresh, space, "1w12.5t", "1w50t", peer)
        for space in ("ours", "wide")
        for peer, label in (("tpe", "TPE"), ("cfo", "CFO"))
    ]
    cases.append(("flight-delay: our 5 trials, TPE's 5", flights, "wide", "1w5n", "1w5n", "tpe"))
    for title, found, space, job, theirs, peer in cases:
        ours = _percent(found, job, "ours")
        ours = ours[ours.index.get_level_values("task").str.startswith(space)]
        other = _percent(found, theirs, peer).reindex(ours.index)
        rows.append(
            {
                "Comparison": title,
                "Ours over the defaults, %": f"{ours.mean():+.1f}",
                "The peer's": f"{other.mean():+.1f}",
                "Difference": interval(ours - other),
                "Median": f"{(ours - other).median():+.1f}",
                "Lower on": f"{(ours < other).sum()} of {len(ours)}",
            }
        )
    return rows


def headlines(searches: Searches) -> list[Row]:
    return [row for row in _comparisons(_of(searches, *WIDE)) if "CFO" not in row["Comparison"]]


def tables(searches: Searches) -> dict[str, list[Row]]:
    fresh, searches = _fresh(searches), _of(searches, *WIDE)
    columns = {"Defaults": ("1w1n", "defaults"), "Our 12.5": ("1w12.5t", "ours")}
    columns |= {"TPE's 50": ("1w50t", "tpe"), "CFO's 50": ("1w50t", "cfo")}
    losses = pd.DataFrame({k: searches.figure(*search, "loss") for k, search in columns.items()})
    seconds = searches.figure("1w12.5t", "ours", "seconds").groupby(["source", "task"]).mean()
    losses = losses.groupby(["source", "task"]).median().map("{:.5g}".format).replace("inf", "none")
    losses.insert(0, "Our seconds", seconds.round(1))
    regrets = pd.DataFrame({k: searches.regret(*columns[k]) for k in [*columns][1:]})
    keys = [(task.split("/")[0], f"{model}/{task}", seed) for model, task, seed in regrets.index]
    regrets.index = pd.MultiIndex.from_tuples(keys, names=regrets.index.names)
    return {
        "fresh": fresh,
        "large": _comparisons(searches),
        "spaces": by_source(dict(regrets.items()), [*regrets][1:], total=False),
        "large-losses": [
            {"Model": model, "Space and table": task, **row}
            for (model, task), row in losses.iterrows()
        ],
    }
