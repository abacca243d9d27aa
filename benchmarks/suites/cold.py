"""Searches with no experience, one trial at a time."""

from __future__ import annotations

from benchmarks.problems import finals, formulas, yahpo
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
