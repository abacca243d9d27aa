"""MLflow's tracking stores, as rows with the columns of `mlflow.search_runs`.

Databases and folders are read without MLflow. Its client would migrate an older database to its
own schema on opening it, and recent versions refuse a folder.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import yaml
from pyarrow import fs

from ray_warmstart.importers.databases import Database, needing
from ray_warmstart.importers.mlflow_runs import STEP, TAGS, Row
from ray_warmstart.importers.tables import from_rows
from ray_warmstart.space.columns import is_absent
from ray_warmstart.store.files import children, descendants, folders, read_bytes
from ray_warmstart.store.folder import shown
from ray_warmstart.store.progress import tracked
from ray_warmstart.store.results import Results

Readers = list[tuple[str, Callable[[], list[Row]]]]
"""The name of each experiment that has runs, and what reads those that are not deleted."""

TABLES = {"experiments", "runs", "params", "latest_metrics", "tags"}
META = "meta.yaml"
STATUSES = dict(enumerate(("RUNNING", "SCHEDULED", "FINISHED", "FAILED", "KILLED"), start=1))
"""By the numbers that a folder has for them."""
TITLE = "Reading MLflow runs"
PAGE = 1000


def from_runs(read: Callable[[], list[Row]], searched: Collection[str]) -> Results:
    """Unlike a table, a store tells a metric that was never logged from one that was NaN."""
    runs = sorted(read(), key=lambda run: (run["start_time"] or 0, run["run_id"]))
    rows = [{k: math.inf if is_absent(v) else v for k, v in sorted(run.items())} for run in runs]
    for row in rows:  # the steps of system metrics count time
        steps = {key: row.pop(key) for key in [*row] if key.startswith(f"{STEP}.")}
        row[STEP] = max((x for key, x in steps.items() if ".system/" not in key), default=None)
    if 2 * sum(bool(row.get(STEP)) for row in rows) <= len(rows):  # few runs log a curve
        rows = [row | {STEP: None} for row in rows]
    results = from_rows(rows, searched)
    for trial in results.trials:
        logged = {k: v for k, v in trial.reports[-1].metrics.items() if not is_absent(v)}
        trial.reports[-1] = replace(trial.reports[-1], metrics=logged)
    return replace(results, has_other_runs=True)


def in_database(database: Database) -> Readers:
    """The queries are built by SQLAlchemy, which quotes words that a server reserves, as `key`."""
    runs = _active("runs", "experiment_id")
    experiments = _active("experiments", "experiment_id", "name")
    found = database.rows(experiments.where(experiments.selected_columns[0].in_(runs)))
    return [(name, partial(_database_runs, database, key)) for key, name in found]


def _select(table: str, *names: str) -> Any:
    import sqlalchemy

    return sqlalchemy.select(sqlalchemy.table(table, *map(sqlalchemy.column, names)))


def _active(table: str, *names: str) -> Any:
    from sqlalchemy import column

    return _select(table, *names).where(column("lifecycle_stage") == "active")


def _database_runs(database: Database, experiment: int) -> list[Row]:
    from sqlalchemy import column

    ids = _active("runs", "run_uuid").where(column("experiment_id") == experiment)

    def select(table: str, *names: str) -> list[Any]:
        return database.rows(_select(table, "run_uuid", *names).where(column("run_uuid").in_(ids)))

    metrics = select("latest_metrics", "key", "value", "is_nan", "step")
    cells = [(run, f"metrics.{key}", math.nan if nan else x) for run, key, x, nan, _ in metrics]
    cells += [(run, f"{STEP}.{key}", step) for run, key, *_, step in metrics]
    cells += [(run, f"params.{key}", text) for run, key, text in select("params", "key", "value")]
    cells += [
        (run, f"tags.{k}", text) for run, k, text in select("tags", "key", "value") if k in TAGS
    ]
    rows = {run[0]: _row(*run) for run in select("runs", "status", "start_time", "end_time")}
    for run, name, cell in cells:
        if run in rows:  # or else it was deleted between the queries
            rows[run][name] = cell
    return [*rows.values()]


def in_folder(filesystem: fs.FileSystem, root: str) -> Readers:
    """Of a folder such as `mlruns`, or of one experiment's folder in it."""
    readers: Readers = []
    for folder in [root] if _meta(filesystem, root) else folders(children(filesystem, root)):
        meta = _meta(filesystem, folder)
        if {"experiment_id", "name"} <= meta.keys() and "run_id" not in meta and _is_active(meta):
            inner = folders(children(filesystem, folder))
            if runs := [run for run in inner if _is_file(filesystem, f"{run}/{META}")]:
                readers.append((str(meta["name"]), partial(_folder_runs, filesystem, runs)))
    return readers


