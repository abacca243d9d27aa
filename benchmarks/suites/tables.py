"""LightGBM on small tables, really trained. Each table has a seed of its own."""

from __future__ import annotations

from benchmarks.problems.trainings import SMALL
from benchmarks.results import BASELINE, Row, Searches, by_source, headline
from benchmarks.runner import Part, Suite

SUITE = Suite(
    "tables",
    SMALL,
    [
        Part("1w5n", ("ours",), tasks=70, seeds=1),
        Part("1w50n", ("tpe",), tasks=70, seeds=1),
        Part("1w1n", ("defaults",), tasks=70, seeds=1),
    ],
)
BEFORE = f"ours@{BASELINE}"


def headlines(searches: Searches) -> list[Row]:
    ours, before = (
        searches.regret("1w5n", method).loc[["lightgbm"]] for method in ("ours", BEFORE)
    )
    return [
        headline(
            f"LightGBM on small tables: 5 trials against TPE's {trials}",
            *(ours, searches.regret("1w50n", "tpe", trials), before),
        )
        for trials in (5, 30)
    ]


def tables(searches: Searches) -> dict[str, list[Row]]:
    regret = searches.regret
    first = {"Our first": regret("1w5n", "ours", 1), "the defaults": regret("1w1n", "defaults")}
    first[BASELINE] = regret("1w5n", BEFORE, 1)
    five = {"Our 5": regret("1w5n", "ours")}
    five |= {f"TPE's {trials}": regret("1w50n", "tpe", trials) for trials in (5, 30)}
    five[BASELINE] = regret("1w5n", BEFORE)
    return {
        "small-first": by_source(first, [*first][1:], total=False),
        "small": by_source(five, [*five][1:], total=False),
    }
