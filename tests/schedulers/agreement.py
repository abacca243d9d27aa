"""The same experiment in a real Tuner and in the replay."""

from __future__ import annotations

import tempfile
from collections.abc import Callable
from typing import Any

from ray import tune

from benchmarks.simulator import Config, Replay, Training
from ray_warmstart import HyperUCBScheduler, HyperUCBSearch

Fates = list[tuple[Config, int]]
"""Each trial's configuration and last step, in the order they began."""


def both_ways(
    train: Callable[[Config], Training],
    space: Any,
    max_t: int,
    method: str,
    workers: int,
    samples: int,
) -> tuple[Fates, Fates]:
    """The real trials look their curves up in those of the replay, and fail if they have none."""

    def plugins() -> tuple[HyperUCBScheduler, HyperUCBSearch]:
        scheduler = HyperUCBScheduler(metric="loss", mode="min", max_t=max_t, method=method)
        return scheduler, HyperUCBSearch(scheduler, space, seed=0)

    replayed = Replay(train, *plugins(), workers, samples, workers).run().trials
    curves = [(t.config, [report["loss"] for _, report in t.training]) for t in replayed]

    class LookUp(tune.Trainable):
        def step(self) -> dict[str, float]:
            curve = next(curve for config, curve in curves if config == self.config)
            return {"loss": curve[self.iteration]}

        def save_checkpoint(self, checkpoint_dir: str) -> dict[str, int]:
            return {}

        def load_checkpoint(self, checkpoint: Any) -> None:
            pass

        def reset_config(self, new_config: Config) -> bool:
            return True

    scheduler, searcher = plugins()
    settings = {"num_samples": samples, "max_concurrent_trials": workers, "reuse_actors": True}
    with tempfile.TemporaryDirectory() as folder:
        results = tune.Tuner(
            LookUp,
            tune_config=tune.TuneConfig(scheduler=scheduler, search_alg=searcher, **settings),
            run_config=tune.RunConfig(storage_path=folder, verbose=0),
        ).fit()
        real = [(result.config, result.metrics.get("training_iteration", 0)) for result in results]
    return real, [(trial.config, trial.steps) for trial in replayed]
