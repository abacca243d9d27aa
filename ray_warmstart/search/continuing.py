"""Taking over the results of an earlier experiment."""

from __future__ import annotations

import warnings

from ray_warmstart.experience.results import Results
from ray_warmstart.experience.task import Task
from ray_warmstart.search.trials import Trial
from ray_warmstart.space.core import Space
from ray_warmstart.space.sources import Vocabulary
from ray_warmstart.space.translation import Translation


def known_trials(results: Results, space: Space, metric: str, mode: str) -> list[Trial]:
    """The earlier trials that are configurations of `space`."""
    if not results.outcomes:
        return []
    run = results.run(Task("any"), space, metric, mode)
    placement = Translation(space, Vocabulary()).place(run.configs, len(run))
    if outside := int((~placement.exact).sum()):
        warnings.warn(
            f"{outside} of the {len(run)} earlier trials are not in this search space, so they do "
            "not count as known. `Experience.add` lets `WarmStartSearch` learn from them.",
            stacklevel=2,
        )
    known = zip(placement.rows[placement.exact], run.scores[metric][placement.exact], strict=True)
    return [Trial(row, float(value), finished=True) for row, value in known]
