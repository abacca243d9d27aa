import json
import statistics
from argparse import Namespace
from functools import partial
from itertools import takewhile
from types import SimpleNamespace

import ConfigSpace as cs
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from omegaconf import OmegaConf
from ray import tune
from ray.tune.search.sample import Categorical, Float

from ray_warmstart import SMACSearch
from tests.support.driving import distinct, drive
from tests.support.spaces import contains


def searcher(space, **options):
    return SMACSearch(space, "loss", "min", seed=0, **options)


def suggestions(space, count):
    """With no results to learn from, suggestions follow the space's own distribution."""
    configs = map(searcher(space).suggest, map(str, range(count)))
    return [*takewhile(lambda config: config != "FINISHED", configs)]


def values(domain, count=200):
    return [config["p"] for config in suggestions({"p": domain}, count)]


small = st.integers(1, 20)
domains = st.one_of(
    st.builds(lambda a, b: tune.uniform(-a / 3, b), small, small),
    st.builds(lambda a, b: tune.loguniform(10.0**-a, 10.0 ** (b - a)), small, small),
    st.builds(lambda a, b: tune.quniform(-a * 0.1, b * 0.1, 0.1), small, small),
    st.builds(lambda a, b: tune.qloguniform(a * 5e-4, (a + b) * 5e-4, 5e-4), small, small),
    st.builds(lambda a, b: tune.randint(-a, b), small, small),
    st.builds(lambda a, b: tune.lograndint(a, a + b), small, small),
    st.builds(lambda a, q: tune.qrandint(-a, a + q, q), small, small),
    st.builds(lambda a, q: tune.qlograndint(a, a + 3 * q, q), small, small),
    st.builds(tune.randn, small, small),
    st.builds(lambda a, b: tune.qrandn(a, b, 0.25), small, small),
)
keys = st.sampled_from(["a", "b", "c"])
trees = st.recursive(
    domains | st.sampled_from([None, True, 1, 1.0, 2.5, "text"]),
    lambda inner: st.one_of(
        st.lists(inner, max_size=3),
        st.tuples(inner, inner),
        st.dictionaries(keys, inner, max_size=3),
        st.lists(inner, min_size=1, max_size=3).map(tune.choice),
    ),
    max_leaves=8,
)


@given(st.dictionaries(keys, trees, min_size=1))
def test_suggestions_lie_in_any_space_and_can_be_given_back(space):
    configs = drive(searcher(space), lambda config: len(repr(config)), 10)
    assert configs
    assert all(contains(space, config) for config in configs)
    for config in configs:
        assert searcher(space, points_to_evaluate=[config]).suggest("t") == config


@pytest.mark.parametrize(
    "domain",
    [
        tune.randint(-2, 3),
        tune.randint(4, 5),
        tune.lograndint(1, 9),
        tune.qrandint(0, 4, 1),
        tune.qrandint(1, 12, 3),
        tune.qlograndint(2, 16, 2),
        tune.quniform(0, 1, 0.1),
        tune.qloguniform(0.25, 2, 0.25),
    ],
    ids=lambda domain: domain.domain_str,
)
def test_a_finite_domain_has_exactly_the_values_that_tune_draws(domain):
    drawn = {round(value, 9) for value in domain.sample(size=3000, random_state=0)}
    assert sorted(values(domain)) == sorted(drawn)


@pytest.mark.parametrize("order", [1, -1])
def test_a_point_may_mix_nested_and_flat_keys(order):
    space = {"net": {"depth": tune.randint(0, 99), "width": tune.randint(0, 99)}}
    point = dict([("net/depth", 3), ("net", {"width": 4})][::order])
    config = searcher(space, points_to_evaluate=[point]).suggest("0")
    assert config == {"net": {"depth": 3, "width": 4}}


def test_a_point_with_a_flat_key_under_a_plain_option_is_refused():
    space = {"net": tune.choice([{"depth": tune.randint(0, 9)}, None])}
    with pytest.raises(ValueError, match="'net/depth' is not in the search space"):
        searcher(space, points_to_evaluate=[{"net": None, "net/depth": 3}])


def test_distributions_are_respected():
    assert statistics.median(values(tune.loguniform(1e-20, 1e-10))) == pytest.approx(1e-15, rel=0.3)
    normal = values(tune.randn(10, 2))
    assert (statistics.mean(normal), statistics.stdev(normal)) == pytest.approx((10, 2), rel=0.05)


def test_choices_may_be_any_objects():
    objects = [len, object(), np.arange(3), np.arange(4), frozenset({1})]
    objects += [SimpleNamespace(weights=np.arange(3) + i) for i in range(2)]
    assert sorted(map(id, values(tune.choice(objects)))) == sorted(map(id, objects))
    mixed = [1, True, 1.0, "1", None, (1, 2), [1, 2], {}, float("nan")]
    assert sorted(map(repr, values(tune.choice(mixed + mixed)))) == sorted(map(repr, mixed))


def test_numpy_choices_become_plain_values():
    assert json.dumps(sorted(values(tune.choice(np.arange(3))))) == "[0, 1, 2]"


def test_inactive_parameters_do_not_make_configurations_differ():
    branches = [{"name": "tree", "depth": tune.randint(1, 4)}, {"name": "line"}]
    assert len(values(tune.choice(branches))) == 4


