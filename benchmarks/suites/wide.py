"""Long searches of many parameters, 64 trials at a time."""

from __future__ import annotations

from benchmarks.methods import METHODS
from benchmarks.problems.formulas import WIDE
from benchmarks.results import Row, Searches, by_source
from benchmarks.runner import Part, Suite

SUITE = Suite("wide", WIDE, [Part("64w2000n", ("lamcts", "cold", "cma"), 1, seeds=1)])


def headlines(searches: Searches) -> list[Row]:
    """Formulas are no ground for a headline."""
    return []


def tables(searches: Searches) -> dict[str, list[Row]]:
    [part] = SUITE.parts
    regrets = {METHODS[m].label: searches.regret(part.job, m) for m in part.methods}
    return {"wide": by_source(regrets, [*regrets][1:3], total=False)}
