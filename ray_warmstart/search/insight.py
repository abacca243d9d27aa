"""What a search has found, as tables in the user's own names."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

from ray_warmstart.records import History
from ray_warmstart.space.core import Space

if TYPE_CHECKING:
    from ray_warmstart.algorithms.lamcts import LAMCTSOptimizer

FEWEST_RESULTS = 5


@dataclass(frozen=True)
class Record:
    """A search at one moment."""

    space: Space
    history: History
    metric: str
    mode: str

    def in_metric(self, losses: pd.Series) -> pd.Series:
        return losses if self.mode == "min" else -losses


def progress_table(record: Record) -> pd.DataFrame:
    losses = pd.Series(record.history.losses)
    losses.index = pd.RangeIndex(1, len(losses) + 1, name="trial")
    best = record.in_metric(losses.cummin().ffill())
    return pd.DataFrame({record.metric: record.in_metric(losses), f"best {record.metric}": best})


def importance_table(record: Record) -> pd.Series:
    """Parameters of one name, in different branches of a choice, count together."""
    from ray_warmstart.algorithms.importance import importances

    if (count := record.history.successes) < FEWEST_RESULTS:
        raise ValueError(f"Importance needs {FEWEST_RESULTS} results, but the search has {count}.")
    names = pd.Index([parameter.name for parameter in record.space.parameters], name="parameter")
    shares = pd.Series(importances(record.space, record.history), names, name="importance")
    return shares.groupby("parameter").sum().sort_values(ascending=False, kind="stable")


def region_table(record: Record, optimizer: LAMCTSOptimizer) -> pd.DataFrame:
    from ray_warmstart.algorithms.regions import regions

    space, history, rows = record.space, record.history, {}
    tree, path = optimizer.tree(space, history), optimizer.path(space, history)
    for region in regions(space, history.rows, tree, path):
        losses = pd.Series(history.losses[region.members]).dropna()
        rows[region.name] = {
            "rule": region.rule,
            "fidelity": region.fidelity,
            "trials": len(region.members),
            **record.in_metric(pd.Series({"best": losses.min(), "median": losses.median()})),
            "selected": region.selected,
        }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("region")
