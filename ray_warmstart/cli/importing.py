"""The command `import`."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from functools import partial
from typing import Any

import click

from ray_warmstart.checks import listed
from ray_warmstart.cli.inputs import Inputs
from ray_warmstart.cli.runs import described
from ray_warmstart.cli.terminal import EXPECTED, Output, note, reworded
from ray_warmstart.experience.task import Task
from ray_warmstart.importers.locations import Experiment, chosen, experiments_at
from ray_warmstart.store.experience import Experience
from ray_warmstart.store.folder import shown
from ray_warmstart.store.progress import tracked
from ray_warmstart.store.results import Results


def import_sources(
    store: str,
    sources: tuple[str, ...],
    metrics: tuple[str, ...],
    modes: tuple[str, ...],
    names: tuple[str, ...],
    everything: bool,
    parameters: tuple[str, ...],
    author: str | None,
    **shared: Any,
) -> Output:
    """An experiment that cannot be imported is reported, and does not hold up the others."""
    inputs = Inputs(**shared)
    if everything and names:
        raise click.UsageError("Give --all or --experiment, not both.")
    experience, task = Experience(store, author=author), inputs.task()
    goal = {"space": inputs.given_space(), "metric": _some(metrics), "mode": _some(modes)}
    rows: list[dict[str, Any]] = []

    def fail(source: str, name: str | None, error: Exception) -> None:
        rows.append(_row(source, name, "failed") | {"error": reworded(error)})
        note(f"Error: {_title(rows[-1])}: {rows[-1]['error']}")

    for source in tracked(sources, "Importing sources"):
        try:
            found = experiments_at(source, inputs.csv)
            wanted = found if everything else [chosen(found, name) for name in names or [None]]
        except EXPECTED as error:
            fail(source, None, error)
            continue
        for experiment in tracked(wanted, "Importing experiments"):
            named = replace(task, name=task.name or experiment.given_name)
            if parameters:
                experiment = replace(experiment, read=partial(_only, parameters, experiment))
            try:
                outcome, run = _add(experience, experiment, named, goal)
                rows.append(_row(source, experiment.name, outcome) | run)
            except EXPECTED as error:
                fail(source, experiment.name, error)
    lines = [line for row in rows if "error" not in row for line in _lines(row)]
    return Output(rows, lines, failed=any("error" in row for row in rows))


def _some(values: tuple[str, ...]) -> Any:
    return [*values] if len(values) > 1 else next(iter(values), None)


def _add(
    experience: Experience, experiment: Experiment, task: Task, goal: dict[str, Any]
) -> tuple[str, dict[str, Any]]:
    stored = partial(experience.folder.files_of_task, task.model, task.name)
    before = {run.id: run for run in stored().values()}
    run_id = experience.add(experiment, task=task, **goal)
    run = next(run for run in stored().values() if run.id == run_id)
    outcome = "unchanged" if before.get(run_id) is run else "updated"
    about = described(run) | {"parameters": [*run.configs]}
    return outcome if run_id in before else "added", about


def _only(names: Collection[str], experiment: Experiment, searched: Collection[str]) -> Results:
    results = experiment.read([*names, *searched])
    keys = dict.fromkeys(key for trial in results.trials for key in trial.config)
    if missing := [name for name in names if name not in keys and keys]:
        raise ValueError(f"No trial has the parameter {missing[0]!r}. They have: {listed(keys)}.")
    trials = [
        replace(trial, config={key: value for key, value in trial.config.items() if key in names})
        for trial in results.trials
    ]
    return replace(results, trials=trials, optional=())


def _row(source: str, experiment: str | None, outcome: str) -> dict[str, Any]:
    return {"source": shown(source), "experiment": experiment, "outcome": outcome}


def _title(row: dict[str, Any]) -> str:
    name, source = row["experiment"], row["source"]
    return source if name is None or source.rstrip("/").endswith(name) else f"{name} in {source}"


def _lines(row: dict[str, Any]) -> list[str]:
    best = "no best" if row["best_config"] is None else f"best {row['metric']} {row['best']:.6g}"
    return [
        f"{row['outcome'].capitalize()} {row['id']} from {_title(row)}",
        f"  {row['trials']} trials, {row['failed']} failed, {best}",
        f"  parameters: {listed(row['parameters'])}",
    ]
