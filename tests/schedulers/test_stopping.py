"""Which trials the default method stops."""

import math
from itertools import cycle
from unittest.mock import Mock, patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from ray import tune

from benchmarks.peers import RandomSearch
from benchmarks.simulator import Replay
from ray_warmstart import Experience, HyperUCBScheduler, SMACSearch, Task, WarmStartSearch
from ray_warmstart.algorithms.fidelity.stopping import is_clearly_behind
from ray_warmstart.models.curves import history_of, planned_budgets
from tests.schedulers.simulating import SPACE, lengths, loss, replay, training


class Listed(RandomSearch):
    def __init__(self, configs):
        super().__init__({}, 0)
        self._configs = cycle(configs)

    def suggest(self, trial_id):
        return next(self._configs)


def shuffled(steps, rng):
    """Each report is a new draw, so no rank holds."""
    return training(steps, objective=lambda config, step: rng.random())


def wandering(steps, power, seed):
    """Ranks at a share u of the training explain u**power of the variance of the final ones."""
    rng, variances = np.random.default_rng(seed), (np.arange(steps + 1) / steps) ** power

    def train(config):
        walk = rng.normal(0, np.sqrt(np.diff(variances))).cumsum()
        return [(1, {"loss": value + 10 / step}) for step, value in enumerate(walk.tolist(), 1)]

    return train


def trained(experiment):
    return sum(trial.steps for trial in experiment.run().trials)


def annealed(key, steps_per_unit=1):
    def train(config):
        total = config[key] * steps_per_unit
        level = (config["x"] - 0.3) ** 2 + 5 / total
        return [(1, {"loss": level + math.exp(-5 * t / total)}) for t in range(1, total + 1)]

    return train


@pytest.mark.parametrize("max_t", [None, 100])
@pytest.mark.parametrize(("key", "roles"), [("epochs", None), ("passes", {"passes": "epochs"})])
def test_a_long_schedule_that_starts_slowly_is_not_stopped_by_short_ones(max_t, key, roles):
    """It is last at every early step, and ends first."""
    configs = [{"x": 0.3 + i / 100, key: 20 + i} for i in range(15)] + [{"x": 0.3, key: 100}]
    scheduler = HyperUCBScheduler(max_t=max_t, roles=roles)
    experiment = Replay(annealed(key), scheduler, Listed(configs), 16, 40).run()
    assert experiment.trials[15].steps == 100
    assert min(trial.steps for trial in experiment.trials[:15]) < 20


@pytest.mark.parametrize("key", ["n_epochs", "n_steps"])
@pytest.mark.parametrize("max_t", [None, 27])
@pytest.mark.parametrize("workers", [1, 13])
def test_a_name_alone_does_not_stop_the_trial_that_leads_at_every_step(key, max_t, workers):
    """As in PPO, the key is not the length of training."""
    configs = [{"x": i / 100, "y": 0, key: 20} for i in range(12)] + [{"x": 0.2, "y": 0, key: 5}]
    searcher, scheduler = Listed(configs), HyperUCBScheduler(max_t=max_t)
    trials = Replay(training(27), scheduler, searcher, workers, 30).run().trials
    assert trials[12].steps == 27


@pytest.mark.parametrize(
    "length",
    [
        lambda config: 12,
        lambda config: config["passes"],
        lambda config: 3 * config["epochs"],
        lambda config: math.ceil(400 * config["epochs"] / config["batch_size"]),
    ],
)
def test_lengths_are_learned_from_the_trials_although_some_end_early(length):
    def train(config):
        return [
            (1, {"loss": 1 / t}) for t in range(1, 3 if config["x"] < 0.2 else length(config) + 1)
        ]

    space = {"x": SPACE["x"], "passes": tune.randint(5, 30), "epochs": tune.randint(2, 8)}
    space["batch_size"] = tune.randint(32, 128)
    points = [*map(RandomSearch(space, 1).suggest, range(16))]
    searcher = SMACSearch(space, "loss", "min", points)
    Replay(train, HyperUCBScheduler(grace_period=1000), searcher, 16, 16).run()
    expected = [*map(length, points)]
    assert planned_budgets(searcher.study.log) == pytest.approx(expected, rel=0.05, abs=1)


def test_trials_go_further_where_early_ranks_do_not_hold():
    trains = training(27), shuffled(27, np.random.default_rng(0))
    held, not_held = (trained(replay(HyperUCBScheduler(max_t=27), 60, train=t)) for t in trains)
    assert not_held > 1.3 * held


