"""Tables of measured learning curves, as problems that a `Replay` can train on."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from pathlib import Path

import numpy as np
import pandas as pd
from ConfigSpace import Categorical, ConfigurationSpace, Float, Integer

from benchmarks.problems import sweeps
from benchmarks.replay.simulator import Config, Training
from ray_warmstart.records import STEPS
from ray_warmstart.space.user import read_space

REPORTS = 10
"""The curves of the small published tables are thinned to this many reports."""
FEWEST_ROUNDS = 40
LOG_SCALED = {"learning_rate", "batch_size", "max_units", "reward_scale", "buffer_batch_size"}


@dataclass(frozen=True)
class Table:
    """Configurations, and their results by row and step, with NaN beyond a curve's end.

    Attributes:
        losses: Infinite where the training had diverged.
        seconds: Totals so far. Where none were recorded, each step counts as one.
        sizes: The model's size, if that was recorded.
        unit: The key of a result that counts the steps.
    """

    space: ConfigurationSpace
    configs: pd.DataFrame
    losses: np.ndarray
    seconds: np.ndarray
    sizes: np.ndarray | None = None
    unit: str = STEPS

    @property
    def steps(self) -> int:
        return self.losses.shape[1]

    @cached_property
    def lengths(self) -> np.ndarray:
        return (~np.isnan(self.losses)).sum(axis=1)

    @cached_property
    def mean_seconds(self) -> float:
        return np.nanmax(self.seconds, axis=1).mean()

    @cached_property
    def finals(self) -> np.ndarray:
        return self.losses[np.arange(len(self.losses)), self.lengths - 1]

    @cached_property
    def outcomes(self) -> np.ndarray:
        """The final loss and size of every training that the space allows."""
        pairs = np.stack([self.losses, self.sizes], axis=2)
        if "n_estimators" in self.space:
            return pairs[:, FEWEST_ROUNDS // sweeps.ROUNDS_PER_REPORT - 1 :].reshape(-1, 2)
        return pairs[np.arange(len(pairs)), self.lengths - 1]

    def trainer(self) -> Callable[[Config], Training]:
        """A configuration trains as the nearest unused row. Once all are used, all come back.

        It gets exactly the epochs or rounds that it asks for.
        """
        uses = np.zeros(len(self.configs))
        epochs = np.asarray(self.configs.get("epochs", uses * 0))

        def train(config: Config) -> Training:
            distances = ((self._points - self._point(config)) ** 2).sum(axis=1)
            row = np.lexsort([distances, uses, epochs != config.get("epochs", 0)])[0]
            uses[row] += 1
            asked = config.get("n_estimators", np.inf) / sweeps.ROUNDS_PER_REPORT
            clock = self.seconds[row, : int(min(self.lengths[row], asked))].tolist()
            sizes = self.losses[row] * np.nan if self.sizes is None else self.sizes[row]
            steps = zip(self.losses[row].tolist(), sizes.tolist(), [0, *clock], clock, strict=False)
            training = [
                (end - start, {"loss": loss, "size": size, "time_total_s": end})
                for loss, size, start, end in steps
            ]
            for step, (_, result) in enumerate(training, 1):
                result |= {self.unit: step, "is_last": step == len(training)}
            return training

        return train

    @cached_property
    def _points(self) -> np.ndarray:
        return np.array([*map(self._point, self.configs.to_dict("records"))])

    @cached_property
    def _point(self) -> Callable[[Config], np.ndarray]:
        space = read_space(ConfigurationSpace({key: self.space[key] for key in self.configs}))
        return lambda config: space.features(space.row(config)[None])[0]


def _space_of(configs: pd.DataFrame, log_scaled: set[str]) -> ConfigurationSpace:
    space = ConfigurationSpace()
    for name, values in configs.items():
        if values.dtype.kind == "i":
            space.add(Integer(name, (values.min(), values.max()), log=name in log_scaled))
        elif values.dtype.kind == "f":  # ConfigSpace rounds its bounds to 13 places
            bounds = values.min() - 1e-13, values.max() + 1e-13
            space.add(Float(name, bounds, log=name in log_scaled))
        else:
            space.add(Categorical(name, sorted(set(values.tolist()))))
    return space


def _table(steps: pd.DataFrame, keys: list[str], space: ConfigurationSpace | None = None) -> Table:
    """From a row for each step, with `config`, `loss`, and perhaps `seconds` and `size`."""
    steps = steps.assign(step=steps.groupby("config").cumcount(), loss=steps["loss"].fillna(np.inf))
    steps["seconds"] = steps.get("seconds", steps["step"] + 1.0)
    configs = steps.groupby("config")[keys].first()
    configs = configs.loc[:, configs.nunique() > 1]
    results = [
        steps.pivot(index="config", columns="step", values=key).to_numpy(float)
        for key in ("loss", "seconds", "size")
        if key in steps
    ]
    return Table(space or _space_of(configs, LOG_SCALED), configs, *results)


def _thinned(steps: pd.DataFrame) -> pd.DataFrame:
    """Evenly spaced reports, and each curve's last."""
    curves = steps.groupby("config")
    stride = round(curves.size().max() / REPORTS)
    return steps[((curves.cumcount() + 1) % stride == 0) | (curves.cumcount(ascending=False) == 0)]


def _records(data: Path, name: str, task: str) -> pd.DataFrame:
    return pd.read_parquet(data / "records" / f"{name}.parquet", filters=[("task", "==", task)])


