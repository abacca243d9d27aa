"""The user's choices about transfer, checked before any of it is computed."""

from __future__ import annotations

import warnings
from collections.abc import Collection
from dataclasses import dataclass

from ray_warmstart.encoders import catalogue
from ray_warmstart.encoders.encoder import Encoder
from ray_warmstart.experience.families import MODELS
from ray_warmstart.experience.task import Task
from ray_warmstart.space.parameters import is_number

STRATEGIES = ("portfolio", "nearest")
THRIFT, MOST_THRIFT = 1.0, 5


@dataclass(frozen=True)
class Options:
    encoder: str | Encoder | None = None
    strategy: str = "portfolio"
    thrift: float = THRIFT

    def __post_init__(self) -> None:
        if not isinstance(self.encoder, Encoder | None) and self.encoder not in catalogue.NAMES:
            raise ValueError(
                f"encoder must be an Encoder or one of {', '.join(map(repr, catalogue.NAMES))}, "
                f"not {self.encoder!r}."
            )
        if self.strategy not in STRATEGIES:
            raise ValueError(f"strategy must be 'portfolio' or 'nearest', not {self.strategy!r}.")
        if not (is_number(self.thrift) and 0 <= self.thrift <= MOST_THRIFT):
            raise ValueError(f"thrift must be from 0 to {MOST_THRIFT}, not {self.thrift!r}.")

    def embedding(self, task: Task) -> catalogue.Embedding:
        embed = catalogue.embedding(self.encoder)
        unseen = task.descriptions and embed.place(task.descriptions, task.name, task.model) is None
        if unseen and isinstance(self.encoder, Encoder):
            raise ValueError(
                "The encoder has not described this task. "
                "Make the task with `Task.from_data(..., encoders=[encoder])`."
            )
        return embed


def warn_if_unknown(model: str, stored: Collection[str]) -> None:
    """`stored` holds the models that the user has runs of."""
    if model not in MODELS and model not in stored:
        warnings.warn(
            f"There is no experience of the model {model!r}, so the search starts cold. "
            f"The known models are: {', '.join(dict.fromkeys([*MODELS, *sorted(stored)]))}.",
            stacklevel=3,
        )
