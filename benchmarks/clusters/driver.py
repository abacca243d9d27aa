"""A Tuner in a process of its own, so that it can be killed: `driver CASE FOLDER TRIALS`."""

from __future__ import annotations

import os
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import ray
from ray import tune

from ray_warmstart import (
    Experience,
    HyperUCBScheduler,
    HyperUCBSearch,
    LAMCTSSearch,
    SMACSearch,
    Task,
    WarmStartSearch,
    search_space,
)

CASES = {
    "smac": "SMACSearch",
    "lamcts": "LAMCTSSearch",
    "warm": "WarmStartSearch, recording, with the scheduler",
    "hyperucb": "HyperUCBSearch with the synchronous scheduler",
    "scheduler": "The scheduler with Tune's random search",
}
STEPS, STEP_SECONDS, PARALLEL = 3, 0.15, 3
NAME = "job"


def plugins(case: str, folder: Path) -> dict[str, Any]:
    """The searcher and scheduler, as arguments of `TuneConfig`."""
    method = "synchronous" if case == "hyperucb" else "asynchronous"
    scheduler = HyperUCBScheduler(max_t=STEPS, method=method)
    if case == "warm":
        searcher = WarmStartSearch(task=Task("xgboost"), experience=Experience(folder / "runs"))
    elif case == "hyperucb":
        searcher = HyperUCBSearch(scheduler)
    else:
        searcher = {"smac": SMACSearch, "lamcts": LAMCTSSearch}.get(case, lambda: None)()
    is_scheduled = case in ("warm", "hyperucb", "scheduler")
    return {"search_alg": searcher, "scheduler": scheduler if is_scheduled else None}


def gather(folder: Path, workers: int) -> None:
    """Wait until all actors are up. Amid short trials, Tune abandons those that start slowly."""
    (folder / f"{os.getpid()}.actor").touch()
    deadline = time.monotonic() + 30
    while len(list(folder.glob("*.actor"))) < workers and time.monotonic() < deadline:
        time.sleep(0.05)


class Pulse(tune.Callback):
    """Notes the node that each result comes from, by which a failure is timed."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def on_trial_result(self, result: dict[str, Any], **info: Any) -> None:
        with self._path.open("a") as file:
            file.write(f"{result['node']}\n")


def main(case: str, folder: Path, trials: int) -> None:
    def train(config: dict[str, Any]) -> None:
        gather(folder, PARALLEL)
        checkpoint, node = tune.get_checkpoint(), ray.get_runtime_context().get_node_id()
        level = sum((config[key] - 0.6) ** 2 for key in ("subsample", "colsample_bytree"))
        for step in range(checkpoint.get_metadata()["step"] + 1 if checkpoint else 1, STEPS + 1):
            time.sleep(STEP_SECONDS)
            with tempfile.TemporaryDirectory() as scratch:
                checkpoint = tune.Checkpoint.from_directory(scratch)
                checkpoint.set_metadata({"step": step})
                tune.report({"loss": level + 1 / step, "node": node}, checkpoint=checkpoint)

    for path in folder.glob("*.actor"):
        path.unlink()
    if any(folder.glob(f"{NAME}/experiment_state-*.json")):
        tuner = tune.Tuner.restore(str(folder / NAME), train, param_space=search_space("xgboost"))
    else:
        settings = {"num_samples": trials, "max_concurrent_trials": PARALLEL, "reuse_actors": True}
        tuner = tune.Tuner(
            train,
            param_space=search_space("xgboost"),
            tune_config=tune.TuneConfig("min", "loss", **plugins(case, folder), **settings),
            run_config=tune.RunConfig(
                NAME,
                str(folder),
                failure_config=tune.FailureConfig(max_failures=3),
                callbacks=[Pulse(folder / "pulse")],
                verbose=0,
            ),
        )
    tuner.fit()


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]))
