"""Whether one driver keeps many workers busy."""

from __future__ import annotations

import math
import tempfile
import time
from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
import ray
from ray import tune
from ray.tune.schedulers import ASHAScheduler

from benchmarks.peers import RandomSearch
from benchmarks.simulator import Config, Replay, Training
from ray_warmstart import HyperUCBScheduler, SMACSearch

SPACE = {name: tune.uniform(0, 1) for name in "abcdefgh"}
SLOTS, STEPS, STEP_SECONDS = 64, 27, 2
SETTLING, WINDOW = 6, 60
"""So many seconds after the slots are full, their use is measured for so many."""
LIVE, SAMPLES = 256, 1500

Row = dict[str, object]


class Watch(tune.Callback):
    """Notes when trials are created and when results arrive, from the start of Tune's loop."""

    def __init__(self, slots: int) -> None:
        self._slots, self._start = slots, math.nan
        self._workers: set[int] = set()
        self.created = self.filled = math.inf
        self.results: list[tuple[float, float]] = []  # with the driver's processor seconds

    def now(self) -> float:
        return time.monotonic() - self._start

    def setup(self, **info: Any) -> None:
        self._start = time.monotonic()

    def on_step_end(self, trials: list[Any], **info: Any) -> None:
        if len(trials) >= self._slots:
            self.created = min(self.created, self.now())

    def on_trial_result(self, result: dict[str, Any], **info: Any) -> None:
        self.results.append((self.now(), time.process_time()))
        self._workers.add(result["pid"])
        if len(self._workers) >= self._slots:
            self.filled = min(self.filled, self.now())


class AfterWindow(tune.Stopper):
    def __init__(self, watch: Watch) -> None:
        self._watch = watch

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        return False

    def stop_all(self) -> bool:
        return self._watch.now() > self._watch.filled + SETTLING + WINDOW


def slots(count: int) -> Iterator[Row]:
    """Each on a new Ray with `count` logical CPUs."""
    for limit, is_ours in product((count, None), (True, False)):
        with ray.init(address="local", num_cpus=count, include_dashboard=False):
            yield _fit(is_ours, count, limit)


def _fit(is_ours: bool, count: int, limit: int | None) -> Row:
    steps, seconds = STEPS, STEP_SECONDS

    def train(config: Config) -> None:
        level = sum((value - 0.6) ** 2 for value in config.values())
        for step in range(1, steps + 1):
            time.sleep(seconds)
            tune.report({"loss": level + 1 / step})

    watch, searcher = Watch(count), SMACSearch(seed=0) if is_ours else None
    scheduler = HyperUCBScheduler(max_t=STEPS) if is_ours else None
    options = {"num_samples": 5000, "max_concurrent_trials": limit, "reuse_actors": True}
    with tempfile.TemporaryDirectory() as folder:
        results = tune.Tuner(
            train,
            param_space=SPACE,
            tune_config=tune.TuneConfig("min", "loss", searcher, scheduler, **options),
            run_config=tune.RunConfig(
                storage_path=folder, callbacks=[watch], stop=AfterWindow(watch), verbose=0
            ),
        ).fit()
        started = sum("loss" in result.metrics for result in results)
    times, processor = np.transpose(watch.results)
    inside = processor[abs(times - watch.filled - SETTLING - WINDOW / 2) < WINDOW / 2]
    return {
        "Method": "Our pair" if is_ours else "Tune's random search",
        "Slots": count,
        "`max_concurrent_trials`": limit or "None",
        "Seconds to create a trial for each slot": f"{watch.created:.1f}",
        "To fill the slots": f"{watch.filled:.0f}",
        "Slots busy": f"{STEP_SECONDS * len(inside) / (count * WINDOW):.1%}",
        "Trials": started,
        "Driver, ms a result": f"{1000 * np.diff(inside).mean():.1f}",
        "Searcher, ms a trial": f"{1000 * searcher.seconds / len(results):.0f}" if searcher else "",
    }


def decisions() -> Iterator[Row]:
    """The processor time for a result and the next choice of a trial, with `LIVE` trials live."""
    for scheduler in (ASHAScheduler(max_t=STEPS), HyperUCBScheduler(max_t=STEPS)):
        milliseconds = 1000 * np.array(_timed(scheduler))
        figures = milliseconds.mean(), *np.quantile(milliseconds, [0.5, 0.99, 1])
        names = "Mean ms", "Median", "99th percentile", "Slowest"
        yield {"Scheduler": type(scheduler).__name__} | {
            name: f"{figure:.2f}" for name, figure in zip(names, figures, strict=True)
        }


def _timed(scheduler: Any) -> list[float]:
    seconds, decide = [], scheduler.on_trial_result

    def timed(controller: Any, trial: Any, result: dict[str, Any]) -> str:
        start = time.process_time()
        decision = decide(controller, trial, result)
        scheduler.choose_trial_to_run(controller)
        if len(controller.trials) < SAMPLES:
            seconds.append(time.process_time() - start)
        return decision

    def train(config: Config) -> Training:
        level = sum(config.values()) + rng.normal(0, 0.2, STEPS)
        return [(1 + config["a"], {"loss": x + 1 / t}) for t, x in enumerate(level.tolist(), 1)]

    rng, scheduler.on_trial_result = np.random.default_rng(0), timed
    Replay(train, scheduler, RandomSearch(SPACE, 0), LIVE, SAMPLES).run()
    return seconds
