import math
import random
import warnings

import numpy as np
import pytest
from ray import tune
from ray.tune.search import ConcurrencyLimiter, Repeater, Searcher

from ray_warmstart import ConvergenceStopper, SMACSearch
from ray_warmstart.algorithms.optimizer import Guidance
from tests.conformance.conftest import once
from tests.support.driving import bowl, bowl_space, distinct, drive


def following(searcher, first=100):
    """What the searcher does next, which reveals what it has learnt."""
    return drive(searcher, bowl, 3, first)


def primed(make):
    searcher = make(bowl_space())
    drive(searcher, bowl, 9)
    return searcher


def test_it_closes_in_on_the_optimum(make):
    losses = [bowl(config) for config in drive(make(bowl_space()), bowl, 40)]
    assert min(losses) < 0.15  # 1% of random configurations do as well
    assert sum(loss < 0.15 for loss in losses[-15:]) >= 3


def test_maximising_mirrors_minimising(make):
    maximised = drive(make(bowl_space(), mode="max"), lambda config: -bowl(config), 12)
    assert maximised == drive(make(bowl_space()), bowl, 12)


def test_the_seed_decides_the_suggestions(make):
    first, again, other = (drive(make(bowl_space(), seed=seed), bowl, 10) for seed in (1, 1, 2))
    assert first == again != other


def test_many_pending_trials_are_all_different(make):
    searcher = make(bowl_space())
    configs = [searcher.suggest(f"early{i}") for i in range(20)]
    configs += drive(searcher, bowl, 10)
    configs += [searcher.suggest(f"late{i}") for i in range(10)]
    assert distinct(configs)


def test_the_order_of_results_makes_no_difference(make):
    def after(order):
        searcher = make(bowl_space())
        configs = [searcher.suggest(str(i)) for i in range(10)]
        for i in order:
            searcher.on_trial_complete(str(i), {"loss": bowl(configs[i])})
        return following(searcher)

    assert after(range(10)) == after([7, 2, 9, 0, 4, 1, 8, 3, 6, 5])


@pytest.mark.filterwarnings("ignore:A trial did not report")
@once
def test_unusable_results_all_count_alike(make):
    def after(**outcome):
        searcher = primed(make)
        config = searcher.suggest("t")
        searcher.on_trial_complete("t", **outcome)
        return config, following(searcher)

    expected, values = after(result={"loss": math.nan}), (math.inf, -math.inf, None, "bad")
    for result in (None, {}, {"other": 1}, *({"loss": value} for value in values)):
        assert after(result=result) == expected, result


def test_a_missing_metric_is_named(make):
    searcher = make(bowl_space())
    searcher.suggest("t")
    with pytest.warns(UserWarning, match="'loss'"):
        searcher.on_trial_complete("t", {"los": 1.0})


def test_it_steers_away_from_failures(make):
    def objective(config):
        return math.nan if config["x"] < 0.5 else bowl(config)

    late = drive(make(bowl_space()), objective, 30)[15:]
    assert sum(config["x"] < 0.5 for config in late) <= 4


@pytest.mark.parametrize("losses", [[math.nan], [1.0], [1e308, -1e308, 0], [1e-310, 0]], ids=repr)
def test_degenerate_losses_do_not_stop_it(make, losses):
    rng = random.Random(0)
    with warnings.catch_warnings(action="error", category=RuntimeWarning):
        configs = drive(make(bowl_space()), lambda _: rng.choice(losses), 23)
    assert len(configs) == 23
    assert distinct(configs)


@once
def test_a_trial_stopped_while_paused_keeps_its_last_value(make):
    finished, stopped = primed(make), primed(make)
    assert finished.suggest("t") == stopped.suggest("t")
    finished.on_trial_complete("t", {"loss": -1.0})
    stopped.on_trial_result("t", {"loss": 9.0})
    stopped.on_trial_result("t", {"loss": -1.0})
    stopped.on_trial_complete("t", result=None, error=False)
    assert following(stopped) == following(finished)


@pytest.mark.parametrize("retry_id", ["t", "made up by restart_errored"])
@once
def test_a_retried_trial_replaces_its_failure(make, retry_id):
    lucky, retried = primed(make), primed(make)
    config = lucky.suggest("t")
    lucky.on_trial_complete("t", {"loss": -1.0})
    retried.suggest("t")
    retried.on_trial_complete("t", error=True)
    retried.on_trial_complete(retry_id, {"loss": -1.0, "config": config})
    assert following(retried) == following(lucky)