def test_the_first_wave_shows_how_far_ranks_hold_before_any_trial_has_finished():
    def stopped(power, seed):
        train, searcher = wandering(40, power, seed), RandomSearch(SPACE, 0)
        trials = Replay(train, HyperUCBScheduler(max_t=40), searcher, 32).run(8).trials
        return sum(trial.is_finished() for trial in trials[:32])

    not_held, held = (sum(stopped(power, seed) for seed in range(3)) for power in (2, 0.05))
    assert not_held < 0.75 * held


def test_stored_runs_show_how_far_early_ranks_hold(tmp_path):
    def search(store, train, scheduler, name):
        points = [*map(RandomSearch(SPACE, 0).suggest, range(24))]
        task = {"task": Task("net", name), "experience": Experience(tmp_path / store)}
        searcher = WarmStartSearch(SPACE, "loss", "min", points, **task)
        replay(scheduler, 24, train=train, searcher=searcher, workers=24).run(1.5 if name else 99)
        return history_of(searcher.study.space, searcher.study.log).unknown.mean()

    unknown = []
    for store, train in [("held", training(16)), ("not", shuffled(16, np.random.default_rng(0)))]:
        with pytest.warns(UserWarning, match="no experience"):
            search(store, train, HyperUCBScheduler(max_t=16, grace_period=16), None)
        unknown.append(search(store, training(16), HyperUCBScheduler(max_t=16), "new"))
    assert unknown[0] < 0.3 < 0.7 < unknown[1]


@pytest.mark.parametrize("limits", [{"samples": 16}, {"deadline": 20}])
def test_it_takes_more_evidence_to_stop_a_trial_that_no_other_could_replace(limits):
    def first_wave(**options):
        scheduler, searcher = HyperUCBScheduler(max_t=27), RandomSearch(SPACE, 0)
        trials = Replay(wandering(27, 0.3, 0), scheduler, searcher, 16, **options).run(8).trials
        return sum(trial.is_finished() for trial in trials[:16])

    assert first_wave(**limits) < 0.7 * first_wave()


def test_a_guess_at_the_length_of_a_training_is_not_held_against_the_deadline():
    def stopped(deadline):
        searcher = SMACSearch(
            SPACE, "loss", "min", [*map(RandomSearch(SPACE, 0).suggest, range(40))]
        )
        experiment = Replay(training(27), HyperUCBScheduler(), searcher, 8, deadline=deadline)
        return [trial.steps for trial in experiment.run(5).trials]

    assert stopped(40) == stopped(None)
    assert len(stopped(40)) > 10


def test_under_a_deadline_the_searcher_picks_what_ends_in_time_and_not_what_is_cheapest():
    """More epochs are better. A set-up of three steps' time comes before each trial's first."""

    def train(config):
        curve = annealed("epochs")(config)
        return [(1 + 3 * (step == 0), result) for step, (_, result) in enumerate(curve)]

    searcher = SMACSearch({"x": SPACE["x"], "epochs": tune.randint(5, 200)}, "loss", "min", seed=0)
    experiment = Replay(train, HyperUCBScheduler(max_t=200), searcher, 12, deadline=150).run(70)
    assert 40 < np.median([trial.config["epochs"] for trial in experiment.trials[-8:]]) < 100


@pytest.mark.parametrize(("deadline", "finishes"), [(None, False), (60, True)])
def test_a_trial_that_cannot_end_in_time_stops_no_other(deadline, finishes):
    """The best is slow, and the others first report when it is well ahead."""

    def train(config):
        seconds, wait = (0.5, 30) if config["x"] else (4, 0)
        return [(seconds + wait * (t == 1), {"loss": config["x"] + 1 / t}) for t in range(1, 21)]

    searcher = SMACSearch({"x": SPACE["x"]}, "loss", "min", [{"x": x / 8} for x in range(8)])
    scheduler = HyperUCBScheduler(max_t=20, grace_period=2, reduction_factor=1000)
    trials = Replay(train, scheduler, searcher, 8, 8, deadline=deadline).run().trials
    assert (trials[1].steps == 20) == finishes


def test_the_reduction_factor_sets_how_many_are_stopped():
    steps = [trained(replay(HyperUCBScheduler(max_t=27, reduction_factor=f), 30)) for f in (1.2, 9)]
    assert steps[0] > 1.3 * steps[1]


def test_the_searcher_sees_running_trials_and_how_much_is_unknown_of_them():
    searcher = SMACSearch(SPACE, "loss", "min", seed=0)
    for name, steps in enumerate([16, 16, 8, 1, 0]):
        config = searcher.suggest(str(name))
        for step in range(1, steps + 1):
            result = {"loss": loss(config, step), "training_iteration": step}
            searcher.on_trial_result(str(name), result)
        if steps == 16:
            searcher.on_trial_complete(str(name), result)
    history = history_of(searcher.study.space, searcher.study.log)
    assert (len(history.rows), len(history.pending)) == (4, 3)
    assert 0 == history.noise[0] == history.noise[1] < history.noise[2] < history.noise[3] < 1
    assert history.losses[3] < 1  # its only report is above that


