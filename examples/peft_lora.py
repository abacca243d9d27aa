"""Warm-start LoRA with PEFT, on a toy sentiment task.

It needs `peft`, `transformers` and `accelerate`, and downloads a small BERT.
"""

import tempfile
from itertools import product

from peft import LoraConfig, get_peft_model
from ray import tune
from transformers import BertForSequenceClassification, BertTokenizer, Trainer, TrainingArguments

from ray_warmstart import Task, WarmStartSearch

SUBJECTS = ["film", "book", "meal", "song", "hotel", "game", "show", "trip"]
OPINIONS = [["bad", "awful", "boring", "poor"], ["good", "great", "lovely", "superb"]]
SPACE = {
    "args": {"learning_rate": tune.loguniform(1e-6, 1e-1), "num_train_epochs": 10},
    "lora": {"r": tune.choice([2, 8, 32]), "lora_alpha": 16, "lora_dropout": tune.uniform(0, 0.3)},
}


def train(config, checkpoint):
    tokenizer = BertTokenizer.from_pretrained(checkpoint)
    examples = [
        {**tokenizer(f"the {subject} was {opinion}"), "label": label}
        for subject, (label, opinions) in product(SUBJECTS, enumerate(OPINIONS))
        for opinion in opinions
    ]
    network = BertForSequenceClassification.from_pretrained(checkpoint)
    network = get_peft_model(network, LoraConfig(task_type="SEQ_CLS", **config["lora"]))
    with tempfile.TemporaryDirectory() as folder:
        args = TrainingArguments(folder, save_strategy="no", **config["args"])
        trainer = Trainer(network, args, train_dataset=examples[:48], processing_class=tokenizer)
        trainer.train()
        return {"loss": trainer.evaluate(examples[48:])["eval_loss"]}


def main(checkpoint="google/bert_uncased_L-2_H-128_A-2", trials=5):
    network = BertForSequenceClassification.from_pretrained(checkpoint)
    tune_config = tune.TuneConfig(
        search_alg=WarmStartSearch(task=Task.from_network(network, model="lora", examples=48)),
        metric="loss",
        mode="min",
        num_samples=trials,
        reuse_actors=True,
    )
    trainable = tune.with_parameters(train, checkpoint=checkpoint)
    best = tune.Tuner(trainable, param_space=SPACE, tune_config=tune_config).fit().get_best_result()
    print(f"Loss {best.metrics['loss']:.3f} with {best.config}")
    return best


if __name__ == "__main__":
    main()
