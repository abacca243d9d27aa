"""With a real Ray. Trainables live inside functions, so workers need not import them."""

import json
import math
import os
import tempfile
import time
from collections import Counter
from pathlib import Path

import pytest
from matplotlib.figure import Figure
from ray import tune

from ray_warmstart import HyperUCBScheduler, HyperUCBSearch, SMACSearch, plots
from tests.schedulers.agreement import both_ways
from tests.schedulers.simulating import SPACE, training

pytestmark = pytest.mark.usefixtures("cluster")


@pytest.fixture
def tuner(tuner):
    def scheduled(trainable, scheduler, samples, callbacks=None, search_alg=None, **options):
        return tuner(
            trainable, search_alg, SPACE, samples, callbacks, scheduler=scheduler, **options
        )

    return scheduled


def function(log, checkpoints=True):
    """It notes every step that it trains in `log`."""

    def train(config):
        done = 0
        if checkpoint := tune.get_checkpoint():
            done = checkpoint.get_metadata()["step"]
        for step in range(done + 1, 100):
            with tempfile.TemporaryDirectory() as folder:
                saved = tune.Checkpoint.from_directory(folder)
                saved.set_metadata({"step": step})
                with Path(log).open("a") as file:
                    file.write(json.dumps([config["x"], step]) + "\n")
                metrics = {"loss": config["x"] + 1 / step, "step": step}
                tune.report(metrics, checkpoint=saved if checkpoints else None)

    return train


def ends(results):
    return Counter(result.metrics["training_iteration"] for result in results)


def retrained(log):
    """Tune lets a function run one step past the report that pauses it, but never further back."""
    firsts = Counter(x for x, step in map(json.loads, log.read_text().splitlines()) if step == 1)
    return max(firsts.values()) > 1


@pytest.mark.parametrize(
    ("method", "limit", "checkpoints"),
    [("asynchronous", 1, False), ("published", 2, True), ("synchronous", 4, False)],
)
@pytest.mark.filterwarnings("ignore:A trial had no checkpoint", "ignore:Too few trials")
def test_it_stops_trials_of_the_default_search_at_low_concurrency(
    method, limit, checkpoints, tuner, tmp_path
):
    scheduler, log = HyperUCBScheduler(max_t=9, method=method), tmp_path / "log"
    results = tuner(function(log, checkpoints), scheduler, 17, max_concurrent_trials=limit).fit()
    assert (len(results), results.num_errors) == (17, 0)
    assert 0 < ends(results)[9] < 17
    assert all(r.metrics["step"] == r.metrics["training_iteration"] for r in results)
    assert not retrained(log)

    axes = plots.learning_curves(results, HyperUCBScheduler(max_t=9), Figure().add_subplot())
    crosses = [line.get_xdata()[-1] for line in axes.lines if line.get_marker() == "x"]
    assert Counter(crosses) == {end: count for end, count in ends(results).items() if end < 9}


@pytest.mark.parametrize("saves", [True, False])
@pytest.mark.filterwarnings("ignore:A trial had no checkpoint")
def test_a_class_is_paused_only_if_it_can_save(saves, tuner):
    class Forgetful(tune.Trainable):
        def setup(self, config):
            self.steps = 0

        def reset_config(self, config):
            self.steps = 0
            return True

        def step(self):
            self.steps += 1
            return {"score": self.config["x"], "steps": self.steps}

    class Saving(Forgetful):
        def save_checkpoint(self, folder):
            return {"steps": self.steps}

        def load_checkpoint(self, state):
            self.steps = state["steps"]

    scheduler = HyperUCBScheduler("steps", max_t=9, method="synchronous")
    options = {"metric": "score", "mode": "max", "search_alg": HyperUCBSearch(scheduler, seed=0)}
    results = tuner(Saving if saves else Forgetful, scheduler, 7, **options).fit()
    assert results.num_errors == 0
    assert all(r.metrics["steps"] == r.metrics["training_iteration"] for r in results)
    assert results.get_best_result().metrics["steps"] == 9
    assert ends(results)[1] == 5 if saves else ends(results)[1] > 0
    assert all(
        (result.checkpoint is not None) == saves
        for result in results
        if result.metrics["steps"] < 9
    )


def test_failures_retries_nan_and_early_ends_block_no_bracket(tuner, tmp_path):
    healthy = function(tmp_path / "log")

    def train(config):
        if config["x"] == 0 or (config["x"] == 0.1 and not (tmp_path / "failed").exists()):
            (tmp_path / "failed").touch() if config["x"] else None
            raise RuntimeError("it diverged")
        if config["x"] == 0.2:
            return {"loss": math.nan}
        return healthy(config)

    scheduler = HyperUCBScheduler(max_t=3, method="synchronous")
    searcher = HyperUCBSearch(scheduler, points_to_evaluate=[{"x": x} for x in (0, 0.1, 0.2, 0.3)])
    results = tuner(train, scheduler, 4, retries=1, search_alg=searcher).fit()
    steps = {r.config["x"]: r.metrics.get("training_iteration") for r in results}
    assert (steps, results.num_errors) == ({0: None, 0.1: 3, 0.2: 1, 0.3: 3}, 1)


