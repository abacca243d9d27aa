import numpy as np
import pytest
from ray import tune

from ray_warmstart import ConvergenceStopper, SMACSearch
from tests.support.driving import distinct, drive


def searcher_with(values, mode="min"):
    searcher = SMACSearch({"x": tune.uniform(0, 1)}, "loss", mode, seed=0)
    for x, value in values:
        searcher.add_evaluated_point({"x": x}, value)
    return searcher


@pytest.mark.parametrize(("mode", "sign"), [("min", 1), ("max", -1)])
def test_a_lucky_winner_is_expected_to_do_as_its_neighbours_did(mode, sign):
    rng, xs = np.random.default_rng(0), np.linspace(0, 1, 60)
    losses = (xs - 0.2) ** 2 + rng.normal(0, 0.05, len(xs))
    losses[30] = losses.min() - 0.005
    best = searcher_with(zip(xs, sign * losses, strict=True), mode).best()
    assert (best.config["x"], best.observed) == (xs[30], sign * losses[30])
    assert sign * (best.value - best.observed) > 0.08
    assert best.interval[0] < sign * (xs[30] - 0.2) ** 2 < best.interval[1]


@pytest.mark.parametrize(("noise", "widest"), [(0, 0.01), (0.01, 0.07), (0.1, 0.5)])
def test_the_interval_holds_after_ten_trials_and_follows_the_noise(noise, widest):
    rng, held, widths = np.random.default_rng(0), [], []
    for xs in rng.random((30, 10)):
        best = searcher_with((x, 1 + 0.15 * x + rng.normal(0, noise)) for x in xs).best()
        held.append(best.interval[0] <= 1 + 0.15 * best.config["x"] <= best.interval[1])
        widths.append(np.ptp(best.interval))
    assert np.mean(held) >= 0.9
    assert np.median(widths) < widest


@pytest.mark.parametrize("scale", [1, 100])
def test_an_accuracy_has_an_interval_within_its_scale(scale):
    accuracies = scale * np.array([0.9, 0.999, 0.93, 0.99, 0.91, 0.95])
    best = searcher_with(zip(np.linspace(0, 1, 6), accuracies, strict=True), "max").best()
    assert best.interval[0] < best.value < best.observed < best.interval[1] == scale


def test_repeats_count_by_their_mean_and_a_running_trial_not_at_all():
    searcher = searcher_with([])
    searcher.suggest("running")
    searcher.on_trial_result("running", {"loss": -9, "training_iteration": 1})
    with pytest.raises(ValueError, match="No trial has finished"):
        searcher.best()
    for x, loss in [(0.2, 0.3), (0.2, 0.31), (0.2, 0.29), (0.8, 0.7), (0.8, 0.1), (0.8, 0.7)]:
        searcher.add_evaluated_point({"x": x}, loss)
    best = searcher.best()
    assert (best.config, best.observed) == ({"x": 0.2}, pytest.approx(0.3))
    assert searcher.progress()["best loss"].iloc[-1] == best.observed


@pytest.mark.parametrize(("jitter", "tolerance"), [(0, None), (0.001, 0.01)])
def test_results_that_are_all_alike_are_no_convergence(jitter, tolerance):
    searcher, rng = searcher_with([]), np.random.default_rng(0)
    stopper = ConvergenceStopper(searcher, tolerance=tolerance)
    for trial in range(24):
        drive(searcher, lambda _: 0.9 + rng.normal(0, jitter), 1, trial)
        assert not stopper.stop_all()


def rough(config):
    """Exact, but too uneven for the model, and best at a spike."""
    uneven = np.random.default_rng(int(config["x"] * 1e9)).normal(0, 0.1)
    return -0.33 if config["x"] == 0.7 else (config["x"] - 0.3) ** 2 + uneven


def last_trials(loss, num_samples=5, first=None):
    """A searcher, after a job that goes on from 50 results of `first`, or else of `loss`."""
    searcher = searcher_with((x, (first or loss)({"x": x})) for x in np.arange(50) / 50)
    searcher.set_search_properties("loss", "min", {}, num_samples=num_samples)
    drive(searcher, loss, 5)
    return searcher


def test_a_repeat_at_the_end_unseats_a_lucky_leader():
    searcher = last_trials(lambda config: (config["x"] - 0.3) ** 2, first=rough)
    assert "repeat" in [trial.source for trial in searcher.study.log]
    assert abs(searcher.best().config["x"] - 0.3) < 0.25


def test_one_repeat_shows_that_results_are_exact():
    searcher = last_trials(rough)
    assert [trial.source for trial in searcher.study.log].count("repeat") == 1
    assert searcher.best().interval == (-0.33, -0.33)


@pytest.mark.parametrize(
    ("loss", "num_samples"), [(rough, -1), (rough, 100), (lambda config: config["x"] ** 2, 5)]
)
def test_nothing_is_repeated_before_the_end_or_without_noise(loss, num_samples):
    searcher = last_trials(loss, num_samples)
    assert distinct([trial.config for trial in searcher.study.log])


def test_few_results_give_a_wide_interval():
    assert searcher_with([(0.1, 0.3)]).best().interval == (-np.inf, np.inf)
    low, high = searcher_with([(0.1, 0.3), (0.9, 0.4)]).best().interval
    assert low < 0.27 < 0.33 < high
