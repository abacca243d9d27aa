"""With a real Ray. Trainables live inside the tests, so workers need not import them."""

import inspect
import logging
import time
from dataclasses import make_dataclass
from fractions import Fraction

import pytest
from ConfigSpace import ConfigurationSpace, EqualsCondition
from ray import tune
from ray.tune.schedulers import ASHAScheduler, HyperBandScheduler
from ray.tune.search import Repeater

from ray_warmstart import Experience, HyperUCBScheduler, SMACSearch, Task, WarmStartSearch
from ray_warmstart.tune_internals import controller, logger
from tests.conformance.conftest import once
from tests.support.driving import bowl_space, distinct, drive

pytestmark = pytest.mark.usefixtures("cluster")


@pytest.fixture
def log(caplog):
    """Ray keeps its loggers from the root, where pytest listens."""
    logger.addHandler(caplog.handler)
    yield caplog
    logger.removeHandler(caplog.handler)


@pytest.mark.parametrize("bare", ["hyperucb", "warm_start"], indirect=True)
def test_trials_receive_objects_branches_and_derived_values(bare, tuner, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("ray.tune.warmstart"), "handlers", [caplog.handler])

    def train(config):
        assert config["round"](config["third"]) in (0, 1)
        assert config["twice"] == 2 * config["layers"][1]
        assert config["model"].keys() in ({"name", "eta"}, {"name"})
        tune.report({"loss": config["model"].get("eta", 1.0)})

    space = {
        "round": tune.choice([int, lambda x: int(x) + 1]),
        "third": Fraction(1, 3),
        "layers": [8, tune.randint(1, 4)],
        "twice": tune.sample_from(lambda config: 2 * config["layers"][1]),
        "model": tune.choice([{"name": "gbm", "eta": tune.uniform(0.01, 1)}, {"name": "mean"}]),
    }
    points = [{"model": {"name": "mean"}}, {"model": {"eta": 0.01}}]
    results = tuner(train, bare(seed=0, points_to_evaluate=points), space, 6).fit()
    assert (len(results), results.num_errors) == (6, 0)
    assert results[0].config["model"] == {"name": "mean"}
    assert results.get_best_result().config["model"] == {"name": "gbm", "eta": 0.01}
    assert "`sample_from` for 'twice'" in caplog.text


@pytest.mark.skipif("FINISHED" not in inspect.getsource(Repeater), reason="Ray mended it in 2.60.")
@once
def test_a_finite_configuration_space_ends_the_job_despite_repeats(make, tuner):
    space = ConfigurationSpace({"kind": ["tree", "line"], "num_leaves": (2, 3)})
    space.add(EqualsCondition(space["num_leaves"], space["kind"], "tree"))
    searcher = Repeater(make(space), repeat=2, set_index=False)
    results = tuner(lambda config: {"loss": len(config)}, searcher, None, 50).fit()
    assert sorted(tuple(result.config.values()) for result in results) == sorted(
        [("line",), ("tree", 2), ("tree", 3)] * 2
    )


@pytest.mark.parametrize("bare", ["warm_start"], indirect=True)
def test_early_stopping_nan_and_a_concurrency_limit(bare, tuner):
    def train(config):
        for step in range(1, 10):
            loss = abs(config["x"]) + 1 / step
            tune.report({"loss": float("nan") if config["num_leaves"] == 2 else loss})

    searcher = bare(seed=0, points_to_evaluate=[{"x": 0.0}, {"num_leaves": 2}])
    options = {"scheduler": ASHAScheduler(max_t=9), "max_concurrent_trials": 2}
    results = tuner(train, searcher, bowl_space(), 11, **options).fit()
    assert (len(results), results.num_errors) == (11, 0)
    assert {result.metrics["training_iteration"] for result in results} > {9}
    assert distinct([result.config for result in results])


@pytest.mark.usefixtures("snapshots")
@pytest.mark.parametrize("bare", ["warm_start"], indirect=True)
def test_a_restored_tuner_goes_on_with_its_grid_and_constraints(bare, make, tuner, tmp_path, log):
    crashed, rules = tmp_path / "crashed", [lambda config: config["num_leaves"] % 3 == 0]

    def space():
        return bowl_space() | {"data": tune.grid_search([{"offset": 9}, {"offset": 0}])}

    def loss(config):
        assert config["data"].keys() == {"offset"}
        return abs(config["x"] - 3) + config["data"]["offset"]

    class CrashOnce(tune.Callback):
        def on_step_begin(self, iteration, trials, **info):
            if sum(trial.is_finished() for trial in trials) == 3 and not crashed.exists():
                crashed.touch()
                raise RuntimeError("the driver dies")

    def train(config):
        tune.report({"loss": loss(config)})

    searcher = bare(seed=0, parameter_constraints=rules)
    first = tuner(train, searcher, space(), 7, [CrashOnce()], max_concurrent_trials=1)
    with pytest.raises(RuntimeError, match="the driver dies"):
        first.fit()
    results = tune.Tuner.restore(str(tmp_path / "test"), train).fit()
    expected = drive(make(space(), parameter_constraints=rules), loss, 7)
    assert sorted(r.metrics["loss"] for r in results) == sorted(map(loss, expected))
    assert "one of several runs of its configuration. Use the searcher's `best()`" in log.text


