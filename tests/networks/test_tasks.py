"""Describing a network, and building experience of one."""

import math
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from ray import tune
from torch import nn

from ray_warmstart import Experience, Task, WarmStartSearch
from ray_warmstart.experience.builder import build_from_function


def sizes(network, **options):
    described = Task.from_network(network, model="fine_tuning", **options).descriptions
    return {name: round(10**value) for name, value in described["network"].items()}


def test_a_module_is_described_by_counts_alone():
    net = nn.Sequential(nn.Linear(9, 10), nn.Linear(10, 2))
    assert sizes(net, examples=50) == sizes(122, examples=50)
    net[0].requires_grad_(False)
    assert sizes(net) == {"log_parameters": 122, "log_trainable": 22}
    assert sizes(net.requires_grad_(False)) == sizes(122)


def test_shared_weights_count_once_and_need_no_memory():
    layer = nn.Linear(9, 10, device="meta")
    assert sizes(nn.Sequential(layer, layer)) == sizes(np.int64(100))


def test_a_keras_model_is_described_by_its_weights():
    kernel, mean = np.zeros((3, 4)), np.zeros(4)
    model = SimpleNamespace(weights=[kernel, mean], trainable_weights=[kernel])
    assert sizes(model) == {"log_parameters": 16, "log_trainable": 12}


@pytest.mark.parametrize(
    ("network", "examples", "message"),
    [
        (nn.Linear, None, "call it"),
        ("bert-base-uncased", None, "torch module"),
        (True, None, "torch module"),
        (nn.LazyLinear(3), None, "pass one batch"),
        (nn.ReLU(), None, "no parameters"),
        (math.nan, None, "at least 1"),
        (100, 0, "examples must be at least 1"),
        (100, [1, 2], r"len\(train\)"),
    ],
)
def test_a_bad_description_is_refused(network, examples, message):
    with pytest.raises((TypeError, ValueError), match=message):
        Task.from_network(network, model="lora", examples=examples)


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        *[(name, "neural_network") for name in ("torch_mlp", "mnist_mlp", "cnn", "ResNet18")],
        *[("finetuning", "fine_tuning"), ("gpt2_qlora", "lora"), ("PPO", "ppo")],
        ("MLPClassifier", "mlp"),
    ],
)
def test_an_unknown_name_is_told_the_likely_one(given, meant):
    with pytest.warns(UserWarning, match=f"Did you mean '{meant}'"):
        WarmStartSearch(task=Task(given))


def test_a_search_does_not_import_torch():
    program = """
import sys
from ray_warmstart import Task, WarmStartSearch, search_space
task = Task.from_network(7e9, model="lora")
assert WarmStartSearch(search_space("lora"), "loss", "min", task=task).suggest("first")
assert not {"torch", "transformers"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_the_builder_resumes_and_keeps_diverged_trials(tmp_path):
    task, trained = Task.from_network(1e4, model="neural_network", name="net"), []

    def train(config):
        trained.append(config["lr"])
        return {"loss": math.nan if config["lr"] > 0.1 else abs(math.log10(config["lr"]) + 3)}

    def build(trials, high=1):
        space = {"lr": tune.loguniform(1e-4, high), "api_key": "abc", "data": "/home/ann"}
        options = {"task": task, "space": space, "metric": "loss", "mode": "min", "trials": trials}
        return build_from_function(train, tmp_path / "runs", work=tmp_path / "work", **options)

    build(4)
    build(8)
    [run] = Experience(tmp_path / "runs").runs()
    assert {key: values.tolist() for key, values in run.configs.items()} == {"lr": trained}
    assert np.isnan(run.losses()).sum() == 2
    with pytest.raises(ValueError, match="another space"):
        build(8, high=10)
