"""Tables of measured learning curves.

A problem starts warm only if the built-in prior was fitted to nothing from its source.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from ray import tune

from benchmarks.problems import sweeps
from benchmarks.problems.problem import Problem, Start, warm
from benchmarks.problems.table import Table, space_of
from benchmarks.simulator import Config
from ray_warmstart import Task

REPORTS = 10
"""The curves of the small published tables are thinned to this many reports."""
FEWEST_ROUNDS = 40
LOGS = {"learning_rate", "batch_size", "max_units", "reward_scale", "buffer_batch_size"}
MNLI_EXAMPLES, MNLI_STEPS_PER_REPORT, MNLI_EXAMPLES_PER_SECOND = 392_702, 1000, 200


def records(data: Path, name: str, task: str | None = None) -> pd.DataFrame:
    filters = task and [("task", "==", task)]
    return pd.read_parquet(data / "records" / f"{name}.parquet", filters=filters)


def taskset_curves(data: Path) -> tuple[pd.DataFrame, dict[str, np.ndarray]]:
    """The configurations, with one minus each beta as it was sampled, and each task's losses."""
    with np.load(data / "bench/taskset/taskset.npz") as file:
        configs = pd.DataFrame(file["configs"].astype(float), columns=file["hp_names"].tolist())
        losses = np.nan_to_num(file["valid_loss"][..., 1:].astype(float), nan=np.inf, posinf=np.inf)
        for beta in ("beta1", "beta2"):
            configs[f"one_minus_{beta}"] = 1 - configs.pop(beta)
        return configs, dict(zip(file["tasks"].tolist(), losses, strict=True))


def _network(parameters: float, examples: int, model: str = "neural_network") -> dict[str, Start]:
    return warm(partial(Task.from_network, parameters, model=model, examples=examples))


def _thinned(steps: pd.DataFrame) -> pd.DataFrame:
    """Evenly spaced reports, and each curve's last."""
    curves = steps.groupby("config")
    stride = round(curves.size().max() / REPORTS)
    return steps[((curves.cumcount() + 1) % stride == 0) | (curves.cumcount(ascending=False) == 0)]


def _alexnet(data: Path, task: str) -> Problem:
    """A run that diverged reports an infinite loss, one epoch after its last result."""
    steps = records(data, "opda", "alexnet_imagenet").eval("loss = 1 - val_accuracy")
    epoch = (steps["seconds"] / steps["step"]).median()
    ends = steps[steps["diverged"]].groupby("config").tail(1).assign(loss=np.inf)
    ends["seconds"] = ends["seconds"].fillna(0) + epoch
    steps = pd.concat([steps.dropna(subset="loss"), ends])
    keys = ["learning_rate", "momentum", "weight_decay", "batch_size", "epochs", "warmup_ratio"]
    space = space_of(steps[[*keys, "label_smoothing"]], ["learning_rate", "weight_decay"], 4)
    table = Table.of_steps(space, steps, "seconds", length=lambda config: config["epochs"])
    return table.problem(task, starts=_network(61e6, 1_281_167))


def _deberta(data: Path, task: str) -> Problem:
    """No times were recorded, so each example takes as long."""

    def length(config: Config) -> int:
        steps = config["epochs"] * MNLI_EXAMPLES / config["batch_size"]
        return math.ceil(steps / MNLI_STEPS_PER_REPORT)

    steps = records(data, "opda", "deberta-base_mnli").eval("loss = 1 - val_accuracy")
    steps["seconds"] = steps["step"] * steps["batch_size"] / MNLI_EXAMPLES_PER_SECOND
    keys = ["learning_rate", "batch_size", "epochs", "warmup_ratio", "dropout"]
    space = space_of(steps[keys], ["learning_rate"], 4)
    table = Table.of_steps(space, steps, "seconds", length=length)
    return table.problem(task, starts=_network(139e6, MNLI_EXAMPLES, "fine_tuning"))


def _opda(data: Path, task: str) -> Problem:
    return {"alexnet": _alexnet, "deberta": _deberta}[task](data, task)


def _taskset(data: Path, task: str) -> Problem:
    configs, losses = taskset_curves(data)
    return Table(space_of(configs, configs), configs, losses[f"imdb_patch{task}"]).problem(task)


def _lcbench(data: Path, task: str) -> Problem:
    folder = data / "bench" / "lcbench_table"
    configs = pd.read_parquet(folder / "final.parquet").groupby("trial").first().iloc[:, -7:]
    steps = pd.read_parquet(folder / f"curves_{task}.parquet").query("1 <= epoch <= 50")
    names = {"trial": "config", "val_cross_entropy": "loss", "time": "seconds"}
    steps = steps.join(configs, on="trial").rename(columns=names)
    return Table.of_steps(space_of(configs, LOGS), steps, "seconds").problem(task)


