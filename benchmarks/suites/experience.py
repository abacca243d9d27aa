"""The user's own runs and guesses: good, untidy and misleading."""

from __future__ import annotations

from functools import partial

from benchmarks.problems.histories import RUNS, SOURCES
from benchmarks.results import BASELINE, Row, Searches, by_source
from benchmarks.runner import Part, Suite

SUITE = Suite(
    "experience",
    SOURCES,
    [
        Part("1w30n", ("ours", "ours:start=misleading", "cold", "tpe"), tasks=4, seeds=1),
        Part("1w30n", ("ours:start=untidy",), 4, [*RUNS], seeds=1),
    ],
)


def headlines(searches: Searches) -> list[Row]:
    """Surrogates are no ground for a headline."""
    return []


def tables(searches: Searches) -> dict[str, list[Row]]:
    regret = partial(searches.regret, "1w30n")
    first = {"Our 5": regret("ours", 5), "Untidy": regret("ours:start=untidy", 5)}
    first |= {"TPE's 30": regret("tpe"), f"{BASELINE}'s 5": regret(f"ours@{BASELINE}", 5)}
    misled = {"Misled": regret("ours:start=misleading"), "Warm": regret("ours")}
    return {
        "experience": by_source(first, [*first][2:], total=False),
        "misleading": by_source(misled | {"cold": regret("cold")}, ["cold"], total=False),
    }
