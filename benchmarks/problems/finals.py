"""Published tables of final results."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from benchmarks.problems.curves import records, taskset_curves
from benchmarks.problems.problem import Problem, lot
from benchmarks.problems.table import Table, space_of

Rows = tuple[pd.DataFrame, list[str], Collection[str]]
"""A frame with `task` and `loss`, its parameters, and those on a log scale."""


def _taskset(data: Path) -> Rows:
    """The lowest validation loss during training."""
    configs, losses = taskset_curves(data)
    tasks = [configs.assign(task=name, loss=curves.min(axis=1)) for name, curves in losses.items()]
    return pd.concat(tasks), [*configs], [*configs]


def lcbench(data: Path) -> Rows:
    frame = pd.read_parquet(data / "bench/lcbench_table/final.parquet")
    frame = frame.assign(task=frame["dataset"], loss=1 - frame["val_accuracy"] / 100)
    logs = ["batch_size", "learning_rate", "max_units", "momentum"]
    return frame, [*logs, "weight_decay", "num_layers", "max_dropout"], logs


def _openml(model: str, data: Path) -> Rows:
    frame = pd.read_parquet(data / f"bench/openml_rf_adaboost/{model}.parquet")
    keys = [*frame.columns.drop(["predictive_accuracy", "task_id"])]
    frame = frame.assign(task=frame["task_id"].astype(str), loss=1 - frame["predictive_accuracy"])
    return frame, keys, ["learning_rate"]


def _svm(data: Path) -> Rows:
    """The RBF kernel's part of the grid."""
    frame = pd.read_parquet(data / "bench/svm_adaboost_grids/svm.parquet").query("kernel == 'rbf'")
    keys = ["C", "gamma"]
    return frame.assign(task=frame["dataset"], loss=1 - frame["accuracy"]), keys, keys


def _arlbench(data: Path) -> Rows:
    frame = records(data, "arlbench").query("progress == 1")
    logs = ["learning_rate", "buffer_batch_size", "minibatch_size", "reward_scale"]
    return frame.assign(loss=-frame["reward"]), [*frame.loc[:, "buffer_batch_size":"tau"]], logs


def _translation(data: Path) -> Rows:
    frame = records(data, "hpo_nmt")
    keys = [*frame.loc[:, "bpe_symbols":"learning_rate"]]
    return frame.assign(loss=-frame["val_bleu"]), keys, keys


def _graphgym(data: Path) -> Rows:
    frame = records(data, "graphgym").eval("loss = 1 - val_accuracy")
    logs = ["learning_rate", "batch_size", "epochs"]
    return frame, [*frame.loc[:, "learning_rate":"aggregation"]], logs


def _tabrepo(data: Path) -> Rows:
    frame = records(data, "tabrepo_lightgbm").eval("loss = test_error")
    return frame, [*frame.loc[:, "learning_rate":"extra_trees"]], ["learning_rate"]


def tables(
    read: Callable[[Path], Rows],
    data: Path,
    is_development: bool,
    family: Callable[[str], str] = str,
) -> Iterator[tuple[str, Table]]:
    """Every third family of tasks is for development.

    Parameters that only some rows have are left out. So are tables in which half of the rows tie
    for the best, since regret has no scale there.
    """
    frame, keys, logs = read(data)
    tasks = frame.dropna(subset="loss").groupby("task")
    names = sorted(tasks.groups, key=lot)
    development = [*dict.fromkeys(map(family, names))][::3]
    for name in (name for name in names if (family(name) in development) == is_development):
        rows = tasks.get_group(name)
        table = Table.of_finals(
            space_of(rows[keys].dropna(axis=1), logs), rows, *rows.filter(["seconds"])
        )
        if len(set(table.scale())) > 1:
            yield name, table


def _problems(*arguments: Any, trials: int = 50, **options: Any) -> Iterator[Problem]:
    return (table.problem(name, trials=trials) for name, table in tables(*arguments, **options))


SOURCES = {
    "taskset": partial(_problems, _taskset),
    "lcbench": partial(_problems, lcbench),
    "forest": partial(_problems, partial(_openml, "random_forest")),
    "adaboost": partial(_problems, partial(_openml, "adaboost")),
    "arlbench": partial(_problems, _arlbench, family=lambda name: name.split("_")[0]),
    "translation": partial(_problems, _translation, trials=30),
    "graphgym": partial(_problems, _graphgym, trials=30),
    "tabrepo": partial(_problems, _tabrepo, trials=30),
    "svm": partial(_problems, _svm, trials=20),
}
"""Tables of about a hundred rows get fewer trials."""