@once
def test_unknown_trials_are_ignored(make):
    searcher = primed(make)
    searcher.on_trial_result("stranger", {"loss": -1.0})
    searcher.on_trial_complete("stranger", {"loss": -1.0})
    assert following(searcher) == following(primed(make))


@once
def test_a_nested_metric_is_found(make):
    searcher = make(bowl_space(), metric="valid/loss")
    for trial in map(str, range(9)):
        searcher.on_trial_complete(trial, {"valid": {"loss": bowl(searcher.suggest(trial))}})
    assert searcher.suggest("next") == primed(make).suggest("next")


@pytest.mark.parametrize("pending", [False, True])
def test_a_finite_space_is_used_up_exactly(make, pending):
    searcher = make({"num_leaves": tune.lograndint(2, 12), "kind": tune.choice(["a", "b", "c"])})
    if pending:
        configs = [searcher.suggest(str(i)) for i in range(30)]
    else:
        configs = drive(searcher, lambda config: config["num_leaves"], 30)
    assert {(c["num_leaves"], c["kind"]) for c in configs} == {
        (leaves, kind) for leaves in range(2, 12) for kind in "abc"
    }
    assert searcher.suggest("one more") == Searcher.FINISHED


def test_concurrency_limiter(make):
    limited = ConcurrencyLimiter(make(bowl_space()), max_concurrent=2)
    first, second, third = (limited.suggest(trial) for trial in "abc")
    assert first != second
    assert third is None
    limited.on_trial_complete("a", {"loss": 1.0})
    assert limited.suggest("c") not in (None, first, second)


@once
def test_repeater_passes_on_the_mean(make):
    noise = iter([0.5, -0.5] * 10)
    repeater = Repeater(make(bowl_space()), repeat=2, set_index=False)
    configs = drive(repeater, lambda config: round(bowl(config) * 64) + next(noise), 20)
    assert configs[::2] == configs[1::2]
    assert configs[::2] == drive(make(bowl_space()), lambda c: round(bowl(c) * 64), 10)


