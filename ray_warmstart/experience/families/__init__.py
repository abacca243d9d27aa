"""The kinds of model that built-in experience covers."""

from __future__ import annotations

from typing import Any

from ray_warmstart.experience.families.family import Family
from ray_warmstart.experience.families.lightgbm import LIGHTGBM

FAMILIES = {"lightgbm": LIGHTGBM}


def family(model: str) -> Family:
    if model not in FAMILIES:
        raise ValueError(f"Unknown model {model!r}. The known models are: {', '.join(FAMILIES)}.")
    return FAMILIES[model]


def search_space(model: str) -> dict[str, Any]:
    """A new Tune space: the one that the built-in experience covers, in the library's own names."""
    return family(model).space()
