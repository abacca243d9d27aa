"""What is being tuned, and on what kind of data."""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from ray_warmstart.checks import check_one_of
from ray_warmstart.encoders.network import NETWORK, describe_network
from ray_warmstart.records.run import KINDS
from ray_warmstart.roles.metrics import implied_kind
from ray_warmstart.space.matching.sources import TableShape

if TYPE_CHECKING:
    from ray_warmstart.encoders.encoder import Encoder
    from ray_warmstart.encoders.kinds import Certainty, Kind
    from ray_warmstart.encoders.sample import Sample

PROBED_SCALE = 3
"""The probes clip the logarithm of a target's scale to this, so a larger one is kept apart."""


@dataclass(frozen=True)
class Task:
    """A model to tune and, if there is a table or a network, a description of it.

    `Task(model=...)` alone is a task with neither: transfer then rests on results.

    Attributes:
        model: Runs transfer between tasks with the same model name.
        name: Any text. Runs with the same name are runs of the same task.
        kind: "classification" or "regression", if there is a table.
        descriptions: Summary numbers by the encoder that made them. They hold no rows, column
            names or labels.
        certainty: Of `kind`. Whole numbers may be classes, or ratings, counts or scores.
        alternative: Unless `kind` is certain, the descriptions as a task of the other kind.
        fingerprint: 32 bytes that tell a grown table from another one that looks like it.
    """

    model: str
    name: str | None = None
    kind: Kind | None = None
    descriptions: Mapping[str, Mapping[str, float]] = field(
        default_factory=dict, repr=False, hash=False
    )
    certainty: Certainty = field(default="certain", repr=False, compare=False)
    alternative: Mapping[str, Mapping[str, float]] = field(
        default_factory=dict, repr=False, compare=False
    )
    fingerprint: str | None = field(default=None, repr=False, compare=False)

    def __post_init__(self) -> None:
        if not isinstance(self.model, str) or not self.model:
            raise TypeError(f"model must be a name, such as 'lightgbm', not {self.model!r}.")
        if not isinstance(self.name, str | None):
            raise TypeError(f"name must be text or None, not {self.name!r}.")
        if self.kind is not None:
            check_one_of("kind", self.kind, KINDS)

    @property
    def shape(self) -> TableShape:
        """The table's kind and size, as far as its description has them."""
        numbers = self.descriptions.get("probes", {})
        logs = {"target": numbers.get("log_target_scale", 0), **self.descriptions.get("scales", {})}
        scales = {name: 10**log for name, log in logs.items()}
        if not {"log_rows", "log_columns"} <= numbers.keys():
            return TableShape(self.kind, scales=scales)
        rows, columns = (round(10 ** numbers[name]) for name in ("log_rows", "log_columns"))
        return TableShape(self.kind, rows, columns, scales)

    def for_metric(self, metric: str | None) -> Task:
        """With the kind that a metric's name implies, if the target left that open."""
        if self.certainty == "certain" or (kind := implied_kind(metric)) is None:
            return self
        descriptions = self.descriptions if kind == self.kind else self.alternative
        return replace(
            self, kind=kind, descriptions=descriptions, certainty="certain", alternative={}
        )

    @classmethod
    def from_data(
        cls,
        X: Any,
        y: Any,
        *,
        model: str,
        name: str | None = None,
        kind: Kind | None = None,
        encoders: Iterable[Encoder] = (),
        sample_weight: Any = None,
    ) -> Task:
        """Describe a dataset from a sample of it.

        Args:
            X: A NumPy array, SciPy sparse matrix, or pandas, Polars, Arrow or Ray Data table.
            y: One target for each row, matched by position. Rows without one are left out. For
                Ray Data, the name of the target's column.
            model: The name of the model to tune, such as "lightgbm".
            name: Any text. Runs with the same name are runs of the same task.
            kind: "classification" or "regression". By default it is read from `y` and, if that
                has whole numbers that may be either, from the name of the search's metric.
            encoders: Encoders of your own, to describe it beside the shipped ones.
            sample_weight: The rows' weights in training. Only their mean is kept.

        Raises:
            ValueError: If the lengths differ, there are no rows, or `y` has only one value.
        """
        from ray_warmstart.encoders import depth
        from ray_warmstart.encoders.catalogue import describe
        from ray_warmstart.encoders.fingerprint import fingerprint
        from ray_warmstart.encoders.sample import draw_sample
        from ray_warmstart.experience.ray_data import is_dataset, sampler

        draw = sampler(X, y) if is_dataset(X) else partial(draw_sample, X, y)
        sample, encoders, alternative = draw(kind), [*encoders], {}
        if sample.certainty != "certain":
            other: Kind = "regression" if sample.kind == "classification" else "classification"
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", UserWarning)  # given already
                as_other = draw(other)
                alternative = describe(as_other, encoders) | depth.describe(as_other, draw)
        descriptions = describe(sample, encoders) | depth.describe(sample, draw)
        if scales := _scales(sample, sample_weight):
            more = {"scales": scales}
            descriptions, alternative = descriptions | more, alternative and alternative | more
        digits = None if is_dataset(X) else fingerprint(X)
        return cls(model, name, sample.kind, descriptions, sample.certainty, alternative, digits)

    @classmethod
    def from_network(
        cls, network: Any, *, model: str, examples: float | None = None, name: str | None = None
    ) -> Task:
        """Describe a neural network by its size. No weights or layer names are kept.

        Args:
            network: A torch module or Keras model, or its number of parameters.
            model: How it is trained: "neural_network" (from scratch), "fine_tuning", "lora",
                "llm_pretraining", "ppo", "dqn", "sac", or a name of your own.
            examples: The number of training examples, or of tokens for "llm_pretraining".
            name: Any text. Runs with the same name are runs of the same task.
        """
        return cls(model, name, descriptions={NETWORK: describe_network(network, examples)})

    @classmethod
    def from_openml(cls, dataset_id: int, *, model: str, encoders: Iterable[Encoder] = ()) -> Task:
        """Describe an OpenML dataset with its default target. Needs the `openml` extra.

        A numeric target with more than two values means regression.

        Raises:
            ValueError: If the id is unknown, or the dataset has no single default target.
            ConnectionError: If the server cannot be reached.
        """
        from ray_warmstart.experience.openml import fetch_dataset

        data = fetch_dataset(dataset_id)
        return cls.from_data(
            data.X, data.y, model=model, name=data.name, kind=data.kind, encoders=encoders
        )


def briefly_described(task: Task, X: Any, y: Any, kind: Kind | None) -> Task:
    """With a table's statistics, but none of the fits that `Task.from_data` makes on it."""
    from ray_warmstart.encoders.encoder import PROBES
    from ray_warmstart.encoders.probes import statistics
    from ray_warmstart.encoders.sample import draw_sample

    sample = draw_sample(X, y, kind)
    return replace(task, kind=sample.kind, descriptions={PROBES: statistics(sample)})


def _scales(sample: Sample, sample_weight: Any) -> dict[str, float]:
    """The logarithms of the mean weight, and of a target's scale that the probes would clip."""
    scales = {}
    if sample.kind == "regression" and abs(log := math.log10(sample.y.std() or 1)) > PROBED_SCALE:
        scales["target"] = round(log, 3)
    if sample_weight is not None:
        if not 0 < (mean := float(np.mean(sample_weight))) < math.inf:
            raise ValueError(f"sample_weight must have a positive mean, not {mean}.")
        scales["weight"] = math.log10(mean)
    return scales


def check_task(task: Task) -> Task:
    if not isinstance(task, Task):
        raise TypeError("task must be a Task, such as Task.from_data(X, y, model='lightgbm').")
    return task