def _algoperf(data: Path, task: str) -> Problem:
    """A configuration was run with several seeds, of which the first is taken."""
    steps = records(data, "algoperf", task)
    steps = _thinned(steps[steps["run"] == steps.groupby("config")["run"].transform("first")])
    keys = ["learning_rate", "weight_decay", "beta1", "beta2", "warmup_ratio", "label_smoothing"]
    steps = steps.fillna(steps[keys].median())  # some optimisers lack some settings
    steps["loss"] = steps["val_score"].where(steps["mode"] == "min", 1 - steps["val_score"])
    table = Table.of_steps(space_of(steps[["optimizer", *keys]], LOGS), steps, "seconds")
    return table.problem(task, starts=warm(partial(Task, "neural_network")))


def _stepback(data: Path, task: str) -> Problem:
    steps = _thinned(records(data, "stepback", task)).eval("loss = 1 - val_accuracy")
    keys = ["optimizer", "learning_rate", "lr_schedule", "weight_decay"]
    return Table.of_steps(space_of(steps[keys], LOGS), steps).problem(task)


def _arlbench(data: Path, task: str) -> Problem:
    """Parameters that only some configurations have are left out of the space."""
    steps = records(data, "arlbench", task)
    space = space_of(steps.loc[:, "buffer_batch_size":].dropna(axis=1), LOGS)
    return Table.of_steps(space, steps.assign(loss=-steps["reward"])).problem(task)


def _own(source: str, data: Path, task: str) -> Problem:
    space, steps = sweeps.SPACES[source], sweeps.measured(data, source, task)
    if source == "folds":  # a mean over some of the folds is no result
        steps["folds"] = steps.groupby("config").cumcount() + 1
        steps["is_partial"] = steps["folds"] < sweeps.FOLDS
        table = Table.of_steps(space, steps, "seconds", "folds", "is_partial")
        scale = table.finals.min(), np.median(table.finals)
        return table.problem(task, unit="folds", scale=lambda: scale)
    table = Table.of_steps(space, steps, "seconds")
    if source != "boosting":
        starts = _network(steps["size"].median(), sweeps.TRAINING_ROWS)
        return table.problem(task, starts={} if task == "letter" else starts)  # the prior saw it
    return replace(
        table,
        space=space | {"n_estimators": tune.randint(FEWEST_ROUNDS, sweeps.ROUNDS + 1)},
        length=lambda config: config["n_estimators"] // sweeps.ROUNDS_PER_REPORT,
        stretches=False,
    ).problem(task)


def _source(
    read: Callable[[Path, str], Problem], development: Sequence[str], reported: Sequence[str]
) -> Callable[[Path, bool], Iterator[Problem]]:
    return lambda data, is_development: (
        read(data, task) for task in (development if is_development else reported)
    )


SOURCES = {
    # Both of these shaped the scheduler's design, so neither is held out.
    "opda": _source(_opda, ["alexnet", "deberta"], ["alexnet", "deberta"]),
    "taskset": _source(
        _taskset,
        ["128_LSTM128_avg_bs64", "32_GRU128_bs128", "128_LSTM128_bs64", "32_GRU64_avg_bs128"],
        ["32_IRNN64_relu_avg_bs128", "32_LSTM128_bs128", "32_VRNN128_tanh_bs128"],
    ),
    "lcbench": _source(_lcbench, [], ["blood_transfusion"]),
    "algoperf": _source(
        _algoperf,
        ["ogbg", "fastmri", "criteo1tb", "ogbg_model_size"],
        ["imagenet_resnet", "wmt", "librispeech_conformer", "imagenet_vit"],
    ),
    "stepback": _source(
        _stepback,
        ["cifar10_resnet20", "cifar10_vgg16", "mnist_mlp"],
        ["cifar100_resnet110", "cifar10_vit", "imagenet32_resnet18"],
    ),
    "arlbench": _source(
        _arlbench,
        [
            *["box2d_bipedal_walker_ppo", "cc_acrobot_dqn", "box2d_continuous_lunar_lander_sac"],
            *["box2d_lunar_lander_dqn", "box2d_lunar_lander_ppo", "cc_pendulum_ppo"],
        ],
        ["atari_phoenix_ppo", "brax_halfcheetah_sac", "atari_qbert_dqn", "minigrid_door_key_ppo"],
    ),
    **{
        source: _source(partial(_own, source), tables[:2], tables[2:])
        for source, tables in sweeps.TABLES.items()
    },
}