def test_a_time_budget_ends_an_endless_search(tuner, tmp_path, monkeypatch):
    """The time is up once a trial is paused, however long that takes."""
    statuses = [set()]
    monkeypatch.setattr(tune.stopper.TimeoutStopper, "stop_all", lambda _: "PAUSED" in statuses[-1])

    class Note(tune.Callback):
        def on_step_end(self, iteration, trials, **info):
            statuses.append({trial.status for trial in trials})

    scheduler = HyperUCBScheduler(max_t=81, method="published")
    options = {"search_alg": (searcher := HyperUCBSearch(scheduler)), "time_budget_s": 1}
    results = tuner(function(tmp_path / "log"), scheduler, -1, [Note()], **options).fit()
    assert "PAUSED" in statuses[-2]
    assert statuses[-1] == {"TERMINATED"}
    reported = [result.metrics["loss"] for result in results if "loss" in result.metrics]
    assert searcher.progress()["loss"].tolist() == reported


@pytest.mark.parametrize("method", ["asynchronous", "published"])
@pytest.mark.usefixtures("snapshots")
def test_a_restored_tuner_remembers_its_rungs(method, tuner, tmp_path):
    crashed, train = tmp_path / "crashed", function(tmp_path / "log")

    class CrashOnce(tune.Callback):
        def on_step_begin(self, iteration, trials, **info):
            resting = sum(trial.status in ("PAUSED", "TERMINATED") for trial in trials)
            if resting == 5 and not crashed.exists():
                crashed.touch()
                raise RuntimeError("the driver dies")

    scheduler = HyperUCBScheduler(max_t=9, method=method, alpha=0)
    points = [{"x": x / 10, "y": 0.5} for x in range(9)]
    options = {"search_alg": HyperUCBSearch(scheduler, points_to_evaluate=points)}
    with pytest.raises(RuntimeError, match="the driver dies"):
        tuner(train, scheduler, 9, [CrashOnce()], max_concurrent_trials=1, **options).fit()
    results = tune.Tuner.restore(str(tmp_path / "test"), train).fit()
    steps = [r.metrics["step"] for r in sorted(results, key=lambda r: r.config["x"])]
    last = [1] if method == "published" else [2]  # which no other trial could replace
    assert steps == [9, 3, 3 if method == "published" else 1, *[1] * 5, *last]
    assert not retrained(tmp_path / "log")


@pytest.mark.parametrize(("method", "workers"), [("asynchronous", 1), ("published", 2)])
def test_a_real_tuner_agrees_with_its_replay(method, workers):
    real, replayed = both_ways(training(9), SPACE, 9, method, workers, 14)
    assert real == replayed
    assert len({steps for _, steps in real}) > 1


def test_the_searcher_says_when_its_scheduler_was_left_out(tuner):
    searcher = HyperUCBSearch(HyperUCBScheduler())
    with pytest.warns(UserWarning, match=r"TuneConfig\(scheduler="):
        tuner(lambda config: {"loss": 1}, None, 2, search_alg=searcher).fit()


@pytest.mark.parametrize("limit", [None, 2])
def test_a_worker_that_starts_slowly_is_not_abandoned_for_a_free_one(limit, tuner, tmp_path):
    class Sleeper(tune.Trainable):
        """The second actor is ready only once the first has run three trials."""

        def setup(self, config):
            (tmp_path / f"{os.getpid()}.actor").touch()
            try:
                (tmp_path / "first").mkdir()
            except FileExistsError:
                self.wait_for("*.step", 3)
                (tmp_path / "ready").touch()

        def step(self):
            self.wait_for("*.actor", 2)
            (tmp_path / f"{self.trial_id}.step").touch()
            self.wait_for("ready", len([*tmp_path.glob("*.step")]) > 3)
            time.sleep(0.2)
            return {"loss": self.config["x"], "done": True}

        def wait_for(self, pattern, count):
            while len([*tmp_path.glob(pattern)]) < count:
                time.sleep(0.05)

        def reset_config(self, config):
            return True

    options = {"search_alg": SMACSearch(seed=0), "max_concurrent_trials": limit}
    results = tuner(Sleeper, HyperUCBScheduler(), 12, **options).fit()
    started = {int(path.stem) for path in tmp_path.glob("*.actor")}
    assert {result.metrics["pid"] for result in results} == started
    assert len(started) == 2
