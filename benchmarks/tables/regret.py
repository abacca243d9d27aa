"""From the journals of a suite to curves of regret."""

from __future__ import annotations

import json
from pathlib import Path

import numpy as np
import pandas as pd


def read_trials(folder: Path) -> pd.DataFrame:
    """A row for every trial in a suite's folder."""
    return pd.DataFrame(
        {"method": path.parts[-3], "seed": int(path.parts[-2]), "table": path.stem, "trial": trial}
        | entry
        for path in sorted(folder.glob("*/*/*.json"))
        for trial, entry in enumerate(json.loads(path.read_bytes()), start=1)
    )


def regrets(
    trials: pd.DataFrame, column: str, guesses: str = "method == 'random'"
) -> dict[str, pd.DataFrame]:
    """For each method, regret by table (rows) and trial (columns), averaged over seeds.

    The configuration that counts is always the best so far by validation loss. `column` says
    whether to score it by that "loss", or by its "test" loss on rows the search never saw.
    `guesses` selects the trials that were drawn at random.
    """
    best = trials.groupby("table")[column].min()
    ordinary = trials.query(guesses).groupby("table")[column].median()
    best = best[ordinary > best]  # where an ordinary guess is unbeatable, regret has no scale
    trials = trials[trials["table"].isin(best.index)]
    regret = (trials[column] - trials["table"].map(best)) / trials["table"].map(ordinary - best)
    search = [trials[key] for key in ("method", "seed", "table")]
    to_beat = trials["loss"].groupby(search).cummin().groupby(search).shift().fillna(np.inf)
    trials = trials.assign(regret=regret.where(trials["loss"] < to_beat).groupby(search).ffill())
    curves = {}
    for method, own in trials.groupby("method"):
        searches = own.pivot(index=["seed", "table"], columns="trial", values="regret")
        if len(searches.dropna()) != own["seed"].nunique() * len(best):
            raise ValueError(f"Some searches of {method!r} are unfinished: run them first.")
        curves[str(method)] = searches.groupby("table").mean()
    return curves


def trials_to_reach(curves: pd.DataFrame, regret: float) -> int | None:
    """The first trial at which the mean regret is this low, if there is one."""
    reached = curves.columns[curves.mean() <= regret]
    return int(reached[0]) if len(reached) else None
