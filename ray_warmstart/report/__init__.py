"""One HTML page about a search, which needs no server or network."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ray_warmstart.records import Run
from ray_warmstart.report.page import write_page
from ray_warmstart.report.stored import stored_trials
from ray_warmstart.report.trials import Trials
from ray_warmstart.study import Study

__all__ = ["write_run", "write_search"]


def write_search(
    path: str | os.PathLike[str],
    study: Study,
    *,
    title: str,
    account: Mapping[str, Any] | None = None,
) -> Path:
    """Write the report of a running or finished search. `account` is that of its experience."""
    positions = {trial.id: position for position, trial in enumerate(study.log)}
    spans = [(*span, positions[t.group or t.id]) for t in study.trainings for span in t.spans]
    trials = Trials(study.space, study.log, study.config_of, (), spans, study.clock.workers)
    return write_page(path, title, {}, trials, account)


def write_run(path: str | os.PathLike[str], run: Run) -> Path:
    """Write the report of one of `Experience.runs()` to a local file, and return its path."""
    facts = {
        "Model": run.model,
        "Run": run.id,
        "Date": run.created and run.created[:10],
        "Author": run.author,
    }
    return write_page(path, run.name or run.model, facts, stored_trials(run), run.account)
