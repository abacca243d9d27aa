"""A trained encoder, and the safetensors file that holds it."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from ray_warmstart.encoders import forward
from ray_warmstart.records import Description
from ray_warmstart.space.parameters import Array

if TYPE_CHECKING:
    from ray_warmstart.encoders.sample import Sample

FORMAT = "ray_warmstart encoder 1"
PROBES, DEPTH = "probes", "depth"
DECIMALS = 4
STATISTICS = (
    *("log_rows", "log_columns", "log_classes", "class_balance", "log_rarest_class"),
    *("log_target_scale", "target_tails", "categorical", "discrete", "missing", "independence"),
)
PROBE_NAMES = (
    *STATISTICS,
    *("best_probe", "linear", "additive", "neighbours", "small_tree", "forest", "extra_trees"),
    *("shallow_boosting", "deep_boosting"),
)
"""The numbers in a "probes" description. Stored runs hold them, so their meanings are fixed."""


@dataclass(frozen=True, eq=False)
class Encoder:
    """Trained weights that place a dataset among others. `train_encoder` makes one.

    Attributes:
        objective: What it was trained to do.
        tasks: Its descriptions of the tasks that it was trained on, by name. They stand in for
            those of runs that were recorded before it existed.
        models: Its outputs fall into an equal block for each of these models.
    """

    objective: str
    weights: forward.Weights = field(repr=False)
    tasks: Mapping[str, Description] = field(default_factory=dict, repr=False)
    models: tuple[str, ...] = ()

    @cached_property
    def name(self) -> str:
        """What its descriptions are filed under. Other weights have another name."""
        return f"{self.objective}-{hashlib.sha256(save(dict(self.weights))).hexdigest()[:8]}"

    @property
    def reads_tables(self) -> bool:
        """Otherwise it reads the "probes" description, which every stored table has."""
        return self.objective != "preferences"

    def describe(self, sample: Sample) -> dict[str, float]:
        numbers = forward.dataset2vec(self.weights, forward.histograms(*forward.matrices(sample)))
        return {str(i): round(number, DECIMALS) for i, number in enumerate(numbers.tolist())}

    def embed(
        self, descriptions: Mapping[str, Description], name: str | None, model: str
    ) -> Array | None:
        """A task's vector, or None if its descriptions and name are not enough to make one."""
        key = self.name if self.reads_tables else PROBES
        found = descriptions.get(key) or self.tasks.get(name or "")
        if self.reads_tables:
            return as_vector(found, map(str, range(len(found or ()))))
        if (inputs := as_vector(found, PROBE_NAMES)) is None:
            return None
        ranks = forward.preferences(self.weights, inputs)
        if model not in self.models:
            return ranks
        return np.split(ranks, len(self.models))[self.models.index(model)]

    def save(self, path: str | os.PathLike[str]) -> None:
        about = {"objective": self.objective, "tasks": self.tasks, "models": self.models}
        Path(path).write_bytes(save(dict(self.weights), {FORMAT: json.dumps(about)}))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Encoder:
        """Read a file that `save` wrote. It holds only numbers and text, so no code runs."""
        try:
            with safe_open(path, "numpy") as file:
                metadata = file.metadata() or {}
                weights = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        except SafetensorError as error:
            raise ValueError(
                f"{path} is damaged, or is not an encoder ({error}). Give a file that `save` wrote."
            ) from error
        if FORMAT not in metadata:
            raise ValueError(
                f"{path} is not an encoder, or is from a newer ray_warmstart. "
                "Give a file that `save` wrote, or upgrade."
            )
        about = json.loads(metadata[FORMAT])
        return cls(about["objective"], weights, about["tasks"], tuple(about["models"]))


def as_vector(description: Description | None, names: Iterable[str]) -> Array | None:
    """None unless the description has all of these numbers."""
    values = [(description or {}).get(name) for name in names]
    return np.array(values, dtype=float) if values and None not in values else None
