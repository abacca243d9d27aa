"""What published recipes and scaling rules say, before any sweep is fitted.

These are the means of the Bayesian fit, so they stand wherever no sweep varies a setting. A term is
(optimum, its deviation between tasks, penalty one unit below, penalty one unit above), on the
scale of `families.networks.features`. A shift is (slope, its deviation between tasks), in powers of
ten of the learning rate. Whatever has no citation is a model-labelled estimate of common practice,
as are all the penalties and deviations.
"""

from __future__ import annotations

from math import log10
from typing import Any

from ray_warmstart.transfer.network_model import NetworkPrior

CURVATURE_DEVIATION = 0.3
SIZE_DEVIATION = 0.25
"""How far a setting's optimum may move with each power of ten of size, in its deviations."""

OPTIMIZERS = {
    # Rates relative to Adam's. Those of Adagrad and Adadelta follow torch's defaults.
    "sgd": (1.7, 0.45),  # with a momentum of 0.9
    "rmsprop": (-0.2, 0.25),
    "adagrad": (1.3, 0.35),
    "adadelta": (3.0, 0.4),
    "adafactor": (0.5, 0.6),
    "lamb": (0.6, 0.4),
    "lion": (-0.75, 0.2),  # Chen et al. 2023
    "muon": (0.5, 0.5),
    "lars": (2.0, 0.4),  # VICReg's 0.3 for each 256 examples, where SGD has 0.1
    "prodigy": (0.0, 0.1),  # not relative to Adam's: its README recommends 1 for all networks
    "other": (0.0, 0.8),
    "sgd_momentum": (0.9, 0.1),
    "sgd_batch_size": (0.6, 0.2),  # linear up to a critical size: Goyal et al. 2017
    "sgd_parameters": (0.0, 0.05),
    "sgd_seen": (-0.1, 0.05),
}
SHIFTS = OPTIMIZERS | {
    "parameters": (-0.2, 0.05),
    "batch_size": (0.4, 0.15),  # the square root: Malladi et al. 2022
    "seen": (-0.25, 0.05),  # longer trainings need lower rates: Bjorck et al. 2025
    "schedule": (0.25, 0.15),
    "warmup_ratio": (0.1, 0.1),
}
SHARED = {
    # An optimiser is 1 where it is used, and Adam is 0. Tuned Adam is seldom much worse.
    **dict.fromkeys(["sgd", "rmsprop", "adagrad", "adadelta", "adafactor"], (0.2, 0.4, 0.06, 0.08)),
    **dict.fromkeys(["lamb", "lion", "muon", "lars", "prodigy", "other"], (0.45, 0.5, 0.08, 0.08)),
    "max_grad_norm": (0.0, 0.5, 0.01, 0.005),
    "activation": (0.8, 0.4, 0.06, 0.03),
    "hidden_size": (2.7, 0.5, 0.05, 0.02),
}
SUPERVISED = SHARED | {
    "batch_size": (0.0, 0.5, 0.1, 0.1),
    "steps": (4.5, 0.5, 0.04, 0.005),
    "weight_decay": (-0.2, 0.7, 0.015, 0.04),
    "l1": (-6.0, 0.5, 0.005, 0.04),
    "momentum": (1.0, 0.2, 0.1, 0.15),
    "beta1": (1.0, 0.2, 0.08, 0.15),
    "beta2": (2.4, 0.6, 0.02, 0.01),
    "epsilon": (-6.0, 0.7, 0.003, 0.015),
    "warmup_ratio": (-1.15, 0.4, 0.03, 0.04),
    "schedule": (0.9, 0.3, 0.06, 0.02),
    "dropout": (-0.85, 0.3, 0.08, 0.2),
    "label_smoothing": (0.05, 0.08, 0.5, 0.5),
    "num_layers": (0.5, 0.3, 0.1, 0.1),
    "batch_norm": (0.8, 0.4, 0.08, 0.03),
}
FINE_TUNING = SUPERVISED | {
    "steps": (3.5, 0.5, 0.08, 0.02),
    "weight_decay": (-0.3, 0.7, 0.003, 0.015),
    "schedule": (0.7, 0.4, 0.03, 0.02),
    "dropout": (-0.95, 0.2, 0.05, 0.3),
}
REINFORCEMENT = SHARED | {
    "batch_size": (0.0, 0.5, 0.08, 0.08),
    "activation": (0.5, 0.5, 0.04, 0.04),
    "hidden_size": (2.2, 0.4, 0.1, 0.05),
    "num_layers": (0.35, 0.2, 0.15, 0.15),
    "gamma": (1.95, 0.4, 0.3, 0.2),
}
RL_SHIFTS = OPTIMIZERS | {"parameters": (-0.15, 0.05), "batch_size": (0.25, 0.15)}
RL_SHIFTS |= {"seen": (-0.15, 0.05)}

GROWTH = {"batch_size": (0.0, 0.3), "dropout": (-0.1, -0.15)}
"""Slopes of optima against parameters and examples. A batch's adds to the usual batch's 0.2."""
RL_GROWTH = {
    "batch_size": (0.0, -0.2),
    "target_interval": (0.0, 0.4),
    "learning_starts": (0.0, 0.6),
    "buffer_size": (0.0, 0.5),
}


