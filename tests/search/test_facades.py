import copy
import math
import pickle
import sys
from functools import partial

import pytest
from ConfigSpace import ConfigurationSpace, EqualsCondition, ForbiddenEqualsClause
from ray import tune
from ray.tune.search import Searcher
from smac import BlackBoxFacade, HyperparameterOptimizationFacade, Scenario
from smac.acquisition.function import PI
from smac.runhistory import TrialValue

from ray_warmstart import SMACSearch
from tests.support.driving import bowl, bowl_space, distinct, drive
from tests.support.spaces import contains


def quick(scenario, facade=HyperparameterOptimizationFacade, **options):
    """A user's own component: far fewer candidates than SMAC's."""
    maximizer = facade.get_acquisition_maximizer(
        scenario, challengers=30, local_search_iterations=1
    )
    return facade(scenario, acquisition_maximizer=maximizer, **options)


def make(space, facade=quick, **options):
    return SMACSearch(space, "loss", "min", facade=facade, **{"n_trials": 16, "seed": 3} | options)


@pytest.fixture(autouse=True)
def one_thread(monkeypatch):
    """SMAC's forest sleeps on every prediction if joblib sees several cores."""
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")


@pytest.mark.parametrize("facade", [HyperparameterOptimizationFacade, BlackBoxFacade])
def test_it_suggests_what_stock_smac_does(facade, tmp_path, monkeypatch):
    space = ConfigurationSpace({"kind": ["a", "b"], "x": (0.0, 1.0), "n": (1, 50)})
    space.add(EqualsCondition(space["n"], space["kind"], "a"))

    def loss(config):
        return config["x"] + config.get("n", 20) / 50

    options = {"deterministic": True, "n_trials": 16, "seed": 3, "output_directory": tmp_path}
    stock, expected = facade(Scenario(copy.deepcopy(space), **options), logging_level=False), []
    for _ in range(6):
        trial = stock.ask()
        stock.tell(trial, TrialValue(loss(trial.config)))
        expected.append(dict(trial.config))
    (tmp_path / "cwd").mkdir()
    monkeypatch.chdir(tmp_path / "cwd")
    assert drive(make(space, facade), loss, 6) == expected
    assert not list((tmp_path / "cwd").iterdir())


def test_a_users_component_is_used():
    scored = []

    class Counting(PI):
        def _compute(self, X):
            scored.append(len(X))
            return super()._compute(X)

    drive(make(bowl_space(), partial(quick, acquisition_function=Counting())), bowl, 5)
    assert scored


def test_every_kind_of_tune_domain_reaches_it_and_comes_back():
    branches = [{"f": "min", "x": tune.uniform(0, 1)}, {"f": "max", "x": tune.qrandint(5, 50, 5)}]
    space = {
        "model": tune.choice(branches),
        "step": tune.qloguniform(0.01, 1, 0.01),
        "size": tune.choice([1, 10, 100]),
        "one": tune.randint(3, 4),
        "log": tune.lograndint(1, 100),
    }
    original = make(space)
    configs = drive(original, lambda config: config["step"], 7)
    configs += drive(pickle.loads(pickle.dumps(original)), lambda config: config["step"], 3, 7)
    assert distinct(configs)
    assert all(contains(space, config) for config in configs)
    assert {config["model"]["f"] for config in configs} == {"min", "max"}


def test_failures_points_retries_and_running_trials():
    searcher = make(bowl_space(), points_to_evaluate=[{"x": 1.5}])
    configs = drive(searcher, lambda config: math.nan, 3)
    configs += [searcher.suggest(f"running{i}") for i in range(3)]
    configs += drive(searcher, bowl, 3, first=3)
    searcher.on_trial_complete("1", {"loss": -1.0})
    configs += drive(searcher, bowl, 2, first=6)
    assert configs[0]["x"] == 1.5
    assert distinct(configs)


def test_awkward_bounds_and_huge_penalties():
    space = {"x": tune.loguniform(math.exp(-7), math.exp(2)), "y": tune.loguniform(1e-14, 1e-6)}
    searcher = make(space, points_to_evaluate=[{"x": math.exp(-7), "y": 1e-14}])
    configs = drive(searcher, lambda c: sys.float_info.max if c["x"] > 0.1 else c["y"], 7)
    assert all(contains(space, config) for config in configs)


def test_a_forbidden_result_from_elsewhere_is_left_out():
    space = ConfigurationSpace({"kind": ["a", "b"], "x": (0.0, 1.0)})
    space.add(ForbiddenEqualsClause(space["kind"], "b"))
    searcher = make(space)
    searcher.add_evaluated_point({"kind": "b", "x": 0.2}, 1.0)
    assert searcher.suggest("t")["kind"] == "a"


@pytest.mark.parametrize("size", [1, 7])
def test_a_finite_space_is_used_up_exactly(size):
    searcher = make({"n": tune.randint(0, size)})
    assert sorted(c["n"] for c in drive(searcher, lambda c: c["n"], size)) == [*range(size)]
    assert searcher.suggest("one more") == Searcher.FINISHED


def test_the_tuners_budget_sizes_the_initial_design():
    budgets = []

    def recording(scenario, **options):
        budgets.append(scenario.n_trials)
        return quick(scenario, **options)

    for spec in ({"num_samples": 24}, {"num_samples": -1}, {}):
        searcher = SMACSearch(facade=recording)
        searcher.set_search_properties("loss", "min", bowl_space(), **spec)
        searcher.suggest("t")
    assert budgets == [24, 100, 100]


@pytest.mark.parametrize(
    "options",
    [{"facade": "blackbox"}, {"n_trials": 5}, {"surrogate": "forest", "facade": quick}],
    ids=lambda options: next(iter(options)),
)
def test_bad_options_are_named(options):
    with pytest.raises((TypeError, ValueError), match=next(iter(options))):
        SMACSearch(**options)
