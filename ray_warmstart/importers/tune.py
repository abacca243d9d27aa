"""Tune experiments, in memory or on disk."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Set
from contextlib import suppress
from pathlib import PurePath
from typing import Any

import pandas as pd
from pyarrow import fs
from ray.tune import ExperimentAnalysis
from ray.tune.result import DONE

from ray_warmstart.importers import dates
from ray_warmstart.importers.curves import curve
from ray_warmstart.importers.headings import STATES
from ray_warmstart.records import Status, Trial
from ray_warmstart.records.early_stops import mark_dropped
from ray_warmstart.space.columns import flatten, is_absent
from ray_warmstart.store.files import children, folders, read_bytes
from ray_warmstart.store.folder import digest
from ray_warmstart.store.progress import tracked
from ray_warmstart.store.results import Results
from ray_warmstart.tune_internals import CONSTRAINTS, NOTE, last_result, read_note


def from_analysis(analysis: ExperimentAnalysis) -> Results:
    trials = []
    for trial in analysis.trials:
        frame = analysis.trial_dataframes.get(trial.trial_id, pd.DataFrame())
        rows = frame[[*filter(_is_metric, frame.columns)]].to_dict("records")
        results = [{key: cell for key, cell in row.items() if not is_absent(cell)} for row in rows]
        # In the frame, a reported NaN looks like a gap.
        last = {key: summary["last"] for key, summary in trial.metric_analysis.items()}
        reports = curve(map(_metrics, [*results, last | flatten(trial.last_result)]))
        status = _status(trial.status, read_note(trial))
        trials.append(Trial(trial.trial_id, flatten(trial.config), status, reports=reports))
    not_done = {trial.trial_id for trial in analysis.trials if not last_result(trial).get(DONE)}
    noted = [read_note(trial, CONSTRAINTS) for trial in analysis.trials]
    modes = {analysis.default_metric: analysis.default_mode} if analysis.default_metric else {}
    return _results(trials, not_done, noted, modes=modes)


def experiment_folders(filesystem: fs.FileSystem, root: str) -> list[str]:
    """The folder itself if it is an experiment's, or else those in it, as in `~/ray_results`."""

    def is_experiment(folder: str) -> bool:
        results = (f"{inner}/result.json" for inner in folders(children(filesystem, folder)))
        return any(filesystem.get_file_info(path).is_file for path in results)

    if is_experiment(root):
        return [root]
    return [*filter(is_experiment, folders(children(filesystem, root)))]


def from_folder(filesystem: fs.FileSystem, root: str) -> Results:
    """The latest experiment in the folder. Its metric and mode are in a pickle, left unread."""
    listing = sorted(children(filesystem, root), key=lambda info: info.path)
    *older, latest = [*_snapshots(filesystem, listing)] or [{}]
    outdated = {name for snapshot in older for name in snapshot} - latest.keys()
    trials = []
    for folder in tracked(listing, "Reading Tune trials"):
        if folder.type == fs.FileType.Directory and folder.base_name not in outdated:
            entry = latest.get(folder.base_name, {"status": "RUNNING"} if latest else None)
            with suppress(FileNotFoundError):  # it is not a trial's, or the trial never began
                trials.append(_trial(filesystem, folder, entry))
    if not trials:
        raise ValueError(f"{root} holds no Tune trials. Give the folder of one experiment.")
    not_done = {entry.get("trial_id") for entry in latest.values() if entry.get(DONE) is False}
    noted = [entry.get(CONSTRAINTS) for entry in latest.values()]
    return _results(trials, not_done, noted, modes={}, knows_failures=bool(latest))


def _results(trials: list[Trial], not_done: Set[str], noted: list[Any], **fields: Any) -> Results:
    """`noted` has each trial's constraints. The last count, as a restored job may change them."""
    _mark_interrupted(trials, not_done)
    mark_dropped(trials)
    date = dates.latest(dates.unix_times(t.reports[-1].metrics.get("timestamp") for t in trials))
    constraints = next(filter(None, reversed(noted)), ())
    return Results(trials, date=date, constraints=tuple(constraints), **fields)


def _snapshots(filesystem: fs.FileSystem, listing: list[fs.FileInfo]) -> Iterator[dict[str, Any]]:
    """For each time that Tune ran here, each trial's entry by the name of its folder."""
    for info in listing:
        if info.base_name.startswith("experiment_state") and info.extension == "json":
            with suppress(ValueError, KeyError, TypeError):  # a killed job leaves half a file
                entries = _entries(json.loads(read_bytes(filesystem, info.path)))
                yield {
                    PurePath(entry.get("relative_logdir") or entry.get("logdir") or "").name: entry
                    for entry in entries
                }


def _entries(snapshot: dict[str, Any]) -> list[dict[str, Any]]:
    if "trial_data" not in snapshot:  # before Ray 2.7
        return [json.loads(s) if isinstance(s, str) else s for s in snapshot["checkpoints"]]
    pairs = (map(json.loads, pair) for pair in snapshot["trial_data"])
    return [
        state
        | {name: metadata.get(name) for name in (NOTE, CONSTRAINTS)}
        | {DONE: metadata.get("last_result", {}).get(DONE, False)}
        for state, metadata in pairs
    ]


def _trial(filesystem: fs.FileSystem, folder: fs.FileInfo, entry: Any) -> Trial:
    results = []
    for line in read_bytes(filesystem, f"{folder.path}/result.json").splitlines():
        with suppress(ValueError):  # a killed job leaves half a line
            results.append(json.loads(line))
    last = {key: value for result in results for key, value in result.items()}
    if "config" not in last:
        try:
            last["config"] = json.loads(read_bytes(filesystem, f"{folder.path}/params.json"))
        except ValueError as error:
            raise FileNotFoundError(folder.path) from error
    failed = filesystem.get_file_info(f"{folder.path}/error.txt").is_file
    entry = entry or {"status": "ERROR" if failed else "TERMINATED"}
    name = folder.base_name  # it may list the configuration, credentials included
    name = digest(name) if "=" in name else name
    trial_id = entry.get("trial_id", last.get("trial_id", name))
    status = _status(entry["status"], entry.get(NOTE))
    return Trial(trial_id, flatten(last["config"]), status, reports=curve(map(_metrics, results)))


def _status(status: str, note: Mapping[str, Any] | None) -> Status:
    """Our scheduler notes whether it stopped a trial."""
    if status == "TERMINATED" and note is not None:
        return "stopped" if note["stopped"] else "finished"
    return STATES[status.lower()]


def _mark_interrupted(trials: list[Trial], not_done: Set[str]) -> None:
    """Tune calls the trials that the job's end cut short terminated too, but not `done`.

    Its snapshot may lack a finished trial's `done`, so a length that others completed is whole.
    """
    ended = [trial for trial in trials if trial.status in ("ended", "finished")]
    whole = {trial.budget for trial in ended if trial.id not in not_done and trial.budget > 0}
    for trial in ended:
        if trial.id in not_done and trial.budget not in whole:
            trial.status = "interrupted"


def _metrics(result: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in flatten(result).items() if _is_metric(key)}


def _is_metric(key: str) -> bool:
    return not key.startswith("config/")
