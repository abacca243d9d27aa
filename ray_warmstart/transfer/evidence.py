"""What past runs say about one task and space, whichever source they come from."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ray_warmstart.models.prior import Prior
from ray_warmstart.records import Run
from ray_warmstart.space.matching.sources import Adjustment
from ray_warmstart.space.parameters import Array


@dataclass(frozen=True)
class EvidenceSettings:
    """Penalties are in log regret for each length scale of distance.

    Attributes:
        extrapolation_penalty: For going beyond the ranges that past runs covered.
        distance_penalty: For leaving their best trials. It offsets optimism far from them.
        unknown_length: The length scale of a parameter that they never varied, in its range.
        validated_share: The prior is not checked against results if validated evidence holds
            this much of its weight.
    """

    extrapolation_penalty: float = 0.15
    distance_penalty: float = 0.1
    unknown_length: float = 0.8
    validated_share: float = 0.75


EVIDENCE = EvidenceSettings()


@dataclass(frozen=True, kw_only=True)
class Evidence(Prior):
    """The prior from one source of runs, with what users are told of it.

    Its `winners` begin with the best trial of each run, in order. What its `weights` leave of 1
    goes to the earlier evidence.

    Attributes:
        runs: One for each column of `predict`. Tasks drawn from a fitted prior all have the same
            run, which has no trials.
        profiles: What each run prefers, in few numbers.
        adjustments: Says what was changed to fit the space.
        source: What users are told that the runs are, such as "built-in" or "own".
        is_residual: Whether `predict` gives differences from the mean of the earlier evidence.
        worth: How many runs it counts as beside the user's own, if not as many as it has.
        notes: What users should know of it, in sentences.
    """

    runs: Sequence[Run]
    profiles: Array
    adjustments: Callable[[], list[Adjustment]]
    weights: Array = field(default_factory=lambda: np.empty(0))
    source: str = "built-in"
    is_residual: bool = False
    worth: int | None = None
    notes: Sequence[str] = ()


class Mixture:
    """The evidence of several sources as one weighted set of runs.

    Attributes:
        weights: How much each of `runs` counts. They sum to 1.
        part_of: For each run, the evidence that it belongs to.
    """

    def __init__(self, parts: Sequence[Evidence] = ()) -> None:
        self.parts = parts
        self.runs = [run for part in parts for run in part.runs]
        self.part_of = [part for part in parts for _ in part.runs]
        self.weights = np.empty(0)
        if parts:
            self._earlier, latest = Mixture(parts[:-1]), parts[-1].weights
            weights = np.append(self._earlier.weights * max(1 - latest.sum(), 1e-3), latest)
            self.weights = weights / weights.sum()

    def predict(self, rows: Array) -> tuple[Array, Array]:
        """The rows' coordinates, which are the first source's, and each run's log regret there."""
        points, latest = self.parts[-1].predict(rows)
        if not self._earlier.parts:
            return points, latest
        points, earlier = self._earlier.predict(rows)
        if self.parts[-1].is_residual:
            latest = latest + (earlier @ self._earlier.weights)[:, None]
        return points, np.hstack([earlier, latest])

    def prior(self) -> Prior:
        """The first source's scenarios and hypotheses, with all the runs and the latest costs."""
        first, *others = self.parts
        scenarios = [
            replace(one, predict=Mixture([replace(first, predict=one.predict), *others]).predict)
            for one in first.scenarios
        ]
        return replace(
            first,
            predict=self.predict,
            weights=self.weights,
            winners=np.vstack([part.winners for part in self.parts]),
            costs=next((part.costs for part in reversed(self.parts) if part.costs), None),
            scenarios=tuple(scenarios),
            validated=self.share(lambda part: part.validated) > EVIDENCE.validated_share,
        )

    def share(self, test: Callable[[Evidence], bool]) -> float:
        """The weight of the runs whose evidence passes `test`."""
        return float(self.weights @ [*map(test, self.part_of)])
