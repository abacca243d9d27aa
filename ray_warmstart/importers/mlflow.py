"""MLflow's tracking stores, as rows with the columns of `mlflow.search_runs`.

Databases and folders are read without MLflow. Its client would migrate an older database to its
own schema on opening it, and recent versions refuse a folder.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import yaml
from pyarrow import fs

from ray_warmstart.importers.databases import Database, needing
from ray_warmstart.importers.frames import PARENT, Row
from ray_warmstart.store.files import children, descendants, folders, read_bytes
from ray_warmstart.store.folder import shown
from ray_warmstart.store.progress import tracked

Readers = list[tuple[str, Callable[[], list[Row]]]]
"""The name of each experiment that has runs, and what reads those that are not deleted."""

TABLES = {"experiments", "runs", "params", "latest_metrics", "tags"}
META = "meta.yaml"
STATUSES = dict(enumerate(("RUNNING", "SCHEDULED", "FINISHED", "FAILED", "KILLED"), start=1))
"""By the numbers that a folder has for them."""
PARENT_TAG = PARENT.removeprefix("tags.")
TITLE = "Reading MLflow runs"
PAGE = 1000


def in_database(database: Database) -> Readers:
    experiments = database.select(
        "SELECT e.experiment_id, e.name FROM experiments e WHERE e.lifecycle_stage = 'active' AND "
        "e.experiment_id IN (SELECT experiment_id FROM runs WHERE lifecycle_stage = 'active')"
    )
    return [(name, partial(_database_runs, database, key)) for key, name in experiments]


def _database_runs(database: Database, experiment: int) -> list[Row]:
    def select(columns: str, table: str | None = None) -> list[Any]:
        joined = f"JOIN {table} t ON t.run_uuid = r.run_uuid" if table else ""
        where = "r.experiment_id = :experiment AND r.lifecycle_stage = 'active'"
        query = f"SELECT r.run_uuid, {columns} FROM runs r {joined} WHERE {where}"
        return database.select(query, experiment=experiment)

    rows = {run[0]: _row(*run) for run in select("r.status, r.start_time, r.end_time")}
    cells = [(run, f"params.{key}", text) for run, key, text in select("t.key, t.value", "params")]
    for run, key, value, is_nan in select("t.key, t.value, t.is_nan", "latest_metrics"):
        cells.append((run, f"metrics.{key}", math.nan if is_nan else value))
    tags = select("t.key, t.value", "tags")
    cells += [(run, PARENT, parent) for run, key, parent in tags if key == PARENT_TAG]
    for run, column, cell in cells:
        if run in rows:  # or else it began between the queries
            rows[run][column] = cell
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
        for kind, read in (("params", str), ("metrics", _latest)):
            for file in descendants(filesystem, f"{folder}/{kind}"):
                if file.is_file and not file.base_name.startswith("."):
                    key = file.path.removeprefix(f"{folder}/{kind}/")
                    row[f"{kind}.{key}"] = read(_text(filesystem, file.path))
        if _is_file(filesystem, parent := f"{folder}/tags/{PARENT_TAG}"):
            row[PARENT] = _text(filesystem, parent)
        rows.append(row)
    return rows


def _latest(log: str) -> float:
    """The value at the highest step. A line has a time, a value and a step."""
    lines = [fields for fields in map(str.split, log.splitlines()) if len(fields) >= 3]
    points = ((int(step), int(time), float(value)) for time, value, step, *_ in lines)
    return max(points, default=(math.nan,))[-1]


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


def _text(filesystem: fs.FileSystem, path: str) -> str:
    return read_bytes(filesystem, path).decode(errors="replace")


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
            | {PARENT: run.data.tags.get(PARENT_TAG)}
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
