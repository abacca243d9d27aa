"""YAHPO's learning curves, with what each step costs."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from benchmarks.replay.simulator import Config, Training
from benchmarks.support.yahpo import Scenario, scenario
from ray_warmstart.space.user import read_space

# The fidelity, its value at each step, and the output that gives the seconds spent by then.
FIDELITIES = {
    "lcbench": ("epoch", np.arange(1, 53), "time"),
    "nb301": ("epoch", np.arange(1, 99), "runtime"),
    "rbv2_xgboost": ("trainsize", np.arange(1, 28) / 27, "timetrain"),
}
GUESSES = 500


@dataclass(frozen=True)
class Problem:
    source: Scenario
    instance: str

    @property
    def steps(self) -> int:
        return len(FIDELITIES[self.source.name][1])

    def train(self, config: Config) -> Training:
        """Where the surrogate's clock runs backwards, a step takes no time."""
        fidelity, values, cost = FIDELITIES[self.source.name]
        losses, seconds = self._outputs([{**config, fidelity: value} for value in values], cost)
        clock = np.maximum.accumulate(seconds).tolist()
        return [
            (end - start, {"loss": loss, "time_total_s": end, "should_checkpoint": True})
            for loss, start, end in zip(losses.tolist(), [0, *clock], clock, strict=False)
        ]

    @cached_property
    def guesses(self) -> tuple[np.ndarray, np.ndarray]:
        """The losses and seconds of random configurations, trained to the end."""
        space = read_space(self.source.space)
        rows = space.sample(GUESSES, np.random.default_rng(0))
        return self._outputs([*map(space.config, rows)], FIDELITIES[self.source.name][2])

    def _outputs(self, configs: list[Config], cost: str) -> tuple[np.ndarray, np.ndarray]:
        outputs = self.source.outputs(self.instance, configs)
        return -outputs[self.source.metric], outputs[cost]


@cache
def problem(data: Path, name: str, seed: int, development: bool = False) -> Problem:
    """Each seed takes another instance, while they last. Tune only on `development` ones."""
    source = scenario(data, name)
    instances = source.development if development else source.reported
    order = np.random.default_rng(0).permutation(instances).tolist()
    return Problem(source, order[seed % len(order)])
