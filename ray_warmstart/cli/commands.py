"""The work of each command."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import click
import numpy as np

from ray_warmstart.checks import listed
from ray_warmstart.cli.inputs import SharedOptions
from ray_warmstart.cli.terminal import EXPECTED, Output, note, reworded, table
from ray_warmstart.families import KNOWN, search_space
from ray_warmstart.importers.locations import Experiment, chosen, experiments_at
from ray_warmstart.records import Run
from ray_warmstart.space.columns import SEALED, flatten, looks
from ray_warmstart.store.experience import LISTED, Experience, summary
from ray_warmstart.store.folder import digest, shown
from ray_warmstart.store.progress import tracked
from ray_warmstart.store.results import Results

SHOWN = ("id", "model", "task", "created", "metric", "mode", "trials", "failed", "best")


def described(run: Run) -> dict[str, Any]:
    return dict(zip(LISTED, summary(run), strict=True))


def runs(store: str, model: str | None, name: str | None) -> Output:
    rows = [*map(described, _matching(Experience(store, read_only=True).runs(model), None, name))]
    days = (row | {"created": row["created"] and row["created"][:10]} for row in rows)
    return Output(rows, table(SHOWN, ([row[key] for key in SHOWN] for row in days)))


def report(
    store: str, run_id: str | None, model: str | None, name: str | None, output: str | None
) -> Output:
    from ray_warmstart.report.page import write_run

    stored = Experience(store, read_only=True).runs(model)
    if not (found := _matching(stored, run_id, name)):
        raise ValueError(f"{shown(store)} has no such run. `ray-warmstart runs` lists them.")
    run = found[-1]
    # A file from someone else may have any text as its id.
    stem = run.id if run.id.isalnum() and len(run.id) <= 64 else digest(run.id)
    path: Path = write_run(output or f"report-{stem}.html", run)
    return Output({"id": run.id, "path": str(path)}, [str(path)])


def remove(store: str, ids: tuple[str, ...]) -> Output:
    Experience(store, read_only=True)  # which names a path that does not exist
    experience, ids = Experience(store), tuple(dict.fromkeys(ids))
    try:
        experience.remove(*ids)
    except KeyError as error:
        unknown = error.args[0].partition(" Give each")[0]
        raise ValueError(f"{unknown} `ray-warmstart runs` lists them.") from None
    return Output({"removed": ids}, [f"Removed {run_id}" for run_id in ids])


def _matching(stored: list[Run], run_id: str | None, name: str | None) -> list[Run]:
    return [run for run in stored if run_id in (None, run.id) and name in (None, run.name)]


def import_(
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
    inputs = SharedOptions(**shared)
    if everything and names:
        raise click.UsageError("Give --all or --experiment, not both.")
    experience, task = Experience(store, author=author), inputs.task()
    goal: dict[str, Any] = {
        "space": inputs.given_space(),
        "metric": _some(metrics),
        "mode": _some(modes),
    }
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
                outcome, run = experience.merge(experiment, named, **goal)
                about = described(run) | {"parameters": [*run.configs]}
                rows.append(_row(source, experiment.name, outcome) | about)
            except EXPECTED as error:
                fail(source, experiment.name, error)
    lines = [line for row in rows if "error" not in row for line in _lines(row)]
    return Output(rows, lines, failed=any("error" in row for row in rows))


def _some(values: tuple[str, ...]) -> Any:
    return [*values] if len(values) > 1 else next(iter(values), None)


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


def suggest(**given: Any) -> Output:
    experience, question = _question(**given)
    configs = experience.suggest(**question)
    flat = [*map(flatten, configs)]
    keys = [*dict.fromkeys(key for config in flat for key in config)]
    rows = ([key, *(_cell(config, key) for config in flat)] for key in keys)
    # A run may hold only a digest, which is no value to train with.
    known = [
        {k: v for k, v in c.items() if not SEALED.search(repr((k, looks(v))))} for c in configs
    ]
    return Output(known, table(["", *map(str, range(1, len(flat) + 1))], rows))


def explain(**given: Any) -> Output:
    experience, question = _question(**given)
    explanation = experience.explain(**question)
    parts = ("neighbours", "suggestions", "adjustments")
    tables = {part: getattr(explanation, part).to_dict("records") for part in parts}
    return Output({"summary": explanation.summary} | tables, str(explanation).splitlines())


def _cell(config: dict[str, Any], key: str) -> Any:
    """A table shows None as a gap, but here it is a value."""
    return "None" if config.get(key, "") is None else config.get(key)


def _question(
    store: str | None, count: int, metric: str | None, seed: int, **shared: Any
) -> tuple[Experience, dict[str, Any]]:
    inputs = SharedOptions(**shared)
    experience = Experience.builtin() if store is None else Experience(store, read_only=True)
    space = inputs.given_space()
    if space is None:
        model, name = inputs.model, inputs.name
        space = search_space(model) if model in KNOWN else _tried(experience, model, name)
    question = {"task": inputs.task(), "space": space, "n": count, "metric": metric, "seed": seed}
    return experience, question


def _tried(experience: Experience, model: str, name: str | None) -> Any:
    """The ranges that the task's newest run tried, or else the model's newest."""
    from ray_warmstart.report.stored import stored_trials

    if not (tried := [run for run in experience.runs(model) if run.has_results]):
        known = ", ".join(dict.fromkeys([*KNOWN, *sorted(experience.folder.models())]))
        raise ValueError(
            f"There are no runs of the model {model!r}. The known models are: {known}. "
            "For a new one, give --space."
        )
    run = ([run for run in tried if run.name == name is not None] or tried)[-1]
    note(f"With no --space, the ranges are those that the run {run.id} tried.")
    # A range gives ints if all its values were whole, or else floats. Other columns are choices.
    configs = {
        key: run.typed[key].astype(object)
        if values.dtype != object and (key in run.integers) == np.nan_to_num(values % 1).any()
        else values
        for key, values in run.configs.items()
    }
    return stored_trials(replace(run, configs=configs, integers=())).space
