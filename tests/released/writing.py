"""`python -m tests.released.writing FOLDER` stores one of everything, in today's formats.

Run it when a format changes, with a new folder. The older folders are never rewritten.
"""

import json
import os
import pickle
import sys
from pathlib import Path

import numpy as np
from ConfigSpace import ConfigurationSpace, EqualsCondition, ForbiddenEqualsClause
from pyarrow import fs
from ray import tune
from sklearn.linear_model import Ridge

import ray_warmstart as rw

TRIALS = 10
WINNER = {
    "max_features": 1.0,
    "schedule": "cosine with warmup",
    "data": "/data/fold one.csv",
    "target_col": "salary",
    "pad_token": "unk",
    "layers": (64, 64),
    "model": Ridge(alpha=2),
    "class_weight": {"fraud": 5},
}
"""A value of each kind that a store keeps in a way of its own."""
VALUES = {
    "max_features": tune.choice([1, 1.0, "sqrt"]),
    "schedule": tune.choice(["linear with warmup", "cosine with warmup"]),
    "data": tune.choice(["/data/fold two.csv", "/data/fold one.csv"]),
    "target_col": tune.choice(["bonus", "salary"]),
    "pad_token": tune.choice(["eos", "unk"]),
    "layers": tune.choice([(64,), (64, 64)]),
    "model": tune.choice([Ridge(alpha=1), WINNER["model"]]),
    "class_weight": {"fraud": tune.randint(1, 10)},
}
X = np.random.default_rng(0).normal(size=(60, 3))


def store(path):
    """Its path is relative, so that a checkpoint finds it wherever the folder is."""
    return rw.Experience(path, filesystem=fs.SubTreeFileSystem(".", fs.LocalFileSystem()))


def searchers():
    tree = {"x": tune.uniform(0, 1), "kind": tune.choice([{"depth": tune.randint(1, 5)}, None])}
    flat = ConfigurationSpace({"x": (0.0, 1.0), "kind": ["a", "b", "c"], "depth": (1, 4)})
    flat.add(EqualsCondition(flat["depth"], flat["kind"], "a"))
    flat.add(ForbiddenEqualsClause(flat["kind"], "c"))
    task = rw.Task.from_data(X, X[:, 0] > 0, model="net", name="Köln")
    objective = {"metric": "loss", "mode": "min", "seed": 0}
    return {
        "smac": rw.SMACSearch(flat, **objective),
        "lamcts": rw.LAMCTSSearch(tree, **objective),
        "hyperucb": rw.HyperUCBSearch(rw.HyperUCBScheduler(max_t=9), tree, **objective),
        "warm": rw.WarmStartSearch(tree, task=task, experience=store("runs"), **objective),
    }


def write(folder):
    folder.mkdir()
    os.chdir(folder)
    rows = {}
    for name, searcher in searchers().items():
        for trial in range(TRIALS):
            searcher.suggest(str(trial))
            searcher.on_trial_complete(str(trial), {"loss": trial % 4, "training_iteration": 9})
        searcher.suggest("running")
        searcher.save(f"{name}.pkl")
        rows[name] = [trial.config["x"] for trial in searcher.study.log]
    Path("rows.json").write_text(json.dumps(rows))

    task, values = rw.Task("net", "values"), store("values")
    searcher = rw.WarmStartSearch(VALUES, "loss", "min", [WINNER], task=task, experience=values)
    for trial in range(TRIALS):
        searcher.suggest(str(trial))
        searcher.on_trial_complete(str(trial), {"loss": trial})

    fitted = rw.WarmStartSearchCV(Ridge(), {"alpha": [1, 2, 3]}, cv=2, experience=store("fitted"))
    objects = {"task": task, "experience": values, "run": values.runs()[0]}
    Path("objects.pkl").write_bytes(pickle.dumps(objects | {"search": fitted.fit(X, X[:, 0])}))


if __name__ == "__main__":
    write(Path(sys.argv[1]))
