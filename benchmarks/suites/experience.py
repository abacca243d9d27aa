"""The user's own runs and guesses: good, untidy and misleading."""

from __future__ import annotations

from benchmarks.problems.histories import RUNS, SOURCES
from benchmarks.runner import Part, Suite

SUITE = Suite(
    "experience",
    SOURCES,
    [
        Part("1w30n", ("ours", "ours:start=misleading", "cold", "tpe"), tasks=8, seeds=1),
        Part("1w30n", ("ours:start=untidy",), 8, [*RUNS], seeds=1),
    ],
)
