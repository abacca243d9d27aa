"""Two objectives, and one under a constraint."""

from __future__ import annotations

from functools import partial

import pandas as pd

from benchmarks.problems.objectives import SOURCES
from benchmarks.results import BASELINE, Row, Searches, by_source, headline
from benchmarks.runner import Part, Suite

SUITE = Suite(
    "objectives", SOURCES, [Part("1w", ("cold", "tpe"), tasks=4), Part("1w10n", ("ours",), tasks=4)]
)
KINDS = {"front": "Two objectives", "bound": "Under a constraint"}


def _regret(searches: Searches, kind: str, job: str, method: str, moment: int = 0) -> pd.Series:
    regrets = searches.regret(job, method, moment)
    return regrets[regrets.index.get_level_values("source").str.startswith(kind)]


def headlines(searches: Searches) -> list[Row]:
    rows = []
    for kind, title in KINDS.items():
        regret = partial(_regret, searches, kind)
        for words, job, method in [("40 cold", "1w", "cold"), ("10 warm", "1w10n", "ours")]:
            regrets = regret(job, method), regret("1w", "tpe"), regret(job, f"{method}@{BASELINE}")
            rows.append(headline(f"{title}: {words} trials against TPE's 40", *regrets))
    return rows


def tables(searches: Searches) -> dict[str, list[Row]]:
    regret = searches.regret
    cold = {"Cold, 40": regret("1w", "cold"), "Cold, 20": regret("1w", "cold", 20)}
    warm = {"Warm, 10": regret("1w10n", "ours"), "TPE's 10": regret("1w", "tpe", 10)}
    cold |= {"TPE's 40": regret("1w", "tpe"), BASELINE: regret("1w", f"cold@{BASELINE}")}
    warm |= {"TPE's 40": regret("1w", "tpe"), BASELINE: regret("1w10n", f"ours@{BASELINE}")}
    columns = {"TPE, 40": ("1w", "tpe"), "Cold, 40": ("1w", "cold"), "Warm, 10": ("1w10n", "ours")}
    losses = pd.DataFrame({k: searches.figure(*search, "loss") for k, search in columns.items()})
    losses = losses.groupby(["source", "task"]).median().filter(like="bound", axis=0).abs()
    return {
        "cold": by_source(cold, ["TPE's 40", BASELINE], total=False),
        "warm": by_source(warm, ["TPE's 40", BASELINE], total=False),
        "values": [
            {"Task": task, **row.map("{:.4g}".format)} for (_, task), row in losses.iterrows()
        ],
    }
