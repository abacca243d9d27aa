"""The prior beside results, the user's own runs and checkpoints."""

import math
import pickle
from functools import partial

import pandas as pd
import pytest
from ray import tune

from benchmarks.simulator import Replay
from ray_warmstart import Experience, HyperUCBScheduler, Task, WarmStartSearch
from tests.support.driving import drive

SPACE = {"lr": tune.loguniform(1e-7, 10), "temperature": tune.uniform(0, 1)}


def searcher(parameters=1e6, name=None, experience=None, space=SPACE):
    task = Task.from_network(parameters, model="neural_network", name=name)
    return WarmStartSearch(space, "loss", "min", task=task, experience=experience, seed=0)


def best_at(rate):
    return lambda c: math.log10(c["lr"] / rate) ** 2 + 4 * (c["temperature"] - 0.85) ** 2


@pytest.mark.parametrize(("rate", "trials"), [(0.2, 12), (1e-6, 20)])
def test_results_overrule_the_prior_and_tune_unknown_keys(rate, trials):
    loss = best_at(rate)
    assert min(map(loss, drive(searcher(), loss, trials))) < 0.1


def test_diverged_trials_lead_to_lower_rates():
    def loss(config):
        return math.nan if config["lr"] > 1e-4 else best_at(3e-5)(config)

    assert any(config["lr"] < 1e-4 for config in drive(searcher(), loss, 4))


def test_own_runs_of_a_similar_network_count_most(tmp_path):
    experience = Experience(tmp_path)
    for name, parameters in [("small", 1e4), ("large", 1e8)]:
        drive(searcher(parameters, name, experience), best_at(0.05), 10)
    task = Task.from_network(2e4, model="neural_network")
    explanation = experience.explain(task, SPACE, 2)
    weights = explanation.neighbours.set_index("task")["weight"]
    assert weights["small"] > 0.25 > weights["large"]
    assert any(0.01 < config["lr"] < 0.3 for config in explanation.suggestions["config"])


def test_a_task_resumes_from_its_own_best_in_another_spelling(tmp_path):
    experience, loss = Experience(tmp_path), best_at(0.05)
    best = min(drive(searcher(name="net", experience=experience), loss, 4), key=loss)
    space = {"train_loop_config": {"learning_rate": SPACE["lr"]}}
    again = searcher(name="net", experience=experience, space=space)
    assert again.suggest("first") == {"train_loop_config": {"learning_rate": best["lr"]}}


def test_each_of_several_rates_keeps_its_own_best(tmp_path):
    experience, space = Experience(tmp_path), dict.fromkeys(["actor_lr", "critic_lr"], SPACE["lr"])
    trials = pd.DataFrame({"actor_lr": [0.1, 1e-5], "critic_lr": [1e-5, 0.1], "loss": [0, 1]})
    task = Task.from_network(1e6, model="neural_network", name="net")
    experience.add(trials, task=task, space=space, metric="loss", mode="min")
    again = searcher(name="net", experience=experience, space=dict(reversed(space.items())))
    assert again.suggest("first") == {"actor_lr": 0.1, "critic_lr": 1e-5}


def test_the_first_results_tell_which_optimizer_it_is():
    def rates(best):
        space = {"lr": tune.loguniform(1e-5, 1)}
        configs = drive(searcher(space=space), lambda c: math.log10(c["lr"] / best) ** 2, 5)
        return [config["lr"] for config in configs]

    adam, sgd = rates(1e-3), rates(0.1)
    assert adam[0] == sgd[0]
    assert adam[-1] < 0.005 < 0.03 < sgd[-1]


def test_stopped_trials_overrule_the_prior_too():
    loss = best_at(0.2)

    def train(config):
        return [(1, {"loss": loss(config) + 1 / step}) for step in range(1, 10)]

    job = Replay(train, HyperUCBScheduler(max_t=9), searcher(), workers=2, samples=16).run()
    assert sum(trial.steps for trial in job.trials) < 16 * 9
    assert min(loss(trial.config) for trial in job.trials if trial.steps == 9) < 0.3


def test_a_restored_search_goes_on_exactly():
    original, loss = searcher(), best_at(0.01)
    drive(original, loss, 3)
    copy = pickle.loads(pickle.dumps(original))
    assert drive(copy, loss, 2, first=3) == drive(original, loss, 2, first=3)


def test_roles_reach_the_prior_and_the_users_own_runs(tmp_path):
    def search(name):
        options = {"task": Task("fine_tuning", name), "experience": Experience(tmp_path)}
        return WarmStartSearch({"h1": SPACE["lr"]}, "loss", "min", roles={"h1": "lr"}, **options)

    assert 1e-5 < search("new").suggest("first")["h1"] < 2e-4
    trials = pd.DataFrame({"learning_rate": [1e-5, 0.25], "loss": [1, 0]})
    Experience(tmp_path).add(trials, task=Task("fine_tuning", "old"), metric="loss", mode="min")
    assert search("old").suggest("first") == {"h1": 0.25}


class SGD:
    pass


def test_a_tuner_does_not_hide_a_constant_optimizer(tuner):
    space = {"lr": SPACE["lr"], "optimizer": partial(SGD, momentum=0.9)}
    results = tuner(lambda config: {"loss": 0}, searcher(space=None), space, 1).fit()
    assert results[0].config["lr"] > 0.01


def test_the_first_suggestions_keep_off_the_ends_of_a_range_except_zero():
    """PPO's usual gradient norm and value clip lie at the top of these ranges, or above it."""
    space = {"learning_rate": tune.loguniform(1e-6, 0.1), "max_grad_norm": tune.uniform(0.01, 1)}
    space["vf_clip_eps"] = tune.uniform(0.01, 0.5)
    searcher = WarmStartSearch(space, "reward", "max", task=Task("ppo"), seed=0)
    for config in map(searcher.suggest, "abc"):
        assert config["max_grad_norm"] < 0.95
        assert config["vf_clip_eps"] < 0.47
    space = {"learning_rate": tune.loguniform(1e-4, 0.01), "dropout": tune.uniform(0, 0.5)}
    searcher = WarmStartSearch(space, "loss", "min", task=Task("llm_pretraining"), seed=0)
    assert searcher.suggest("a")["dropout"] < 0.03
