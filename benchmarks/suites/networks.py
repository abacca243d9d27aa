"""Warm starts on measured sweeps of neural networks."""

from __future__ import annotations

from functools import partial

import pandas as pd

from benchmarks.problems.networks import SOURCES
from benchmarks.results import BASELINE, Row, Searches, by_source, headline
from benchmarks.runner import Part, Suite

SUITE = Suite(
    "networks",
    SOURCES,
    [
        Part("1w15n", ("ours", "tpe"), tasks=40),
        Part("1w15n", ("ours:start=misleading", "cold"), tasks=4, seeds=1),
    ],
)
JOB, BEFORE = "1w15n", f"ours@{BASELINE}"


def headlines(searches: Searches) -> list[Row]:
    regret = partial(searches.regret, JOB)
    return [
        headline(
            f"Networks: {ours} trials against TPE's {theirs}",
            *(regret("ours", ours), regret("tpe", theirs), regret(BEFORE, ours)),
        )
        for ours, theirs in [(5, 5), (5, 15), (15, 15)]
    ]


def tables(searches: Searches) -> dict[str, list[Row]]:
    regret = partial(searches.regret, JOB)
    first = {"Our 5": regret("ours", 5), "Our 1": regret("ours", 1), "TPE's 5": regret("tpe", 5)}
    first |= {"TPE's 15": regret("tpe"), f"{BASELINE}'s 5": regret(BEFORE, 5)}
    later = {"Warm": regret("ours"), "TPE": regret("tpe"), BASELINE: regret(BEFORE)}
    misled = {
        "Misled": regret("ours:start=misleading"),
        "Warm": regret("ours"),
        "cold": regret("cold"),
    }
    losses = {m: searches.figure(JOB, m, "loss") for m in ("ours", "tpe")}
    groups = pd.DataFrame(losses).dropna().rename(lambda task: task.split("/")[0], level="task")
    return {
        "first": by_source(first, [*first][2:]),
        "later": by_source(later, ["TPE", BASELINE]),
        "misled": by_source(misled, ["cold"])[-1:],
        "losses": [
            {"Family": family, "Held out": group}
            | dict(zip(("Ours", "TPE"), map("{:.4g}".format, part.mean()), strict=True))
            for (family, group), part in groups.groupby(["source", "task"])
        ],
    }
