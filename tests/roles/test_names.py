"""What keys and metrics are taken to mean."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from ray import tune

from ray_warmstart.roles import LENGTHS, Roles, check_roles, counts_repeats, read_roles, role_of
from ray_warmstart.roles.metrics import is_cost, is_metric
from ray_warmstart.roles.spellings import WORDS
from ray_warmstart.space.user import read_space

SHARE, COUNT = tune.uniform(0.1, 0.9), tune.choice([16, 64])


def read(space, model="", **roles):
    """The roles, and some rows."""
    space = replace(read_space(space), roles=roles)
    return read_roles(space, model), space.sample(12, np.random.default_rng(0))


@pytest.mark.parametrize(
    ("model", "role", "keys"),
    [
        ("", "learning_rate", "lr learningRate init_lr max_lr optimizer/lr model.lr optimizer_lr"),
        ("", "learning_rate", "lr_g generator_lr optimizer__lr lr0 log10_lr"),
        ("", "dropout", "dropout_rate dropout_1 drop_p hidden_dropout_prob model_dropout"),
        ("", "max_grad_norm", "gradient_clip_val clipnorm max_grad_norm"),
        ("", "beta1", "beta_1 adam_beta1 b1 one_minus_beta1"),
        ("", "hidden_size", "units layer_1_size hidden_dim n_units_2 d_model"),
        ("", "epochs", "max_epochs n_epochs nb_epochs trainer/max_epochs num_train_epochs"),
        ("", "steps", "max_train_steps max_steps total_timesteps n_steps"),
        ("", "rounds", "iterations num_iterations n_estimators clf__max_iter num_boost_round"),
        ("", "micro_batch_size", "per_device_train_batch_size batch_size_per_worker"),
        ("", "accumulation", "gradient_accumulation_steps accumulate_grad_batches"),
        ("", "seed", "seed random_state data_seed __trial_index__"),
        ("", "rank", "lora_r lora_rank peft_config/r"),
        ("lora", "rank", "r rank"),
        ("ppo", "clip", "clip_range clip_param clip_coef"),
        ("ppo", "entropy", "ent_coef entropy_coeff"),
        ("ppo", "gae_lambda", "gae_lambda lambda lambda_"),
        ("ppo", "passes", "n_epochs num_sgd_iter num_epochs"),
        ("ppo", "batch_size", "batch_size minibatch_size sgd_minibatch_size"),
        ("ppo", "train_batch", "train_batch_size _train_batch_size_per_learner"),
        ("dqn", "target_interval", "target_update_interval target_network_update_freq"),
        ("dqn", "buffer_size", "buffer_size replay_buffer_config/capacity"),
        ("dqn", "epsilon", "optimizer_kwargs/eps policy_kwargs/optimizer_kwargs/eps"),
        ("dqn", "final_epsilon", "eps exploration_final_eps"),
        ("sac", "tau", "tau polyak"),
    ],
)
def test_spellings(model, role, keys):
    for key in keys.split():
        assert read({key: SHARE}, model)[0] == {key: role}


@pytest.mark.parametrize("model", ["", "lora"])
def test_lookalikes_have_no_role(model):
    keys = "min_lr lr_decay lr_gamma gamma bn_momentum per_device_eval_batch_size eval/batch_size"
    keys += " batch_norm/momentum ema/momentum distributed/rank eval_steps scheduler/patience"
    keys += " l1_ratio split model_id model/name dataset/id num_workers"
    space = dict.fromkeys(keys.split(), SHARE) | {"dropout": COUNT, "lr": tune.uniform(-5, -1)}
    assert read(space | {"warmup": tune.choice([True, False]), "optimizer": None}, model)[0] == {}


def test_rllibs_value_clip_is_in_other_units_than_stable_baselines():
    assert Roles(["vf_clip_param", "clip_range_vf"]) == {"clip_range_vf": "value_clip"}


@pytest.mark.parametrize("sign", ["gamma", "clip_range", "gae_lambda", "ppo/lr"])
def test_the_epochs_and_steps_of_ppo_are_no_lengths(sign):
    keys = ["n_epochs", "n_steps", "total_timesteps"]
    assert Roles(keys).having(*LENGTHS) == keys
    assert Roles([*keys, sign]).having(*LENGTHS) == ["total_timesteps"]


@pytest.mark.parametrize(
    ("key", "time", "memory"),
    [
        ("iterations", 1, 0),
        ("max_train_steps", 1, 0),
        ("gradient_accumulation_steps", 0, 0),
        ("warmup_steps", 0, 0),
        ("batch_size", -0.3, 1),
        ("embed_dim", 0.8, 1),
        ("seq_len", 1, 1),
    ],
)
def test_what_time_and_memory_grow_with(key, time, memory):
    roles, rows = read({key: COUNT})[0], np.array([[0.0], [1.0]])
    assert np.diff(roles.log_time(rows)) == pytest.approx(time * np.log(4))
    assert np.diff(roles.log_memory(rows)) == pytest.approx(memory * np.log(4))


def test_the_step_size_grows_with_the_rate_and_the_momentum():
    roles = read({"lr": SHARE, "momentum": SHARE})[0]
    steps = roles.log_step_size(np.array([[0.1, 0.5], [0.2, 0.5], [0.2, 0.9]]))
    assert np.exp(np.diff(steps)) == pytest.approx([2, 5])


@dataclass
class Scaling:
    num_workers: int


@pytest.mark.parametrize(
    ("space", "total"),
    [
        ({"batch_size": 32, "num_workers": 8}, 32),  # a data loader's
        ({"train_loop_config": {"batch_size": 32}, "num_workers": 64}, 2048),
        ({"train_loop_config": {"batch_size": 32, "loader": {"num_workers": 4}}}, 32),
        ({"train_loop_config": {"batch_size": 32, "num_workers": 4}}, 32),
        ({"batch_size": 32, "scaling_config": Scaling(4)}, 128),
        ({"batch_size_per_worker": 8, "num_workers": 4, "grad_accum": 2}, 64),
        ({"batch_size": 8, "trainer": {"devices": [0, 1], "num_nodes": 3}}, 48),
        ({"batch_size": 8, "devices": "auto"}, 8),
        ({"batch_size": 8, "world_size": 16, "num_gpus": 8}, 128),
        ({"global_batch_size": 256, "gradient_accumulation_steps": 4, "world_size": 8}, 256),
        ({"global_batch_size": 256, "micro_batch_size": 4}, 256),
        ({"train_batch_size": 256, "train_micro_batch_size_per_gpu": 4}, 256),
    ],
)
def test_the_real_batch_size(space, total):
    roles, rows = read(space | {"lr": SHARE})
    assert {*roles.batch_size(rows)} == {total}


def test_lists_and_layer_sizes():
    space = {"betas": tune.choice([(0.9, 0.999), (0.8, 0.99)]), "l1": COUNT, "layers": [COUNT, 8]}
    roles, row = read(space)[0], np.array([[1.0, 0, 1]])
    found = {role: roles.numbers(role, row)[0].tolist() for role in roles.keys_by_role}
    assert found == {"beta1": [0.8], "beta2": [0.99], "hidden_size": [16, 64]}


@pytest.mark.parametrize(
    "switch",
    [
        {"use_peft": tune.choice([False, True])},
        {"finetuning_type": tune.choice(["full", "lora"])},
        {"how": tune.choice(["head", "LoRA"])},
    ],
)
def test_a_switch_turns_roles_off(switch):
    roles, rows = read(switch | {"lora_r": COUNT})
    assert (np.isnan(roles.number("rank", rows)) == (rows[:, 0] == 0)).all()
    assert (roles.uses_lora(rows) == (rows[:, 0] == 1)).all()
    assert read({"use_dropout": False, "dropout": SHARE})[0] == {}


class SGD:
    pass


def build(parameters):
    return SGD(parameters)


@pytest.mark.parametrize(
    ("optimizer", "word"),
    [
        *[(each, "sgd") for each in ("SGD", SGD, partial(SGD), build, lambda p: SGD(p))],
        ("apex.FusedLAMB", "lamb"),
        ("paged_adamw_8bit", "adamw"),
        (lambda p: p, None),
    ],
)
def test_an_optimizer_is_read_from_any_object(optimizer, word):
    roles, rows = read({"optimizer": optimizer, "lr": SHARE})
    code = roles.number("optimizer", rows)[0]
    assert (None if np.isnan(code) else [*WORDS["optimizer"]][int(code)]) == word


@pytest.mark.parametrize(
    ("space", "patience"),
    [
        ({"early_stopping_rounds": 20}, 20),
        ({"patience": tune.choice([5, 10, 50])}, 10),
        ({"early_stopping": True}, 30),
        ({"early_stopping": False, "n_iter_no_change": COUNT}, 0),
        ({"early_stopping_rounds": None}, 0),
        ({"early_stopping": "auto"}, None),
        ({"lr_patience": 3}, None),
    ],
)
def test_patience(space, patience):
    assert read(space)[0].patience == patience


def test_the_users_roles_override_every_guess():
    space = {"net": {"h1": SHARE}, "n_steps": COUNT, "m": SHARE, "log": {"a": 1}, "run_name": "x"}
    roles = read(space, h1="lr", n_steps=None, m="one_minus_momentum", log=None)[0]
    assert roles.having("learning_rate", *LENGTHS) == ["net/h1"]
    assert roles.number("momentum", np.array([[0.5, 0, 0.25]])) == 0.75
    assert [*filter(roles.has_bearing, roles.names)] == ["net/h1", "m"]
    assert "'net/h1' as learning_rate" in roles.describe()


@pytest.mark.parametrize(
    ("roles", "error", "text"),
    [
        ({"h1": "learnig_rate"}, ValueError, "unknown role 'learnig_rate'.*learning_rate"),
        ({"h2": "lr"}, ValueError, "'h2', which is not in the search space.*h1"),
        (["h1"], TypeError, "must be a dict"),
        ({"h1": 3}, TypeError, "must be a dict"),
    ],
)
def test_bad_roles_are_refused(roles, error, text):
    with pytest.raises(error, match=text):
        check_roles(roles, ["h1"])


@given(st.text(max_size=30))
def test_outer_groups_change_no_role(key):
    assert role_of(f"config/{key}") == role_of(key)


def test_metrics():
    assert all(map(is_cost, ["latency_ms", "train_time", "modelSize", "n_params"]))
    assert not any(map(is_cost, ["ms_ssim", "delivery_time_mae", "time_loss", "items"]))
    assert all(map(is_metric, ["MAPE", "train/loss", "Test RMSE", "Duration (s)"]))
    assert not any(map(is_metric, ["loss_weight", "l2", "top_k", "max_time", "hidden_size"]))
    assert [*filter(counts_repeats, ["folds_done", "cv/split", "epoch", "unfolded"])] == [
        "folds_done",
        "cv/split",
    ]
