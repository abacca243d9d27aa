"""Tune LightGBM from experience and at random, compare their times, and write the report.

    python examples/quickstart.py [SEED]

The table is generated here, so nothing is downloaded, and the built-in experience has not seen it.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import ray
from lightgbm import LGBMRegressor
from ray import tune
from ray.tune.search.basic_variant import BasicVariantGenerator
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import train_test_split

from ray_warmstart import Task, WarmStartSearch, search_space

ROWS, WARM_TRIALS, RANDOM_TRIALS = 12_000, 10, 20
REPORT = Path("quickstart.html")
SPACE = search_space("lightgbm") | {
    "n_estimators": tune.lograndint(16, 1001),
    "num_leaves": tune.lograndint(2, 257),
}
"""Narrower than the built-in ranges, so that no random trial takes long."""


def make_table(rows):
    """Numbers, categories and gaps. The target is a noisy function of them and their pairs."""
    rng = np.random.default_rng(0)
    numbers, groups = rng.normal(size=(rows, 10)), rng.zipf(1.5, size=(rows, 2)) % 12
    effects = np.hstack([np.tanh(numbers), rng.normal(size=12)[groups]])
    pairs = [effects[:, rng.choice(12, 2, replace=False)].prod(axis=1) for _ in range(6)]
    y = effects @ rng.normal(size=12) + sum(pairs) + rng.normal(size=rows)
    X = pd.DataFrame(numbers).mask(rng.random(numbers.shape) < 0.01).add_prefix("number_")
    kinds = pd.DataFrame(groups).map("kind {}".format).astype("category")
    return X.join(kinds.add_prefix("category_")), y


def train(config, splits):
    X, X_valid, y, y_valid = splits
    model = LGBMRegressor(n_jobs=1, verbose=-1, **config).fit(X, y)
    return {"loss": root_mean_squared_error(y_valid, model.predict(X_valid)), "ended": time.time()}


def search(searcher, trials, splits, began):
    """The best loss so far, by the seconds since the search `began`."""
    with tempfile.TemporaryDirectory() as storage:
        results = tune.Tuner(
            tune.with_parameters(train, splits=splits),
            param_space=SPACE,
            tune_config=tune.TuneConfig(
                search_alg=searcher,  # the one line that an existing script changes
                metric="loss",
                mode="min",
                num_samples=trials,
                reuse_actors=True,
            ),
            run_config=tune.RunConfig(storage_path=storage, verbose=0),
        ).fit()
        losses = {result.metrics["ended"] - began: result.metrics["loss"] for result in results}
    return pd.Series(losses).sort_index().cummin()


def main(seed=0):
    splits = train_test_split(*make_table(ROWS), test_size=1 / 3, random_state=0)
    ray.init(num_cpus=1, include_dashboard=False)  # one trial at a time, for both

    began = time.time()  # describing the table is part of the warm start's time
    task = Task.from_data(splits[0], splits[2], model="lightgbm", name="Quickstart")
    searcher = WarmStartSearch(task=task, seed=seed)
    warm = search(searcher, WARM_TRIALS, splits, began)
    random = search(BasicVariantGenerator(random_state=seed), RANDOM_TRIALS, splits, time.time())

    print(f"\n{'':<20}{'Trials':>8}{'Seconds':>9}{'RMSE':>10}")
    print(f"""{"LightGBM's defaults":<37}{train({}, splits)["loss"]:>10.4f}""")
    for name, losses in {"Random search": random, "Warm start": warm}.items():
        print(f"{name:<20}{len(losses):>8}{losses.index[-1]:>9.0f}{losses.iloc[-1]:>10.4f}")
    if len(reached := warm[warm <= random.iloc[-1]]):
        trial, seconds = len(warm) - len(reached) + 1, reached.index[0]
        print(
            f"\nThe warm start reached random search's result at trial {trial}, in {seconds:.0f} s."
        )
    print(f"Its report is in {searcher.report(REPORT).resolve()}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
