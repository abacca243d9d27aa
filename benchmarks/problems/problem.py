"""A problem, and the job that a user runs on it."""

from __future__ import annotations

import json
import math
import re
import zlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.simulator import Config, Training

WORST = 2
"""The regret of a search with no result yet, and the most that any counts as."""
REFERENCES = Path(__file__).parents[1] / "results" / "references.json"

Trainer = Callable[[float, float], Callable[[Config], Training]]
"""From a search's expected trials and its seconds, to its function that trains one."""
Start = Callable[[], AbstractContextManager[dict[str, Any]]]
"""Gives our searcher's arguments for a warm start, such as `task` and `experience`."""


@dataclass(frozen=True)
class Job:
    """Written as "32w3t" (32 workers, for the time of 3 mean trainings) or "32w128n" (128 trials).

    With neither limit, as in "1w", the job has the problem's own number of trials.
    """

    workers: int = 1
    trainings: float | None = None
    trials: int | None = None

    @classmethod
    def parse(cls, text: str) -> Job:
        if not (match := re.fullmatch(r"(\d+)w(?:([\d.]+)t|(\d+)n)?", text)):
            raise ValueError(f"{text!r} is not a job such as 32w3t, 32w128n or 1w.")
        workers, trainings, trials = match.groups()
        return cls(int(workers), trainings and float(trainings), trials and int(trials))

    def __str__(self) -> str:
        limit = f"{self.trainings:g}t" if self.trainings else f"{self.trials}n" * bool(self.trials)
        return f"{self.workers}w{limit}"


@dataclass(frozen=True)
class Problem:
    """One task. Every metric is minimised.

    Attributes:
        space: A Tune space or a `ConfigurationSpace`.
        scale: Gives the best known loss, and that of the median random configuration.
        trials: The length of a search, where the job does not say.
        steps, unit: The most reports of a training, and the key of a result that counts them.
        seconds: The time of a mean training.
        rows: How many configurations were measured.
        bounds: The most that each constrained metric may be.
        starts: The ways to start warm, by name. None of them has seen this task.
        peer_space: An easier space for Optuna, if there is one.
        score: From a search's results to its regret after each, if `scale` does not decide that.
    """

    name: str
    space: Any
    trainer: Trainer
    scale: Callable[[], Sequence[float]]
    trials: int = 50
    steps: int = 1
    unit: str = "training_iteration"
    seconds: float = 1
    rows: float = math.inf
    metrics: tuple[str, ...] = ("loss",)
    bounds: Mapping[str, float] | None = None
    starts: Mapping[str, Start] = field(default_factory=dict)
    peer_space: Any = None
    score: Callable[[Sequence[Config]], np.ndarray] | None = None

    def losses(self, results: Sequence[Config]) -> np.ndarray:
        """The lowest so far. A partial result, or one beyond the `bounds`, does not count."""
        bounds = (self.bounds or {}).items()
        counted = (
            math.inf if r.get("is_partial") or any(r[k] > most for k, most in bounds) else r["loss"]
            for r in results
        )
        return np.fmin.accumulate([math.inf, *counted])[1:]

    def regrets(self, results: Sequence[Config]) -> np.ndarray:
        """After each result. Where there is a loss on `unseen` rows, the leader is judged by it."""
        if self.score:
            return self.score(results)
        best, usual = self.scale()
        unseen = {result["loss"]: result.get("unseen", result["loss"]) for result in results}
        losses = np.array([unseen.get(loss, math.inf) for loss in self.losses(results)])
        return np.clip((losses - best) / (usual - best), -WORST, WORST)


def one_step(loss: Callable[[Config], float]) -> Trainer:
    """For a function that takes a second."""
    return lambda *_: lambda config: [(1, {"loss": float(loss(config))})]


def warm(task: Callable[[], Any]) -> dict[str, Start]:
    """The usual start, from the built-in experience."""
    return {"warm": lambda: nullcontext({"task": task()})}


def lot(name: str) -> int:
    """An arbitrary, fixed number, by which to order names or to seed."""
    return zlib.crc32(name.encode())


def reference(name: str, compute: Callable[[], Sequence[float]]) -> list[float]:
    """Figures from a long search, which are computed once and then kept with the results."""
    known = json.loads(REFERENCES.read_bytes()) if REFERENCES.exists() else {}
    if name not in known:
        known[name] = [float(f"{value:.6g}") for value in compute()]
        lines = (f"{json.dumps(key)}: {json.dumps(known[key])}" for key in sorted(known))
        REFERENCES.write_text("{\n" + ",\n".join(lines) + "\n}\n", "utf-8")
    return known[name]
