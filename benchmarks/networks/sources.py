"""The published sweeps under DATA/records and DATA/bench, and our own."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.networks.problem import Sweep
from benchmarks.networks.recipes import recommended
from benchmarks.problems.curves import records, taskset_curves
from ray_warmstart import Task
from ray_warmstart.families.networks import NETWORKS
from ray_warmstart.transfer.builtin import builtin_runs

OWN = "our own sweeps"
STEP_BACK = {
    "cifar100_resnet110": (1.7e6, 50_000),
    "cifar10_resnet20": (2.7e5, 50_000),
    "cifar10_vgg16": (1.5e7, 50_000),
    "cifar10_vit": (1e7, 50_000),
    "imagenet32_resnet18": (1.1e7, 1_280_000),
    "mnist_mlp": (1e5, 60_000),
}
"""Parameters and examples. The sizes here and below are model-labelled, from the usual designs."""
AGENTS = {"atari": 1.7e6, "brax": 1e5, "box2d": 1e4, "cc": 1e4, "minigrid": 1e4}
SUITES = {
    "atari": "atari",
    "minigrid": "MiniGrid",
    "cc": "CartPole|Acrobot|MountainCar|^Pendulum",
    "box2d": "Lunar|Bipedal|CarRacing",
    "brax": "",
}
"""For each of ARLBench's suites, the RL Zoo's environments that are held out with it."""


@cache
def all_sweeps(data: Path) -> list[Sweep]:
    readers = [_lcbench, _taskset, _step_back, _graphgym, _nmt, _tabular_winners, _soups, _tinker]
    readers += [_marin, _arlbench, _rl_zoo]
    sweeps = [*(sweep for read in readers for sweep in read(data)), *_own(), *recommended()]
    return sorted(sweeps, key=lambda sweep: sweep.order)


def _task(model: str, name: str, parameters: float = np.nan, examples: float | None = None) -> Task:
    if np.isnan(parameters):
        return Task(model, name)
    return Task.from_network(parameters, model=model, examples=examples, name=name)


def _own() -> Iterator[Sweep]:
    for run in (run for model in NETWORKS for run in builtin_runs(model)):
        task = Task(run.model, run.name, descriptions=run.descriptions)
        yield Sweep(task, OWN, run.name.split()[0], pd.DataFrame(run.configs), run.losses())


def _lcbench(data: Path) -> Iterator[Sweep]:
    logs = ["learning_rate", "batch_size", "max_units"]
    keys = [*logs, "momentum", "weight_decay", "num_layers", "max_dropout"]
    for name, rows in pd.read_parquet(data / "bench/lcbench_table/final.parquet").groupby(
        "dataset"
    ):
        errors = 1 - rows["val_accuracy"].to_numpy(float) / 100
        credit = "LCBench (Zimmer et al. 2021)"
        yield Sweep(_task("neural_network", name), credit, "LCBench", rows[keys], errors, logs)


def _taskset(data: Path) -> Iterator[Sweep]:
    configs, curves = taskset_curves(data)
    for name, losses in curves.items():
        task, credit = _task("neural_network", name), "TaskSet (Metz et al. 2020)"
        finals = np.where(np.isfinite(losses[:, -1]), losses[:, -1], np.nan)
        yield Sweep(task, credit, "TaskSet", configs, finals, [*configs])


def _step_back(data: Path) -> Iterator[Sweep]:
    """Without the optimisers that the paper proposes, which adapt their own rates."""
    table = records(data, "stepback").sort_values("step").groupby(["task", "config"]).tail(1)
    table = table[table["optimizer"].isin(["adam", "adamw", "adabelief", "lion", "sgd-m"])]
    for name, rows in table.groupby("task"):
        configs = rows[["learning_rate", "optimizer", "weight_decay"]].assign(
            epochs=rows.step.max()
        )
        task, credit = _task("neural_network", name, *STEP_BACK[name]), "Schaipp et al. 2024"
        yield Sweep(task, credit, "step-back", configs, 1 - rows["val_accuracy"].to_numpy())


def _graphgym(data: Path) -> Iterator[Sweep]:
    for name, rows in records(data, "graphgym").groupby("task"):
        task = _task("neural_network", name, rows["n_params"].median())
        configs, errors = (
            rows.loc[:, "learning_rate":"aggregation"],
            1 - rows["val_accuracy"].values,
        )
        yield Sweep(task, "GraphGym (You et al. 2020)", "GraphGym", configs, errors)


def _nmt(data: Path) -> Iterator[Sweep]:
    for name, rows in records(data, "hpo_nmt").groupby("task"):
        task = _task("neural_network", name, rows["n_params"].median())
        configs, losses = rows.loc[:, "bpe_symbols":"learning_rate"], -rows["val_bleu"].to_numpy()
        yield Sweep(task, "Zhang and Duh 2020", "HPO-NMT", configs, losses, ["bpe_symbols"])


def _tabular_winners(data: Path) -> Iterator[Sweep]:
    table = records(data, "tabular_winners").dropna(subset=["n_params", "n_train", "dropout"])
    table = table[table["model"].isin(["mlp", "ft_transformer", "tabm"])]
    for row in table.itertuples():
        task = _task("neural_network", f"{row.config} {row.task}", row.n_params, row.n_train)
        config = {key: [getattr(row, key)] for key in ("learning_rate", "dropout")}
        yield Sweep(task, "Gorishniy, Rubachev et al. 2023-2025", "tabular", pd.DataFrame(config))


def _soups(data: Path) -> Iterator[Sweep]:
    rows, logs = records(data, "model_soups"), ["learning_rate", "weight_decay"]
    task = _task("fine_tuning", "CLIP on ImageNet", 8.8e7, 1_280_000)
    configs, errors = rows.loc[:, "learning_rate":"mixup"], 1 - rows["val_accuracy"].to_numpy()
    yield Sweep(task, "Wortsman et al. 2022", "model soups", configs, errors, logs)


def _tinker(data: Path) -> Iterator[Sweep]:
    for name, rows in records(data, "tinker_lora").groupby("task"):
        configs = rows[["learning_rate", "lora_rank", "batch_size"]].assign(max_steps=rows["steps"])
        task, losses = _task("lora", name, rows["n_params"].max()), rows["test_loss"].to_numpy()
        yield Sweep(task, "the Tinker cookbook (Thinking Machines Lab)", "Tinker", configs, losses)


def _marin(data: Path) -> Iterator[Sweep]:
    """The optimisers that are in common use, at the sizes where they were swept."""
    table = records(data, "marin_optimizers")
    table = table[table["optimizer"].isin(["adamw", "nadamw", "lion", "muon"])]
    keys = ["optimizer", "learning_rate", "beta1", "beta2", "max_grad_norm", "batch_size"]
    keys += ["warmup_steps", "weight_decay"]
    for name, rows in table.groupby("task"):
        size, ratio = rows[["n_params", "chinchilla_ratio"]].iloc[0]
        task = _task("llm_pretraining", name, size, 20 * ratio * size)
        configs, losses = rows[keys].assign(seq_len=4096), rows["val_loss"].to_numpy()
        if len(rows) >= 40:
            yield Sweep(task, "Wen et al. 2025", "Marin", configs, losses)


def _arlbench(data: Path) -> Iterator[Sweep]:
    table = records(data, "arlbench").query("progress == 1 and algorithm in @NETWORKS")
    rng, logs = np.random.default_rng(0), ["learning_rate", "buffer_epsilon"]
    for (name, model), rows in table.groupby(["task", "algorithm"]):
        configs = rows.loc[:, "buffer_batch_size":].dropna(axis=1, how="all")
        for key, values in configs.items():  # an inactive parameter may have any value
            configs[key] = values.where(values.notna(), rng.choice(values.dropna(), len(values)))
        steps = rows["step"].max() if rows["step"].notna().any() else None
        task = _task(model, name, AGENTS[suite := name.split("_")[0]], steps)
        credit = "ARLBench (Becktepe, Dierkes et al. 2024)"
        yield Sweep(task, credit, suite, configs, -rows["reward"].values, logs)


def _rl_zoo(data: Path) -> Iterator[Sweep]:
    table = records(data, "rl_zoo").query("config in @NETWORKS and task != 'default'")
    for row in table.itertuples():
        settings = json.loads(row.all_settings)
        config = {key: [value] for key, value in settings.items() if type(value) in (int, float)}
        suite = next(name for name, pattern in SUITES.items() if re.search(pattern, row.task))
        task = _task(row.config, row.task, AGENTS[suite], row.n_timesteps)
        if config.keys() - {"n_timesteps", "n_envs"}:
            yield Sweep(task, "RL Baselines3 Zoo (Raffin et al.)", suite, pd.DataFrame(config))
