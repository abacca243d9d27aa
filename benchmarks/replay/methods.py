"""Each pairing of a scheduler and a searcher, with their defaults."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from ray.tune.schedulers import ASHAScheduler, HyperBandScheduler

from benchmarks.replay.peers import OneEpoch, OptunaSearch, Pruner, RandomSearch
from ray_warmstart import HyperUCBScheduler, HyperUCBSearch, SMACSearch

QUEUE = 200
"""Tune's default search creates this many trials ahead, which lets HyperBand fill its brackets."""

Method = Callable[[Any, int, int, int], dict[str, Any]]
"""From a space, the number of steps, the workers and a seed to the arguments of a `Replay`."""


def _random(kind: Callable[..., Any], space: Any, steps: int, workers: int, seed: int) -> dict:
    return {"scheduler": kind(max_t=steps), "searcher": RandomSearch(space, seed), "queue": QUEUE}


def _optuna(space: Any, steps: int, workers: int, seed: int) -> dict:
    searcher = OptunaSearch(space, seed, steps)
    return {"scheduler": Pruner(searcher), "searcher": searcher, "limit": workers}


def _one_epoch(space: Any, steps: int, workers: int, seed: int) -> dict:
    return {"scheduler": OneEpoch(), "searcher": RandomSearch(space, seed)}


def _hyperucb(space: Any, steps: int, workers: int, seed: int, **options: Any) -> dict:
    scheduler = HyperUCBScheduler(max_t=steps, **options)
    searcher = HyperUCBSearch(scheduler, space, "loss", "min", seed=seed)
    return {"scheduler": scheduler, "searcher": searcher, "limit": workers}


def paired(kind: Callable[..., Any], space: Any, steps: int, workers: int, seed: int) -> dict:
    """The default scheduler with another of our searchers."""
    searcher = kind(space, "loss", "min", seed=seed)
    return {"scheduler": HyperUCBScheduler(max_t=steps), "searcher": searcher, "limit": workers}


METHODS: dict[str, tuple[str, Method]] = {
    "asha": ("ASHA", partial(_random, ASHAScheduler)),
    "hyperband": ("HyperBand", partial(_random, HyperBandScheduler)),
    "pruner": ("Optuna TPE, Hyperband pruner", _optuna),
    "one-epoch": ("One epoch", _one_epoch),
    "alone": ("HyperUCB's scheduler, random search", partial(_random, HyperUCBScheduler)),
    "published": ("HyperUCB, published", partial(_hyperucb, method="published")),
    "synchronous": ("HyperUCB, synchronous", partial(_hyperucb, method="synchronous")),
    "with-smac": ("HyperUCB's scheduler, SMACSearch", partial(paired, SMACSearch)),
    "hyperucb": ("HyperUCB", _hyperucb),
}
