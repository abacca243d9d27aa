"""`parameter_constraints` and forbidden clauses."""

import pickle
from itertools import pairwise

import ConfigSpace as cs
import pytest
from ray import tune
from ray.tune.search import Searcher

from ray_warmstart import SMACSearch
from tests.support.driving import bowl, bowl_space, distinct, drive


def ordered(count):
    space = cs.ConfigurationSpace({f"x{i:02}": (0.0, 1.0) for i in range(count)})
    space.add([cs.ForbiddenGreaterThanRelation(a, b) for a, b in pairwise(space.values())])
    return space


def test_no_suggestion_breaks_a_constraint_before_or_after_a_restore(bare, make, tmp_path):
    rules = [lambda c: c["num_leaves"] % 7 == 0, lambda c: c["x"] + c["learning_rate"] <= 2]
    searcher = make(bowl_space(), parameter_constraints=rules, prior={"num_leaves": 21})
    configs = drive(searcher, bowl, 12) + [searcher.suggest(f"pending {i}") for i in range(2)]
    searcher.save(str(tmp_path / "checkpoint"))
    (restored := bare()).restore(str(tmp_path / "checkpoint"))
    copies = (restored, pickle.loads(pickle.dumps(searcher)), searcher)
    later = [drive(copy, bowl, 2, first=20) for copy in copies]
    assert later[0] == later[1] == later[2]
    assert all(rule(config) for config in configs + later[0] for rule in rules)
    assert distinct(configs + later[0])


def test_one_point_in_a_thousand_is_enough(make):
    def rule(config):
        return 2 < config["x"] < 2.01

    configs = drive(make(bowl_space(), parameter_constraints=[rule]), bowl, 8)
    assert len(configs) == 8
    assert all(map(rule, configs))


def test_a_search_is_finished_only_when_the_allowed_points_are_used_up(make):
    space = {"num_leaves": tune.randint(2, 100), "heads": tune.choice([31, 47])}
    searcher = make(space, parameter_constraints=[lambda c: c["num_leaves"] % c["heads"] == 0])
    assert sorted(c["num_leaves"] for c in drive(searcher, len, 9)) == [31, 47, 62, 93, 94]
    assert searcher.suggest("one more") == Searcher.FINISHED


@pytest.mark.parametrize("count", [6, 10])
def test_floats_in_order_are_found(count):
    configs = drive(SMACSearch(ordered(count), "loss", "min", seed=0), lambda c: c["x02"], 8)
    assert len(configs) == 8
    assert all([*config.values()] == sorted(config.values()) for config in configs)


def test_a_forbidden_branch_does_not_keep_a_space_from_being_used_up():
    space = cs.ConfigurationSpace({"kernel": ["linear", "rbf"], "gamma": (0.01, 1.0)})
    space.add(cs.EqualsCondition(space["gamma"], space["kernel"], "rbf"))
    space.add(cs.ForbiddenEqualsClause(space["kernel"], "rbf"))
    assert drive(SMACSearch(space, "loss", "min"), len, 3) == [{"kernel": "linear"}]


def test_a_known_result_that_breaks_a_constraint_is_not_the_best():
    rules = [lambda config: config["x"] > 0.5]
    searcher = SMACSearch({"x": tune.uniform(0, 1)}, "loss", "min", parameter_constraints=rules)
    searcher.add_evaluated_points([{"x": 0.25}, {"x": 0.75}], [0, 1])
    assert searcher.best().config == {"x": 0.75}


def test_only_the_rows_that_may_be_proposed_are_tested():
    calls = []
    rules = [lambda config: calls.append(config) or config["x"] > -4]
    drive(
        searcher := SMACSearch(bowl_space(), "loss", "min", seed=0, parameter_constraints=rules),
        bowl,
        10,
    )
    calls.clear()
    searcher.suggest("next")
    assert 0 < len(calls) < 100  # over a thousand are scored


def test_a_constraint_sees_constants_and_cells_and_skips_other_branches():
    models = tune.choice([{"depth": tune.randint(1, 9)}, {"gamma": tune.uniform(0, 1)}])
    rules = [lambda c: c["model"]["depth"] * c["fold"] <= c["limit"]]
    searcher = SMACSearch({"model": models}, "loss", "min", seed=0, parameter_constraints=rules)
    searcher.set_search_properties(None, None, {"limit": 4, "fold": tune.grid_search([1, 2])})
    configs = [searcher.suggest(str(i)) for i in range(20)]
    assert {config["model"].get("depth") for config in configs} == {None, 1, 2}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"parameter_constraints": [lambda c: c["x"] > 5]}, "None of 100,000 draws"),
        (
            {"parameter_constraints": [lambda c: False], "space": {"a": tune.choice([1])}},
            "has none",
        ),
        ({"parameter_constraints": [lambda c: c["y"] > 0]}, r"\[0\] raised KeyError\('y'\)"),
        ({"parameter_constraints": [lambda c: c["num_leaves"] % 2]}, "Return True"),
        ({"parameter_constraints": ["x < 1"]}, "list of functions"),
        (
            {"parameter_constraints": [lambda c: c["x"] > 0], "points_to_evaluate": [{"x": -1}]},
            "{'x': -1.0} breaks",
        ),
        ({"outcome_constraints": ["num_leaves <= 8"]}, "Use `parameter_constraints`"),
        ({"outcome_constraints": ["x + learning_rate <= 1"]}, "Use `parameter_constraints`"),
        ({"outcome_constraints": ["x < num_leaves"]}, "in `parameter_constraints`"),
        ({"roles": {"x": "lerning_rate"}}, "unknown role"),
        ({"roles": {"y": "learning_rate"}}, "'y', which is not in the search space"),
    ],
)
def test_a_mistake_is_named_before_any_trial(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        SMACSearch(**{"space": bowl_space()} | options, metric="loss", mode="min").suggest("first")
