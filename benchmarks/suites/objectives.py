"""Two objectives, and one under a constraint."""

from __future__ import annotations

from benchmarks.problems.objectives import SOURCES
from benchmarks.runner import Part, Suite

SUITE = Suite(
    "objectives", SOURCES, [Part("1w", ("cold", "tpe"), tasks=4), Part("1w10n", ("ours",), tasks=4)]
)
