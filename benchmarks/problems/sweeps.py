"""Small real trainings of random configurations, whose learning curves are kept in `measured`.

No published record at hand searches the number of epochs, the warm-up or a booster's rounds, or
gives the score of each fold.
"""

from __future__ import annotations

import re
import time
from collections.abc import Iterator, Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from ray import tune
from scipy.special import softmax

MEASURED = Path(__file__).parent / "measured"
TRAINING_ROWS, VALIDATION_ROWS = 1500, 1000
EPOCHS, FOLDS, ROUNDS, ROUNDS_PER_REPORT = 27, 10, 200, 10

Curve = Iterator[tuple[float, float]]
"""After each step, the validation loss and the model's size."""

NETWORK = {
    "batch_size": tune.lograndint(100, 301),
    "dropout": tune.uniform(0, 0.4),
    "learning_rate": tune.loguniform(1e-4, 0.3),
    "weight_decay": tune.loguniform(1e-4, 1),
    "width": tune.lograndint(8, 97),
}
SPACES = {
    "epochs": NETWORK | {"epochs": tune.choice([10, 20, 45])},
    "warm-up": NETWORK | {"warmup_ratio": tune.uniform(0, 0.6)},
    "boosting": {
        "feature_fraction": tune.uniform(0.2, 1),
        "lambda_l2": tune.loguniform(0.01, 100),
        "learning_rate": tune.loguniform(0.005, 1),
        "min_data_in_leaf": tune.lograndint(2, 201),
        "num_leaves": tune.lograndint(2, 25),
    },
    "folds": {
        "C": tune.loguniform(0.01, 1000),
        "features": tune.uniform(0.3, 1),
        "gamma": tune.loguniform(1e-4, 3),
    },
}
TABLES = {
    "epochs": ("satimage", "texture", "letter", "optdigits"),
    "warm-up": ("satimage", "texture", "letter", "optdigits"),
    "boosting": ("elevators", "wind", "kin8nm", "pol"),
    "folds": ("diabetes", "glass", "qsar-biodeg", "sonar"),
}
"""The first two of each are for development."""
CONFIGURATIONS = {"epochs": 240, "warm-up": 240, "boosting": 200, "folds": 150}


def measured(data: Path, source: str, table: str) -> pd.DataFrame:
    """A row for each step of each configuration. It is measured if its file is missing."""
    path = MEASURED / f"{source}-{table}.parquet"
    if not path.exists():
        MEASURED.mkdir(exist_ok=True)
        _sweep(data, source, table).to_parquet(path, compression="zstd", index=False)
    return pd.read_parquet(path)


def _sweep(data: Path, source: str, table: str) -> pd.DataFrame:
    frame = pd.read_parquet(data / "tables" / f"{table}.parquet")
    X, y = frame.drop(columns="target").to_numpy(np.float32), frame["target"]
    X = np.nan_to_num((X - np.nanmean(X, axis=0)) / np.nanstd(X, axis=0))
    y = y.to_numpy() if source == "boosting" else y.cat.codes.to_numpy(int)
    train = {"boosting": _booster, "folds": _folds}.get(source, _network)
    rng, steps = np.random.default_rng(0), []
    for number in range(CONFIGURATIONS[source]):
        config = {key: domain.sample(random_state=rng) for key, domain in SPACES[source].items()}
        start = time.process_time()
        for loss, size in train(config, X, y, rng):
            seconds = round(time.process_time() - start, 4)
            steps.append(config | {"config": number, "loss": float(f"{loss:.4g}")})
            steps[-1] |= {"size": size, "seconds": seconds}
    return pd.DataFrame(steps)


