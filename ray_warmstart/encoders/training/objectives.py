"""What an encoder is trained to do. Each objective has its network, its batches and its loss."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from ray_warmstart.algorithms.landmarks import rank_normalised
from ray_warmstart.encoders.encoder import PROBE_NAMES
from ray_warmstart.encoders.forward import histograms, matrices
from ray_warmstart.encoders.sample import Sample
from ray_warmstart.encoders.training.networks import Dataset2Vec, Ranker
from ray_warmstart.records import Description
from ray_warmstart.space.parameters import Array


@dataclass(frozen=True)
class Example:
    """A table to train on.

    Attributes:
        family: Related tables share one, and stay on one side of the split for early stopping.
        landmarkers: Scores on [0.5, 1] of configurations that are the same for all examples.
            With several models, there is a row for each.
        sample: The table, which the published objectives read.
        probes: Its "probes" description, which the "preferences" objective reads.
    """

    name: str
    family: str
    landmarkers: Array
    sample: Sample | None = None
    probes: Description | None = None


class TrainingObjective(ABC):
    """A loss over some examples. The defaults are the published ones."""

    batches: ClassVar[int]
    epochs: ClassVar[int] = 500
    patience: ClassVar[int] = 50
    largest_gradient: ClassVar[float] = 1.0
    members: ClassVar[int] = 1
    """The size of the ensemble. Each member stops early on other families."""

    def __init__(self, examples: Sequence[Example], device: torch.device) -> None:
        self._device = device

    @abstractmethod
    def network(self, shrink: int) -> nn.Module:
        """A new network, with the published widths divided by `shrink`."""

    @abstractmethod
    def optimizer(self, network: nn.Module, shrink: int) -> torch.optim.Optimizer: ...

    @abstractmethod
    def loss(self, network: nn.Module, rng: np.random.Generator) -> Tensor:
        """The loss on a random batch."""

    def _tensor(self, array: Array) -> Tensor:
        return torch.tensor(array, dtype=torch.float32, device=self._device)


class _Published(TrainingObjective):
    """Trains Dataset2Vec on the tables themselves."""

    def __init__(self, examples: Sequence[Example], device: torch.device) -> None:
        super().__init__(examples, device)
        self._matrices = [matrices(e.sample) for e in examples if e.sample is not None]
        if len(self._matrices) < len(examples):
            raise ValueError("This objective needs the table of every example. Give `tables`.")
        self._tables = [self._tensor(histograms(*table)) for table in self._matrices]
        self._landmarkers = self._tensor(np.array([e.landmarkers.ravel() for e in examples]))

    def optimizer(self, network: nn.Module, shrink: int) -> torch.optim.Optimizer:
        """A narrower network needs a larger step to change its outputs as much."""
        return torch.optim.Adam(network.parameters(), 1e-4 * shrink)

    def _two_tables(self, rng: np.random.Generator) -> list[int]:
        return rng.choice(len(self._tables), 2, replace=False).tolist()


class Contrastive(_Published):
    """Patches of one table lie close together, and patches of different tables far apart."""

    batches = 64
    PAIRS = 8
    GAMMA = 5

    def network(self, shrink: int) -> nn.Module:
        return Dataset2Vec([512 // shrink] * 3, depth=4, outputs=256 // shrink)

    def loss(self, network: nn.Module, rng: np.random.Generator) -> Tensor:
        same = rng.integers(len(self._tables), size=self.PAIRS // 2).repeat(2).tolist()
        different = [table for _ in range(self.PAIRS // 2) for table in self._two_tables(rng)]
        embeddings = network([self._patch(table, rng) for table in same + different])
        distances = self.GAMMA * (embeddings[::2] - embeddings[1::2]).norm(dim=1)
        near, far = distances.chunk(2)
        return near.mean() - torch.log(1e-7 - torch.expm1(-far)).mean()

    def _patch(self, table: int, rng: np.random.Generator) -> Tensor:
        def some(columns: Array) -> Array:
            kept = rng.random(columns.shape[1]) < 0.5
            return columns[:, kept] if np.any(kept) else columns

        X, Y = self._matrices[table]
        power = rng.integers(3, np.clip(len(X).bit_length() - 1, 3, 8), endpoint=True)
        rows = rng.integers(len(X), size=2**power)
        return self._tensor(histograms(some(X[rows]), some(Y[rows])))


class MetricLearning(_Published):
    """Two tables' embeddings lie as far apart as their landmarkers."""

    batches = 128
    PAIRS = 5

    def network(self, shrink: int) -> nn.Module:
        return Dataset2Vec([512 // shrink] * 3, depth=1, outputs=512 // shrink)

    def loss(self, network: nn.Module, rng: np.random.Generator) -> Tensor:
        tables = [table for _ in range(self.PAIRS) for table in self._two_tables(rng)]
        embeddings, scores = network([self._tables[t] for t in tables]), self._landmarkers[tables]
        gaps = _distance(embeddings[::2], embeddings[1::2]) - _distance(scores[::2], scores[1::2])
        return gaps.square().mean()


class Reconstruction(_Published):
    """A head predicts the landmarkers from the embedding."""

    batches = 32
    patience = 20
    largest_gradient = np.inf
    TABLES = 5

    def network(self, shrink: int) -> nn.Module:
        widths = [256 // shrink, 256 // shrink, 512 // shrink]
        return Dataset2Vec(widths, 1, 512 // shrink, landmarkers=self._landmarkers.shape[1])

    def loss(self, network: nn.Module, rng: np.random.Generator) -> Tensor:
        tables = rng.permutation(len(self._tables))[: self.TABLES].tolist()
        predicted = network([self._tables[table] for table in tables])
        return _distance(predicted, self._landmarkers[tables]).mean()


class Preferences(TrainingObjective):
    """Predicts which configurations a table prefers, and not how hard it is.

    The inputs are the probes. Noise on them stands in for other samples of the same tables.
    """

    batches = 10
    epochs = 60
    patience = 15
    members = 10
    WIDTH = 48
    RAMPS = 6
    NOISE = 0.1
    SPARSITY = 6e-4
    """The penalty on each input's weights as a group, which drops those that do not help."""

    def __init__(self, examples: Sequence[Example], device: torch.device) -> None:
        super().__init__(examples, device)
        probes = [[(e.probes or {})[name] for name in PROBE_NAMES] for e in examples]
        ranks = [rank_normalised(np.atleast_2d(e.landmarkers)).ravel() for e in examples]
        self._probes, self._ranks = self._tensor(np.array(probes)), self._tensor(np.array(ranks))

    def network(self, shrink: int) -> nn.Module:
        return Ranker(self._probes, self._ranks, self.WIDTH, self.RAMPS)

    def optimizer(self, network: nn.Module, shrink: int) -> torch.optim.Optimizer:
        return torch.optim.AdamW(network.parameters(), 4e-3, weight_decay=0.3)

    def loss(self, network: nn.Module, rng: np.random.Generator) -> Tensor:
        first = network.get_parameter("first.weight")
        noise = rng.normal(0, self.NOISE * network.training, (len(self._probes), first.shape[1]))
        error = _distance(network(self._probes, self._tensor(noise)), self._ranks).mean()
        groups = torch.linalg.vector_norm(first.view(self.WIDTH, -1, self.RAMPS), dim=(0, 2))
        return error + self.SPARSITY * network.training * groups.sum()


def _distance(a: Tensor, b: Tensor) -> Tensor:
    return (a - b).square().mean(dim=1)


OBJECTIVES: dict[str, type[TrainingObjective]] = {
    "preferences": Preferences,
    "dataset2vec": Contrastive,
    "metric": MetricLearning,
    "reconstruction": Reconstruction,
}