def test_it_is_a_quiet_guest(make, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    before = random.getstate(), repr(np.random.get_state())  # noqa: NPY002
    drive(make(bowl_space(), seed=None), bowl, 23)
    assert (random.getstate(), repr(np.random.get_state())) == before  # noqa: NPY002
    assert not list(tmp_path.iterdir())
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("failing", ["first", "last"])
@once
def test_a_failed_repeat_does_not_spoil_the_mean(make, failing):
    plain, repeated = primed(make), primed(make)
    plain.suggest("t")
    plain.on_trial_complete("t", {"loss": np.array([-1.0])})
    repeater = Repeater(repeated, repeat=2)
    for trial in ("first", "last"):
        repeater.suggest(trial)
        repeater.on_trial_complete(
            trial, None if trial == failing else {"loss": -1.0}, error=trial == failing
        )
    assert following(repeated) == following(plain)


@pytest.mark.parametrize("value", [-1.0, np.float64(-1)], ids=repr)
@once
def test_an_error_outweighs_the_result_beside_it(make, value):
    silent, boastful = primed(make), primed(make)
    assert silent.suggest("t") == boastful.suggest("t")
    silent.on_trial_complete("t", error=True)
    boastful.on_trial_complete("t", {"loss": value}, error=True)
    assert following(boastful) == following(silent)


@pytest.mark.parametrize("value", ["0,25", None, [1, 2]])
def test_a_metric_that_is_no_number_is_named(make, value):
    searcher = make(bowl_space())
    searcher.suggest("a")
    with pytest.warns(UserWarning, match="not a number"):
        searcher.on_trial_complete("a", {"loss": value})


def test_a_pruned_point_is_not_taken_for_a_final_result(make):
    def following(pruned):
        searcher = make({"x": tune.uniform(0, 1), "num_leaves": tune.choice([8])})
        points = [{"x": i / 40} for i in range(21, 41)]
        searcher.add_evaluated_points(points, [(p["x"] - 0.81) ** 2 for p in points])
        searcher.add_evaluated_point({"x": 0.1}, -1, pruned=pruned)
        return [config["x"] for config in drive(searcher, lambda c: (c["x"] - 0.81) ** 2, 6)]

    assert np.median(following(False)) < 0.4  # near the point, which is by far the best
    assert min(abs(x - 0.81) for x in following(True)) < 0.02


def test_a_proposal_follows_weights_and_fixed_codes_and_changes_nothing(make):
    def prefer_low_x(log):
        return lambda rows: -1e4 * abs(rows[:, 2] + 4)

    study = (searcher := primed(make)).study
    guidance = Guidance(np.array([np.nan, 7, np.nan]), (prefer_low_x,))
    before = repr(searcher.get_state())
    found = study.optimizer.propose(study.space, study.log, np.random.default_rng(0), guidance)
    assert study.space.config(found.row)["num_leaves"] == 7
    assert study.space.config(found.row)["x"] == pytest.approx(-4, abs=0.1)
    assert repr(searcher.get_state()) == before


def test_a_batch_limiter_waits_for_all_of_a_batch(make):
    limited = ConcurrencyLimiter(make(bowl_space()), max_concurrent=2, batch=True)
    for first, second in ("ab", "cd"):
        assert None not in (limited.suggest(first), limited.suggest(second))
        limited.on_trial_complete(first, {"loss": 1.0})
        assert limited.suggest("early") is None
        limited.on_trial_complete(second, {"loss": 2.0})


@pytest.mark.parametrize("counter", ["training_iteration", "epoch"])
@pytest.mark.parametrize("broken", [{4}, {3, 4, 5}], ids=["a leader", "the worst"])
def test_a_hand_written_loop_that_breaks_off_has_not_finished(counter, broken):
    searcher = SMACSearch(bowl_space(), "loss", "min", seed=0)
    for trial in range(6):
        searcher.suggest(str(trial))
        for epoch in range(1, 4 if trial in broken else 21):
            level = -9 if broken == {trial} else trial
            searcher.on_trial_result(
                str(trial), result := {counter: epoch, "loss": level + 1 / epoch}
            )
        searcher.on_trial_complete(str(trial), result)
    assert {i for i, s in enumerate(searcher.study.log.statuses()) if s != "finished"} == broken
    assert searcher.best().trial_id == "0"


@pytest.mark.parametrize("plan", ["searched length", "patience"])
def test_a_hand_written_loop_that_ends_by_plan_has_finished(plan):
    """The shorter trials are the worse ones, but for the shortest, which wins."""
    key, lengths = "n" if plan == "searched length" else "x", (3, 5, 8, 12, 20)
    searcher = SMACSearch({key: tune.randint(1, 99)}, "loss", "min")
    for length in lengths:
        searcher.study.add(str(length), np.array([length + (key == "x")], float), source="design")
        for epoch in range(1, length + 1):
            is_past_best = plan == "patience" and epoch == length
            loss = (-99 if length == 3 else -length) + (9 if is_past_best else 1 / epoch) / 99
            searcher.on_trial_result(str(length), {"loss": loss})
        searcher.on_trial_complete(str(length), {"loss": loss})
    assert searcher.best().trial_id == "3"


def test_a_trial_with_no_objective_keeps_its_constrained_metrics():
    searcher = SMACSearch(bowl_space(), "loss", "min", outcome_constraints=["flops <= 10"])
    for trial, error in (("skipped", False), ("crashed", True)):
        searcher.suggest(trial)
        searcher.on_trial_complete(trial, {"loss": math.nan, "flops": 15}, error=error)
    np.testing.assert_equal(searcher.study.log.excesses(), [[5], [np.nan]])
    assert not searcher.study.log.feasible().any()


@pytest.mark.parametrize("jitter", [0, 0.002])
def test_the_stopper_does_not_take_a_plateau_for_convergence(jitter):
    searcher, rng = SMACSearch({"x": tune.uniform(0, 1)}, "loss", "min"), random.Random(0)
    stopper = ConvergenceStopper(searcher)
    for trial in range(25):
        searcher.study.add(str(trial), np.array([rng.random()]), source="design")
        searcher.on_trial_complete(str(trial), {"loss": rng.gauss(0.9, jitter)})
        assert not stopper.stop_all()
