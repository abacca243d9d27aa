"""The examples for networks. Those of further libraries are in tests/libraries."""

import runpy
from pathlib import Path

import pytest
from ray import tune
from ray.tune.schedulers import PopulationBasedTraining

from ray_warmstart import Task, WarmStartSearch

EXAMPLES = Path(__file__).parents[2] / "examples"

pytestmark = pytest.mark.usefixtures("cluster")


def example(name):
    return runpy.run_path(str(EXAMPLES / f"{name}.py"))


def save_tiny_bert(folder, opinions):
    import torch
    from transformers import BertConfig, BertModel, BertTokenizer

    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *opinions]
    BertTokenizer({word: i for i, word in enumerate(words)}).save_pretrained(folder)
    torch.manual_seed(0)
    config = BertConfig(vocab_size=9, hidden_size=12, num_hidden_layers=1, initializer_range=0.3)
    BertModel(config).save_pretrained(folder)
    return str(folder)


def check_population(method, monkeypatch):
    first, add = [], PopulationBasedTraining.on_trial_add

    def recording(scheduler, controller, trial):
        first.append(trial.config["lr"])
        add(scheduler, controller, trial)

    monkeypatch.setattr(PopulationBasedTraining, "on_trial_add", recording)
    population, results = example("population")["main"](size=3, method=method)
    assert first == [config["lr"] for config in population]
    assert len({*first}) == 3
    assert not results.errors
    assert results.get_best_result().metrics["accuracy"] > 0.85


def test_population_based_training_starts_from_experience(monkeypatch):
    check_population("PBT", monkeypatch)


def test_the_hugging_face_trainer_needs_no_metric_or_mode(tmp_path):
    recipe = example("hugging_face")
    best = recipe["main"](save_tiny_bert(tmp_path, recipe["OPINIONS"][0]), trials=2)
    trials = best.run_summary.trials
    assert best.objective == min(trial.last_result["eval_loss"] for trial in trials)
    assert [trial.status for trial in trials] == ["TERMINATED"] * 2
    assert trials[0].config["learning_rate"] > 1e-4  # for so small a network


def test_a_share_that_the_trainer_would_round_to_zero_is_refused(tmp_path):
    from torch import nn
    from transformers import Trainer, TrainingArguments

    trainer = Trainer(model_init=lambda: nn.Linear(1, 1), args=TrainingArguments(tmp_path))
    with pytest.raises(ValueError, match=r"warmup_steps=0\.0"):
        trainer.hyperparameter_search(
            backend="ray",
            hp_space=lambda _: {"warmup_steps": tune.uniform(0, 0.2)},
            search_alg=WarmStartSearch(task=Task("fine_tuning")),
            storage_path=str(tmp_path),
        )
