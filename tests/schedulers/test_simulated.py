"""`Replay.run` raises if an experiment hangs or leaves a trial paused."""

import math
import warnings
from collections import Counter
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from ray.tune.schedulers import HyperBandScheduler

from benchmarks.peers import RandomSearch
from benchmarks.simulator import Replay
from ray_warmstart import HyperUCBScheduler, HyperUCBSearch
from tests.schedulers.simulating import (
    METHODS,
    SPACE,
    lengths,
    loss,
    replay,
    restore,
    training,
    unruly,
)

pytestmark = pytest.mark.filterwarnings("ignore:Too few trials can be live")

each_method = pytest.mark.parametrize("method", METHODS)


@each_method
@pytest.mark.parametrize("limit", [1, 4, None])
def test_every_shape_of_experiment_ends_and_stops_weak_trials(method, limit):
    for max_t, eta, samples in product([1, 2, 9, 20], [1.5, 3, 4], [1, 2, 5, 17]):
        scheduler = HyperUCBScheduler(
            max_t=max_t, reduction_factor=eta, method=method, kernel="linear"
        )
        trials = replay(scheduler, samples, limit, workers=limit or 3).run().trials
        assert len(trials) == samples
        assert max(lengths(trials)) == max_t
        if max_t >= 9 and samples >= 17:
            # One at a time, the first trials of each small bracket pass for lack of rivals.
            share = 0.7 if limit == 1 and method != "asynchronous" else 0.6
            assert lengths(trials)[max_t] < share * samples


def test_rays_own_hyperband_shows_that_the_simulation_can_tell():
    search = RandomSearch(SPACE, 0)
    trials = Replay(training(9), HyperBandScheduler(max_t=9), search, 2, 17, 2).run().trials
    assert lengths(trials) == {9: 17}


@each_method
@settings(max_examples=20)
@given(
    max_t=st.integers(1, 30),
    eta=st.sampled_from([2, 2.5, 3, 4]),
    samples=st.integers(1, 25),
    limit=st.sampled_from([1, 2, 4, 16, None]),
    workers=st.integers(1, 8),
    searcher=st.sampled_from(["random", "own"]),
    seed=st.integers(0, 1000),
)
def test_unruly_trials_and_a_restore_hang_nothing(
    method, max_t, eta, samples, limit, workers, searcher, seed
):
    def make():
        return HyperUCBScheduler(max_t=max_t, reduction_factor=eta, method=method, kernel="linear")

    rng = np.random.default_rng(seed)
    options = {"train": unruly(max_t, rng), "searcher": searcher, "workers": workers}
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        experiment = replay(make(), samples, limit, **options).run(rng.uniform(0, 30))
        restore(experiment, make(), rng)
        assert len(experiment.run().trials) == samples


@each_method
@pytest.mark.parametrize("moment", [5, 23, 44])
def test_a_restored_experiment_ends_as_an_uninterrupted_one(method, moment):
    def make():
        return HyperUCBScheduler(max_t=9, method=method)

    whole, broken = (replay(make(), 17, 1, searcher="own") for _ in range(2))
    restore(broken.run(moment), make(), np.random.default_rng(moment))
    configs = [{t.trial_id: t.config for t in one.run().trials} for one in (whole, broken)]
    steps = [{t.trial_id: t.steps for t in one.trials} for one in (whole, broken)]
    assert configs[0] == configs[1]
    assert steps[0] == steps[1]
    assert len(broken.reports) == sum(trial.steps for trial in broken.trials)


@pytest.mark.parametrize("method", METHODS[1:])
def test_a_trial_with_no_checkpoint_is_never_trained_twice(method):
    experiment = replay(HyperUCBScheduler(max_t=9, method=method), 17, train=training(9, False))
    with pytest.warns(UserWarning, match="no checkpoint") as caught:
        trials = experiment.run().trials
    assert len(caught) == 1
    assert len(experiment.reports) == sum(trial.steps for trial in trials) < 17 * 9


def test_a_bracket_that_cannot_fill_says_so():
    with pytest.warns(UserWarning, match="Too few trials can be live"):
        replay(HyperUCBScheduler(max_t=9, method="published"), 5, 2).run()


def test_a_restore_keeps_to_the_concurrency_limit():
    def make():
        return HyperUCBScheduler(max_t=27, method="published")

    def train(config):
        return [(1, report) for _, report in training(27)(config)]

    experiment = replay(make(), 27, 2, train=train, searcher="own", workers=27).run(14.5)
    assert sum(not trial.is_finished() for trial in experiment.trials) == 9
    restore(experiment, make(), np.random.default_rng(0))
    assert max(Counter(moment for moment, _ in experiment.run().reports).values()) == 2


