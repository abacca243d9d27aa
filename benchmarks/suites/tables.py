"""LightGBM on small tables, really trained. Each table has a seed of its own."""

from __future__ import annotations

from benchmarks.problems.trainings import SMALL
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
