"""Tune's own record of an experiment's trials, which a restored searcher has to agree with.

Tune copies it and the searcher's checkpoint to storage as separate files, so a driver that dies
in between leaves one older than the other.
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ray.tune.experiment import Trial


@dataclass(frozen=True)
class SavedTrial:
    """`config` is as the searcher gave it, with Tune's placeholders for objects."""

    config: Mapping[str, Any]
    result: dict[str, Any]
    finished: bool
    failed: bool


def saved_trials(folder: str) -> dict[str, SavedTrial] | None:
    """The trials of the latest snapshot by id, or None if the folder has no whole snapshot."""
    try:
        pairs = json.loads(max(Path(folder).glob("experiment_state-*.json")).read_bytes())
    except ValueError:
        return None
    saved = {}
    for state, metadata in pairs["trial_data"]:
        trial = Trial.from_json_state(state, stub=True)
        trial.restore_run_metadata(metadata)
        saved[trial.trial_id] = SavedTrial(
            vars(trial)["_Trial__unresolved_config"],
            trial.run_metadata.last_result,
            trial.is_finished(),
            trial.status == Trial.ERROR,
        )
    return saved
