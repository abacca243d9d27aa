"""The commands `runs`, `report` and `remove`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from ray_warmstart.cli.terminal import Output, table
from ray_warmstart.records import Run
from ray_warmstart.store.experience import LISTED, Experience, summary
from ray_warmstart.store.folder import digest, shown

SHOWN = ("id", "model", "task", "created", "metric", "mode", "trials", "failed", "best")


def described(run: Run) -> dict[str, Any]:
    return dict(zip(LISTED, summary(run), strict=True))


def list_runs(store: str, model: str | None, name: str | None) -> Output:
    rows = [*map(described, _matching(Experience(store, read_only=True).runs(model), None, name))]
    days = (row | {"created": row["created"] and row["created"][:10]} for row in rows)
    return Output(rows, table(SHOWN, ([row[key] for key in SHOWN] for row in days)))


def write_report(
    store: str, run_id: str | None, model: str | None, name: str | None, output: str | None
) -> Output:
    from ray_warmstart.report import write_run

    stored = Experience(store, read_only=True).runs(model)
    if not (runs := _matching(stored, run_id, name)):
        raise ValueError(f"{shown(store)} has no such run. `ray-warmstart runs` lists them.")
    run = runs[-1]
    # A file from someone else may have any text as its id.
    stem = run.id if run.id.isalnum() and len(run.id) <= 64 else digest(run.id)
    path: Path = write_run(output or f"report-{stem}.html", run, stored)
    return Output({"id": run.id, "path": str(path)}, [str(path)])


def remove_runs(store: str, ids: tuple[str, ...]) -> Output:
    Experience(store, read_only=True)  # which names a path that does not exist
    experience, ids = Experience(store), tuple(dict.fromkeys(ids))
    try:
        experience.remove(*ids)
    except KeyError as error:
        unknown = error.args[0].partition(" Give each")[0]
        raise ValueError(f"{unknown} `ray-warmstart runs` lists them.") from None
    return Output({"removed": ids}, [f"Removed {run_id}" for run_id in ids])


def _matching(runs: list[Run], run_id: str | None, name: str | None) -> list[Run]:
    return [run for run in runs if run_id in (None, run.id) and name in (None, run.name)]