def test_a_failure_that_tune_does_not_announce_blocks_no_bracket():
    experiment = replay(HyperUCBScheduler(max_t=9, method="published"), 9, workers=1).run(2)
    experiment._set_trial_status(experiment.trials[-1], "ERROR")
    assert lengths(experiment.run().trials) == {0: 1, 1: 5, 3: 2, 9: 1}


def test_a_used_searcher_still_waits_where_the_brackets_end():
    scheduler = HyperUCBScheduler(max_t=9, method="published")
    searcher = HyperUCBSearch(scheduler, SPACE, "loss", "min", seed=0)
    replay(scheduler, 4, searcher=searcher).run()
    assert lengths(replay(scheduler, 17, searcher=searcher).run().trials) == {1: 6, 3: 6, 9: 5}


def test_the_default_leaves_no_worker_idle():
    def train(config):
        return [(1, report) for _, report in training(27)(config)]

    experiment = replay(HyperUCBScheduler(max_t=27), math.inf, 8, train=train, workers=8)
    assert len(experiment.run(40).reports) == 8 * 40


def test_a_trial_that_passed_for_lack_of_rivals_is_stopped_when_they_overtake_it():
    speeds = iter([(1, 5.0), (1.5, 1.0)])

    def train(config):
        seconds, value = next(speeds)
        return [(seconds, {"loss": value})] * 81

    scheduler = HyperUCBScheduler(max_t=81, grace_period=9)
    assert [t.steps < 81 for t in replay(scheduler, 2, train=train).run().trials] == [True, False]


@each_method
def test_nan_never_beats_a_number(method):
    def objective(config, step):
        return math.nan if config["x"] > 0.5 else loss(config, step)

    scheduler = HyperUCBScheduler(max_t=9, method=method)
    trials = replay(scheduler, 9, train=training(9, objective=objective), workers=9).run().trials
    assert {trial.config["x"] > 0.5 for trial in trials if trial.steps == 9} == {False}


def test_a_metric_that_is_only_sometimes_measured_stops_no_one_unmeasured():
    train = training(27, objective=lambda c, step: loss(c, step) if step % 9 == 0 else math.nan)
    trials = replay(HyperUCBScheduler(max_t=27), 10, train=train).run().trials
    assert {*lengths(trials)} - {9, 18} == {27}
    assert lengths(trials)[27] < 10


@each_method
def test_any_time_attr_may_leap_over_rungs(method):
    def train(config):
        stride = 0.02 + config["y"] / 2
        shares = np.arange(stride, 2, stride)
        reports = [{"loss": config["x"], "share": s, "should_checkpoint": True} for s in shares]
        return [(1, report) for report in reports]

    scheduler = HyperUCBScheduler("share", max_t=1, grace_period=0.1, method=method)
    trials = replay(scheduler, 9, train=train, workers=9).run().trials
    ends = [trial.last_result["share"] for trial in trials]
    assert 0.1 <= min(ends) < 1 <= max(ends) < 1.52


def test_a_missing_time_attr_is_named():
    with pytest.warns(UserWarning, match="no number for 'epoch'"):
        replay(HyperUCBScheduler("epoch", max_t=3), 2).run()


@each_method
def test_the_last_trials_may_go_on(method):
    scheduler = HyperUCBScheduler(max_t=9, stop_last_trials=False, method=method)
    ends = lengths(replay(scheduler, 17, train=training(12)).run().trials)
    assert 12 in ends
    assert 9 not in ends


def test_the_scheduler_alone_learns_from_configurations_on_a_log_scale():
    """Losses at the first rung are mostly noise, so only a model can promote the right trials."""
    rng = np.random.default_rng(0)

    class Rates(RandomSearch):
        def suggest(self, trial_id):
            return {"y": 0, "net": {"rate": 10 ** rng.uniform(-6, 0), "kind": rng.choice([*"ab"])}}

    def quality(config):
        return math.log10(config["net"]["rate"]) / 6 + (config["net"]["kind"] == "a") / 2

    train = training(81, objective=lambda c, step: quality(c) + rng.normal(0, 0.4))
    scheduler = HyperUCBScheduler(max_t=81, method="published")
    trials = replay(scheduler, 81, train=train, searcher=Rates(SPACE, 0)).run().trials
    best = sorted(trials, key=lambda trial: quality(trial.config))[:27]
    assert sum(trial.steps > 1 for trial in best) >= 24


@pytest.mark.parametrize(("method", "rung"), [*zip(METHODS, [4, 4, 10], strict=True)])
def test_a_grace_period_close_to_max_t_is_a_rung_unless_as_published(method, rung):
    scheduler = HyperUCBScheduler(max_t=10, grace_period=4, method=method)
    assert min(lengths(replay(scheduler, 12).run().trials)) == rung
