"""Start population-based training from experience.

Tune allows no searcher beside PBT or PB2, so the population is given as points to evaluate.
It needs the `train` extra.
"""

import tempfile
from pathlib import Path

import torch
from ray import tune
from ray.tune.schedulers import PopulationBasedTraining
from ray.tune.schedulers.pb2 import PB2
from ray.tune.search import BasicVariantGenerator
from sklearn.datasets import load_digits
from torch import nn

from ray_warmstart import Experience, Task

EXAMPLES, RATES = 1200, [1e-6, 1.0]
SPACE = {"lr": tune.loguniform(*RATES), "optimizer": "adam", "batch_size": 32, "epochs": 6}


def network():
    return nn.Sequential(nn.Linear(64, 128), nn.ReLU(), nn.Linear(128, 10))


def train(config):
    images, labels = load_digits(return_X_y=True)
    x, y = torch.tensor(images / 16, dtype=torch.float32), torch.tensor(labels)
    net, done = network(), 0
    if checkpoint := tune.get_checkpoint():
        with checkpoint.as_directory() as folder:
            weights, done = torch.load(Path(folder, "net.pt"))
        net.load_state_dict(weights)
    optimizer = torch.optim.Adam(net.parameters(), config["lr"])
    for epoch in range(done + 1, config["epochs"] + 1):
        for batch in torch.randperm(EXAMPLES).split(config["batch_size"]):
            optimizer.zero_grad()
            nn.functional.cross_entropy(net(x[batch]), y[batch]).backward()
            optimizer.step()
        accuracy = (net(x[EXAMPLES:]).argmax(1) == y[EXAMPLES:]).float().mean().item()
        with tempfile.TemporaryDirectory() as folder:
            torch.save((net.state_dict(), epoch), Path(folder, "net.pt"))
            checkpoint = tune.Checkpoint.from_directory(folder)
            tune.report({"accuracy": accuracy, "lr": config["lr"]}, checkpoint=checkpoint)


def main(size=4, method="PBT"):
    task = Task.from_network(network(), model="neural_network", examples=EXAMPLES)
    population = Experience.builtin().suggest(task, SPACE, size)
    every = {"time_attr": "training_iteration", "perturbation_interval": 2}
    if method == "PB2":
        scheduler = PB2(hyperparam_bounds={"lr": RATES}, **every)
    else:
        scheduler = PopulationBasedTraining(hyperparam_mutations={"lr": SPACE["lr"]}, **every)
    tune_config = tune.TuneConfig(
        search_alg=BasicVariantGenerator(points_to_evaluate=population),
        scheduler=scheduler,
        metric="accuracy",
        mode="max",
        num_samples=size,
        reuse_actors=True,
    )
    results = tune.Tuner(train, param_space=SPACE, tune_config=tune_config).fit()
    best = results.get_best_result()
    print(f"Accuracy {best.metrics['accuracy']:.3f} with {best.config}")
    return population, results


if __name__ == "__main__":
    main()
