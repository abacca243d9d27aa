"""Killing workers and drivers, and then comparing Tune's trials, the searcher's and the store's."""

from __future__ import annotations

import json
import math
import pickle
import sys
import tempfile
import time
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.clusters.driver import CASES, NAME, plugins
from cluster.rehearse import Cluster, can_isolate
from ray_warmstart import Experience
from ray_warmstart.tune_internals import last_result, saved_trials

ROOT = Path(__file__).parents[2]
TRIALS, KILLS = 60, 3
SNAPSHOT_SECONDS = 1
MOST_RESULTS = 20
"""A driver lives for a random number of results, and then for a random part of a second."""
PATIENCE = 300


def faults(cases: Sequence[str]) -> Iterator[dict[str, object]]:
    for seed, case in enumerate(cases):
        with tempfile.TemporaryDirectory() as folder, Cluster(namespaces=can_isolate()) as cluster:
            yield {
                "Method": CASES[case],
                **survive(cluster, case, Path(folder), TRIALS, KILLS, seed),
            }


def survive(
    cluster: Cluster, case: str, folder: Path, trials: int, kills: int, seed: int
) -> dict[str, int]:
    """One experiment, whose driver is killed again and again. Its last life loses a worker."""
    saved: dict[str, Any] = {}
    torn, tuner, whole = 0, folder / NAME / "tuner.pkl", b""
    for life in np.random.default_rng(seed).uniform(1, MOST_RESULTS, kills):
        driver = _start(cluster, case, folder, trials)
        wait_until(lambda life=life: len(_reporters(folder)) >= int(life), driver, folder)
        time.sleep(life % 1)
        _check_running(driver, folder)
        cluster.kill(driver)
        _stored(folder)
        torn += _remove_torn_snapshot(folder, cluster)
        if (content := tuner.read_bytes()).endswith(pickle.STOP):
            whole = content
        else:  # as docs/clusters.md advises
            torn += 1
            tuner.write_bytes(whole)
        saved = _ended(folder) | saved
    driver = _start(cluster, case, folder, trials)
    wait_until(lambda: len({*_reporters(folder)}) > len(cluster.workers), driver, folder)
    cluster.replace_worker()
    if driver.wait(PATIENCE):
        raise RuntimeError((folder / "log").read_text())
    ended = _ended(folder)
    return {
        "Torn snapshots": torn,
        "Saved before a kill": len(saved),
        "Of those, lost or rerun": sum(ended.get(name) != saved[name] for name in saved),
    } | compare(case, folder)


def compare(case: str, folder: Path) -> dict[str, Any]:
    """The finished experiment by Tune's account, the searcher's and the store's."""
    ended = saved_trials(str(folder / NAME))
    losses = [
        math.nan if t.status == t.ERROR else last_result(t).get("loss") for t in ended.values()
    ]
    searcher, stored = _known(case, folder), _stored(folder)
    kept = [loss for name, loss in stored or () if name in ended]
    return {
        "Trials": sum(trial.is_finished() for trial in ended.values()),
        "Failed": sum(trial.status == trial.ERROR for trial in ended.values()),
        "Met the lost node": len({path.parent for path in folder.glob(f"{NAME}/*/error.txt")}),
        "Searcher differs": "" if searcher is None else _difference(losses, searcher),
        "Store differs": "" if stored is None else _difference(losses, kept),
        "Store also has": "" if stored is None else len(stored) - len(kept),
    }


def wait_until(condition: Callable[[], Any], driver: Any, folder: Path) -> None:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        _check_running(driver, folder)
        if time.monotonic() > deadline:
            raise TimeoutError((folder / "log").read_text())
        time.sleep(0.05)


def _start(cluster: Cluster, case: str, folder: Path, trials: int) -> Any:
    """Return once trials are reporting."""
    (folder / "pulse").unlink(missing_ok=True)
    command = [sys.executable, "-m", "benchmarks.clusters.driver", case, folder, trials]
    env = {"TUNE_GLOBAL_CHECKPOINT_S": str(SNAPSHOT_SECONDS)}
    with (folder / "log").open("a") as log:
        driver = cluster.run(command, env=env, cwd=ROOT, stdout=log, stderr=log)
    wait_until((folder / "pulse").exists, driver, folder)
    return driver


def _check_running(driver: Any, folder: Path) -> None:
    if driver.poll() is not None:
        raise RuntimeError(f"The job ended before its fault:\n{(folder / 'log').read_text()}")


def _remove_torn_snapshot(folder: Path, cluster: Cluster) -> bool:
    """As docs/clusters.md advises, if the kill left one of Tune's own two files incomplete."""
    for state in sorted(folder.glob(f"{NAME}/experiment_state-*.json"))[-1:]:
        pattern = state.name.replace("experiment_", "*")
        try:
            json.loads(state.read_bytes())
            [generator] = {*state.parent.glob(pattern)} - {state}
            pickle.loads(generator.read_bytes())
        except (ValueError, EOFError, pickle.UnpicklingError):
            for path in [*state.parent.glob(pattern), *cluster.home.rglob(pattern)]:
                path.unlink(missing_ok=True)
            _remove_torn_snapshot(folder, cluster)  # Tune copies the earlier ones again too
            return True
    return False


def _reporters(folder: Path) -> list[str]:
    """The node of each result in this life of the driver."""
    return (folder / "pulse").read_text().split()


def _ended(folder: Path) -> dict[str, tuple[float, float]]:
    """By Tune's snapshot, each ended trial's loss, and a time that would change if it ran again."""
    trials = saved_trials(str(folder / NAME)) or {}
    results = {name: last_result(trial) for name, trial in trials.items() if trial.is_finished()}
    return {name: (r.get("loss"), r.get("time_total_s")) for name, r in results.items()}


def _known(case: str, folder: Path) -> list[float] | None:
    if (searcher := plugins(case, folder)["search_alg"]) is None:
        return None
    searcher.restore(max(folder.glob(f"{NAME}/searcher-state-*.pkl")))
    return searcher.progress()["loss"].tolist()


def _stored(folder: Path) -> list[tuple[str, float]] | None:
    """Trial ids and losses. Raises if any file does not open."""
    if not (folder / "runs").exists():
        return None
    with warnings.catch_warnings(action="error"):
        runs = Experience(folder / "runs").runs()
    return [pair for run in runs for pair in zip(run.trial_ids, run.scores["loss"], strict=True)]


def _difference(expected: list[float], found: list[float]) -> int:
    """How many losses are missing, or are there too often."""
    tunes, others = (Counter(map(str, map(float, losses))) for losses in (expected, found))
    return ((tunes - others) + (others - tunes)).total()
