"""Tables with a row for each trial: Tune's, Optuna's, or the user's own."""

from __future__ import annotations

from typing import Any

import pandas as pd

from ray_warmstart.experience.importers import optuna, tune
from ray_warmstart.experience.results import STEPS, UNNAMED, Outcome, Results
from ray_warmstart.space.columns import flatten

PREFIXES = ("config/", "params_", "param_")
"""How Tune, Optuna and scikit-learn's `cv_results_` mark the columns of parameters."""
BOOKKEEPING = {"trial_id", "number", "state", "status", "Unnamed: 0", STEPS}
STATES = optuna.STATES | tune.STATES


def from_frame(frame: pd.DataFrame) -> Results:
    names = [str(name).strip() for name in frame.columns]
    if repeated := sorted({name for name in names if names.count(name) > 1}):
        raise ValueError(f"The DataFrame has more than one column named {repeated[0]!r}.")
    prefix = next((p for p in PREFIXES if any(name.startswith(p) for name in names)), "")
    keys = {
        n: n.removeprefix(prefix) for n in names if n.startswith(prefix) and n not in BOOKKEEPING
    }
    outcomes = []
    for position, cells in enumerate(frame.itertuples(index=False, name=None)):
        row = {n: float("nan") if _is_gap(c) else c for n, c in zip(names, cells, strict=True)}
        outcomes.append(
            Outcome(
                str(row.get("trial_id", row.get("number", position))),
                flatten({key: row[name] for name, key in keys.items()}),
                {name: cell for name, cell in row.items() if not (prefix and name in keys)},
                STATES.get(str(row.get("state", row.get("status"))).upper(), "finished"),
            )
        )
    known = {UNNAMED: None} if prefix == "params_" and UNNAMED in names else {}
    return Results(outcomes, known, mixed=not prefix)


def _is_gap(cell: Any) -> bool:
    return cell is pd.NA or cell is pd.NaT or (isinstance(cell, str) and not cell.strip())