def test_a_config_object_that_hides_domains_is_refused_before_any_trial(tuner):
    space = bowl_space() | {"net": make_dataclass("Net", ["width"])(tune.choice([8, 16]))}
    with pytest.raises(ValueError, match=r"'net' is a Net .* `dataclasses.asdict\(config\)`"):
        tuner(lambda config: {"loss": 0}, SMACSearch(), space, 2).fit()


def test_free_slots_are_filled_at_once_and_repeats_are_timed_and_imported(tuner, tmp_path):
    class Watch(tune.Callback):
        queued = 0

        def on_trial_start(self, iteration, trials, trial, **info):
            self.queued = self.queued or len(trials)

    def train(config):
        size = 2 - config["__trial_index__"] + (config["x"] == 0)
        tune.report({"loss": config["x"], "size": size})

    options = {"outcome_constraints": ["size <= 1.5"], "points_to_evaluate": [{"x": 0}]}
    searcher, watch = SMACSearch(seed=0, **options), Watch()
    train = tune.with_resources(train, {"cpu": 2 / 3})
    results = tuner(train, Repeater(searcher, 2), bowl_space(), 6, [watch], time_budget_s=600).fit()
    assert searcher.study.clock.workers == 3
    assert watch.queued == 4  # the second group is not divided
    assert all(trial.seconds > 0 for trial in searcher.study.log)
    assert searcher.study.log.feasible().tolist() == [False, True, True]
    for number, source in enumerate([results, results.experiment_path]):
        experience = Experience(tmp_path / f"runs{number}")
        experience.add(source, task=Task("net"), metric="loss", mode="min")
        assert experience.to_dataframe()["best_config"].item()["x"] == searcher.best().config["x"]


def test_a_deadline_lets_hyperband_fill_its_brackets_and_is_saved_as_tune_has_it(tuner, tmp_path):
    class Train(tune.Trainable):
        def step(self):
            """HyperBand promotes once all its trials have reported, so each waits for the next."""
            while not (tmp_path / f"{min(round(10 * self.config['x']) + 1, 5)}.trials").exists():
                time.sleep(0.02)
            return {"loss": self.config["x"]}

        def save_checkpoint(self, folder):
            return {}

        def load_checkpoint(self, checkpoint):
            pass

        def reset_config(self, config):
            return True

    class Watch(tune.Callback):
        def on_step_end(self, trials, **info):
            self.left = controller()._stopper._budget
            for count in range(len(trials) + 1):
                (tmp_path / f"{count}.trials").touch()

    options = {"scheduler": HyperBandScheduler(max_t=3), "time_budget_s": 600}
    searcher = SMACSearch(points_to_evaluate=[{"x": x / 10} for x in range(1, 6)])
    results = tuner(Train, searcher, bowl_space(), 5, [watch := Watch()], **options).fit()
    assert sorted(result.metrics["training_iteration"] for result in results) == [1, 1, 3, 3, 3]
    (restored := SMACSearch()).restore_from_dir(str(tmp_path / "test"))
    assert 600 - restored.study.clock.elapsed <= watch.left


@pytest.mark.filterwarnings("ignore:There is no experience")
def test_a_grid_works_with_the_scheduler_two_objectives_a_deadline_and_a_store(tuner, tmp_path):
    def train(config):
        for step in (1, 2):
            loss = config["x"] + 10 * config["fold"] + 0.01 / step
            tune.report({"loss": loss, "size": config["x"]})

    store, goal = Experience(tmp_path / "runs"), (["loss", "size"], ["min", "min"])
    points = [{"x": x} for x in (0.01, 0.02, 0.03, 1)]
    searcher = WarmStartSearch(None, *goal, points, task=Task("mine"), experience=store, seed=0)
    space = {"x": tune.uniform(0, 1), "fold": tune.grid_search([0, 1, 2])}
    options = {"scheduler": HyperUCBScheduler(), "time_budget_s": 600, "max_concurrent_trials": 1}
    results = tuner(train, searcher, space, 12, **options).fit()
    assert 0 < sum(result.config["x"] == 1 for result in results) < 3
    assert searcher.best().observed == pytest.approx(searcher.best().config["x"] + 10.005)
    [run] = store.runs()
    assert [*run.configs] == ["x"]
    assert run.statuses[0] == "finished"
    assert run.statuses[[*run.configs["x"]].index(1)] == "stopped"
    continued = SMACSearch(space, *goal, continue_from=results)
    assert continued.best().observed == pytest.approx(searcher.best().observed)