def _taskset(data: Path, task: str) -> Table:
    file = np.load(data / "bench" / "taskset" / "taskset.npz")
    configs = pd.DataFrame(file["configs"], columns=file["hp_names"].tolist())
    configs[["beta1", "beta2"]] = 1 - configs[["beta1", "beta2"]]  # as they were sampled
    losses = file["valid_loss"][file["tasks"].tolist().index(f"imdb_patch{task}"), :, 1:]
    losses = np.where(np.isfinite(losses), losses, np.inf).astype(float)
    return Table(_space_of(configs, {*configs}), configs, losses, np.ones_like(losses).cumsum(1))


def _lcbench(data: Path, task: str) -> Table:
    folder = data / "bench" / "lcbench_table"
    configs = pd.read_parquet(folder / "final.parquet").groupby("trial").first().iloc[:, -7:]
    steps = pd.read_parquet(folder / f"curves_{task}.parquet").query("1 <= epoch <= 50")
    names = {"trial": "config", "val_cross_entropy": "loss", "time": "seconds"}
    return _table(steps.join(configs, on="trial").rename(columns=names), [*configs])


def _algoperf(data: Path, task: str) -> Table:
    steps = _thinned(_records(data, "algoperf", task))
    keys = ["learning_rate", "weight_decay", "beta1", "beta2", "warmup_ratio", "label_smoothing"]
    steps = steps.fillna(steps[keys].median())  # some optimisers lack some settings
    steps["loss"] = steps["val_score"].where(steps["mode"] == "min", 1 - steps["val_score"])
    return _table(steps, ["optimizer", *keys])


def _stepback(data: Path, task: str) -> Table:
    steps = _thinned(_records(data, "stepback", task))
    keys = ["optimizer", "learning_rate", "lr_schedule", "weight_decay"]
    return _table(steps.assign(loss=1 - steps["val_accuracy"]), keys)


def _arlbench(data: Path, task: str) -> Table:
    """Parameters that only some configurations have are left out of the space."""
    steps = _records(data, "arlbench", task)
    keys = [*steps.loc[:, "buffer_batch_size":].dropna(axis=1)]
    return _table(steps.assign(loss=-steps["reward"]), keys)


def _own(source: str, data: Path, task: str) -> Table:
    """A booster with fewer rounds is the start of one with more, so those need no rows."""
    space = ConfigurationSpace(dict(sweeps.SPACES[source]))
    found = _table(sweeps.measured(data, source, task), [*space], space)
    if source == "boosting":
        space.add(Integer("n_estimators", (FEWEST_ROUNDS, sweeps.ROUNDS)))
    return replace(found, unit="folds" if source == "folds" else STEPS)


@dataclass(frozen=True)
class Source:
    """Related tables. Constants are chosen on the `development` ones alone.

    Attributes:
        unit: That of the losses, if the tables share one.
        runs: The searches of each method. Small tables have more, since luck decides more there.
        is_timed: Whether the seconds were recorded.
    """

    read: Callable[[Path, str], Table]
    unit: str
    development: list[str]
    reported: list[str]
    runs: int = 18
    is_timed: bool = True


def _swept(source: str, unit: str) -> Source:
    tables = [*sweeps.TABLES[source]]
    return Source(partial(_own, source), unit, tables[:2], tables[2:])


SOURCES = {
    "taskset": Source(
        _taskset,
        "log loss",
        ["128_LSTM128_avg_bs64", "128_LSTM128_bs64", "32_GRU128_bs128", "32_GRU64_avg_bs128"],
        [
            *["32_IRNN64_relu_avg_bs128", "32_IRNN64_relu_last_bs128", "32_LSTM128_E128_bs128"],
            *["32_LSTM128_bs128", "32_VRNN128_tanh_bs128", "32_VRNN64_relu_avg_bs128"],
        ],
        is_timed=False,
    ),
    "lcbench": Source(_lcbench, "log loss", [], ["blood_transfusion"]),
    "algoperf": Source(
        _algoperf,
        "",
        ["criteo1tb", "fastmri", "ogbg", "ogbg_model_size"],
        [
            *["imagenet_resnet", "imagenet_resnet_large_bn_init", "imagenet_vit", "wmt"],
            *["librispeech_conformer", "librispeech_deepspeech"],
        ],
        runs=36,
    ),
    "stepback": Source(
        _stepback,
        "error",
        ["cifar10_resnet20", "cifar10_vgg16", "mnist_mlp"],
        ["cifar100_resnet110", "cifar10_vit", "imagenet32_resnet18"],
        runs=36,
        is_timed=False,
    ),
    "arlbench": Source(
        _arlbench,
        "",
        [
            *["box2d_bipedal_walker_ppo", "box2d_continuous_lunar_lander_sac", "cc_acrobot_dqn"],
            *["box2d_lunar_lander_dqn", "box2d_lunar_lander_ppo", "cc_pendulum_ppo"],
        ],
        [
            *["atari_battle_zone_dqn", "atari_phoenix_ppo", "atari_qbert_dqn"],
            *["brax_halfcheetah_sac", "brax_hopper_ppo", "minigrid_door_key_ppo"],
        ],
        is_timed=False,
    ),
    "epochs": _swept("epochs", "error"),
    "warm-up": _swept("warm-up", "error"),
    "boosting": _swept("boosting", "unexplained variance"),
    "folds": _swept("folds", "error"),
}


@cache
def table(data: Path, source: str, task: str) -> Table:
    return SOURCES[source].read(data, task)
