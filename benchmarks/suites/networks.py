"""Warm starts on measured sweeps of neural networks."""

from __future__ import annotations

from benchmarks.problems.networks import SOURCES
from benchmarks.runner import Part, Suite

SUITE = Suite(
    "networks",
    SOURCES,
    [
        Part("1w15n", ("ours", "cold", "tpe"), tasks=40),
        Part("1w15n", ("ours:start=misleading",), tasks=4, seeds=1),
    ],
)
