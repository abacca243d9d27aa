import math
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from ray.tune.schedulers import HyperBandScheduler

from ray_warmstart import HyperUCBScheduler, HyperUCBSearch
from ray_warmstart.algorithms.fidelity.bandit import kernel_score, linear_score
from ray_warmstart.space.user import read_space
from tests.schedulers.simulating import SPACE, lengths, loss, replay


def published(max_t, **options):
    return HyperUCBScheduler(max_t=max_t, method="published", **options)


def dot(a, b):
    return a @ b.T


@pytest.mark.parametrize(
    ("max_t", "sizes", "milestones"),
    [
        (81, (81, 34, 15, 8, 5), (1, 3, 9, 27, 81)),
        (27, (27, 12, 6, 4), (1, 3, 9, 27)),
        (45, (27, 12, 6, 4), (2, 5, 15, 45)),
        (243, (243, 98, 41, 18, 9, 6), (1, 3, 9, 27, 81, 243)),
        (1, (1,), (1,)),
    ],
)
def test_the_brackets_are_the_papers(max_t, sizes, milestones):
    scheduler = published(max_t)
    assert isinstance(scheduler, HyperBandScheduler)
    assert (scheduler.settings.rungs.sizes, scheduler.settings.rungs.milestones) == (
        sizes,
        milestones,
    )


def test_a_round_halves_as_the_paper_says():
    trials = replay(published(81), 143, searcher="own").run().trials
    brackets = [lengths(trials[a:b]) for a, b in pairwise([0, 81, 115, 130, 138, 143])]
    assert brackets == [
        {1: 54, 3: 18, 9: 6, 27: 2, 81: 1},
        {3: 23, 9: 8, 27: 2, 81: 1},
        {9: 10, 27: 4, 81: 1},
        {27: 6, 81: 2},
        {81: 5},
    ]


def pseudocode(R, eta, draw, alpha=0.4, gamma=0.1):
    """Each configuration in the order of starting, and the resource it ends with."""
    s_max = max(s for s in range(20) if eta**s <= R)
    theta, A, X, y, resources = np.zeros(3), gamma * np.eye(3), [], [], []

    def p(x):
        return theta @ x + alpha * math.sqrt(x @ np.linalg.inv(A) @ x)

    for s in range(s_max, -1, -1):
        n = -(-(s_max + 1) * eta**s // (s + 1))
        pool = [np.append(row, 1) for row in draw(eta**s_max, len(X))]
        survivors = range(len(X), len(X) + n)
        X += sorted(pool, key=p, reverse=True)[:n] if X else pool
        y, resources = y + [0] * n, resources + [0] * n
        for i in range(s + 1):
            for j in survivors:
                resources[j] = round(R * eta ** (i - s))
                y[j] = -loss({"x": X[j][0], "y": X[j][1]}, resources[j])
                A += np.outer(X[j], X[j])
            M = np.array(X)
            theta = np.linalg.inv(M.T @ M + gamma * np.eye(3)) @ M.T @ y
            survivors = sorted(survivors, key=lambda j: p(X[j]), reverse=True)[: n // eta**i // eta]
    return [(x[0], x[1], resource) for x, resource in zip(X, resources, strict=True)]


@pytest.mark.parametrize(("R", "eta"), [(27, 3), (45, 3), (16, 2)])
@pytest.mark.parametrize("limit", [1, 4, None])
@pytest.mark.parametrize("kernel", ["linear", dot])
def test_a_search_is_the_pseudocode(R, eta, limit, kernel):
    def draw(count, started):
        return read_space(SPACE).sample(count, np.random.default_rng([0, started]))

    expected = pseudocode(R, eta, draw)
    scheduler = published(R, reduction_factor=eta, kernel=kernel)
    trials = replay(scheduler, len(expected), limit, searcher="own").run().trials
    assert [(t.config["x"], t.config["y"], t.steps) for t in trials] == expected


@given(st.integers(0, 1000), st.integers(1, 30), st.floats(0, 2), st.floats(0.01, 10))
def test_a_linear_kernel_gives_the_linear_score(seed, rows, alpha, gamma):
    rng = np.random.default_rng(seed)
    X, new = rng.random((rows + 2, 4)), rng.random((100, 4))
    seen = X, rng.normal(size=rows), rng.integers(1, 6, rows + 2), alpha, gamma
    assert kernel_score(dot, *seen)(new) == pytest.approx(linear_score(*seen)(new), abs=1e-6)


def test_the_searcher_waits_for_a_bracket_even_without_a_tuner():
    searcher = HyperUCBSearch(published(3, metric="loss", mode="min"), SPACE)
    assert all(searcher.suggest(name) for name in "abc")
    for name in "abc":
        assert searcher.suggest("d") is None
        searcher.on_trial_complete(name, {"loss": 1.0})
    assert searcher.suggest("d").keys() == SPACE.keys()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_t": 0}, "max_t must be a number above 0"),
        ({"max_t": math.inf}, "max_t must be"),
        ({"max_t": 0.5}, "Lower grace_period"),
        ({"reduction_factor": 1}, "reduction_factor must be a number above 1"),
        ({"reduction_factor": 1.0001}, "over 100 rungs"),
        ({"mode": "least"}, "mode must be"),
        ({"method": "fast"}, "method must be"),
        ({"kernel": "cubic"}, "kernel must be"),
        ({"alpha": -1}, "alpha must be"),
        ({"gamma": 0}, "gamma must be"),
        ({"max_t": 10**6, "method": "published"}, "531,441 trials"),
    ],
)
def test_a_bad_option_is_refused_at_once(options, message):
    with pytest.raises(ValueError, match=message):
        HyperUCBScheduler(**options)


def test_roles_may_name_a_built_in_parameter_as_for_a_searcher():
    roles = {"share": "colsample_bytree"}
    assert HyperUCBScheduler(roles=roles).roles == roles


def test_the_objective_may_be_repeated_but_not_contradicted():
    scheduler = HyperUCBScheduler(metric="loss", mode="min")
    assert scheduler.set_search_properties("loss", "min")
    assert not scheduler.set_search_properties("loss", "max")
    with pytest.raises(ValueError, match="but its scheduler 'min'"):
        HyperUCBSearch(scheduler, SPACE, mode="max")
    with pytest.raises(TypeError, match="must be a HyperUCBScheduler"):
        HyperUCBSearch(SPACE)
