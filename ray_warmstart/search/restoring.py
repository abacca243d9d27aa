"""Tune's own record of an experiment's trials, which a restored searcher has to agree with.

Tune copies it and the searcher's checkpoint to storage as separate files, so a driver that dies
in between leaves one older than the other.
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from ray.tune.experiment import Trial as TuneTrial
from ray.tune.utils import flatten_dict

from ray_warmstart.algorithms.optimizer import keys
from ray_warmstart.search.trials import Trial, Trials
from ray_warmstart.space.core import Space
from ray_warmstart.space.parameters import is_copy
from ray_warmstart.space.template import has_placeholders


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
        trial = TuneTrial.from_json_state(state, stub=True)
        trial.restore_run_metadata(metadata)
        saved[trial.trial_id] = SavedTrial(
            vars(trial)["_Trial__unresolved_config"],
            trial.run_metadata.last_result,
            trial.is_finished(),
            trial.status == TuneTrial.ERROR,
        )
    return saved


def agree(trials: Trials, space: Space, saved: Mapping[str, SavedTrial]) -> None:
    """Forget the running trials that Tune lacks, and start those that only Tune has."""
    trials.keep_running(saved)
    known = set(keys(np.array([trial.row for trial in trials.all])))
    for trial_id, theirs in saved.items():
        if trial_id not in trials.by_id:
            with suppress(ValueError):  # it is not a configuration of this space
                # A `Repeater` and `restart_errored` give a known configuration new ids.
                if (key := keys((row := space.row(theirs.config))[None])[0]) not in known:
                    known.add(key)
                    trials.start(trial_id, row)


def restarted(trials: Trials, space: Space, result: Mapping[str, Any]) -> Trial | None:
    """The failed trial behind a flat result with an unknown id, as `restart_errored` makes up."""
    for trial in trials.failures():
        config = flatten_dict({"config": space.config(trial.row)})
        visible = {key: value for key, value in config.items() if not has_placeholders(value)}
        if visible and all(k in result and is_copy(v, result[k]) for k, v in visible.items()):
            return trial
    return None
