"""The fit of the prior, and the benchmark of recipes."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.networks import fit
from benchmarks.networks.problem import Sweep
from benchmarks.networks.recipes import HELD_OUT, MAIN, all_recipes
from benchmarks.networks.rules import RULES
from ray_warmstart import Task
from ray_warmstart.transfer.network_model import shipped_prior

RATES = np.logspace(-6, 0, 25)


def sweep(best, source, name="task"):
    losses = np.minimum(np.log10(RATES / best) ** 2, 4)
    configs = pd.DataFrame({"learning_rate": RATES})
    return Sweep(Task("ppo", name), source, source, configs, losses)


def test_many_tasks_of_one_source_move_the_prior_less_than_many_sources():
    def rate(sweeps):
        return fit.fit("ppo", sweeps).coefficients["learning_rate.optimum"][0]

    one = rate([sweep(0.01, "a", str(i)) for i in range(6)])
    many = rate([sweep(0.01, str(i)) for i in range(6)])
    assert rate([]) + 0.2 < one < many < -2


def test_a_setting_that_does_not_matter_keeps_its_rule():
    rng = np.random.default_rng(0)
    configs = pd.DataFrame({"learning_rate": rng.permutation(np.tile(RATES, 20))})
    configs["gamma"] = np.tile([0.5, 0.6], 250)
    losses = np.log10(configs["learning_rate"] / 0.01).to_numpy() ** 2
    found = fit.fit("ppo", [Sweep(Task("ppo", "task"), "a", "a", configs, losses)]).coefficients
    assert found["gamma.optimum"][0] == pytest.approx(1.95, abs=0.05)


def test_a_third_of_the_recipes_is_held_out_from_every_domain():
    held_out = [recipe for recipe in all_recipes() if recipe.family in HELD_OUT]
    assert len(held_out) >= len(all_recipes()) / 3
    assert {recipe.domain for recipe in held_out} == {recipe.domain for recipe in all_recipes()}


def test_near_is_a_factor_of_three():
    resnet = all_recipes()[0]
    assert resnet.misses({"lr": 0.29, "batch_size": 128, "momentum": 0.75}) == set()
    assert resnet.misses({"lr": 0.03, "batch_size": 1024, "momentum": 0.98}) == {*MAIN[:3]}


@pytest.mark.parametrize("model", RULES)
def test_the_shipped_prior_has_every_rule(model):
    assert shipped_prior(model).coefficients.keys() == RULES[model].coefficients.keys()
