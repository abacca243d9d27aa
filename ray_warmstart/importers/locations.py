"""Finding the experiments that a path or URL holds."""

from __future__ import annotations

import io
import os
import re
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any

import pandas as pd
from pyarrow import fs

from ray_warmstart.checks import listed
from ray_warmstart.importers import databases, mlflow, tune
from ray_warmstart.importers.csv_files import CsvFormat
from ray_warmstart.importers.databases import Database, needing
from ray_warmstart.importers.optuna import from_study
from ray_warmstart.importers.tables import from_csv, from_frame
from ray_warmstart.store.folder import locate, shown
from ray_warmstart.store.results import Results

MOST_BYTES = 256 * 2**20
SERVER = re.compile(r"https?://|databricks(://|$)")
PARQUET_START, JOURNAL_START = b"PAR1", b'{"op_code"'
WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
MADE_UP_NAME = re.compile(r"Default|no-name-[-0-9a-f]{36}")
"""What MLflow and Optuna call an experiment that the user did not name."""


@dataclass(frozen=True)
class Experiment:
    """A Tune experiment, an Optuna study, an MLflow experiment or a table.

    Attributes:
        name: None for a table.
        read: Takes the names of the parameters, if they are known.
    """

    name: str | None
    read: Callable[[Collection[str]], Results]

    @property
    def given_name(self) -> str | None:
        return None if MADE_UP_NAME.fullmatch(self.name or "") else self.name


def experiments_at(
    location: str | os.PathLike[str], csv: CsvFormat | None = None
) -> list[Experiment]:
    """At least one, by name. Raises OSError or ValueError, saying what is there instead."""
    text = os.fspath(location)
    if databases.URL.match(text):
        found = _in_database(text)
    elif SERVER.match(text):
        found = _of_mlflow(mlflow.on_server(text))
    else:
        found = _at_path(re.sub(r"^file:(?!//)", "", text), csv or CsvFormat())
    if not found:
        raise ValueError(
            f"{shown(text)} holds no Tune trials, Optuna studies or MLflow runs. For Tune, give "
            "the folder that `ResultGrid.experiment_path` names, or its parent."
        )
    return sorted(found, key=lambda experiment: experiment.name or "")


def chosen(found: Sequence[Experiment], name: str | None) -> Experiment:
    """The one with this name, or the only one."""
    matches = [experiment for experiment in found if name in (None, experiment.name)]
    if len(matches) == 1:
        return matches[0]
    if not (names := listed(experiment.name for experiment in found if experiment.name)):
        raise ValueError("A table is one experiment, so leave `experiment` out.")
    problem = "There are several experiments" if matches else f"There is no experiment {name!r}"
    raise ValueError(f"{problem}. Give `experiment`, one of: {names}.")


def _at_path(location: str, csv: CsvFormat) -> list[Experiment]:
    filesystem, path = locate(location)
    kind = filesystem.get_file_info(path).type
    if kind == fs.FileType.NotFound:
        raise FileNotFoundError(f"There is no file or folder {shown(location)}.")
    if kind == fs.FileType.Directory:
        return _of_mlflow(mlflow.in_folder(filesystem, path)) or [
            Experiment(folder.rpartition("/")[2], partial(_read_folder, filesystem, folder))
            for folder in tune.experiment_folders(filesystem, path)
        ]
    with filesystem.open_input_stream(path) as file:  # which unpacks a name such as .csv.gz
        start = file.read(len(databases.SQLITE_START))
        is_database = start.startswith((databases.SQLITE_START, JOURNAL_START))
        data = start if is_database else start + file.read(MOST_BYTES)
    if is_database and not isinstance(filesystem, fs.LocalFileSystem):
        raise ValueError(f"{shown(location)} is a database. Copy it to this machine first.")
    if is_database:
        return _in_journal(path) if start.startswith(JOURNAL_START) else _in_database(path)
    if len(data) > MOST_BYTES:
        raise ValueError(f"{shown(location)} is over {MOST_BYTES >> 20} MB. Export fewer columns.")
    if start.startswith(WORKBOOK_STARTS):
        raise ValueError(f"{shown(location)} is a workbook or an archive. Save the table as CSV.")
    if start.startswith(PARQUET_START):
        return [Experiment(None, partial(from_frame, pd.read_parquet(io.BytesIO(data))))]
    return [Experiment(None, partial(from_csv, data, csv))]


def _read_folder(filesystem: fs.FileSystem, folder: str, searched: Collection[str]) -> Results:
    return tune.from_folder(filesystem, folder)


def _in_database(location: str) -> list[Experiment]:
    database = Database(location)
    found = _of_mlflow(mlflow.in_database(database)) if database.tables >= mlflow.TABLES else []
    if database.tables >= {"studies", "trials"}:
        with needing("optuna"):
            from optuna.storages import RDBStorage

        try:
            storage = RDBStorage(database.url, database.options, skip_table_creation=True)
        except RuntimeError as error:  # its schema is of another version of Optuna
            raise ValueError(f"{database.name} cannot be read. {error}") from None
        found += _of_optuna(storage, database.explaining)
    return found


def _in_journal(path: str) -> list[Experiment]:
    with needing("optuna"):
        from optuna.storages import journal

    return _of_optuna(journal.JournalStorage(journal.JournalFileBackend(path)), nullcontext)


def _of_optuna(
    storage: Any, explaining: Callable[[], AbstractContextManager[None]]
) -> list[Experiment]:
    import optuna

    def read(name: str, searched: Collection[str]) -> Results:
        with explaining():
            return from_study(optuna.load_study(study_name=name, storage=storage))

    with explaining():
        return [Experiment(n, partial(read, n)) for n in optuna.get_all_study_names(storage)]


def _of_mlflow(readers: mlflow.Readers) -> list[Experiment]:
    return [Experiment(name, partial(mlflow.from_runs, runs)) for name, runs in readers]