def test_a_space_of_constants_is_tried_once():
    assert suggestions({"a": 1}, 3) == [{"a": 1}]


@pytest.mark.parametrize(
    "node",
    [
        tune.grid_search([1, 2]),
        Categorical([1, 2]).grid(),
        tune.choice([tune.grid_search([1, 2])]),
        tune.sample_from(lambda _: 1),
        tune.randint(3, 3),
        tune.uniform(2, 1),
        tune.choice([]),
        Float(0, None),
        Namespace(inner=Namespace(rates=[tune.uniform(0, 1)])),
        tune.choice([partial(print, end=tune.choice("ab"))]),
    ],
)
def test_what_cannot_be_searched_is_refused_by_key(node):
    with pytest.raises(ValueError, match="'outer/1/inner'"):
        SMACSearch({"outer": [0, {"inner": node}]})


def test_an_omegaconf_config_is_refused_with_the_line_that_converts_it():
    config = OmegaConf.create({"net": {"lr": tune.uniform(0, 1)}}, flags={"allow_objects": True})
    for space in (config, {"config": config}):
        with pytest.raises(ValueError, match=r"`OmegaConf.to_container\(config, resolve=True\)`"):
            SMACSearch(space)
    constants = OmegaConf.create({"epochs": 3})
    [found] = suggestions(OmegaConf.to_container(config, resolve=True) | {"rest": constants}, 1)
    assert 0 <= found["net"]["lr"] <= 1
    assert found["rest"] is constants


def tangled():
    space = cs.ConfigurationSpace(seed=1)
    space.add(
        kind := cs.Categorical("kind", ["tree", "net", "line"], weights=[2, 3, 1]),
        depth := cs.Integer("depth", (1, 8)),
        floor := cs.Integer("floor", (1, 8), log=True),
        size := cs.OrdinalHyperparameter("size", ["small", "medium", "large"]),
        rate := cs.Float("rate", (1e-4, 1), log=True, distribution=cs.Normal(0.01, 0.1)),
        width := cs.Integer("width", (1, 64), distribution=cs.Beta(2, 5)),
        decay := cs.Categorical("decay", [0, 0.5]),
        fixed := cs.Constant("fixed", "yes"),
        late := cs.Float("late", (0, 1)),
    )
    space.add(
        cs.EqualsCondition(depth, kind, "tree"),
        cs.InCondition(size, kind, ["net", "line"]),
        cs.AndConjunction(
            cs.NotEqualsCondition(rate, kind, "line"), cs.GreaterThanCondition(rate, floor, 2)
        ),
        cs.OrConjunction(
            cs.LessThanCondition(width, depth, 4), cs.EqualsCondition(width, size, "large")
        ),
        cs.NotEqualsCondition(fixed, size, "small"),
        cs.EqualsCondition(late, fixed, "yes"),
        cs.ForbiddenAndConjunction(
            cs.ForbiddenEqualsClause(kind, "line"), cs.ForbiddenInClause(decay, [0.5])
        ),
        cs.ForbiddenLessThanRelation(depth, floor),
    )
    return space


def test_configspace_accepts_every_suggestion():
    space = tangled()
    configs = drive(searcher(space), len, 20) + suggestions(space, 100)
    for config in configs:
        cs.Configuration(space, values=config).check_valid_configuration()
        assert {type(value) for value in config.values()} <= {str, int, float}
    assert {name for config in configs for name in config} == set(space)
    assert distinct(configs[:20])
    assert space.sample_configuration() == tangled().sample_configuration()


def test_configspaces_own_samples_are_valid_points():
    points = [dict(config) for config in tangled().sample_configuration(20)]
    assert drive(searcher(tangled(), points_to_evaluate=points), len, 5) == points[:5]


def test_a_mostly_forbidden_space_is_used_up_exactly():
    space = cs.ConfigurationSpace()
    space.add(cs.Integer(name, (1, 60), default=1) for name in "ab")
    space.add(cs.ForbiddenInClause(space[name], list(range(3, 61))) for name in "ab")
    assert sorted((c["a"], c["b"]) for c in suggestions(space, 9)) == [
        (1, 1),
        (1, 2),
        (2, 1),
        (2, 2),
    ]


def nested(depth):
    return tune.uniform(0, 1) if depth == 0 else {"in": nested(depth - 1)}


@pytest.mark.parametrize(
    ("space", "most", "message"),
    [
        (lambda n: {str(i): tune.uniform(0, 1) for i in range(n)}, 2000, "2,000 parameters"),
        (lambda n: {"x": tune.choice(range(n))}, 10_000, "'x' has 10,001 choices"),
        (lambda n: cs.ConfigurationSpace({"x": [*map(str, range(n))]}), 10_000, "'x' has 10,001"),
        (nested, 32, "32 levels deep, under 'in/in/in'"),
    ],
)
def test_a_space_past_a_limit_is_refused(space, most, message):
    assert SMACSearch(space(most), "loss", "min").suggest("first")
    with pytest.raises(ValueError, match=message):
        SMACSearch(space(most + 1))


def test_a_space_that_contains_itself_is_refused():
    space = {"x": tune.uniform(0, 1)}
    space["again"] = tune.choice([space])
    with pytest.raises(ValueError, match="contain itself"):
        SMACSearch(space)
