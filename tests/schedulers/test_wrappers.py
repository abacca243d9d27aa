"""The scheduler where ASHA can stand: with no `max_t`, saved, continued, and inside wrappers."""

import pickle
import tempfile
from collections import defaultdict

import pandas as pd
import pytest
from matplotlib.figure import Figure
from ray import tune
from ray.tune.schedulers import ASHAScheduler, ResourceChangingScheduler
from ray.tune.search import ConcurrencyLimiter, Repeater

from ray_warmstart import Experience, HyperUCBScheduler, SMACSearch, Task, WarmStartSearch, plots
from tests.schedulers.simulating import METHODS, SPACE, lengths, loss, replay, training

pytestmark = pytest.mark.filterwarnings("ignore:There is no experience")

POOR = [{"x": 0.0, "y": 1 - i / 100} for i in range(3)]


def test_with_no_max_t_the_rungs_go_on_and_the_leader_finishes():
    scheduler = HyperUCBScheduler()
    trials = replay(scheduler, 40, train=training(300)).run().trials
    assert min(trials, key=lambda trial: loss(trial.config, 1)).steps == 300
    assert lengths(trials)[300] < 10
    assert [*scheduler.occupancy()] == [1, 3, 9, 27, 81, 243]
    assert f"{40 - lengths(trials)[300]} of 40 trials stopped" in scheduler.debug_string()


@pytest.mark.parametrize("method", METHODS[1:])
def test_a_method_that_needs_max_t_asks_for_it(method):
    with pytest.raises(ValueError, match="Give that as max_t"):
        HyperUCBScheduler(method=method)


def poor_trials(scheduler, **options):
    """The lengths of three trials that are each better than the one before, and all poor."""
    searcher = SMACSearch(SPACE, "loss", "min", POOR, **options)
    experiment = replay(scheduler, 3, 1, train=training(9), searcher=searcher)
    return [trial.steps for trial in experiment.run().trials]


@pytest.mark.filterwarnings("error:The checkpoint has")
def test_a_saved_scheduler_keeps_its_settings_and_rungs(tmp_path):
    original = HyperUCBScheduler(max_t=9, reduction_factor=2)
    earlier = replay(original, 20).run()
    original.save(tmp_path / "scheduler")
    assert b"ray_warmstart" not in (tmp_path / "scheduler").read_bytes()
    (restored := HyperUCBScheduler()).restore(tmp_path / "scheduler")
    assert (restored.settings, restored.occupancy()) == (original.settings, original.occupancy())

    searcher = SMACSearch(SPACE, "loss", "min", POOR)
    later = replay(pickle.loads(pickle.dumps(restored)), 3, 1, searcher=searcher)
    later.trials += earlier.trials  # so that the next ids are new
    assert [trial.steps for trial in later.run().trials[20:]] == [1, 1, 1]
    with pytest.raises(ValueError, match="metric='loss', not 'auc'"):
        HyperUCBScheduler(metric="auc", mode="max").restore(tmp_path / "scheduler")


def test_final_losses_alone_stop_no_trial_at_its_first_report():
    frame = pd.DataFrame({"x": [0.1, 0.2], "y": 0.0, "loss": 0.0, "training_iteration": [1, 9]})
    assert poor_trials(HyperUCBScheduler(max_t=9), continue_from=frame) == [9, 9, 9]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("workers", [1, 2, 5])
def test_repeats_end_together_and_a_stopped_mean_is_not_final(method, workers, tmp_path):
    def train(config):
        luck = (0.0, 0.9, -0.3)[config["__trial_index__"]]
        steps = training(9, objective=lambda c, step: loss(c, step) + luck)(config)
        return [(seconds * (2 + luck), report) for seconds, report in steps]

    store = Experience(tmp_path)
    searcher = WarmStartSearch(SPACE, "loss", "min", task=Task("net"), experience=store, seed=0)
    scheduler, groups = HyperUCBScheduler(max_t=9, method=method), defaultdict(list)
    experiment = replay(scheduler, 24, train=train, searcher=Repeater(searcher, 3), workers=workers)
    for trial in experiment.run().trials:
        groups[trial.config["x"]].append(trial)
    [run] = store.runs()
    assert len(run) == 8
    assert 0 < len(run.stopped) < 8
    for stored in run.trials():
        [steps] = {trial.steps for trial in groups[stored.config["x"]]}
        assert (stored.budget, stored.status) == (steps, "finished" if steps == 9 else "stopped")
        assert stored.reports[-1].metrics["loss"] == pytest.approx(loss(stored.config, steps) + 0.2)


