"""The fits made on one table."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from ray_warmstart.experience.builder.journal import Journal
from ray_warmstart.experience.builder.tables import Split, Table

Result = tuple[dict[str, Any], dict[str, float]]
"""A configuration and its metrics."""


class Trainer(Protocol):
    def __init__(self, table: Table) -> None: ...

    def evaluate(self, config: Mapping[str, Any], split: Split) -> list[Result]:
        """Train and score `config`, last in the list, with any others that come for free."""


class Ledger:
    """Cross-validates configurations on a table, and keeps the results by builder step."""

    def __init__(self, table: Table, trainer: type[Trainer], path: Path) -> None:
        self.table = table
        self._trainer = trainer(table)
        self._splits = table.splits()
        self._journal = Journal(path)

    def count(self, step: str) -> int:
        return sum(entry["step"] == step for entry in self._journal.entries)

    def results(self, *steps: str) -> list[Result]:
        entries = (entry for entry in self._journal.entries if entry["step"] in steps)
        return [(config, scores) for entry in entries for config, scores in entry["results"]]

    def evaluate(self, config: Mapping[str, Any], step: str) -> list[Result]:
        folds = [self._trainer.evaluate(config, split) for split in self._splits]
        results = [
            (stage, {name: float(np.mean([fold[i][1][name] for fold in folds])) for name in scores})
            for i, (stage, scores) in enumerate(folds[0])
        ]
        self._journal.append({"step": step, "results": results})
        return results
