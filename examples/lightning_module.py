"""Warm-start a Lightning module, and stop its poor trials early. It needs `lightning`."""

import lightning
import torch
from ray import tune
from ray.tune.integration.pytorch_lightning import TuneReportCheckpointCallback
from sklearn.datasets import load_digits
from torch import nn
from torch.utils.data import DataLoader

from ray_warmstart import HyperUCBScheduler, Task, WarmStartSearch

EPOCHS, EXAMPLES = 4, 1200
SPACE = {
    "model": {"lr": tune.loguniform(1e-6, 1), "weight_decay": tune.loguniform(1e-3, 1)},
    "batch_size": tune.choice([32, 64, 128]),
    "trainer": {"max_epochs": EPOCHS, "accumulate_grad_batches": tune.choice([1, 2])},
}


class Classifier(lightning.LightningModule):
    def __init__(self, lr=1e-3, weight_decay=0.0):
        super().__init__()
        self.save_hyperparameters()
        self.net = nn.Sequential(nn.Linear(64, 128), nn.ReLU(), nn.Linear(128, 10))

    def training_step(self, batch):
        return nn.functional.cross_entropy(self.net(batch[0]), batch[1])

    def validation_step(self, batch):
        self.log("accuracy", (self.net(batch[0]).argmax(1) == batch[1]).float().mean())

    def configure_optimizers(self):
        return torch.optim.AdamW(self.parameters(), **self.hparams)


def train(config):
    images, labels = load_digits(return_X_y=True)
    data = [*zip((images / 16).astype("float32"), labels, strict=True)]
    report = TuneReportCheckpointCallback("accuracy", save_checkpoints=False)
    lightning.Trainer(callbacks=[report], enable_progress_bar=False, **config["trainer"]).fit(
        Classifier(**config["model"]),
        DataLoader(data[:EXAMPLES], config["batch_size"], shuffle=True),
        DataLoader(data[EXAMPLES:], 1000),
    )


def main(trials=6):
    task = Task.from_network(Classifier(), model="neural_network", examples=EXAMPLES)
    tune_config = tune.TuneConfig(
        search_alg=WarmStartSearch(task=task, seed=0),
        scheduler=HyperUCBScheduler(max_t=EPOCHS),
        metric="accuracy",
        mode="max",
        num_samples=trials,
        reuse_actors=True,
    )
    best = tune.Tuner(train, param_space=SPACE, tune_config=tune_config).fit().get_best_result()
    print(f"Accuracy {best.metrics['accuracy']:.3f} with {best.config}")
    return best


if __name__ == "__main__":
    main()
