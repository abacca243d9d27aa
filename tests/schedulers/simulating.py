"""Experiments on the benchmarks' simulated Tune."""

import json
import math
from collections import Counter
from dataclasses import replace
from types import SimpleNamespace

from ray import tune

from benchmarks.peers import RandomSearch
from benchmarks.simulator import Replay
from ray_warmstart import HyperUCBSearch

METHODS = ["asynchronous", "synchronous", "published"]
SPACE = {"x": tune.uniform(0, 1), "y": tune.uniform(0, 1)}


def loss(config, step):
    return (config["x"] - 0.7) ** 2 + config["y"] / 4 + 1 / step


def training(steps, checkpoints=True, objective=loss):
    def train(config):
        reports = [{"loss": objective(config, step)} for step in range(1, steps + 1)]
        return [(0.5 + config["y"], r | {"should_checkpoint": checkpoints}) for r in reports]

    return train


def replay(scheduler, samples, limit=None, *, train=None, searcher="random", workers=4):
    """With Tune's default search, HyperUCBSearch as "own", or the searcher given."""
    queue = 200 if searcher == "random" else 1
    if searcher == "random":
        searcher = RandomSearch(SPACE, 0)
    elif searcher == "own":
        searcher = HyperUCBSearch(scheduler, SPACE, "loss", "min", seed=0)
    train = train or training(int(scheduler.settings.max_t))
    return Replay(train, scheduler, searcher, workers, samples, limit, queue)


def lengths(trials):
    return Counter(trial.steps for trial in trials)


def unruly(max_t, rng):
    """Trials that crash, end early, report NaN, and save only some checkpoints."""

    def train(config):
        steps = training(max_t)(config)[: rng.choice([0, 1, max_t // 2, *[max_t] * 5])]
        for _, report in steps:
            report["should_checkpoint"] = rng.random() < 0.9
            report["loss"] = rng.choice([math.nan, -math.inf, report["loss"]], p=[0.1, 0.02, 0.88])
        return [(seconds, None if rng.random() < 0.03 else report) for seconds, report in steps]

    return train


def restore(experiment, scheduler, rng):
    saved = [
        replace(t, run_metadata=SimpleNamespace(**json.loads(json.dumps(vars(t.run_metadata)))))
        for t in experiment.trials
    ]
    experiment.restore(scheduler, [saved[i] for i in rng.permutation(len(saved))])
