"""The encoders' networks in torch, for training. `forward.py` runs the trained weights."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu

from ray_warmstart.encoders.forward import GRID, NARROWEST


class Stage(nn.Module):
    """A dense layer, one residual block of `depth` more, and a linear layer."""

    def __init__(self, inputs: int, width: int, depth: int, outputs: int) -> None:
        super().__init__()
        self.first = nn.Linear(inputs, width)
        self.block = nn.ModuleList(nn.Linear(width, width) for _ in range(depth))
        self.last = nn.Linear(width, outputs)

    def forward(self, x: Tensor) -> Tensor:
        x = skip = gelu(self.first(x))
        for layer in self.block:
            x = gelu(layer(x))
        return self.last(x + skip)


class Dataset2Vec(nn.Module):
    """h(mean over pairs of g(mean over rows of f([x, y]))), from Jomaa et al.

    With `landmarkers`, a head turns that embedding into as many predicted scores on [0.5, 1].
    """

    grid: Tensor

    def __init__(
        self, widths: Sequence[int], depth: int, outputs: int, landmarkers: int = 0
    ) -> None:
        super().__init__()
        f, g, h = widths
        self.f = Stage(2, f, depth, f)
        self.g = nn.Linear(f, g)
        self.h = Stage(g, h, depth, outputs)
        # With torch's default weights, all tables start almost alike, and training stalls.
        for layer in self.modules():
            if isinstance(layer, nn.Linear) and layer is not self.h.last:
                nn.init.kaiming_normal_(layer.weight)
        self.head = None
        if landmarkers:
            self.head = nn.Sequential(nn.Linear(outputs, h), nn.GELU(), nn.Linear(h, landmarkers))
            # An output that starts outside the clip would have no gradient, and never learn.
            nn.init.constant_(self.head.get_parameter("2.bias"), 0.5)
        self.register_buffer("grid", torch.tensor(GRID, dtype=torch.float32), persistent=False)

    def forward(self, tables: Sequence[Tensor]) -> Tensor:
        """A row for each table, given as its `forward.histograms`."""
        pairs = gelu(self.g(torch.cat(list(tables)) @ self.f(self.grid)))
        means = [own.mean(dim=0) for own in torch.split(pairs, [*map(len, tables)])]
        embeddings = self.h(torch.stack(means))
        if self.head is None:
            return embeddings
        return 0.5 + 0.5 * self.head(embeddings).clip(0, 1)


class Ranker(nn.Module):
    """From a "probes" description to the ranks of the landmarkers, starting at their means.

    Each input is spread over ramps between its quantiles. A network can then learn thresholds as
    readily as trees do, and treats a table beyond the training range as one at its edge.
    """

    knots: Tensor
    centre: Tensor
    usual: Tensor

    def __init__(self, probes: Tensor, ranks: Tensor, width: int, ramps: int) -> None:
        super().__init__()
        probes, levels = probes.cpu(), torch.linspace(0, 1, ramps + 1)
        even = torch.lerp(probes.amin(dim=0), probes.amax(dim=0), levels[:, None])
        self.register_buffer("knots", (even + probes.quantile(levels, dim=0)).T.contiguous() / 2)
        self.register_buffer("centre", self._ramps(probes).mean(dim=0))
        self.first = nn.Linear(len(self.centre), width)
        self.second = nn.Linear(width, width)
        self.last = nn.Linear(width, ranks.shape[1])
        self.register_buffer("usual", ranks.mean(dim=0).cpu())

    def forward(self, probes: Tensor, noise: Tensor) -> Tensor:
        hidden = gelu(self.first(self._ramps(probes) - self.centre + noise))
        return self.usual + self.last(gelu(self.second(hidden)))

    def _ramps(self, probes: Tensor) -> Tensor:
        heights = (probes[..., None] - self.knots[:, :-1]) / self.knots.diff().clamp(min=NARROWEST)
        return heights.clip(0, 1).flatten(1)