@given(st.lists(st.lists(st.floats(), min_size=1, max_size=5), max_size=8), st.integers(1, 5))
def test_a_candidate_that_leads_on_every_fold_is_never_behind(others, count):
    others = [np.clip(losses, -1e6, np.inf) for losses in others]
    assert not is_clearly_behind([-2e6] * count, others, 5)


def test_a_candidate_is_behind_only_on_the_same_folds():
    others = [[level + 9 * (fold == 0) for fold in range(5)] for level in range(8)]
    assert is_clearly_behind([9 + 7.5], others, 5)
    assert not is_clearly_behind([9], others, 5)


@pytest.mark.parametrize("unit", ["folds", "seed"])
def test_losers_are_dropped_after_a_few_folds_and_the_best_has_had_them_all(unit):
    """The first fold is the easiest, so every partial mean is below every whole one."""

    def train(config):
        means = np.cumsum([loss(config, math.inf) + 4 * fold for fold in range(5)]) / range(1, 6)
        return [(1, {"loss": mean, unit: count}) for count, mean in enumerate(means, 1)]

    searcher = SMACSearch(SPACE, "loss", "min", seed=0, scope="best")
    scheduler = HyperUCBScheduler(unit, max_t=5)
    trials = replay(scheduler, 16, 2, train=train, searcher=searcher).run().trials
    assert lengths(trials)[5] < 12
    assert searcher.best().observed == pytest.approx(8 + loss(searcher.best().config, math.inf))


def test_trials_that_are_drawn_at_random_still_avoid_errors():
    def train(config):
        return [(1, None)] if config["y"] > 0.4 else training(9)(config)

    searcher = SMACSearch(SPACE, "loss", "min", seed=0)
    trials = Replay(train, HyperUCBScheduler(max_t=9), searcher, 4, 60, 4).run().trials
    assert sum(trial.config["y"] > 0.4 for trial in trials[20:]) <= 8  # 24 by chance


class SlowDriver(Replay):
    """Its processor time is `spent()`."""

    def __init__(self, spent, *args):
        self._spent = spent
        super().__init__(*args)

    def _clock(self):
        times = Mock(monotonic=lambda: self.now, thread_time=lambda: self._spent(self))
        return patch("ray_warmstart.clock.time", times)


@pytest.mark.parametrize(("workers", "is_held_back"), [(8, False), (32, True)])
def test_many_workers_are_not_kept_waiting_for_a_driver_that_creates_trials(workers, is_held_back):
    def started(seconds):
        setup = training(27), HyperUCBScheduler(max_t=27), RandomSearch(SPACE, 0), workers
        return len(SlowDriver(lambda job: seconds * len(job.trials), *setup).run(25).trials)

    quick, slow = started(0), started(0.05)
    assert workers < slow <= quick
    assert (slow < 0.6 * quick) == is_held_back


def test_a_judgement_that_waited_for_the_driver_is_made_at_the_next_report():
    """The first wave takes the driver long. No stage lies between 25% and 35% of a training."""

    def train(config):
        return [(0.35, {"loss": config["x"] + 1 / step}) for step in range(1, 101)]

    setup = train, HyperUCBScheduler(max_t=100), RandomSearch(SPACE, 0), 32, 32
    trials = SlowDriver(lambda job: len(job.trials), *setup).run().trials
    assert min(lengths(trials)) == 28


def test_the_time_between_two_experiments_does_not_hold_back_the_second():
    scheduler = HyperUCBScheduler(max_t=27)
    for spent in (lambda job: 0, lambda job: 100):
        trials = (
            SlowDriver(spent, training(27), scheduler, RandomSearch(SPACE, 0), 32).run(5).trials
        )
        assert len(trials) > 40


def test_steps_before_the_first_evaluation_say_nothing_of_how_far_ranks_hold():
    def stopped(is_reported):
        rng = np.random.default_rng(0)

        def train(config):
            evaluated = [(1, {"loss": rng.random(), "step": step}) for step in range(10, 101, 10)]
            blank = [(0, {"loss": math.nan, "step": step}) for step in range(1, 10)]
            return blank * is_reported + evaluated

        scheduler = HyperUCBScheduler("step", max_t=100)
        trials = Replay(train, scheduler, RandomSearch(SPACE, 0), 32).run(1.5).trials
        return sum(trial.is_finished() for trial in trials)

    assert stopped(True) <= stopped(False) < 16
