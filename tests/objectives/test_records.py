"""The record of several objectives and constraints, and the geometry of fronts."""

import math
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from benchmarks.problems.hypervolume import hypervolume
from ray_warmstart.records import Constraint, Goal, Trial, TrialLog
from ray_warmstart.records.pareto import nondominated, pareto_ranks

SMALL_LOSSES = arrays(
    float, st.tuples(st.integers(0, 9), st.integers(1, 4)), elements=st.integers(0, 4)
)


def logged(goal, *curves):
    log = TrialLog(goal)
    for number, curve in enumerate(curves):
        trial = log.add(Trial(str(number), {"x": number}))
        for step, metrics in enumerate(curve, 1):
            log.report(trial, {"training_iteration": step, **metrics})
        log.set_status(trial, "finished")
    return log


@settings(max_examples=60, derandomize=True, deadline=None)
@given(SMALL_LOSSES)
def test_fronts_and_hypervolumes_agree_with_counting(losses):
    beats = (losses[:, None] <= losses).all(axis=2) & (losses[:, None] < losses).any(axis=2)
    assert (nondominated(losses) == ~beats.any(axis=0)).all()
    ranks = pareto_ranks(losses)
    assert (ranks == np.where(beats, ranks[:, None] + 1, 0).max(axis=0, initial=0)).all()
    cells = product(range(4), repeat=losses.shape[1])
    covered = sum((losses <= cell).all(axis=1).any() for cell in cells)
    assert hypervolume(losses, np.full(losses.shape[1], 4.0)) == covered


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.sampled_from(["min", "max"]), st.floats(allow_nan=False, allow_infinity=False))
def test_a_constraint_is_read_back_from_its_text(mode, bound):
    constraint = Constraint("eval/p99 latency", mode, bound)
    assert Constraint.parse(str(constraint)) == constraint


def test_an_infeasible_trial_keeps_its_values_and_stays_off_the_front():
    goal = Goal.of(["acc", "ms"], ["max", "min"], ["size <= 20"])
    results = [(0.9, 5, 25), (0.8, 6, 20), (0.7, 7, 10), (0.6, 1, 10), (0.99, 0, math.nan)]
    log = logged(goal, *([dict(zip(goal.metrics, r, strict=True))] for r in results))
    assert log.outcomes()[0].tolist() == [-0.9, 5]
    assert log.excesses()[:3, 0].tolist() == [5, 0, -10]
    assert log.feasible().tolist() == [False, True, True, True, False]
    assert [trial.id for trial in log.front()] == ["1", "3"]


@pytest.mark.parametrize(("scope", "size"), [("last", 200), ("best", 77)])
def test_every_metric_comes_from_the_report_that_counts(scope, size):
    curve = [{"loss": abs(step - 77), "size": step} for step in range(1, 201)]
    curve[40]["ms"] = 3  # reported once, and thinning must keep it
    log = logged(Goal.of(["loss", "size"], ["min", "min"], ["ms <= 4"], scope), curve)
    assert log.outcomes().tolist() == [[abs(size - 77), size]]
    assert log.excesses().tolist() == [[-1]]
