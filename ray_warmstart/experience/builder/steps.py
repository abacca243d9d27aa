"""The work that the builder does on one table."""

from __future__ import annotations

import zlib

import numpy as np

from ray_warmstart.experience.builder.ledger import Ledger
from ray_warmstart.space.core import Space


def explore(ledger: Ledger, space: Space, fits: int) -> None:
    """Score random configurations, which show what an ordinary guess achieves."""
    seed = zlib.crc32(ledger.table.name.encode())
    for fit in range(ledger.count("explore"), fits):
        row = space.sample(1, np.random.default_rng([seed, fit]))[0]
        ledger.evaluate(space.config(row), "explore")
