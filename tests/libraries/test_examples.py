"""Each library trains a tiny model in a real Tuner. A test skips if its library is missing."""

import pytest

from ray_warmstart import Experience, Task, search_space
from tests.networks.test_examples import check_population, example, save_tiny_bert

pytestmark = pytest.mark.usefixtures("cluster")


def test_plain_torch_with_early_stopping():
    assert example("torch_network")["main"](trials=3).metrics["accuracy"] > 0.85


def test_ray_train():
    best = example("ray_train")["main"](trials=1)
    assert best.config["train_loop_config"]["lr"] > 0.005  # the momentum shows that it is SGD
    assert best.metrics["loss"] < 1


def test_pb2(monkeypatch):
    check_population("PB2", monkeypatch)


def test_lightning():
    pytest.importorskip("lightning")
    best = example("lightning_module")["main"](trials=1)
    assert best.metrics["accuracy"] > 0.8
    assert best.metrics["training_iteration"] == 4


def test_stable_baselines():
    pytest.importorskip("stable_baselines3")
    best = example("stable_baselines")["main"](trials=1, steps=4096)
    assert best.metrics["reward"] > 50  # a random policy gets about 22


@pytest.mark.parametrize("model", ["dqn", "sac"])
def test_stable_baselines_takes_the_ready_made_spaces(model):
    pytest.importorskip("stable_baselines3")
    [config] = Experience.builtin().suggest(Task(model), search_space(model), 1)
    agent = example("stable_baselines")["agent"](model, **config | {"learning_starts": 10})
    assert agent.learn(20).logger.name_to_value["train/learning_rate"] == config["learning_rate"]


def test_rllib():
    pytest.importorskip("gymnasium")
    pytest.importorskip("tree")
    best = example("rllib_ppo")["main"](trials=1, iterations=3)
    assert 5e-5 < best.config["lr"] < 3e-3
    assert best.metrics["env_runners"]["episode_return_mean"] > 25


def test_peft(tmp_path):
    pytest.importorskip("peft")
    recipe = example("peft_lora")
    best = recipe["main"](save_tiny_bert(tmp_path, recipe["OPINIONS"][0]), trials=1)
    assert best.config["args"]["learning_rate"] > 5e-4  # far above full fine-tuning's
    assert best.metrics["loss"] < 0.69  # that of guessing
