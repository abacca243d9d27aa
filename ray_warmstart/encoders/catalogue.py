"""The encoders that can be chosen by name."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from threadpoolctl import threadpool_limits

from ray_warmstart.encoders.encoder import PROBE_NAMES, PROBES, STATISTICS, Encoder, as_vector
from ray_warmstart.records import Description
from ray_warmstart.space.parameters import Array

if TYPE_CHECKING:
    from ray_warmstart.encoders.sample import Sample

View = Callable[[Mapping[str, Description], str | None, str], Array | None]
"""A task's vector from its descriptions, name and model, or None if they do not suffice."""

WEIGHTS = Path(__file__).resolve().with_name("weights")
DEFAULT = "preferences"
PUBLISHED = ("dataset2vec", "metric", "reconstruction")
HAND_MADE = {"probes": PROBE_NAMES, "statistics": STATISTICS}
NAMES = (DEFAULT, *PUBLISHED, *HAND_MADE, "none")


@cache
def shipped(name: str) -> Encoder:
    return Encoder.load(WEIGHTS / f"{name}.safetensors")


@dataclass(frozen=True)
class Embedding:
    """Where an encoder places a task and, if that is from other numbers, those `inputs`."""

    place: View
    inputs: View | None = None


def embedding(encoder: str | Encoder | None) -> Embedding:
    if encoder == "none":
        return Embedding(partial(_hand_made, ()))
    if isinstance(encoder, str) and encoder in HAND_MADE:
        return Embedding(partial(_hand_made, HAND_MADE[encoder]))
    trained = encoder if isinstance(encoder, Encoder) else shipped(encoder or DEFAULT)
    return Embedding(trained.embed, None if trained.reads_tables else embedding(PROBES).place)


def describe(sample: Sample, others: Iterable[Encoder] = ()) -> dict[str, Description]:
    """What every shipped encoder needs to know of a table, since tasks do not keep the table."""
    from ray_warmstart.encoders import probes

    readers = [e for e in [*map(shipped, PUBLISHED), *others] if e.reads_tables]
    with threadpool_limits(1):
        return {PROBES: probes.describe(sample), **{e.name: e.describe(sample) for e in readers}}


def _hand_made(
    names: tuple[str, ...], descriptions: Mapping[str, Description], name: str | None, model: str
) -> Array | None:
    return as_vector(descriptions.get(PROBES), names)
