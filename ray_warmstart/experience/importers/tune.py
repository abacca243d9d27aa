"""Tune experiments, in memory or on disk."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from pyarrow import fs
from ray.tune import ExperimentAnalysis

from ray_warmstart.experience.folder import locate, read_bytes, shown
from ray_warmstart.experience.results import Outcome, Results, State
from ray_warmstart.space.columns import flatten

DATABASES = r"(sqlite|mysql|postgresql)[+\w]*://"
STATES: dict[str, State] = {
    "TERMINATED": "finished",
    "ERROR": "failed",
    "PENDING": "unfinished",
    "RUNNING": "unfinished",
    "PAUSED": "unfinished",
}


def from_analysis(analysis: ExperimentAnalysis) -> Results:
    outcomes = [
        Outcome(t.trial_id, _config(t.config), _metrics(t.last_result), STATES[t.status])
        for t in analysis.trials
    ]
    metric = analysis.default_metric
    return Results(outcomes, {metric: analysis.default_mode} if metric else {})


def from_folder(path: str | os.PathLike[str]) -> Results:
    """The latest experiment in the folder. Its metric and mode are in a pickle, left unread."""
    if re.match(DATABASES, os.fspath(path)):
        raise ValueError("That is a database. Give the study that `optuna.load_study` returns.")
    filesystem, root = locate(path)
    if filesystem.get_file_info(root).type != fs.FileType.Directory:
        raise ValueError(
            f"{shown(path)} is not a folder. Give the one that `ResultGrid.experiment_path` names "
            "or, for a CSV file, `pandas.read_csv(path)`."
        )
    listing = sorted(filesystem.get_file_info(fs.FileSelector(root)), key=lambda info: info.path)
    *older, latest = [*_snapshots(filesystem, listing)] or [{}]
    outdated = {name for snapshot in older for name in snapshot} - latest.keys()
    outcomes = []
    for folder in listing:
        if folder.type == fs.FileType.Directory and folder.base_name not in outdated:
            entry = latest.get(folder.base_name, {"status": "RUNNING"} if latest else None)
            with suppress(FileNotFoundError):  # it is not a trial's, or the trial never began
                outcomes.append(_outcome(filesystem, folder, entry))
    if not outcomes:
        raise ValueError(f"{shown(path)} holds no Tune trials. Give the folder of one experiment.")
    return Results(outcomes, {})


def _snapshots(filesystem: fs.FileSystem, listing: list[fs.FileInfo]) -> Iterator[dict[str, Any]]:
    """For each time that Tune ran here, each trial's entry by the name of its folder."""
    for info in listing:
        if info.base_name.startswith("experiment_state") and info.extension == "json":
            with suppress(ValueError):  # a killed job leaves half a file
                snapshot = json.loads(read_bytes(filesystem, info.path))
                trials = [json.loads(state) for state, _ in snapshot["trial_data"]]
                yield {trial["relative_logdir"]: trial for trial in trials}


def _outcome(filesystem: fs.FileSystem, folder: fs.FileInfo, entry: Any) -> Outcome:
    last: dict[str, Any] = {}
    for line in read_bytes(filesystem, f"{folder.path}/result.json").splitlines():
        with suppress(ValueError):  # a killed job leaves half a line
            last |= json.loads(line)
    if "config" not in last:
        try:
            last["config"] = json.loads(read_bytes(filesystem, f"{folder.path}/params.json"))
        except ValueError as error:
            raise FileNotFoundError(folder.path) from error
    failed = filesystem.get_file_info(f"{folder.path}/error.txt").is_file
    entry = entry or {"status": "ERROR" if failed else "TERMINATED"}
    trial_id = entry.get("trial_id", last.get("trial_id", folder.base_name))
    return Outcome(trial_id, _config(last["config"]), _metrics(last), STATES[entry["status"]])


def _config(config: Mapping[str, Any]) -> dict[str, Any]:
    return flatten({key: value for key, value in config.items() if key != "__trial_index__"})


def _metrics(result: Mapping[str, Any]) -> dict[str, Any]:
    flat = flatten(result)
    return {key: value for key, value in flat.items() if not key.startswith("config/")}
