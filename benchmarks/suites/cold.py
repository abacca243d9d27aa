"""Searches with no experience, one trial at a time."""

from __future__ import annotations

from collections.abc import Collection

import pandas as pd

from benchmarks.problems import finals, formulas, yahpo
from benchmarks.results import BASELINE, Row, Searches, by_source, headline
from benchmarks.runner import Part, Suite

METHODS = ("cold", "tpe", "random")
SUITE = Suite(
    "cold",
    finals.SOURCES | yahpo.SOURCES | {"branin": formulas.branin},
    [
        Part("1w", METHODS, 6, [*finals.SOURCES, "rbv2_super", "yahpo_lcbench", "branin"]),
        Part("1w", METHODS, 16, ["rbv2_xgboost"]),
        Part("1w20t", ("cold", "tpe", "cfo"), 6, ["tabrepo"]),
    ],
)
BEFORE = f"cold@{BASELINE}"


def _regrets(searches: Searches, sources: Collection[str]) -> dict[str, pd.Series]:
    methods = {"Ours": "cold", "TPE": "tpe", "Random": "random", BASELINE: BEFORE}
    regrets = {label: searches.regret("1w", method) for label, method in methods.items()}
    return {k: x[x.index.get_level_values("source").isin(sources)] for k, x in regrets.items()}


def headlines(searches: Searches) -> list[Row]:
    regrets = _regrets(searches, finals.SOURCES)
    title = "No experience: 20 to 50 trials against TPE's"
    return [headline(title, regrets["Ours"], regrets["TPE"], regrets[BASELINE])]


def tables(searches: Searches) -> dict[str, list[Row]]:
    against, smooth = ["TPE", BASELINE], [*yahpo.SOURCES, "branin"]
    methods = {"Ours": "cold", "TPE": "tpe", "CFO": "cfo", BASELINE: BEFORE}
    timed = {label: searches.regret("1w20t", method) for label, method in methods.items()}
    return {
        "measured": by_source(_regrets(searches, finals.SOURCES), against),
        "surrogates": by_source(_regrets(searches, smooth), against, total=False),
        "deadline": by_source(timed, [*methods][1:], total=False),
        "units": [_in_units(searches, source) for source in SUITE.sources],
    }


def _in_units(searches: Searches, source: str) -> Row:
    def figure(method: str, name: str) -> pd.Series:
        return searches.figure("1w", method, name)[source]

    gaps = (figure("cold", "loss") - figure("tpe", "loss")).groupby("task").mean()
    ours, theirs = (figure(method, "suggestion_ms").mean() for method in ("cold", "tpe"))
    return {
        "Source": source,
        "Trials": f"{figure('tpe', 'trials').mean():.0f}",
        "Our loss less TPE's": f"{gaps.median():+.2g}",
        "Tasks won, lost": f"{(gaps < 0).sum()}, {(gaps > 0).sum()}",
        "Our ms a trial": f"{ours:.0f}",
        "TPE's": f"{theirs:.0f}",
    }
