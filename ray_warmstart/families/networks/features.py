"""A network's training settings on the scales that transfer between tasks.

Most scales are base-10 logarithms. Each setting's optimum is linear in some predictors, which are
0 for a typical task of the family: the sizes of the network and the data and, for the learning
rate, also the optimiser, the batch size and so on.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ray_warmstart.roles import SpaceRoles
from ray_warmstart.roles.spaces import OTHER
from ray_warmstart.roles.spellings import ALGORITHMS, WORDS
from ray_warmstart.space.parameters import Array

RATE = "learning_rate"
OPTIMIZERS = [*WORDS["optimizer"]]

LOGARITHMIC = {
    **dict.fromkeys([RATE, "batch_size", "steps", "hidden_size", "num_layers", "rank"], 0),
    **dict.fromkeys(["lora_alpha", "passes", "rollout", "train_batch", "buffer_size"], 0),
    **{"l1": 1e-6, "epsilon": 1e-6, "warmup_ratio": 0.01, "weight_decay": 0.1, "train_freq": 0},
    **{"max_grad_norm": 0.03, "clip": 0.01, "value_clip": 0.01, "entropy": 0.003},
    **{"value_weight": 0.03, "learning_starts": 100, "target_interval": 1, "tau": 1e-4},
    **{"final_epsilon": 0.01, "exploration_fraction": 0.01, "dropout": 0.05, "lora_dropout": 0.05},
}
"""With what is added before the logarithm. Smaller values act much as 0 does."""
NEAR_ONE = {"momentum": 1e-3, "beta1": 1e-3, "beta2": 1e-4, "gamma": 1e-3, "gae_lambda": 0.01}
"""The same for settings whose distance from 1 is what counts."""
LINEAR = (
    *("label_smoothing", "schedule", "activation", "batch_norm"),
    *("initial_epsilon", "normalize_advantage", "target_network", "prioritized"),
)
PARTS = {
    "batch_size": ("micro_batch_size", "global_batch_size", "accumulation"),
    "steps": ("epochs",),
    "weight_decay": ("l2", "decoupled_decay"),
    "warmup_ratio": ("warmup_steps", "warmup_epochs"),
    RATE: ("optimizer", "sequence_length", "workers", "devices", "nodes"),
}
"""The other roles that each setting is computed from."""
SETTINGS = {*LOGARITHMIC, *NEAR_ONE, *LINEAR}.union(*PARTS.values())

COUPLED_DECAY = 3e-5
USUAL_DECAY = {"adamw": 0.05, "lamb": 0.05, "muon": 0.05, "prodigy": 0.02, "lion": 0.3}
USUAL_DECAY |= {"sgd": 3e-4, "lars": 1e-6}
"""The unit of weight decay. Optimisers that add it to the gradient need far less than AdamW."""
MOST_SHIFT = 3.5
"""Scaling rules are followed for this many powers of ten from a typical task."""


@dataclass(frozen=True)
class Size:
    """What is known of a task, or what is typical of a family.

    Attributes:
        examples: For pretraining, tokens; and `batch_size` is then in tokens too.
    """

    parameters: float
    examples: float
    batch_size: float = 64
    epochs: float = 1


@dataclass(frozen=True)
class AssumedOptimizer:
    """What a training function is taken to use, where the space does not say."""

    name: str
    momentum: float = 0.9


@dataclass(frozen=True)
class Term:
    """A setting's values, which are NaN where it does not apply, and what its optimum depends on.

    Arrays are rows by keys by assumed optimisers. There are several keys if, say, each layer has
    its own dropout rate.
    """

    values: Array
    predictors: Mapping[str, Array | float]


def terms(
    roles: SpaceRoles,
    rows: Array,
    size: Size,
    typical: Size,
    assumed: Sequence[AssumedOptimizer],
    *,
    in_tokens: bool,
) -> dict[str, Term]:
    """The settings of some rows of a space."""
    keys = max((len(roles.keys_by_role.get(role, ())) for role in SETTINGS), default=0) or 1
    absent = np.full((len(rows), keys, len(assumed)), np.nan)
    given = {role: _by_key(roles, role, rows, absent) for role in SETTINGS & {*roles.keys_by_role}}

    def get(role: str, default: Array | float | None = None) -> Array:
        return given.get(role, absent) if default is None else _or(get(role), default)

    code = get("optimizer", np.array([OPTIMIZERS.index(each.name) for each in assumed]))
    uses = {name: code == index for index, name in enumerate(OPTIMIZERS)} | {"other": code == OTHER}
    is_sgd, is_adam = uses["sgd"] | uses["lars"], uses["adam"] | uses["adamw"]
    unit = np.array([USUAL_DECAY.get(name, COUPLED_DECAY) for name in uses])[code.astype(int)]
    is_decoupled = get("decoupled_decay", 1.0 * uses["adamw"]) > 0
    unit = np.where(is_adam, np.where(is_decoupled, USUAL_DECAY["adamw"], COUPLED_DECAY), unit)
    # A penalty in the loss is coupled, whatever the optimiser.
    decay = _or(get("weight_decay") / unit, get("l2") / np.where(is_sgd, unit, COUPLED_DECAY))

    usual_batch = _usual_batch(size, typical, in_tokens)
    batch = absent.copy()
    batch[:] = roles.batch_size(rows)[:, None, None]
    if in_tokens:
        length = get("sequence_length", np.clip(1024 * np.cbrt(size.parameters / 1e8), 64, 4096))
        batch = np.where(batch > 16384, batch, batch * length.clip(1))
    else:
        at_least = typical.batch_size * roles.batches_per_step(rows)[:, None, None]
        batch = _or(batch, np.where(at_least > typical.batch_size, at_least, np.nan))
    batch = _or(batch, usual_batch)
    epochs = get("epochs", typical.epochs).clip(0.01)
    steps = np.where(get("steps") >= 1, get("steps"), size.examples * epochs / batch).clip(1)
    if {*roles.contexts} & {*ALGORITHMS}:  # the space counts the environment's steps
        steps = get("steps", size.examples).clip(1) / batch
    warmup = np.where(get("warmup_steps") < 1, get("warmup_steps"), get("warmup_steps") / steps)
    warmup = np.fmax.reduce([warmup, get("warmup_ratio"), get("warmup_epochs") / epochs])
    values = _scaled(
        given
        | {
            "batch_size": batch / usual_batch,
            "steps": steps,
            "warmup_ratio": warmup.clip(0, 1),
            "weight_decay": decay,
            "max_grad_norm": np.where(get("max_grad_norm") == 0, 100, get("max_grad_norm")),
            "momentum": np.where(is_sgd, get("momentum"), np.nan),
            **{name: np.where(is_sgd, np.nan, get(name)) for name in ("beta1", "beta2", "epsilon")},
            **{n: np.where(get(n) < 0, np.nan, get(n)) for n in ("schedule", "activation")},
        }
    )
    others = {name: 1.0 * used for name, used in uses.items() if not name.startswith("adam")}

    parameters = _log_ratio(size.parameters, typical.parameters)
    momentum = get("momentum", np.array([each.momentum for each in assumed]))
    moves = {
        "parameters": parameters,
        "batch_size": _log_ratio(batch, typical.batch_size),
        "seen": _log_ratio(steps * batch, typical.examples * typical.epochs),
    }
    shifts: dict[str, Array | float] = {
        "optimum": 1.0,
        **{name: move * ~is_sgd for name, move in moves.items()},
        **{f"sgd_{name}": move * is_sgd for name, move in moves.items()},
        "sgd_momentum": _log_ratio(1 - momentum, 0.1) * is_sgd,
        "schedule": np.nan_to_num(values["schedule"] - 0.5),
        "warmup_ratio": np.nan_to_num(values["warmup_ratio"] + 1.3),
        **{name: _log_ratio(get(name, 16), 16) for name in ("rank", "lora_alpha")},
    }
    if uses["prodigy"].any():  # it finds its own rate, and `lr` only multiplies that
        shifts = {name: shift * ~uses["prodigy"] for name, shift in shifts.items()}
    examples = _log_ratio(size.examples, typical.examples)
    sizes = {"optimum": 1.0, "parameters": float(parameters), "examples": float(examples)}
    return {
        name: Term(x, shifts | others if name == RATE else sizes)
        for name, x in (values | others).items()
    }


def _by_key(roles: SpaceRoles, role: str, rows: Array, like: Array) -> Array:
    """Its keys repeat to fill the shape of `like`. An inactive key takes another's value."""
    values = _or(roles.numbers(role, rows), roles.number(role, rows)[:, None])
    return np.broadcast_to(values[:, np.arange(like.shape[1]) % values.shape[1], None], like.shape)


def _or(values: Array, default: Array | float) -> Array:
    return np.where(np.isnan(values), default, values)


def _log_ratio(value: Array | float, usual: float) -> Array:
    return np.asarray(np.log10(np.maximum(value, 1e-3) / usual).clip(-MOST_SHIFT, MOST_SHIFT))


def _usual_batch(size: Size, typical: Size, in_tokens: bool) -> float:
    """It grows with the data: in pretraining as Li et al. (2025) found, and otherwise slowly."""
    growth = np.clip(size.examples / typical.examples, 1e-6, 1e3) ** (0.57 if in_tokens else 0.2)
    return float(typical.batch_size * growth)


def _scaled(values: Mapping[str, Array]) -> dict[str, Array]:
    scaled = {name: values[name] for name in LINEAR if name in values}
    for name in LOGARITHMIC.keys() & values.keys():
        scaled[name] = np.log10(np.maximum(values[name] + LOGARITHMIC[name], 1e-12))
    for name in NEAR_ONE.keys() & values.keys():
        scaled[name] = -np.log10(1 - values[name] + NEAR_ONE[name])
    return scaled
