"""The paper's tasks: XGBoost's ROC AUC on tables whose classes are merged into two."""

from __future__ import annotations

import json
import math
import zlib
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from ray import tune

from benchmarks.peers import NoScheduler, Optuna
from benchmarks.problems.problem import one_step
from benchmarks.simulator import Replay
from benchmarks.support import corpus
from ray_warmstart.builder.journal import Journal
from ray_warmstart.builder.tables import Limits, read_table
from ray_warmstart.builder.trainers import trainer

Config = dict[str, Any]

ROWS = 600


def space() -> dict[str, Any]:
    return {
        "n_estimators": tune.randint(10, 1001),
        "max_depth": tune.randint(3, 9),
        "eta": tune.loguniform(1e-5, 1),
        "min_child_weight": tune.loguniform(1e-5, 100),
        **{name: tune.loguniform(1e-5, 1000) for name in ("gamma", "reg_lambda", "reg_alpha")},
    }


def paths(data: Path, held_out: bool) -> list[Path]:
    tables = corpus.index(data).query("task == 'classification' and features <= 50")
    return list(tables[(tables["classes"] <= 10) & (tables["held_out"] == held_out)]["path"])


class Problem:
    """One table, and every configuration scored on it so far. `table` holds the training rows."""

    def __init__(self, path: Path, work: Path) -> None:
        whole = read_table(path)
        self.seed = zlib.crc32(path.stem.encode())
        sides = np.random.default_rng(self.seed).permutation(whole.classes) % 2
        whole = replace(whole, y=sides[whole.y.astype(int)].astype(float), classes=2)
        whole = whole.within(Limits(rows=ROWS))
        scored = whole.parts(4) == 0
        self._split = np.flatnonzero(~scored), np.flatnonzero(scored)
        self.table = whole.take(self._split[0])
        self._trainer = trainer("xgboost", whole)
        self._journal = Journal(work / "fits" / f"{path.stem}.json")
        self._known = dict(self._journal.entries)

    def auc(self, config: Config) -> float:
        key = json.dumps(config, sort_keys=True)
        if key not in self._known:
            model = self._trainer.fit(config, self._split[0])
            self._known[key] = self._trainer.score(model, self._split[1])["auc"]
            self._journal.append([key, self._known[key]])
        return self._known[key]

    def tuned(self, trials: int) -> Config:
        """The best of TPE's configurations."""
        train = one_step(lambda config: -self.auc(config))(trials, math.inf)
        job = Replay(train, NoScheduler(), Optuna(space(), self.seed, "TPE"), samples=trials).run()
        return max((trial.config for trial in job.trials), key=self.auc)
