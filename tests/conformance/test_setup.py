import copy
import math
import pickle
from types import SimpleNamespace

import pytest
from ConfigSpace import ConfigurationSpace, EqualsCondition, ForbiddenEqualsClause
from optuna.distributions import FloatDistribution
from ray import tune
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from tests.conformance.conftest import once
from tests.support.driving import as_tune_passes, bowl, bowl_space, distinct, drive

POINT = {"learning_rate": 0.1 + 0.2, "num_leaves": 7, "x": -1.25}


def kernels():
    space = ConfigurationSpace({"kernel": ["rbf", "linear", "poly"], "eta": (0.01, 1.0)})
    space.add(EqualsCondition(space["eta"], space["kernel"], "rbf"))
    space.add(ForbiddenEqualsClause(space["kernel"], "poly"))
    return space


def test_points_come_first_exactly_as_given(make):
    other = POINT | {"x": 5}
    points = [POINT, other, POINT]
    configs = drive(make(bowl_space(), points_to_evaluate=points), bowl, 4)
    assert configs[:2] == [POINT, other]
    assert distinct(configs)
    assert len(points) == 3


def test_partial_points_are_completed(make):
    points = [{"x": 1.5}, {"x": 1.5}, {"num_leaves": 3}]
    configs = drive(make(bowl_space(), points_to_evaluate=points), bowl, 3)
    assert all(point.items() < c.items() for point, c in zip(points, configs, strict=True))
    assert distinct(configs)


def test_a_partial_point_activates_its_parents(make):
    searcher = make(kernels(), points_to_evaluate=[{"eta": 0.5}])
    assert searcher.suggest("t") == {"kernel": "rbf", "eta": 0.5}


@pytest.mark.parametrize("point", [{"model": {"eta": 0.5}}, {"model/eta": 0.5}])
def test_points_may_be_nested_or_flat(make, point):
    space = {"model": {"eta": tune.uniform(0, 1), "name": "gbm"}}
    searcher = make(space, points_to_evaluate=[point])
    assert searcher.suggest("t") == {"model": {"eta": 0.5, "name": "gbm"}}


@pytest.mark.parametrize(
    ("space", "point", "message"),
    [
        (bowl_space, {"x": 6}, "'x'"),
        (bowl_space, {"x": math.nan}, "'x'"),
        (bowl_space, {"num_leaves": 2.5}, "'num_leaves'"),
        (bowl_space, {"num_leaves": 64}, "'num_leaves'"),
        (bowl_space, {"y": 1}, "'y' is not in the search space"),
        (kernels, {"kernel": "sigmoid"}, "'kernel'"),
        (kernels, {"kernel": "poly"}, "forbidden"),
        (kernels, {"kernel": "linear", "eta": 0.5}, "inactive"),
    ],
)
def test_a_bad_point_is_refused_at_once(make, space, point, message):
    with pytest.raises(ValueError, match=message):
        make(space(), points_to_evaluate=[point])


def test_evaluated_points_teach_as_much_as_trials(make):
    original = make(bowl_space())
    configs = drive(original, bowl, 10)
    told = make(bowl_space())
    told.add_evaluated_point(configs[0] | {"__trial_index__": 0}, bowl(configs[0]))
    told.add_evaluated_point(configs[1], None, False, False, [9.0, bowl(configs[1])])
    told.add_evaluated_points(configs[2:], [bowl(config) for config in configs[2:]])
    assert drive(told, bowl, 3, first=10) == drive(original, bowl, 3, first=10)


def test_evaluated_points_may_precede_the_space_and_are_not_repeated(bare):
    searcher = bare()
    searcher.add_evaluated_point({"num_leaves": 2}, 1.0)
    searcher.add_evaluated_point({"num_leaves": 4}, 0.0, error=True)
    searcher.set_search_properties("loss", "max", {"num_leaves": tune.randint(2, 5)})
    assert drive(searcher, len, 5) == [{"num_leaves": 3}]


@once
def test_a_bad_evaluated_point_adds_nothing(make):
    searcher = make(bowl_space())
    with pytest.raises(ValueError, match="no value for 'learning_rate'"):
        searcher.add_evaluated_points([POINT, {"x": 1}], [1.0, 2.0])
    assert drive(searcher, bowl, 2) == drive(make(bowl_space()), bowl, 2)


def test_tune_may_supply_everything(bare, make):
    searcher = bare(seed=0, points_to_evaluate=[POINT])
    assert searcher.set_search_properties("loss", "min", bowl_space(), num_samples=10)
    expected = make(bowl_space(), points_to_evaluate=[POINT])
    assert drive(searcher, bowl, 10) == drive(expected, bowl, 10)


