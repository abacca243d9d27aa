import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from ray import tune

from ray_warmstart import LAMCTSSearch, SMACSearch, Task, WarmStartSearch, search_space
from ray_warmstart.models.surrogate import warped
from tests.support.driving import bowl, bowl_space, distinct, drive


def square():
    return {"x": tune.uniform(0, 1), "y": tune.uniform(0, 1)}


def primed(make, objective, count, **options):
    searcher = make(square(), "loss", "min", seed=0, **options)
    configs = [{"x": x, "y": y} for x, y in np.random.default_rng(0).random((count, 2))]
    searcher.add_evaluated_points(configs, [*map(objective, configs)])
    return searcher


@pytest.mark.parametrize("make", [SMACSearch, LAMCTSSearch])
def test_the_forest_closes_in_too(make):
    configs = drive(make(bowl_space(), "loss", "min", seed=0, surrogate="forest"), bowl, 40)
    assert min(map(bowl, configs)) < 0.15
    assert configs != drive(make(bowl_space(), "loss", "min", seed=0), bowl, 40)


def test_the_scale_of_the_losses_does_not_matter():
    plain, scaled = (
        drive(SMACSearch(bowl_space(), "loss", "min", seed=0), lambda c, k=k: k * bowl(c), 14)
        for k in (1, 2**-200)
    )
    assert plain == scaled


@given(st.lists(st.floats(allow_infinity=False), min_size=1, max_size=30))
def test_warping_keeps_the_order_of_any_losses(losses):
    scores = warped(np.array(losses))
    assert np.isfinite(scores).all()
    assert (np.diff(scores[np.argsort(losses)]) >= 0).all()


@pytest.mark.parametrize("make", [SMACSearch, LAMCTSSearch])
def test_it_improves_on_thousands_of_results(make):
    def loss(config):
        return math.hypot(config["x"] - 0.3, config["y"] - 0.7)

    searcher = primed(make, loss, 3000)
    before = searcher.progress()["loss"].min()
    assert min(map(loss, drive(searcher, loss, 15))) < before


@pytest.mark.parametrize("make", [SMACSearch, LAMCTSSearch])
def test_it_finds_what_matters_among_forty_mixed_parameters(make):
    space = {f"x{i}": tune.uniform(0, 1) for i in range(30)}
    space |= {f"c{i}": tune.choice(["a", "b", "c"]) for i in range(10)}

    def loss(config):
        return sum((config[f"x{i}"] - 0.3) ** 2 for i in range(4)) + (config["c0"] != "b") / 4

    assert min(map(loss, drive(make(space, "loss", "min", seed=0), loss, 80))) < 0.01  # 1 in 6,000


def test_noise_alone_does_not_draw_trials_to_the_bounds():
    space, rng = {f"x{i}": tune.uniform(0, 1) for i in range(8)}, np.random.default_rng(0)
    searchers = [SMACSearch(space, "loss", "min", seed=seed) for seed in range(3)]
    configs = [c for searcher in searchers for c in drive(searcher, lambda _: rng.normal(), 30)]
    assert np.isin([[*config.values()] for config in configs], (0, 1)).mean() < 0.2


def test_an_optimum_in_a_corner_is_reached():
    def loss(config):
        return sum(config.values())

    space = {f"x{i}": tune.uniform(0, 1) for i in range(5)}
    assert min(map(loss, drive(SMACSearch(space, "loss", "min", seed=0), loss, 20))) < 0.02


def test_the_tree_confines_trials_to_the_region_it_selects():
    """With a huge bonus for exploration, that is the small, poor corner."""

    def loss(config):
        return config["y"] / 10 + (config["x"] > 0.7)

    for exploration, in_corner in ((0.0, False), (1000.0, True)):
        searcher = primed(
            LAMCTSSearch, loss, 100, exploration=exploration, leaf_size=90, confinement=math.inf
        )
        regions = searcher.regions()
        assert regions["selected"].tolist() == [True, not in_corner, in_corner]
        assert (searcher.suggest("t")["x"] > 0.6) == in_corner
        assert regions["trials"]["1.1"] + regions["trials"]["1.2"] == 100


def test_running_trials_spread_over_regions():
    searcher, leaves = primed(LAMCTSSearch, lambda config: config["x"], 60), set()
    configs = []
    for trial in map(str, range(12)):
        leaves.add(searcher.regions().query("selected").index[-1])
        configs.append(searcher.suggest(trial))
    assert len(leaves) > 1
    assert distinct(configs)


def test_a_warm_start_hands_over_to_the_tree():
    def loss(config):
        return abs(math.log10(config["C"]) - 1) + math.sin(3 * math.log10(config["gamma"]))

    def search(optimizer):
        options = {"task": Task("svm"), "optimizer": optimizer, "seed": 0}
        searcher = WarmStartSearch(search_space("svm"), "loss", "min", **options)
        return searcher, drive(searcher, loss, 45)

    (plain, first), (tree, second) = search("smac"), search("lamcts")
    assert first[:15] == second[:15]
    assert first != second
    assert len(tree.regions()) >= 3
    with pytest.raises(ValueError, match="optimizer='lamcts'"):
        plain.regions()


@pytest.mark.parametrize(
    "option",
    [
        {"leaf_size": 1},
        {"leaf_size": 2.5},
        {"exploration": math.nan},
        {"curvature": 0},
        {"surrogate": "net"},
    ],
    ids=repr,
)
def test_bad_options_are_named(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        LAMCTSSearch(**option)
