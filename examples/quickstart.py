"""Tune LightGBM twice on the Wisconsin breast cancer data: from experience, and from nothing.

The dataset ships with scikit-learn, and the built-in experience has never seen it.
"""

import tempfile
from pathlib import Path

import numpy as np
from lightgbm import LGBMClassifier
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from ray import tune
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import cross_val_score

from ray_warmstart import SMACSearch, Task, WarmStartSearch, search_space

TRIALS = 15
PLOT = Path("quickstart.png")


def train(config, X, y):
    model = LGBMClassifier(**config, n_jobs=1, verbose=-1)
    tune.report({"loss": -cross_val_score(model, X, y, cv=3, scoring="neg_log_loss").mean()})


def best_so_far(searcher, X, y):
    with tempfile.TemporaryDirectory() as storage:
        results = tune.Tuner(
            tune.with_parameters(train, X=X, y=y),
            param_space=search_space("lightgbm"),
            tune_config=tune.TuneConfig(
                search_alg=searcher,
                metric="loss",
                mode="min",
                num_samples=TRIALS,
                max_concurrent_trials=1,  # each trial learns from the last, so reruns agree
                reuse_actors=True,
            ),
            run_config=tune.RunConfig(storage_path=storage),
        ).fit()
        return np.minimum.accumulate([result.metrics["loss"] for result in results])


def main():
    X, y = load_breast_cancer(return_X_y=True)
    task = Task.from_data(X, y, model="lightgbm")
    curves = {
        "Warm start": best_so_far(WarmStartSearch(task=task, seed=0), X, y),
        "Cold start": best_so_far(SMACSearch(seed=0), X, y),
    }

    figure = Figure(figsize=(6, 4), layout="constrained")
    axes = figure.subplots()
    print(f"\nBest log-loss after{'1 trial':>10}{'5 trials':>10}{f'{TRIALS} trials':>11}")
    for name, losses in curves.items():
        print(f"{name:<19}{losses[0]:>10.4f}{losses[4]:>10.4f}{losses[-1]:>11.4f}")
        axes.step(range(1, TRIALS + 1), losses, where="post", marker="o", label=name)
    axes.set(xlabel="Trials", ylabel="Best log-loss so far", title="LightGBM on breast cancer data")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend()
    figure.savefig(PLOT, dpi=120)
    print(f"Saved the plot to {PLOT.resolve()}")


if __name__ == "__main__":
    main()
