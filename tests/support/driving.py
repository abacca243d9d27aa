"""Running a searcher without a Tuner."""

import math

from ray import tune
from ray.tune.impl.placeholder import create_resolvers_map, inject_placeholders
from ray.tune.search import Searcher


def bowl_space():
    """Uses LightGBM's names, so that a warm start draws on experience."""
    return {
        "learning_rate": tune.loguniform(0.001, 1.0),
        "num_leaves": tune.randint(2, 64),
        "x": tune.uniform(-5, 5),
    }


def bowl(config):
    rate = math.log10(config["learning_rate"]) + 1
    return rate**2 + ((config["num_leaves"] - 20) / 30) ** 2 + (config["x"] - 3) ** 2 / 4


def drive(searcher, objective, trials, first=0):
    """Run trials one after another, and return their configurations."""
    configs = []
    for trial in range(first, first + trials):
        config = searcher.suggest(str(trial))
        if config == Searcher.FINISHED:
            break
        searcher.on_trial_complete(str(trial), {"loss": objective(config)})
        configs.append(config)
    return configs


def distinct(configs):
    return len({repr(config) for config in configs}) == len(configs)


def as_tune_passes(param_space):
    """With its objects hidden behind placeholders."""
    return inject_placeholders(param_space, create_resolvers_map())
