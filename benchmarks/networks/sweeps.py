"""Our own sweeps, which ship as built-in runs: python -m benchmarks.networks.sweeps CORPORA WORK

Each varies the learning rate and two or three other parameters, so that a few dozen trainings
cover its space. The architecture in a run's name is the unit that the benchmark holds out.
"""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch
from ray import tune

from benchmarks.networks.trainings import architectures as nets
from benchmarks.networks.trainings.corpora import labelled, next_bytes
from benchmarks.networks.trainings.supervised import Training
from ray_warmstart import Task
from ray_warmstart.experience.builder import build_from_function
from ray_warmstart.store.bundles import ship

BERT = partial(nets.PretrainedText, "google/bert_uncased_L-2_H-128_A-2")
MINILM = partial(nets.PretrainedText, "sentence-transformers/all-MiniLM-L6-v2")
RESNET = partial(nets.PretrainedImage, "microsoft/resnet-18")
MINILM_HEAD, RESNET_HEAD = (partial(nets.Head, *whole.args) for whole in (MINILM, RESNET))
PUBLISHED_SIZES = {BERT: 4_400_000, MINILM: 22_700_000}
"""With the embeddings of all tokens."""
TRAINER = {"optimizer": "adamw", "schedule": "linear", "max_grad_norm": 1.0, "batch_size": 16}
"""As Hugging Face's `Trainer` trains."""
LENGTH = 32


