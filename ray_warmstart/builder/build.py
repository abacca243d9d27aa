"""Building experience from tables, on Ray."""

from __future__ import annotations

import hashlib
import logging
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import ray
from threadpoolctl import threadpool_limits

from ray_warmstart.builder.journal import Journal, once
from ray_warmstart.builder.ledger import Ledger, cross_score, explore, tune
from ray_warmstart.builder.tables import SUFFIXES, Limits, read_table
from ray_warmstart.builder.trainers import trainer_class
from ray_warmstart.checks import check_count, check_one_of
from ray_warmstart.families import FAMILIES
from ray_warmstart.records import Run
from ray_warmstart.space.tune import from_tune
from ray_warmstart.store.experience import Experience
from ray_warmstart.transfer.knowledge import Knowledge

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Budget:
    """The number of fits on each table in each step."""

    explore: int = 24
    tune: int = 26
    candidates: int = 48

    def __post_init__(self) -> None:
        check_count("explore", self.explore, 2)
        check_count("tune", self.tune, 0)
        check_count("candidates", self.candidates, 0)


def build_experience(
    tables: str | Path | Sequence[str | Path],
    output: str | Path,
    *,
    work: str | Path,
    model: str = "lightgbm",
    target: str = "target",
    budget: Budget | None = None,
    limits: Limits | None = None,
) -> Experience:
    """Tune `model` on every table, then score the pooled winners on all of them.

    Each table is one Ray task. On a cluster, all nodes must see `tables` and `work`.

    Args:
        tables: A folder of Parquet and CSV files, or a list of such files.
        output: The folder that receives one run for each table.
        work: Where each fit is saved as it ends. Call again with the same folder to resume,
            to add tables, or to raise the budget. Candidates already chosen stay, so the winners
            of added tables join them only if `budget.candidates` is raised too.
        model: What to train.
        target: The column to predict. Floats mean regression, unless they take two values.
            Integers are judged as by `Task.from_data`, and anything else means classes.
        budget: How many fits each table gets.
        limits: The size that larger tables are subsampled to.
    """
    trainer_class(check_one_of("model", model, FAMILIES))  # its library may be missing
    budget, limits, kind = budget or Budget(), limits or Limits(), FAMILIES[model]
    experience, paths, folder = Experience(output), _find(tables), Path(work).resolve()
    for path in paths:
        _check_unchanged(path, folder, {"target": target, **asdict(limits)})
    space = from_tune(kind.space())

    def everywhere(title: str, step: Callable[..., None], *arguments: Any) -> list[Run]:
        logger.info("%s on %d tables", title, len(paths))
        shared = [ray.put(argument) for argument in arguments]
        task = ray.remote(_on_table)
        jobs = [task.remote(p, target, limits, model, folder, step, *shared) for p in paths]
        return list(ray.get(jobs))

    runs = everywhere("Exploring", explore, space, budget.explore)
    for fits in (budget.tune // 2, budget.tune):  # the second half learns from all the first halves
        runs = everywhere("Tuning", tune, space, fits, Knowledge(runs, kind, None))
    pool = Journal(folder / model / "candidates.json")
    if len(pool.entries) < budget.candidates:
        for row in Knowledge(runs, kind, None).portfolio(space, budget.candidates):
            config = space.config(row)
            if len(pool.entries) < budget.candidates and not pool.holds(config):
                pool.append(config)
    runs = everywhere("Scoring candidates", cross_score, pool.entries[: budget.candidates])
    for run in runs:
        experience.folder.write(run)
    return experience


def _on_table(
    path: Path,
    target: str,
    limits: Limits,
    model: str,
    work: Path,
    step: Callable[..., None],
    *arguments: Any,
) -> Run:
    with threadpool_limits(1):
        ledger = Ledger(read_table(path, target).within(limits), model, work)
        step(ledger, *arguments)
        return ledger.run()


def _find(tables: str | Path | Sequence[str | Path]) -> list[Path]:
    if isinstance(tables, str | Path):
        paths = sorted(path for path in Path(tables).iterdir() if path.suffix.lower() in SUFFIXES)
    else:
        paths = [Path(path) for path in tables]
    if not paths:
        raise ValueError(
            f"There are no Parquet or CSV files in {tables}. Give the very folder that holds them."
        )
    if repeated := [name for name, count in Counter(p.stem for p in paths).items() if count > 1]:
        raise ValueError(
            f"Tables need different names, but these repeat: {', '.join(repeated)}. Rename them."
        )
    return [path.resolve() for path in paths]


def _check_unchanged(path: Path, work: Path, settings: dict[str, Any]) -> None:
    """Refuse a bad table before any training, and old scores for a table that has changed."""
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(2**20):
            digest.update(block)
    source = {"sha256": digest.hexdigest(), **settings}
    if not (saved := work / "sources" / f"{path.stem}.json").exists():
        read_table(path, settings["target"])
    if once(saved, lambda: source) != source:
        raise ValueError(
            f"{work} holds scores for another version of {path.name}, or for another target or "
            "limits. Use a new work folder."
        )
