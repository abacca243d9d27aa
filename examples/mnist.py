"""Tune the HyperUCB paper's MNIST perceptron, and draw where each trial was stopped.

It needs the `examples` and `train` extras, and downloads MNIST unless the data folder has it.
"""

import argparse
import gzip
import tempfile
import urllib.request
from pathlib import Path

import numpy as np
import torch
from ray import tune
from torch import nn

from ray_warmstart import HyperUCBScheduler, HyperUCBSearch, plots

MIRROR = "https://ossci-datasets.s3.amazonaws.com/mnist"
ACTIVATIONS = {"relu": nn.ReLU, "tanh": nn.Tanh, "sigmoid": nn.Sigmoid}
SPACE = {
    "learning_rate": tune.loguniform(1e-4, 1),
    "layers": tune.randint(1, 6),
    "neurons": tune.choice([16, 32, 64, 128, 256, 512]),
    "activation": tune.choice([*ACTIVATIONS]),
}
BATCH, BATCHES_PER_STEP = 100, 100


def load(folder, mirror=MIRROR):
    """The training images and labels, and then the validation ones."""
    arrays = []
    for part in ("train", "t10k"):
        for kind, header, shape in (("images-idx3", 16, (-1, 784)), ("labels-idx1", 8, -1)):
            path = Path(folder, f"{part}-{kind}-ubyte.gz")
            if not path.exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                draft, _ = urllib.request.urlretrieve(f"{mirror}/{path.name}", f"{path}.part")
                Path(draft).replace(path)
            content = gzip.decompress(path.read_bytes())
            arrays.append(np.frombuffer(content, np.uint8, offset=header).reshape(shape))
    return arrays


def on_device(arrays):
    device = "cuda" if torch.cuda.is_available() else "cpu"
    return [torch.tensor(array, device=device) for array in arrays]


class Perceptron:
    def __init__(self, config, data):
        self.data, layers, width = data, [], 784
        for _ in range(config["layers"]):
            layers += [nn.Linear(width, config["neurons"]), ACTIVATIONS[config["activation"]]()]
            width = config["neurons"]
        self.model = nn.Sequential(*layers, nn.Linear(width, 10)).to(data[0].device)
        self.optimizer = torch.optim.RMSprop(self.model.parameters(), config["learning_rate"])

    def step(self):
        """Train for one of the paper's resource units, and validate."""
        images, labels, unseen, answers = self.data
        for rows in torch.randint(len(images), (BATCHES_PER_STEP, BATCH), device=images.device):
            self.optimizer.zero_grad()
            nn.functional.cross_entropy(self.model(images[rows] / 255), labels[rows]).backward()
            self.optimizer.step()
        with torch.no_grad():
            logits = self.model(unseen / 255)
        error = (logits.argmax(dim=1) != answers).float().mean()
        return {"loss": nn.functional.cross_entropy(logits, answers).item(), "error": error.item()}

    def save(self, folder):
        torch.save([self.model.state_dict(), self.optimizer.state_dict()], Path(folder, "state.pt"))

    def load(self, folder):
        weights, moments = torch.load(Path(folder, "state.pt"), map_location="cpu")
        self.model.load_state_dict(weights)
        self.optimizer.load_state_dict(moments)


def train(config, data):
    perceptron = Perceptron(config, on_device(data))
    if checkpoint := tune.get_checkpoint():
        with checkpoint.as_directory() as folder:
            perceptron.load(folder)
    while True:  # the scheduler ends every trial
        metrics = perceptron.step()
        with tempfile.TemporaryDirectory() as folder:
            perceptron.save(folder)
            tune.report(metrics, checkpoint=tune.Checkpoint.from_directory(folder))


def main(data="mnist", trials=30, max_t=27, gpus=0.0, method="asynchronous"):
    scheduler = HyperUCBScheduler(max_t=max_t, method=method)
    results = tune.Tuner(
        tune.with_resources(tune.with_parameters(train, data=load(data)), {"cpu": 1, "gpu": gpus}),
        param_space=SPACE,
        tune_config=tune.TuneConfig(
            scheduler=scheduler,
            search_alg=HyperUCBSearch(scheduler, seed=0),
            metric="error",
            mode="min",
            num_samples=trials,
            reuse_actors=True,
        ),
        run_config=tune.RunConfig(checkpoint_config=tune.CheckpointConfig(num_to_keep=3)),
    ).fit()
    best = results.get_best_result()
    print(f"Error {best.metrics['error']:.2%} with {best.config}")
    axes = plots.learning_curves(results, scheduler)
    axes.set_yscale("log")
    axes.figure.savefig("curves.png", dpi=110)
    print("Saved curves.png")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, argument_default=argparse.SUPPRESS)
    parser.add_argument("data", nargs="?", help="the folder of MNIST's four .gz files")
    parser.add_argument("--trials", type=int)
    parser.add_argument("--max-t", type=int, help="a whole training, in steps of 100 batches")
    parser.add_argument("--gpus", type=float, help="for each trial, such as 0.25")
    parser.add_argument("--method", choices=["asynchronous", "synchronous", "published"])
    main(**vars(parser.parse_args()))
