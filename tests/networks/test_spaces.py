"""Users' own spaces, in each library's spelling."""

from functools import partial

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from ray import tune
from torch import nn, optim

from ray_warmstart import Experience, Task, search_space
from ray_warmstart.families.networks import NETWORKS
from ray_warmstart.space.columns import flatten

RATES = tune.loguniform(1e-7, 10)
SHARE, COUNT = tune.uniform(0.1, 0.9), tune.choice([16, 64])


def first(space, model="neural_network", parameters=1e6, examples=None):
    task = Task.from_network(parameters, model=model, examples=examples)
    [config] = Experience.builtin().suggest(task, space, 1)
    return flatten(config)


@pytest.mark.parametrize("model", NETWORKS)
def test_every_family_knows_its_own_space_and_credits_its_sources(model):
    task = Task(model)
    explanation = Experience.builtin().explain(task, search_space(model), 3)
    assert explanation.neighbours["weight"].tolist() == pytest.approx([1])
    assert explanation.adjustments.empty
    assert len({*map(repr, explanation.suggestions["config"])}) == 3
    assert "et al." in explanation.summary or "Tinker" in explanation.summary


def test_unused_constants_of_the_trainer_change_nothing():
    space = {"learning_rate": RATES, "warmup_steps": tune.lograndint(1, 3000)}
    found = first(space | {"warmup_ratio": 0.0, "max_steps": -1}, "fine_tuning", 1.1e8, 10_000)
    assert 1e-5 < found["learning_rate"] < 1e-4
    assert 30 < found["warmup_steps"] < 1000


def test_nesting_changes_nothing():
    space = search_space("neural_network")
    assert [*first({"train_loop_config": space}).values()] == [*first(space).values()]


@pytest.mark.parametrize(
    "sgd",
    [
        {"optimizer": "SGD"},
        {"optimizer_class": optim.SGD},
        {"optim": partial(optim.SGD, nesterov=True)},
        {"optimizer": {"_target_": "torch.optim.SGD"}},
        {"optimizer": lambda parameters, lr: optim.SGD(parameters, lr)},
        {"momentum": 0.9},
    ],
)
def test_sgd_starts_at_a_far_higher_rate_than_adam(sgd):
    assert 0.01 < first({"lr": RATES} | sgd)["lr"] < 0.5


@pytest.mark.parametrize(
    ("optimizer", "low", "high"),
    [("adamw_torch", 3e-4, 3e-3), ("LARS", 0.05, 2), ("prodigy", 0.5, 2)],
)
def test_an_optimizer_starts_at_its_usual_rate(optimizer, low, high):
    assert low < first({"lr": RATES, "optimizer": optimizer})["lr"] < high


@pytest.mark.parametrize(
    ("key", "constants", "is_decoupled"),
    [
        ("weight_decay", {"optimizer": optim.AdamW}, True),
        ("weight_decay", {"optimizer": optim.Adam}, False),
        ("l2_reg", {"optimizer": optim.AdamW}, False),
        ("weight_decay", {"optimizer": partial(optim.Adam, decoupled_weight_decay=True)}, True),
        ("weight_decay", {"optimizer": "adam", "decoupled_weight_decay": True}, True),
    ],
)
def test_decoupled_decay_is_far_larger_than_coupled(key, constants, is_decoupled):
    decay = first({key: RATES} | constants)[key]
    assert 3e-3 < decay < 0.3 if is_decoupled else decay < 3e-4


def test_the_ready_made_space_is_read_as_adamws():
    assert 5e-3 < first(search_space("neural_network"))["weight_decay"] < 0.2


@pytest.mark.parametrize("model", ["fine_tuning", "lora"])
def test_only_rows_with_adapters_get_their_rates(model):
    def rate(space):
        [config] = Experience.builtin().suggest(Task.from_network(7e9, model=model), space, 1)
        return config["lr"]

    assert rate({"lr": RATES, "use_peft": False, "lora_r": 8}) < 5e-5
    assert rate({"lr": RATES, "lora": {"r": 0}}) < 5e-5
    assert rate({"lr": RATES, "use_peft": True, "lora_r": 8}) > 1e-4
    space, rates = {"m": tune.choice([{"lr": RATES}, {"lr": RATES, "lora_r": 8}])}, {}
    for config in Experience.builtin().suggest(Task.from_network(7e9, model=model), space, 6):
        rates.setdefault("lora_r" in config["m"], config["m"]["lr"])
    assert rates[True] > 5 * rates[False]


@pytest.mark.parametrize("batch", [{"batch_size": 32}, {}])
def test_more_workers_get_a_higher_rate(batch):
    def rate(workers):
        space = {"train_loop_config": {"lr": RATES, "momentum": 0.9} | batch}
        return first(space | {"num_workers": workers})["train_loop_config/lr"]

    assert rate(64) > 5 * rate(1)


def test_each_optimizer_of_a_choice_gets_its_own_rate():
    options = [{"class": kind, "lr": RATES} for kind in (optim.Adam, optim.SGD)]
    space, rates = {"optimizer": tune.choice(options)}, {}
    for config in Experience.builtin().suggest(Task("neural_network"), space, 6):
        rates.setdefault(config["optimizer"]["class"], config["optimizer"]["lr"])
    assert rates[optim.SGD] > 10 * rates[optim.Adam]


