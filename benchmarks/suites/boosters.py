"""Boosters on large tables, really trained, with a deadline in default fits."""

from __future__ import annotations

from benchmarks.problems.trainings import LARGE
from benchmarks.runner import Part, Suite

SUITE = Suite(
    "boosters",
    LARGE,
    [
        Part("1w12.5t", ("ours", "tpe", "cfo"), tasks=6, seeds=1),
        Part("1w50t", ("ours", "tpe", "cfo"), tasks=6, seeds=1),
        Part("1w200t", ("tpe", "cfo"), tasks=6, seeds=1),
        Part("1w1n", ("ours", "defaults"), tasks=6, seeds=1),
    ],
)
