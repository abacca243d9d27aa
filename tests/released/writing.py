"""`python -m tests.released.writing FOLDER` stores one of everything, in today's formats.

Run it when a format changes, with a new folder. The older folders are never rewritten.
"""

import os
import sys
from pathlib import Path

import numpy as np
from ConfigSpace import ConfigurationSpace, EqualsCondition, ForbiddenEqualsClause
from pyarrow import fs
from ray import tune

import ray_warmstart as rw

TRIALS = 10


def searchers():
    """The store's path is relative, so that a checkpoint finds it wherever the folder is."""
    tree = {"x": tune.uniform(0, 1), "kind": tune.choice([{"depth": tune.randint(1, 5)}, None])}
    flat = ConfigurationSpace({"x": (0.0, 1.0), "kind": ["a", "b", "c"], "depth": (1, 4)})
    flat.add(EqualsCondition(flat["depth"], flat["kind"], "a"))
    flat.add(ForbiddenEqualsClause(flat["kind"], "c"))
    X = np.random.default_rng(0).normal(size=(60, 3))
    task = rw.Task.from_data(X, X[:, 0] > 0, model="net", name="Köln")
    store = rw.Experience("runs", filesystem=fs.SubTreeFileSystem(".", fs.LocalFileSystem()))
    objective = {"metric": "loss", "mode": "min", "seed": 0}
    return {
        "smac": rw.SMACSearch(flat, **objective),
        "lamcts": rw.LAMCTSSearch(tree, **objective),
        "hyperucb": rw.HyperUCBSearch(rw.HyperUCBScheduler(max_t=9), tree, **objective),
        "warm": rw.WarmStartSearch(tree, task=task, experience=store, **objective),
    }


def write(folder):
    folder.mkdir()
    os.chdir(folder)
    for name, searcher in searchers().items():
        for trial in range(TRIALS):
            searcher.suggest(str(trial))
            searcher.on_trial_complete(str(trial), {"loss": trial % 4, "training_iteration": 9})
        searcher.suggest("running")
        searcher.save(f"{name}.pkl")


if __name__ == "__main__":
    write(Path(sys.argv[1]))