@pytest.mark.parametrize("domains", [{}, bowl_space(), dict(reversed(bowl_space().items()))])
def test_param_space_may_add_constants_to_the_searchers_space(bare, domains):
    searcher = bare(bowl_space())
    assert searcher.set_search_properties("loss", "max", domains | {"epochs": 3})
    assert (searcher.metric, searcher.mode) == ("loss", "max")
    assert searcher.suggest("t").keys() == {"epochs", *bowl_space()}


def test_contradictions_with_tune_are_refused(make):
    with pytest.raises(ValueError, match="'depth'"):
        make(bowl_space()).set_search_properties("loss", "min", {"depth": tune.randint(1, 4)})
    with pytest.raises(ValueError, match="mode"):
        make(bowl_space()).set_search_properties("loss", "max", {})


def test_what_is_missing_is_named(bare):
    with pytest.raises(RuntimeError, match="search space"):
        bare(metric="loss", mode="min").suggest("t")
    with pytest.raises(RuntimeError, match="metric and mode"):
        bare(bowl_space()).suggest("t")


@pytest.mark.parametrize(
    "option",
    [
        {"mode": "best"},
        {"metric": ["a", "b"]},
        {"seed": -1},
        {"space": [1]},
        {"points_to_evaluate": POINT},
    ],
    ids=lambda option: next(iter(option)),
)
def test_bad_options_are_named(bare, option):
    with pytest.raises((TypeError, ValueError), match=next(iter(option))):
        bare(**option)


@pytest.mark.parametrize("done", [0, 22])
def test_a_restored_searcher_goes_on_exactly(bare, make, tmp_path, done):
    original = make(bowl_space(), seed=None, points_to_evaluate=[POINT, {"x": 0.0}])
    drive(original, bowl, done)
    running = original.suggest("running")
    original.save(str(tmp_path / "checkpoint"))
    restored = bare()
    restored.restore(str(tmp_path / "checkpoint"))
    futures = []
    for searcher in (restored, pickle.loads(pickle.dumps(original)), original):
        before = drive(searcher, bowl, 2, first=done)
        searcher.on_trial_complete("running", {"loss": bowl(running)})
        futures.append(before + drive(searcher, bowl, 2, first=done + 2))
    assert futures[0] == futures[1] == futures[2]


def test_conditions_survive_a_restore(bare, make, tmp_path):
    original = make(kernels())
    original.save_to_dir(str(tmp_path))
    restored = bare()
    restored.restore_from_dir(str(tmp_path))
    assert drive(restored, len, 10) == drive(original, len, 10)


def test_param_spaces_constants_win_but_cannot_fix_a_searched_key(make):
    searcher = make(bowl_space() | {"epochs": 1})
    searcher.set_search_properties("loss", "min", {"epochs": 5})
    assert searcher.suggest("t")["epochs"] == 5
    with pytest.raises(ValueError, match="fixes 'x'"):
        searcher.set_search_properties("loss", "min", {"x": 0})


def test_an_earlier_param_space_leaves_no_keys_behind(make):
    searcher = make()
    searcher.set_search_properties("loss", "min", bowl_space() | {"old": 1})
    searcher.set_search_properties("loss", "min", bowl_space())
    assert searcher.suggest("t").keys() == bowl_space().keys()


def test_a_point_never_guesses_at_an_object_that_tune_hides(make):
    branches = [{"f": min, "eta": tune.uniform(0, 1)}, {"f": max, "eta": tune.uniform(0, 0.1)}]
    searcher = make(points_to_evaluate=[{"model": {"f": max, "eta": 0.5}}])
    with pytest.raises(ValueError, match="Tune hides the objects"):
        searcher.set_search_properties(
            "loss", "min", as_tune_passes({"model": tune.choice(branches)})
        )


def test_copies_of_objects_are_recognised(make):
    scalers = [StandardScaler(), MinMaxScaler()]
    searcher = make(
        {"scaler": tune.choice(scalers), "shape": tune.choice([(8, 8)]), "eta": tune.choice([0.1])}
    )
    searcher.add_evaluated_point({"scaler": copy.deepcopy(scalers[0]), "shape": [8, 8]}, 1.0)
    assert [config["scaler"] for config in drive(searcher, len, 3)] == [scalers[1]]


def test_earlier_trials_are_added_all_or_not_at_all(make):
    def trial(leaves):
        result = {"loss": 1.0, "done": True}
        return SimpleNamespace(
            config={"num_leaves": leaves}, status="TERMINATED", last_result=result
        )

    searcher = make({"num_leaves": tune.randint(2, 4)})
    with pytest.raises(ValueError, match="num_leaves"):
        searcher.add_evaluated_trials([trial(3), trial(9)], "loss")
    searcher.add_evaluated_trials([trial(2)], "loss")
    assert drive(searcher, len, 3) == [{"num_leaves": 3}]


def test_optunas_distributions_are_refused(make):
    with pytest.raises(ValueError, match="'x' is an Optuna distribution"):
        make({"x": FloatDistribution(0, 1)})