def _network(config: Mapping[str, Any], X: np.ndarray, y: np.ndarray, rng: Any) -> Curve:
    """The error of two ReLU layers under AdamW, with a linear warm-up and a cosine decay."""
    shapes = [*pairwise([X.shape[1], config["width"], config["width"], y.max() + 1])]
    ends = np.cumsum([(inputs + 1) * outputs for inputs, outputs in shapes])
    weights, gradient, first, second = np.zeros((4, ends[-1]), np.float32)
    layers, gradients = (  # views of the flat arrays, with the bias in the last row
        [part.reshape(-1, n) for part, (_, n) in zip(np.split(flat, ends), shapes, strict=False)]
        for flat in (weights, gradient)
    )
    for layer in layers:
        layer[:-1] = rng.normal(0, len(layer) ** -0.5, layer[:-1].shape)

    def forward(inputs: np.ndarray, kept: float) -> list[np.ndarray]:
        values = [inputs]
        for layer in layers[:-1]:
            values.append(np.maximum(values[-1] @ layer[:-1] + layer[-1], 0))
            if kept < 1:
                values[-1] *= (rng.random(values[-1].shape, np.float32) < kept) / np.float32(kept)
        return [*values, values[-1] @ layers[-1][:-1] + layers[-1][-1]]

    epochs, batches = config.get("epochs", EPOCHS), TRAINING_ROWS // config["batch_size"]
    warm, done = config.get("warmup_ratio", 0.05), np.linspace(0, 1, epochs * batches + 2)[1:-1]
    decay = (1 + np.cos(np.pi * (done - warm) / (1 - warm))) / 2
    rates = enumerate(
        (config["learning_rate"] * np.where(done < warm, done / warm, decay)).tolist(), 1
    )
    kept, held_out = 1 - config["dropout"], slice(-VALIDATION_ROWS, None)
    for _ in range(epochs):
        for rows in np.array_split(rng.permutation(TRAINING_ROWS), batches):
            *values, logits = forward(X[rows], kept)
            error = softmax(logits, axis=1)
            error[np.arange(len(rows)), y[rows]] -= 1
            for layer, out, inputs in zip(layers[::-1], gradients[::-1], values[::-1], strict=True):
                out[:-1], out[-1] = inputs.T @ error, error.sum(axis=0)
                error = error @ layer[:-1].T * (inputs > 0) / kept
            step, rate = next(rates)
            first += 0.1 * (gradient - first)
            second += 0.01 * (gradient**2 - second)
            update = first / (1 - 0.9**step) / (np.sqrt(second / (1 - 0.99**step)) + 1e-6)
            weights -= rate * (update + config["weight_decay"] * weights)
        yield np.mean(forward(X[held_out], 1)[-1].argmax(axis=1) != y[held_out]), len(weights)


def _booster(config: Mapping[str, Any], X: np.ndarray, y: np.ndarray, rng: Any) -> Curve:
    """LightGBM's mean squared error as a share of the variance, and its leaves so far."""
    import lightgbm

    options = {**config, "verbose": -1, "num_threads": 1, "max_bin": 63}
    rows = lightgbm.Dataset(X[:TRAINING_ROWS], y[:TRAINING_ROWS] / y.std(), params=options)
    booster = lightgbm.Booster(options, rows)
    held_out = X[-VALIDATION_ROWS:], y[-VALIDATION_ROWS:] / y.std()
    booster.add_valid(rows.create_valid(*held_out, params=options), "")
    leaves = 0
    for start in range(0, ROUNDS, ROUNDS_PER_REPORT):
        for _ in range(ROUNDS_PER_REPORT):
            booster.update()
        trees = booster.model_to_string(ROUNDS_PER_REPORT, start)
        leaves += sum(map(int, re.findall(r"^num_leaves=(\d+)", trees, re.MULTILINE)))
        yield booster.eval_valid()[0][2], leaves


def _folds(config: Mapping[str, Any], X: np.ndarray, y: np.ndarray, rng: Any) -> Curve:
    """An SVM's mean error over the folds so far, on the first features, and its support vectors."""
    from sklearn.svm import SVC

    X, y = X[:300, : round(config["features"] * X.shape[1])], y[:300]
    folds, errors = np.arange(len(y)) % FOLDS, []
    for fold in range(FOLDS):
        model = SVC(C=config["C"], gamma=config["gamma"]).fit(X[folds != fold], y[folds != fold])
        errors.append(np.mean(model.predict(X[folds == fold]) != y[folds == fold]))
        yield np.mean(errors), len(model.support_)
