"""Made-up past runs of a model that has no built-in experience."""

import math

import numpy as np
import pandas as pd
from ray import tune

from ray_warmstart import Task, WarmStartSearch


def net_space():
    return {
        "lr": tune.loguniform(1e-5, 1.0),
        "dropout": tune.uniform(0, 1),
        "activation": tune.choice(["relu", "tanh", "elu"]),
    }


def net_loss(config, best_lr=1e-3):
    """0 at its best, and about 1 for an ordinary guess."""
    rate = (math.log10(config["lr"] / best_lr) / 2) ** 2
    return rate + 3 * (config["dropout"] - 0.2) ** 2 + 0.4 * (config["activation"] != "tanh")


def history(seed=0, trials=40, best_lr=1e-3):
    rng = np.random.default_rng(seed)
    configs = [
        {name: domain.sample(random_state=rng) for name, domain in net_space().items()}
        for _ in range(trials)
    ]
    return pd.DataFrame([config | {"loss": net_loss(config, best_lr)} for config in configs])


def add(experience, frame, name=None, metric="loss", mode="min", **options):
    return experience.add(frame, task=Task("net", name), metric=metric, mode=mode, **options)


def recording(experience, space=None, seed=0):
    options = {"task": Task("net", "weekly"), "experience": experience, "seed": seed}
    return WarmStartSearch(space or net_space(), "loss", "min", **options)
