"""What is known about a kind of model before any run."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from ray_warmstart.space.parameters import Array


@dataclass(frozen=True)
class Family:
    """A model library's parameters, as experience sees them.

    Attributes:
        space: Makes the Tune space that the built-in experience covers.
        defaults: What the library uses for each parameter that a user leaves out.
        untuned: The defaults of parameters that `space` leaves alone but users may tune.
        aliases: Other spellings of all those parameters.
        hint: A pattern for the keys that users group these parameters under.
        coordinates: Places configurations, given as a column per parameter, so that those
            about one unit apart behave differently. It must accept values outside `space`.
        trainer: The class that the builder trains with, as "module:name".
    """

    space: Callable[[], dict[str, Any]]
    defaults: Mapping[str, float]
    untuned: Mapping[str, Any]
    aliases: Mapping[str, str]
    hint: str
    coordinates: Callable[[Mapping[str, Array]], Array]
    trainer: str