def test_a_batch_limiter_waits_for_the_whole_batch():
    searcher = ConcurrencyLimiter(SMACSearch(SPACE, "loss", "min", seed=0), 3, batch=True)
    experiment = replay(HyperUCBScheduler(max_t=9), 12, searcher=searcher)
    for moment in range(60):
        trials = experiment.run(moment).trials
        assert len({int(t.trial_id) // 3 for t in trials if not t.is_finished()}) <= 1
    assert [trial.is_finished() for trial in experiment.run().trials] == [True] * 12


@pytest.fixture
def fit(cluster, tmp_path):
    def train(config):
        checkpoint = tune.get_checkpoint()
        for step in range(checkpoint.get_metadata()["step"] + 1 if checkpoint else 1, 5):
            with tempfile.TemporaryDirectory() as folder:
                saved = tune.Checkpoint.from_directory(folder)
                saved.set_metadata({"step": step})
                tune.report({"loss": config["x"] + 1 / step, "step": step}, checkpoint=saved)

    def fit(scheduler, xs, wrap=lambda searcher: searcher, repeat=1, reuse=True, **options):
        searcher = SMACSearch({"x": SPACE["x"]}, "loss", "min", [{"x": x} for x in xs], **options)
        wrapped = wrap(ConcurrencyLimiter(searcher, 1))
        settings = tune.TuneConfig("min", "loss", wrapped, scheduler, len(xs) * repeat)
        settings.reuse_actors = reuse
        run = tune.RunConfig(storage_path=str(tmp_path), verbose=0)
        results = tune.Tuner(train, tune_config=settings, run_config=run).fit()
        assert results.num_errors == 0
        return results, [result.metrics["step"] for result in results]

    return fit


def test_a_trial_that_a_wrapper_pauses_is_resumed(fit):
    def halve_resources(controller, trial, result, scheduler):
        return tune.PlacementGroupFactory([{"CPU": 0.5}])

    scheduler = ResourceChangingScheduler(
        HyperUCBScheduler(max_t=3, reduction_factor=50), halve_resources
    )
    assert fit(scheduler, [0.1, 0.9], reuse=False)[1] == [3, 2]


def test_a_real_repeater_stops_a_group_as_one(fit):
    steps = fit(HyperUCBScheduler(), [0.1, 0.9], lambda searcher: Repeater(searcher, 2), 2)[1]
    assert steps == [4, 4, 1, 1]


def test_ashas_curves_are_drawn_and_rank_the_trials_that_continue_them(fit):
    results, steps = fit(asha := ASHAScheduler(max_t=4, reduction_factor=2), [0.1, 0.5, 0.0])
    assert steps == [4, 1, 4]
    axes = plots.learning_curves(results, asha, Figure().add_subplot())
    assert [line.get_marker() for line in axes.lines] == ["o", "x", "o"]
    assert [text.get_text() for text in axes.get_legend().texts] == ["Best", "Finished", "Stopped"]

    for earlier in (results, results.experiment_path):
        assert fit(HyperUCBScheduler(), [0.3], continue_from=earlier)[1] == [2]


def test_a_mean_of_repeats_that_asha_stopped_is_not_final(tuner, tmp_path):
    def train(config):
        for _ in range(3):
            tune.report({"loss": config["x"] + (config["__trial_index__"] == 1)})

    store, points = Experience(tmp_path / "runs"), [{"x": 0.1}]
    searcher = WarmStartSearch(None, "loss", "min", points, task=Task("net"), experience=store)
    options = {"scheduler": ASHAScheduler(max_t=3, reduction_factor=3), "max_concurrent_trials": 1}
    results = tuner(train, Repeater(searcher, 2), {"x": SPACE["x"]}, 2, **options).fit()
    assert [result.metrics["training_iteration"] for result in results] == [3, 1]
    assert (store.runs()[0].statuses, store.runs()[0].budgets) == (("stopped",), (2,))


def test_a_method_that_pauses_refuses_a_grid():
    searcher = SMACSearch(SPACE | {"fold": tune.grid_search([0, 1])}, "loss", "min")
    with pytest.raises(ValueError, match="cells of a grid_search"):
        replay(HyperUCBScheduler(max_t=9, method="published"), 4, searcher=searcher).run()