def _prior(
    terms: dict[str, Any], shifts: dict[str, Any], growth: dict[str, Any] = GROWTH
) -> NetworkPrior:
    coefficients = {}
    for name, (optimum, deviation, below, above) in terms.items():
        coefficients[f"{name}.optimum"] = optimum, deviation
        coefficients[f"{name}.below"] = log10(below), CURVATURE_DEVIATION
        coefficients[f"{name}.above"] = log10(above), CURVATURE_DEVIATION
        pairs = zip(["parameters", "examples"], growth.get(name, (0.0, 0.0)), strict=True)
        sizes = {size: (slope, SIZE_DEVIATION * deviation) for size, slope in pairs}
        slopes = shifts if name == "learning_rate" else {} if name in OPTIMIZERS else sizes
        coefficients |= {f"{name}.{predictor}": slope for predictor, slope in slopes.items()}
    return NetworkPrior(coefficients)


RULES = {
    # Adam's default in torch and Keras.
    "neural_network": _prior(SUPERVISED | {"learning_rate": (log10(1e-3), 0.5, 0.2, 0.5)}, SHIFTS),
    # BERT's usual rate, which is higher for its small versions (Turc et al. 2019).
    "fine_tuning": _prior(
        FINE_TUNING | {"learning_rate": (log10(3.5e-5), 0.4, 0.3, 0.8)},
        SHIFTS | {"parameters": (-0.35, 0.08), "sgd": (1.9, 0.5)},
    ),
    # About ten times the rate of full fine-tuning.
    "lora": _prior(
        FINE_TUNING
        | {
            "learning_rate": (log10(3.5e-4), 0.35, 0.3, 0.8),
            "rank": (1.6, 0.5, 0.03, 0.02),
            "lora_alpha": (1.5, 0.5, 0.01, 0.01),
            "lora_dropout": (-1.05, 0.2, 0.03, 0.1),
        },
        SHIFTS
        | {"parameters": (-0.15, 0.05), "seen": (-0.15, 0.05), "batch_size": (0.3, 0.15)}
        | {"lora_alpha": (-0.45, 0.15), "rank": (0.1, 0.1)},
    ),
    # The rate and batch size at the typical size are those of Li et al. 2025. The slopes are
    # cautious, since they and Bjorck et al. 2025 disagree about the number of tokens.
    "llm_pretraining": _prior(
        SUPERVISED
        | {
            "learning_rate": (log10(2e-3), 0.35, 0.2, 0.4),
            "batch_size": (0.0, 0.3, 0.1, 0.15),
            "weight_decay": (0.3, 0.4, 0.015, 0.04),
            "beta2": (1.7, 0.4, 0.03, 0.015),
            "warmup_ratio": (-1.1, 0.4, 0.06, 0.04),
            "schedule": (1.0, 0.2, 0.15, 0.02),
            "muon": (0.8, 0.4, 0.12, 0.08),  # it beats AdamW here: Liu et al. 2025
            "dropout": (-1.3, 0.15, 0.05, 0.3),
            "hidden_size": (3.5, 0.4, 0.05, 0.02),
            "num_layers": (1.3, 0.3, 0.1, 0.05),
        },
        SHIFTS | {"parameters": (-0.33, 0.05), "batch_size": (0.3, 0.15), "seen": (-0.08, 0.06)},
        growth={},
    ),
    # Around the defaults of Stable-Baselines3 and RLlib, here and below.
    "ppo": _prior(
        REINFORCEMENT
        | {
            "learning_rate": (log10(4e-4), 0.45, 0.3, 0.4),
            "clip": (log10(0.22), 0.2, 0.2, 0.3),
            "value_clip": (0.5, 0.7, 0.01, 0.003),
            "entropy": (-2.2, 0.5, 0.03, 0.1),
            "value_weight": (-0.25, 0.3, 0.03, 0.02),
            "gae_lambda": (1.15, 0.3, 0.1, 0.1),
            "passes": (0.95, 0.3, 0.15, 0.1),
            "rollout": (2.7, 0.6, 0.04, 0.04),
            "train_batch": (3.6, 0.5, 0.05, 0.05),
            "normalize_advantage": (0.7, 0.4, 0.04, 0.04),
        },
        RL_SHIFTS,
        RL_GROWTH,
    ),
    "dqn": _prior(
        REINFORCEMENT
        | {
            "learning_rate": (log10(5e-4), 0.5, 0.3, 0.4),
            "buffer_size": (5.2, 0.6, 0.04, 0.01),
            "learning_starts": (3.2, 0.6, 0.005, 0.02),
            "target_interval": (2.6, 0.6, 0.04, 0.06),
            "target_network": (0.9, 0.3, 0.1, 0.02),
            "train_freq": (0.5, 0.5, 0.03, 0.06),
            "initial_epsilon": (0.9, 0.3, 0.05, 0.05),
            "final_epsilon": (-1.25, 0.4, 0.03, 0.08),
            "exploration_fraction": (-0.8, 0.3, 0.05, 0.08),
            "prioritized": (0.6, 0.5, 0.03, 0.03),
        },
        RL_SHIFTS,
        RL_GROWTH,
    ),
    "sac": _prior(
        REINFORCEMENT
        | {
            "learning_rate": (log10(5e-4), 0.35, 0.3, 0.4),
            "batch_size": (0.0, 0.3, 0.04, 0.04),
            "hidden_size": (2.45, 0.3, 0.1, 0.05),
            "buffer_size": (5.8, 0.5, 0.04, 0.01),
            "learning_starts": (3.7, 0.5, 0.005, 0.02),
            "tau": (-2.1, 0.4, 0.06, 0.06),
            "target_network": (0.9, 0.3, 0.1, 0.02),
            "train_freq": (0.2, 0.5, 0.03, 0.06),
            "prioritized": (0.4, 0.5, 0.03, 0.03),
        },
        RL_SHIFTS,
        RL_GROWTH,
    ),
}
