"""The work that the builder does on one table. Each step skips what the ledger holds."""

from __future__ import annotations

import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from ray_warmstart.algorithms.candidates import Candidates
from ray_warmstart.builder.ledger import Ledger
from ray_warmstart.encoders.catalogue import embedding
from ray_warmstart.models.prior import Posterior, Prior
from ray_warmstart.records import History
from ray_warmstart.space.core import Space
from ray_warmstart.space.matching.matcher import Matcher
from ray_warmstart.transfer.knowledge import Knowledge
from ray_warmstart.transfer.relevance import builtin_weights


def explore(ledger: Ledger, space: Space, fits: int) -> None:
    """Score random configurations, which show what an ordinary guess achieves."""
    for fit in range(ledger.count("explore"), fits):
        ledger.evaluate(space.config(space.sample(1, _rng(ledger, fit))[0]), "explore")


def tune(ledger: Ledger, space: Space, fits: int, knowledge: Knowledge) -> None:
    """Tune the table, starting from what all the tables have shown so far."""
    if ledger.count("tune") >= fits:
        return
    evidence = knowledge.evidence(Matcher(space, knowledge.family.vocabulary))
    weights = builtin_weights(ledger.task(), evidence.runs, embedding("probes"), evidence.profiles)
    prior = Prior(evidence.predict, weights, evidence.winners)
    for fit in range(ledger.count("tune"), fits):
        results = ledger.results("tune")
        rows = np.array([space.row(config) for config, _ in results]).reshape(-1, len(space))
        losses = np.array([scores[ledger.metric] for _, scores in results], dtype=float)
        history = History(rows, losses, rows[:0])
        candidates = Candidates(space, history, _rng(ledger, fit))
        row = candidates.best(Posterior(prior, history).improvement, prior.winners)
        if row is not None:
            ledger.evaluate(space.config(row), "tune")


def cross_score(ledger: Ledger, candidates: Sequence[dict[str, Any]]) -> None:
    """Score the pooled winners of all tables."""
    for config in candidates[ledger.count("candidate") :]:
        ledger.evaluate(config, "candidate")


def _rng(ledger: Ledger, fit: int) -> np.random.Generator:
    return np.random.default_rng([zlib.crc32(ledger.table.name.encode()), fit])
