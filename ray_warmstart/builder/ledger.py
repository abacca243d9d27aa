"""The fits made on one table, and the builder's steps, each of which skips what is done."""

from __future__ import annotations

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ray_warmstart.algorithms.candidates import Candidates
from ray_warmstart.builder.journal import Journal, once
from ray_warmstart.builder.scoring import MODES
from ray_warmstart.builder.tables import Table
from ray_warmstart.builder.trainers import SECONDS, Result, Trainer, trainer
from ray_warmstart.builder.trainers.boosting import Stopping, WatchedBooster
from ray_warmstart.encoders.catalogue import embedding
from ray_warmstart.experience.task import Task
from ray_warmstart.models.prior import Posterior, Prior
from ray_warmstart.records import History, Run
from ray_warmstart.space.columns import cells_by_key, exact_columns
from ray_warmstart.space.core import Space
from ray_warmstart.space.matching.matcher import Matcher
from ray_warmstart.store.folder import digest
from ray_warmstart.transfer.knowledge import Knowledge
from ray_warmstart.transfer.relevance import builtin_weights

CONFIG_DIGITS = 3
SCORE_DIGITS = 6
"""Digits beyond these are noise, and would double the size of the runs' files."""


class Ledger:
    """Cross-validates configurations on a table, and keeps the results under `work` by step."""

    def __init__(self, table: Table, model: str, work: Path) -> None:
        self.table = table
        self.metric = "log_loss" if table.classes else "rmse"
        self._model = model
        self._fits = Journal(work / model / "fits" / f"{table.name}.json")
        self._task = work / "tasks" / f"{table.name}.json"

    @cached_property
    def _trainer(self) -> Trainer:
        return trainer(self._model, self.table)

    def task(self) -> Task:
        """A description serves every model, so it is made once."""
        described = once(self._task, lambda: asdict(self.table.describe(self._model)))
        return Task(**described | {"model": self._model})

    def count(self, step: str) -> int:
        return sum(entry["step"] == step for entry in self._fits.entries)

    def results(self, *steps: str) -> list[Result]:
        entries = (entry for entry in self._fits.entries if entry["step"] in steps)
        return [(config, scores) for entry in entries for config, scores in entry["results"]]

    def evaluate(
        self, config: Mapping[str, Any], step: str, stopping: Stopping | None = None
    ) -> None:
        """With `stopping`, a booster ends early. Folds would then differ, so one is used."""
        config = {k: _round(v, CONFIG_DIGITS) if type(v) is float else v for k, v in config.items()}
        config = {k: tuple(v) if type(v) is list else v for k, v in config.items()}  # from JSON
        splits = self.table.splits()
        if stopping is not None and isinstance(self._trainer, WatchedBooster):
            folds = [self._trainer.evaluate(config, splits[0], stopping)]
        else:
            folds = [self._trainer.evaluate(config, split) for split in splits]
        results = [
            (stage, {name: float(np.mean([fold[i][1][name] for fold in folds])) for name in scores})
            for i, (stage, scores) in enumerate(folds[0])
        ]
        self._fits.append({"step": step, "results": results})

    def run(self) -> Run:
        """Everything so far: scores and a description, and no rows."""
        trials = [(e["step"], *result) for e in self._fits.entries for result in e["results"]]
        origins, configs, scores = zip(*trials, strict=True)
        task, metrics = self.task(), [name for name in MODES if name in scores[0]]
        seconds = [round(s[SECONDS], 3) if SECONDS in s else None for s in scores]
        columns, integers = exact_columns(cells_by_key(configs))
        return Run(
            id=digest(self._model, self.table.name),
            model=self._model,
            name=self.table.name,
            kind=task.kind,
            descriptions=task.descriptions,
            configs=columns,
            integers=integers,
            scores={k: np.array([_round(s[k], SCORE_DIGITS) for s in scores]) for k in metrics},
            modes={name: MODES[name] for name in metrics},
            origins=origins,
            seconds=tuple(seconds),
        )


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


def _round(number: float, digits: int) -> float:
    return float(f"{number:.{digits}g}")
