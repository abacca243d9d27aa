"""Long searches of many parameters, 64 trials at a time."""

from __future__ import annotations

from benchmarks.problems.formulas import WIDE
from benchmarks.runner import Part, Suite

SUITE = Suite("wide", WIDE, [Part("64w2000n", ("lamcts", "cold", "cma", "random"), 3, seeds=1)])
