"""A search space for each way of training a network, in its usual library's names."""

from __future__ import annotations

from typing import Any

from ray import tune


def neural_network() -> dict[str, Any]:
    """For `torch.optim.AdamW`."""
    return {
        "lr": tune.loguniform(1e-5, 1e-1),
        "weight_decay": tune.loguniform(1e-6, 1e-1),
        "batch_size": tune.choice([16, 32, 64, 128, 256]),
        "dropout": tune.uniform(0.0, 0.5),
        "optimizer": "adamw",
    }


def fine_tuning() -> dict[str, Any]:
    """For Hugging Face's `TrainingArguments`."""
    return {
        "learning_rate": tune.loguniform(1e-6, 3e-3),
        "per_device_train_batch_size": tune.choice([8, 16, 32, 64]),
        "num_train_epochs": tune.randint(1, 6),
        "warmup_steps": tune.choice([0, 10, 30, 100, 300]),
        "weight_decay": tune.uniform(0.0, 0.3),
    }


def lora() -> dict[str, Any]:
    """The rate is for `TrainingArguments`, and the rest for PEFT's `LoraConfig`."""
    return {
        "learning_rate": tune.loguniform(1e-5, 3e-2),
        "r": tune.choice([4, 8, 16, 32, 64]),
        "lora_alpha": tune.choice([8, 16, 32, 64]),
        "lora_dropout": tune.uniform(0.0, 0.2),
    }


def llm_pretraining() -> dict[str, Any]:
    """For `TrainingArguments`. The hardware usually decides the batch size."""
    return {
        "learning_rate": tune.loguniform(1e-4, 3e-2),
        "warmup_steps": tune.lograndint(10, 4001),
        "weight_decay": tune.uniform(0.0, 0.3),
        "adam_beta1": tune.choice([0.8, 0.9, 0.95]),
        "adam_beta2": tune.choice([0.95, 0.98, 0.99, 0.999]),
    }


def ppo() -> dict[str, Any]:
    """For Stable-Baselines3's `PPO`."""
    return {
        "learning_rate": tune.loguniform(1e-5, 1e-2),
        "batch_size": tune.choice([32, 64, 128, 256, 512]),
        "clip_range": tune.uniform(0.05, 0.4),
        "ent_coef": tune.loguniform(1e-4, 1e-1),
        "gae_lambda": tune.uniform(0.8, 1.0),
        "vf_coef": tune.uniform(0.1, 1.0),
    }


def dqn() -> dict[str, Any]:
    """For Stable-Baselines3's `DQN`."""
    return {
        "learning_rate": tune.loguniform(1e-5, 1e-2),
        "batch_size": tune.choice([32, 64, 128, 256]),
        "buffer_size": tune.lograndint(10_000, 1_000_001),
        "learning_starts": tune.lograndint(100, 10_001),
        "target_update_interval": tune.lograndint(10, 10_001),
        "exploration_final_eps": tune.uniform(0.01, 0.2),
    }


def sac() -> dict[str, Any]:
    """For Stable-Baselines3's `SAC`."""
    return {
        "learning_rate": tune.loguniform(1e-5, 1e-2),
        "batch_size": tune.choice([64, 128, 256, 512, 1024]),
        "buffer_size": tune.lograndint(10_000, 1_000_001),
        "learning_starts": tune.lograndint(100, 20_001),
        "tau": tune.loguniform(1e-3, 0.1),
        "gamma": tune.choice([0.95, 0.98, 0.99, 0.995, 0.999]),
    }