@dataclass(frozen=True)
class Sweep:
    """In `settings`, a pair is a log-uniform range, a list is a choice and all else is fixed."""

    model: str
    name: str
    training: Training
    trials: int
    settings: dict[str, Any]

    def space(self) -> dict[str, Any]:
        domains = {tuple: lambda pair: tune.loguniform(*pair), list: tune.choice}
        return {
            k: domains[type(v)](v) if type(v) in domains else v for k, v in self.settings.items()
        }

    def task(self) -> Task:
        typical = {k: v[len(v) // 2] if type(v) is list else v for k, v in self.settings.items()}
        network = PUBLISHED_SIZES.get(self.training.architecture) or self.training.network(typical)
        examples = self.training.examples * (LENGTH if self.model == "llm_pretraining" else 1)
        return Task.from_network(network, model=self.model, examples=examples, name=self.name)


def sweeps(corpora: Path) -> Iterator[Sweep]:
    def sweep(name: str, network: Any, examples: int, trials: int, **settings: Any) -> Sweep:
        data = partial(labelled, corpora, name.split()[-1])
        if model == "llm_pretraining":
            data = partial(next_bytes, corpora, name.split()[-1], LENGTH)
        held_out = {"neural_network": 1000}.get(model, 250 if network is MINILM else 500)
        if getattr(network, "func", None) is nets.Head:
            data = partial(nets.outputs, *network.args, data, examples + held_out)
        training = Training(network, data, examples, held_out)
        return Sweep(model, name, training, trials, shared | settings)

    model = "fine_tuning"
    shared = TRAINER | {"learning_rate": (1e-6, 1e-2), "epochs": 2}
    yield sweep("bert-tiny on trec", BERT, 640, 24, batch_size=[8, 16, 64], epochs=[1, 2, 4])
    yield sweep(
        "bert-tiny on subj", BERT, 480, 20, warmup_ratio=[0.0, 0.1, 0.4], weight_decay=[0.0, 0.3]
    )
    yield sweep(
        "bert-tiny on sst2",
        *(BERT, 1600, 20),
        **{"epochs": 1, "batch_size": 32, "dropout": [0.0, 0.1, 0.3]},
        schedule=["constant", "linear"],
    )
    yield sweep("minilm on trec", MINILM, 400, 6, epochs=1, learning_rate=(1e-5, 3e-3))
    shared = {"learning_rate": (1e-5, 1.0), "epochs": 2, "batch_size": 32, "schedule": "cosine"}
    either = {"optimizer": ["adamw", "sgd"], "momentum": 0.9}
    yield sweep("resnet on cifar10", RESNET, 640, 12, **either, epochs=1)
    yield sweep(
        "resnet on fashion-mnist",
        *(RESNET, 640, 12),
        **{"optimizer": "adam", "learning_rate": (1e-5, 1e-1), "weight_decay": [0.0, 0.01]},
        epochs=1,
    )
    shared = {"learning_rate": (1e-5, 1.0), "optimizer": "adamw", "epochs": 5, "batch_size": 32}
    yield sweep("minilm head on mpqa", MINILM_HEAD, 800, 32, batch_size=[8, 32, 128])
    yield sweep("resnet head on mnist", RESNET_HEAD, 2000, 32, **either)

    model = "lora"
    shared = TRAINER | {"learning_rate": (1e-5, 1e-1), "epochs": 2, "lora_dropout": 0.0}
    shared |= {"r": 8, "lora_alpha": 16}
    yield sweep("bert-tiny on trec", BERT, 640, 20, r=[1, 8, 64], lora_alpha=[4, 16, 128])
    yield sweep("bert-tiny on subj", BERT, 480, 20, r=[2, 32], batch_size=[8, 16, 64])
    yield sweep(
        "bert-tiny on sst2",
        *(BERT, 1600, 20),
        **{"epochs": 1, "batch_size": 32, "lora_alpha": [8, 64], "lora_dropout": [0.0, 0.3]},
    )

    model = "llm_pretraining"
    shared = TRAINER | {"learning_rate": (1e-4, 3e-1), "epochs": 1, "sequence_length": LENGTH}
    shared |= {"schedule": "cosine", "warmup_ratio": 0.05, "beta2": 0.95, "weight_decay": 0.1}
    yield sweep(
        "gpt on reviews",
        *(nets.Transformer, 3200, 20),
        **{"hidden_size": 48, "num_layers": 2, "batch_size": [8, 32, 128]},
        warmup_ratio=[0.0, 0.1],
    )
    yield sweep(
        "gpt on tweets",
        *(nets.Transformer, 3200, 20),
        **{"hidden_size": 64, "weight_decay": [0.0, 0.1, 1.0], "beta1": [0.8, 0.98]},
    )

    model = "neural_network"
    shared = {"learning_rate": (1e-5, 1.0), "optimizer": "adam", "epochs": 3, "batch_size": 64}
    yield sweep(
        "convolutional on fashion-mnist",
        *(nets.convolutional, 3000, 32),
        **{"epochs": 2, "batch_size": [16, 64, 256], "optimizer": ["adam", "sgd"], "momentum": 0.9},
    )
    yield sweep(
        "convolutional on cifar10",
        *(nets.convolutional, 3000, 32),
        **{"optimizer": "sgd", "epochs": 2, "learning_rate": (1e-4, 3.0), "schedule": "cosine"},
        **{"momentum": [0.0, 0.9, 0.99], "weight_decay": [0.0, 1e-3, 1e-1]},
    )
    yield sweep(
        "recurrent on trec", nets.Recurrent, 3000, 32, dropout=[0.0, 0.3, 0.7], hidden_size=[8, 48]
    )
    yield sweep(
        "recurrent on mnist",
        *(nets.Recurrent, 3000, 32),
        **{"optimizer": ["adam", "rmsprop", "sgd"], "schedule": ["constant", "cosine"]},
    )
    yield sweep(
        "transformer on subj",
        *(nets.Transformer, 3000, 32),
        **{"optimizer": "adamw", "epochs": 2, "schedule": "linear"},
        **{"warmup_ratio": [0.0, 0.1, 0.4], "weight_decay": [0.0, 1.0]},
    )
    yield sweep(
        "transformer on mpqa",
        *(nets.Transformer, 3000, 32),
        **{"epochs": 2, "beta1": [0.5, 0.9, 0.99], "beta2": [0.9, 0.999]},
    )
    yield sweep(
        "perceptron on letter",
        *(nets.perceptron, 3900, 32),
        **{"epochs": 6, "optimizer": ["adam", "sgd", "rmsprop", "adagrad"]},
        batch_size=[32, 256],
    )
    yield sweep(
        "perceptron on wall-robot-navigation",
        *(nets.perceptron, 3900, 32),
        **{"epochs": 8, "weight_decay": [0.0, 1e-4, 1e-2], "dropout": [0.0, 0.2, 0.6]},
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--share", type=float, default=1, help="of each sweep's trials")
    args = parser.parse_args()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    for sweep in sweeps(args.corpora):
        metric = "loss" if sweep.model == "llm_pretraining" else "error"
        experience = build_from_function(
            sweep.training,
            args.work / "experience" / sweep.model,
            **{"task": sweep.task(), "space": sweep.space(), "metric": metric, "mode": "min"},
            **{"work": args.work, "trials": max(round(sweep.trials * args.share), 2)},
        )
        ship(experience.runs())
        print(sweep.model, sweep.name, flush=True)


if __name__ == "__main__":
    main()
