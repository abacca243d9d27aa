"""`python tests/released/experiments.py FOLDER` stores interrupted experiments and an encoder.

Run it with the release whose files are wanted on the path. Ray writes the paths of its own files
into a snapshot, so run it from an environment whose path says nothing about you.
"""

import os
import shutil
import socket
import sys
import tarfile
import tempfile
from contextlib import suppress
from functools import partialmethod
from pathlib import Path

import pandas as pd
import ray
from pyarrow import fs
from ray import tune
from ray.tune.execution.tune_controller import TuneController
from ray.tune.search import ConcurrencyLimiter

import ray_warmstart as rw

SAMPLES, INTERRUPTED_AFTER, STEPS = 6, 2, 3
SPACE = {"x": tune.uniform(0, 1), "kind": tune.choice([{"depth": tune.randint(1, 5)}, None])}
EARLIER = pd.DataFrame({"x": [0.25, 0.75], "loss": [7.0, 8.0]})
TABLE = [[i % 7, i] for i in range(60)], [0, 1] * 30


def trainable():
    """Made in a function, so that workers need not import this module."""

    def train(config):
        checkpoint = tune.get_checkpoint()
        for step in range(checkpoint.get_metadata()["step"] + 1 if checkpoint else 1, 4):
            with tempfile.TemporaryDirectory() as folder:
                saved = tune.Checkpoint.from_directory(folder)
                saved.set_metadata({"step": step})
                tune.report({"loss": config["x"] + 1 / step}, checkpoint=saved)

    return train


def store():
    return rw.Experience("records", filesystem=fs.SubTreeFileSystem(".", fs.LocalFileSystem()))


def plugins():
    """For each experiment, its `param_space` and the arguments of its `TuneConfig`."""
    warm = rw.WarmStartSearch(task=rw.Task("net", "weekly"), experience=store(), seed=0)
    paused = rw.HyperUCBScheduler(max_t=STEPS, method="published")
    continued = rw.SMACSearch(points_to_evaluate=[{"x": 0.5}], continue_from=EARLIER, seed=0)
    one = {"max_concurrent_trials": 1}
    return {
        "warm": (SPACE, {"search_alg": warm, "scheduler": rw.HyperUCBScheduler(max_t=3), **one}),
        "paused": (SPACE, {"search_alg": rw.HyperUCBSearch(paused), "scheduler": paused, **one}),
        "continued": ({"x": SPACE["x"]}, {"search_alg": ConcurrencyLimiter(continued, 1)}),
    }


def interrupt(name, space, options):
    class Interrupt(tune.Callback):
        def on_step_begin(self, iteration, trials, **info):
            resting = sum(trial.status in ("PAUSED", "TERMINATED") for trial in trials)
            if resting == INTERRUPTED_AFTER and len(trials) > resting:
                raise InterruptedError

    settings = tune.TuneConfig("min", "loss", num_samples=SAMPLES, reuse_actors=True, **options)
    held = store(), rw.Task("net")  # a user's closure takes such objects into tuner.pkl
    run = tune.RunConfig(name, str(Path.cwd()), verbose=0, callbacks=[rw.DashboardCallback()])
    run.stop = lambda trial_id, result: not held
    tuner = tune.Tuner(trainable(), param_space=space, tune_config=settings, run_config=run)
    run.callbacks.append(Interrupt())  # after tuner.pkl is written, so that a restore lacks it
    with suppress(InterruptedError):
        tuner.fit()


def anonymous(member):
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    return None if "tfevents" in member.name or member.name.endswith(".csv") else member


def write(folder):
    os.environ["TUNE_GLOBAL_CHECKPOINT_S"] = "0"
    TuneController.checkpoint = partialmethod(TuneController.checkpoint, wait=True)
    ray.init(address="local", num_cpus=1, include_dashboard=False)
    os.chdir(work := tempfile.mkdtemp())
    for name, (space, options) in plugins().items():
        interrupt(name, space, options)
    for path in Path().rglob("*.json"):
        path.write_bytes(path.read_bytes().replace(socket.gethostname().encode(), b"localhost"))
    with tarfile.open(folder / "experiments.tar.xz", "w:xz") as archive:
        archive.add(".", filter=anonymous)
    os.chdir(folder)
    shutil.rmtree(work)

    encoder = rw.train_encoder(rw.Experience.builtin(), model="svm", epochs=2, progress=False)
    encoder.save(folder / "encoder.safetensors")
    task = rw.Task.from_data(*TABLE, model="svm")
    searcher = rw.WarmStartSearch(rw.search_space("svm"), task=task, encoder=encoder, seed=0)
    searcher.save(folder / "unstarted.pkl")
    pd.Series(encoder.embed(task.descriptions, None, "svm")).to_json(folder / "embedding.json")


if __name__ == "__main__":
    write(Path(sys.argv[1]).resolve())
