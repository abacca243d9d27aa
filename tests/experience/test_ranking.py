"""The rule for the winner."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ray_warmstart.records import Goal, Report, Trial
from ray_warmstart.records.winner import Ranking


def ranking(rows, goal=None, roles=None):
    """Each row holds a configuration, its metrics and, unless it finished, its status."""
    trials = [
        Trial(str(i), config, *status or ["finished"], reports=[Report.of(metrics)])
        for i, (config, metrics, *status) in enumerate(rows)
    ]
    statuses = [trial.status for trial in trials]
    return Ranking.of(goal or Goal.of("loss", "min"), trials, statuses, roles)


@pytest.mark.parametrize("status", ["running", "stopped", "interrupted", "failed", "infeasible"])
def test_only_a_whole_feasible_trial_wins(status):
    rows = [({"x": 0}, {"loss": 0}, status), ({"x": 1}, {"loss": 1})]
    assert ranking(rows).winner() == 1
    assert ranking(rows[:1]).winner() is None


@pytest.mark.parametrize(
    ("key", "cells", "roles", "winner"),
    [
        ("seed", [0, 1, 2], None, 2),
        ("data/fold", [0, 1, 2], None, 2),
        ("__trial_index__", [0, 1, 2], None, 2),
        ("draw", [0, 1, 2], {"draw": "seed"}, 2),
        ("depth", [3, 3, 3], None, 2),
        ("min_samples_split", [2, 3, 4], None, 4),
        ("split", [0.7, 0.8, 0.9], None, 4),
    ],
)
def test_repeats_are_judged_by_their_mean(key, cells, roles, winner):
    losses = {0.2: [0.30, 0.31, 0.29], 0.8: [0.7, 0.1, 0.7]}
    rows = [
        ({"x": x, key: cell}, {"loss": loss})
        for x in losses
        for cell, loss in zip(cells, losses[x], strict=True)
    ]
    assert ranking(rows, roles=roles).winner() == winner


@given(st.lists(st.tuples(*[st.integers(0, 3)] * 4), min_size=1), st.integers(0, 2))
def test_the_winner_is_the_best_and_is_on_the_front(cells, objective):
    rows = [({"x": x}, {"a": a / 10, "b": b / 10, "c": c / 10}) for x, a, b, c in cells]
    ranked = ranking(rows, Goal.of(["a", "b", "c"], ["min", "max", "min"]))
    winner = ranked.winner(objective)
    assert ranked.groups[winner] in ranked.groups[ranked.front()]
    assert ranked.means[winner, objective] == np.min(ranked.means[:, objective])
