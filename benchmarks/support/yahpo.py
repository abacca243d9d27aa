"""YAHPO Gym's surrogates: tuning problems that have no table."""

from __future__ import annotations

import json
import math
import warnings
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from ConfigSpace import ConfigurationSpace
from ConfigSpace.types import NotSet

from ray_warmstart.space.user import read_space

# The metric, and the settings that are fixed, not searched.
SCENARIOS = {
    "lcbench": ("val_accuracy", {"epoch": 52}),
    "rbv2_xgboost": ("acc", {"trainsize": 1, "repl": 10}),
    "rbv2_super": ("mmce", {"trainsize": 1, "repl": 10}),
    "nb301": ("val_accuracy", {"epoch": 98}),
}
ERRORS = ("mmce",)
RANDOM_CONFIGS = 2000
MOST_REPORTED = 40


class Scenario:
    """Every third instance is for development. Figures come from an even draw of the rest.

    nb301 has a single instance, which is reported and had no part in development.
    """

    def __init__(self, data: Path, name: str) -> None:
        folder = data / "bench" / f"yahpo_{name}"
        self.name, (self.metric, self.fixed) = name, SCENARIOS[name]
        self._columns = json.loads((folder / "columns.json").read_bytes())
        self._codes = json.loads((folder / "encoding.json").read_bytes())
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._model = onnxruntime.InferenceSession(folder / "model.onnx", options)
        with warnings.catch_warnings(action="ignore"):  # the file is in an older format
            whole = ConfigurationSpace.from_json(folder / "config_space.json")
        key = self._columns["instance"]
        self.instances = sorted(whole[key].choices, key=int) if key else ["0"]
        self.development = self.instances[::3] if key else []
        others = [i for i in self.instances if i not in self.development]
        self.reported = others[:: math.ceil(len(others) / MOST_REPORTED)]
        self.space = ConfigurationSpace()
        left_out = {*self.fixed, key}
        self.space.add([p for p in whole.values() if p.name not in left_out], whole.conditions)

    def scores(self, instance: str, configs: Sequence[Mapping[str, Any]]) -> np.ndarray:
        """Higher is better."""
        if len(configs) > 1 and not self._columns["batched"]:
            return np.concatenate([self.scores(instance, [config]) for config in configs])
        values = self.outputs(instance, configs)[self.metric]
        return -values if self.metric in ERRORS else values

    def outputs(self, instance: str, configs: Sequence[Mapping[str, Any]]) -> dict[str, np.ndarray]:
        rows = [{**self.fixed, **c, self._columns["instance"]: instance} for c in configs]
        names = self._columns["x_cat"]
        x_cat = [[self._codes[name][str(row.get(name, "#na#"))] for name in names] for row in rows]
        x_cont = [[row.get(name, 0) for name in self._columns["x_cont"]] for row in rows]
        inputs = {"x_cat": np.array(x_cat, np.int32), "x_cont": np.array(x_cont, np.float32)}
        columns = self._model.run(None, inputs)[0].astype(float).T
        return dict(zip(self._columns["outputs"], columns, strict=True))

    def random_scores(self, instance: str) -> np.ndarray:
        space = read_space(self.space)
        rows = space.sample(RANDOM_CONFIGS, np.random.default_rng(0))
        return self.scores(instance, [space.config(row) for row in rows])


def ask(space: ConfigurationSpace, trial: Any) -> dict[str, Any]:
    """Optuna's define-by-run form of a space, which tells TPE about the conditions."""
    config: dict[str, Any] = dict.fromkeys(space, NotSet)
    for name, parameter in space.items():
        conditions = space.parent_conditions_of[name]
        if not all(condition.satisfied_by_value(config) for condition in conditions):
            continue
        if hasattr(parameter, "choices"):
            config[name] = trial.suggest_categorical(name, parameter.choices)
        else:
            whole = isinstance(parameter.lower, int)
            suggest = trial.suggest_int if whole else trial.suggest_float
            config[name] = suggest(name, parameter.lower, parameter.upper, log=parameter.log)
    return {name: value for name, value in config.items() if value is not NotSet}


@cache
def scenario(data: Path, name: str) -> Scenario:
    return Scenario(data, name)
