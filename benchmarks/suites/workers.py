"""Many workers, on measured learning curves."""

from __future__ import annotations

from benchmarks.problems.curves import SOURCES
from benchmarks.runner import Part, Suite

PEERS = ("random", "asha", "median", "tpe", "tpe-asha", "tpe-median", "one-epoch")
METHODS = ("pair", "pair/2", "ours", *PEERS)
LARGE = ("opda", "taskset", "lcbench")
"""The sources with at least 500 configurations of a task."""
MEDIUM = (*LARGE, "arlbench", "epochs", "warm-up", "boosting", "folds")
"""Those with at least 150."""

SUITE = Suite(
    "workers",
    SOURCES,
    [
        Part("8w3t", METHODS, tasks=4),
        Part("4w3t", ("pair", "ours", *PEERS), tasks=4),
        Part("32w3t", METHODS, 2, MEDIUM),
        Part("128w3t", METHODS, 2, LARGE),
        Part("8w32n", ("pair", "ours", *PEERS), tasks=2),
        Part("32w128n", ("pair", "ours", *PEERS), 2, LARGE),
    ],
    startup=0.02,
)
