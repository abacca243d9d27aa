"""What is being tuned, and on what kind of data."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ray_warmstart.encoders.sample import Kind

DEFAULT_ENCODER = "probes"


@dataclass(frozen=True)
class Task:
    """A model to tune and, if there is a table, a description of it.

    `Task(model=...)` alone is a task with no table: transfer then rests on results.

    Attributes:
        model: Runs transfer between tasks with the same model name.
        name: A label for people.
        kind: "classification" or "regression", if there is a table.
        descriptions: Summary numbers by the encoder that made them. They hold no rows, column
            names or labels.
    """

    model: str
    name: str | None = None
    kind: Kind | None = None
    descriptions: Mapping[str, Mapping[str, float]] = field(
        default_factory=dict, repr=False, hash=False
    )

    def __post_init__(self) -> None:
        if not isinstance(self.model, str) or not self.model:
            raise TypeError(f"model must be a name, such as 'lightgbm', not {self.model!r}.")

    @classmethod
    def from_data(
        cls, X: Any, y: Any, *, model: str, name: str | None = None, kind: Kind | None = None
    ) -> Task:
        """Describe a dataset from a sample of it.

        Args:
            X: A NumPy array, SciPy sparse matrix, or pandas, Polars or Arrow table.
            y: One target for each row, matched by position. Rows without one are left out.
            model: The name of the model to tune, such as "lightgbm".
            name: A label for people.
            kind: "classification" or "regression". By default, numbers are classes if they
                are whole, recur, and are at most 20 in all or look like codes.

        Raises:
            ValueError: If the lengths differ, there are no rows, or `y` has only one value.
        """
        from ray_warmstart.encoders.probes import describe
        from ray_warmstart.encoders.sample import draw_sample

        sample = draw_sample(X, y, kind)
        kind = "classification" if len(sample.class_sizes) else "regression"
        return cls(model, name, kind, {DEFAULT_ENCODER: describe(sample)})
