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

from ray_warmstart.space.user import read_space

# The metric to maximise, and the settings that are fixed, not searched.
SCENARIOS = {
    "lcbench": ("val_accuracy", {"epoch": 52}),
    "rbv2_xgboost": ("acc", {"trainsize": 1, "repl": 10}),
}
RANDOM_CONFIGS = 2000
MOST_REPORTED = 40


class Scenario:
    """Every third instance is for development. Figures come from an even draw of the rest."""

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
        self.instances = sorted(whole[self._columns["instance"]].choices, key=int)
        self.development = self.instances[::3]
        others = [i for i in self.instances if i not in self.development]
        self.reported = others[:: math.ceil(len(others) / MOST_REPORTED)]
        self.space = ConfigurationSpace()
        left_out = {*self.fixed, self._columns["instance"]}
        self.space.add([p for p in whole.values() if p.name not in left_out], whole.conditions)

    def scores(self, instance: str, configs: Sequence[Mapping[str, Any]]) -> np.ndarray:
        rows = [{**self.fixed, **c, self._columns["instance"]: instance} for c in configs]
        x_cat = [[self._codes[n][r.get(n, "#na#")] for n in self._columns["x_cat"]] for r in rows]
        x_cont = [[row.get(name, 0) for name in self._columns["x_cont"]] for row in rows]
        inputs = {"x_cat": np.array(x_cat, np.int32), "x_cont": np.array(x_cont, np.float32)}
        column = self._columns["outputs"].index(self.metric)
        return self._model.run(None, inputs)[0][:, column].astype(float)

    def random_scores(self, instance: str) -> np.ndarray:
        space = read_space(self.space)
        rows = space.sample(RANDOM_CONFIGS, np.random.default_rng(0))
        return self.scores(instance, [space.config(row) for row in rows])

    def ask(self, trial: Any) -> dict[str, Any]:
        """Optuna's define-by-run form of the space, which tells TPE about the conditions."""
        config: dict[str, Any] = {}
        for name, parameter in self.space.items():
            conditions = self.space.parent_conditions_of[name]
            if not all(condition.satisfied_by_value(config) for condition in conditions):
                continue
            if hasattr(parameter, "choices"):
                config[name] = trial.suggest_categorical(name, parameter.choices)
            else:
                whole = isinstance(parameter.lower, int)
                suggest = trial.suggest_int if whole else trial.suggest_float
                config[name] = suggest(name, parameter.lower, parameter.upper, log=parameter.log)
        return config


@cache
def scenario(data: Path, name: str) -> Scenario:
    return Scenario(data, name)
