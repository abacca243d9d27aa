"""What searchers need to know of HyperUCBScheduler, which introduces itself to them."""

from __future__ import annotations

from typing import Protocol, runtime_checkable

from ray_warmstart.algorithms.rules import Rules


@runtime_checkable
class Schedule(Protocol):
    rules: Rules

    @property
    def time_attr(self) -> str: ...

    @property
    def objective(self) -> tuple[str | None, str | None]:
        """Its metric and mode."""

    def opens_bracket(self) -> bool:
        """Whether the next trial is the first of a bracket."""

    def load(self) -> tuple[int, int]:
        """How many trials are unfinished, and how many of those are not waiting for rivals."""

    def has_stopped(self, trial_id: str) -> bool | None:
        """Whether it cut the trial short, or None if it does not know the id."""
