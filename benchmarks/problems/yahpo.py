"""YAHPO Gym's surrogates: smooth models of real tuning problems, with conditional spaces."""

from __future__ import annotations

import json
import warnings
from collections.abc import Iterator, Sequence
from functools import cache, cached_property, partial
from pathlib import Path

import numpy as np
from ConfigSpace import ConfigurationSpace

from benchmarks.problems.problem import Problem, lot, one_step, reference
from benchmarks.simulator import Config

SCENARIOS = {
    "lcbench": ("val_accuracy", -0.01, {"epoch": 52}),
    "rbv2_xgboost": ("acc", -1, {"trainsize": 1, "repl": 10}),
    "rbv2_super": ("mmce", 1, {"trainsize": 1, "repl": 10}),
}
"""The metric, the factor that makes it a loss, and the settings that are not searched."""
RANDOM_CONFIGS, GENERATIONS, CHILDREN, PARENTS, MUTATION = 2000, 20, 150, 10, 0.2


class Scenario:
    """One family of tasks, which YAHPO calls instances."""

    def __init__(self, data: Path, name: str) -> None:
        import onnxruntime

        folder = data / "bench" / f"yahpo_{name}"
        self.name, (self._metric, self._factor, self.fixed) = name, SCENARIOS[name]
        self._columns = json.loads((folder / "columns.json").read_bytes())
        self._codes = json.loads((folder / "encoding.json").read_bytes())
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._model = onnxruntime.InferenceSession(folder / "model.onnx", options)
        with warnings.catch_warnings(action="ignore"):  # the file is in an older format
            whole = ConfigurationSpace.from_json(folder / "config_space.json")
        self.instances = sorted(whole[self._columns["instance"]].choices, key=int)
        self.space = ConfigurationSpace(seed=0)
        left_out = {*self.fixed, self._columns["instance"]}
        self.space.add([p for p in whole.values() if p.name not in left_out], whole.conditions)

    def losses(self, instance: str, configs: Sequence[Config]) -> np.ndarray:
        if len(configs) > 1 and not self._columns["batched"]:
            return np.concatenate([self.losses(instance, [config]) for config in configs])
        rows = [{**self.fixed, **c, self._columns["instance"]: instance} for c in configs]
        names = self._columns["x_cat"]
        x_cat = [[self._codes[name][str(row.get(name, "#na#"))] for name in names] for row in rows]
        x_cont = [[row.get(name, 0) for name in self._columns["x_cont"]] for row in rows]
        inputs = {"x_cat": np.array(x_cat, np.int32), "x_cont": np.array(x_cont, np.float32)}
        outputs = self._model.run(None, inputs)[0].astype(float)
        return self._factor * outputs[:, self._columns["outputs"].index(self._metric)]

    def problem(self, instance: str) -> Problem:
        scale = partial(reference, f"{self.name}/{instance}", partial(self._long_search, instance))
        trainer = one_step(lambda config: self.losses(instance, [config])[0])
        return Problem(instance, self.space, trainer, scale)

    def _long_search(self, instance: str) -> tuple[float, float]:
        """Random configurations, and then mutations of the best that keep their branches."""
        rng, drawn = np.random.default_rng(0), self._random_configs
        switches = {key for key in self.space if self.space.children_of[key]}
        configs, losses = [*drawn], self.losses(instance, drawn)
        for _ in range(GENERATIONS):
            children = []
            for parent in rng.choice(losses.argsort()[:PARENTS], CHILDREN):
                other, child = drawn[rng.integers(len(drawn))], configs[parent]
                shared = sorted(child.keys() & other.keys() - switches)
                children.append(child | {k: other[k] for k in shared if rng.random() < MUTATION})
            configs, losses = configs + children, np.append(losses, self.losses(instance, children))
        return losses.min(), np.median(losses[: len(drawn)])

    @cached_property
    def _random_configs(self) -> list[Config]:
        self.space.seed(0)
        return [*map(dict, self.space.sample_configuration(RANDOM_CONFIGS))]


scenario = cache(Scenario)


def problems(name: str, data: Path, is_development: bool) -> Iterator[Problem]:
    """Every third instance is for development."""
    source = scenario(data, name)
    for instance in sorted(source.instances, key=lot):
        if (instance in source.instances[::3]) == is_development:
            yield source.problem(instance)


SOURCES = {
    "rbv2_xgboost": partial(problems, "rbv2_xgboost"),
    "rbv2_super": partial(problems, "rbv2_super"),
    "yahpo_lcbench": partial(problems, "lcbench"),
}
