"""The user's choices about transfer, checked before any of it is computed."""

from __future__ import annotations

import warnings
from dataclasses import dataclass

from ray_warmstart.checks import check_one_of, check_within
from ray_warmstart.encoders import catalogue
from ray_warmstart.encoders.encoder import Encoder
from ray_warmstart.experience.task import Task
from ray_warmstart.families import CHOICES, KNOWN, vocabulary
from ray_warmstart.space.spelling import loosely
from ray_warmstart.store.folder import RunFolder

STRATEGIES = ("portfolio", "nearest")
THRIFT, MOST_THRIFT = 1.0, 5
HINT_ORDER = {"lora": -1, "neural_network": 1, "mlp": 2}
NOTHING_NEAR = (
    "strategy='nearest' needs an encoder, and tasks made from tables. "
    "Use `Task.from_data` and an encoder other than 'none', or the default strategy."
)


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
        check_one_of("strategy", self.strategy, STRATEGIES)
        check_within("thrift", self.thrift, 0, MOST_THRIFT)

    def check(self, task: Task) -> None:
        """Refuse a task that these options cannot place."""
        if self.strategy == "portfolio" and not isinstance(self.encoder, Encoder):
            return
        if (
            catalogue.embedding(self.encoder).place(task.descriptions, task.name, task.model)
            is None
        ):
            if task.descriptions and isinstance(self.encoder, Encoder):
                raise ValueError(
                    "The encoder has not described this task. "
                    "Make the task with `Task.from_data(..., encoders=[encoder])`."
                )
            if self.strategy == "nearest":
                raise ValueError(NOTHING_NEAR)


def warn_if_unknown(model: str, folder: RunFolder | None) -> None:
    """Unless the model has built-in runs, or runs in the user's store."""
    if model in KNOWN or (folder is not None and folder.files(model)):
        return
    known = [*dict.fromkeys([*KNOWN, *sorted({*folder.models()} - {model} if folder else ())])]
    meant = [name for name in known if loosely(name) == loosely(model)]
    meant += sorted(  # "torch_mlp" is no model of scikit-learn's, and "gpt_lora" no pretraining
        (name for name in KNOWN if name not in CHOICES and vocabulary(name).is_named_in(model)),
        key=lambda name: HINT_ORDER.get(name, 0),
    )
    hint = f"Did you mean {meant[0]!r}? " if meant else ""
    warnings.warn(
        f"There is no experience of the model {model!r}, so the search starts cold. "
        f"The known models are: {', '.join(known)}. {hint}"
        "If it is a new model, its runs in an `Experience` will warm-start later searches.",
        stacklevel=3,
    )