def test_the_rate_follows_the_scaling_rules():
    def rate(model, parameters, examples=None, **constants):
        return first({"lr": RATES} | constants, model, parameters, examples)["lr"]

    bert = rate("fine_tuning", 1.1e8)
    assert 1e-5 < bert < 1e-4
    assert rate("fine_tuning", 1.1e8, alpha=0.5) == bert  # with no rank, that is not LoRA's
    assert rate("fine_tuning", 4e6) > 2 * bert
    assert rate("fine_tuning", 1.1e8, r=8) > 5 * bert  # that is LoRA
    assert rate("lora", 7e9, lora_alpha=256) < rate("lora", 7e9, lora_alpha=4) / 2
    assert rate("llm_pretraining", 1e10) < rate("llm_pretraining", 1e8) / 2
    assert rate("neural_network", 1e6, 1e7) < rate("neural_network", 1e6, 1e3) / 2
    assert rate("neural_network", 1e6, batch_size=4) < rate("neural_network", 1e6, batch_size=1024)


def test_large_networks_start_as_practice_has_it():
    """Sweeps of tiny models favour less momentum, more dropout and faster target networks."""
    wide = {"lr": RATES, "momentum": tune.uniform(0.5, 0.999), "optimizer": "sgd"}
    resnet = first(wide | {"batch_size": 256, "epochs": 90}, parameters=2.6e7, examples=1_280_000)
    assert 0.87 < resnet["momentum"] < 0.95
    assert 0.03 < resnet["lr"] < 0.3
    dropout = tune.uniform(0, 0.5)
    assert (
        first({"lr": RATES, "dropout": dropout}, "neural_network", 8.6e7, 1.3e6)["dropout"] < 0.07
    )
    assert first({"lr": RATES, "lora_dropout": dropout}, "lora", 7e9)["lora_dropout"] < 0.07
    atari = first(search_space("dqn"), "dqn", 1.7e6, 10_000_000)
    assert atari["target_update_interval"] > 500
    assert atari["batch_size"] <= 64


def test_activations_may_be_classes():
    space = {"activation": tune.choice([nn.Sigmoid, nn.ReLU, nn.Tanh])}
    assert first(space)["activation"] is nn.ReLU


@pytest.mark.parametrize(
    ("space", "is_torch"),
    [
        ({"lr": RATES, "batch_size": COUNT}, True),
        ({"hidden_layer_sizes": COUNT, "dropout": SHARE}, True),
        ({"lr": RATES, "alpha": SHARE}, False),
        ({"batch_size": COUNT, "learning_rate": tune.choice(["constant", "adaptive"])}, False),
    ],
)
def test_a_torch_space_never_draws_on_scikit_learn(space, is_torch):
    tasks = Experience.builtin().explain(Task("mlp"), space, 1).neighbours["task"].tolist()
    assert (tasks == ["the prior for neural_network"]) == is_torch


def test_nor_on_the_users_own_runs_of_scikit_learn(tmp_path):
    table = pd.DataFrame({"learning_rate_init": [0.001, 0.01, 0.1], "loss": [3, 2, 1]})
    (store := Experience(tmp_path)).add(table, task=Task("mlp", "old"), metric="loss", mode="min")
    for space, is_used in (({"lr": RATES}, False), ({"learning_rate_init": RATES}, True)):
        assert ("old" in {*store.explain(Task("mlp"), space, 1).neighbours["task"]}) == is_used


def test_nor_does_it_as_an_option_among_classifiers():
    space = {"model": tune.choice([{"name": "mlp", "lr": RATES, "dropout": SHARE}, {"name": "a"}])}
    with pytest.warns(UserWarning, match="starts cold"):
        assert Experience.builtin().explain(Task("classifier"), space, 1).neighbours.empty


def test_a_space_with_no_known_key_starts_cold():
    with pytest.warns(UserWarning, match="learning_rate.*starts cold"):
        first({"temperature": SHARE, "lr": 0.1})


KEYS = "lr optimizer batch_size epochs max_steps momentum betas warmup_steps r gamma layers wd x"
ODD = [0, -1, 1, 1e30, None, "auto", "1e-3", True, (), (1, "a"), {"a": 1}, float("nan"), optim.SGD]
VALUES = st.sampled_from([RATES, SHARE, COUNT, tune.randint(0, 3), tune.randn(), *ODD])
VALUES |= st.lists(st.sampled_from(ODD), min_size=1, max_size=3).map(tune.choice)


@pytest.mark.filterwarnings("error::RuntimeWarning", "ignore:.*starts cold")
@settings(max_examples=15)
@given(st.sampled_from([*NETWORKS]), st.dictionaries(st.sampled_from(KEYS.split()), VALUES))
def test_any_space_gets_suggestions_inside_it(model, space):
    space = {"learning_rate": RATES} | space
    for config in Experience.builtin().suggest(Task(model), space, 2):
        assert config.keys() == space.keys()
        assert 1e-7 <= config["learning_rate"] <= 10