def _folder_runs(filesystem: fs.FileSystem, runs: list[str]) -> list[Row]:
    rows = []
    for folder in tracked(runs, TITLE):
        if "status" not in (meta := _meta(filesystem, folder)):
            raise ValueError(f"{folder}/{META} is damaged. Remove that run's folder.")
        if not _is_active(meta):
            continue
        times = meta.get("start_time"), meta.get("end_time")
        row = _row(folder.rpartition("/")[2], STATUSES.get(meta["status"]), *times)
        row |= {f"params.{key}": text for key, text in _files(filesystem, f"{folder}/params")}
        row |= {f"tags.{k}": text for k, text in _files(filesystem, f"{folder}/tags", TAGS)}
        logs = {key: _latest(log) for key, log in _files(filesystem, f"{folder}/metrics")}
        row |= {f"metrics.{key}": value for key, (_, _, value) in logs.items()}
        rows.append(row | {f"{STEP}.{key}": step for key, (step, _, _) in logs.items()})
    return rows


def _files(
    filesystem: fs.FileSystem, folder: str, wanted: Collection[str] = ()
) -> Iterator[tuple[str, str]]:
    for file in descendants(filesystem, folder):
        key = file.path.removeprefix(f"{folder}/")
        if file.is_file and not file.base_name.startswith(".") and (key in wanted or not wanted):
            yield key, read_bytes(filesystem, file.path).decode(errors="replace")


def _latest(log: str) -> tuple[int, int, float]:
    """The highest step, with its time and value. A line has a time, a value and a step."""
    lines = [fields for fields in map(str.split, log.splitlines()) if len(fields) >= 3]
    points = ((int(step), int(time), float(value)) for time, value, step, *_ in lines)
    return max(points, default=(0, 0, math.nan))


def _meta(filesystem: fs.FileSystem, folder: str) -> dict[str, Any]:
    """Empty if it is missing or damaged."""
    try:
        meta = yaml.safe_load(read_bytes(filesystem, f"{folder}/{META}"))
    except (FileNotFoundError, yaml.YAMLError):
        return {}
    return meta if isinstance(meta, dict) else {}


def _is_active(meta: dict[str, Any]) -> bool:
    return meta.get("lifecycle_stage") != "deleted"


def _is_file(filesystem: fs.FileSystem, path: str) -> bool:
    return filesystem.get_file_info(path).is_file


def on_server(uri: str) -> Readers:
    """Through MLflow's client, which takes its credentials from the environment."""
    with needing("mlflow"):
        from mlflow import MlflowClient

    with _explaining(uri):
        client = MlflowClient(uri)
        return [
            (found.name, partial(_server_runs, client, found.experiment_id, uri))
            for found in _pages(client.search_experiments)
            if client.search_runs([found.experiment_id], max_results=1)
        ]


def _server_runs(client: Any, experiment: str, uri: str) -> list[Row]:
    with _explaining(uri):
        return [
            _row(run.info.run_id, run.info.status, run.info.start_time, run.info.end_time)
            | {f"params.{key}": text for key, text in run.data.params.items()}
            | {f"metrics.{key}": value for key, value in run.data.metrics.items()}
            | {f"tags.{key}": text for key, text in run.data.tags.items() if key in TAGS}
            | {f"{STEP}.{metric.key}": metric.step for metric in run.data.to_proto().metrics}
            for run in tracked(_pages(partial(client.search_runs, [experiment])), TITLE)
        ]


def _pages(search: Callable[..., Any]) -> Iterator[Any]:
    yield from (page := search(max_results=PAGE))
    while page.token:
        yield from (page := search(max_results=PAGE, page_token=page.token))


@contextmanager
def _explaining(uri: str) -> Iterator[None]:
    from mlflow.exceptions import MlflowException

    try:
        yield
    except MlflowException as error:
        cause = str(error).replace(uri.rstrip("/"), shown(uri))  # it may hold a password
        raise OSError(f"{shown(uri)} cannot be read as an MLflow server: {cause:.300}") from None


def _row(run_id: str, status: str | None, start_time: int | None, end_time: int | None) -> Row:
    return {"run_id": run_id, "status": status, "start_time": start_time, "end_time": end_time}
