"""The searcher that starts from experience."""

from __future__ import annotations

import warnings
from collections.abc import Sequence

from ray_warmstart.algorithms.optimizer import Optimizer
from ray_warmstart.experience.families import FAMILIES
from ray_warmstart.experience.store import Experience
from ray_warmstart.experience.task import DEFAULT_ENCODER, Task
from ray_warmstart.search.adapter import Config, OptimizerSearch
from ray_warmstart.search.spaces import UserSpace
from ray_warmstart.space.core import Space


class WarmStartSearch(OptimizerSearch):
    """Tries what worked on similar datasets, then hands over to SMAC.

    It takes the arguments of `SMACSearch`, and these:

    Args:
        task: The model and dataset, usually from `Task.from_data`.
        experience: Runs to draw on beside the built-in ones.
        optimizer: What takes over from the portfolio: "smac".
        encoder: Which description of the dataset decides similarity: "probes", the default.
    """

    def __init__(
        self,
        space: UserSpace | None = None,
        metric: str | None = None,
        mode: str | None = None,
        points_to_evaluate: Sequence[Config] | None = None,
        *,
        task: Task,
        experience: Experience | None = None,
        optimizer: str = "smac",
        encoder: str | None = None,
        seed: int | None = None,
    ) -> None:
        if not isinstance(task, Task):
            raise TypeError("task must be a Task, such as Task.from_data(X, y, model='lightgbm').")
        if not isinstance(experience, Experience | None):
            raise TypeError(
                f"experience must be an Experience, such as Experience({experience!r})."
            )
        if optimizer != "smac":
            raise ValueError(f"optimizer must be 'smac', not {optimizer!r}.")
        if encoder not in (None, DEFAULT_ENCODER):
            raise ValueError(f"encoder must be {DEFAULT_ENCODER!r} or None, not {encoder!r}.")
        super().__init__(space, metric, mode, points_to_evaluate, seed=seed)
        self._task, self._experience = task, experience
        self._encoder = encoder or DEFAULT_ENCODER
        if task.model not in FAMILIES:
            warnings.warn(
                f"There is no experience of the model {task.model!r}, so the search starts cold. "
                f"The known models are: {', '.join(FAMILIES)}.",
                stacklevel=2,
            )

    def _make_optimizer(self, space: Space) -> Optimizer:
        from ray_warmstart.algorithms.smac import SMACOptimizer
        from ray_warmstart.algorithms.warm_start import WarmStartOptimizer
        from ray_warmstart.experience.recall import recall

        if self._task.model not in FAMILIES:
            return SMACOptimizer(self._seed)
        knowledge = recall(self._task, self._metric, self._experience)
        projection = knowledge.projection(space)
        if projection.unreadable:
            warnings.warn(
                f"Tune hides the choices of {', '.join(projection.unreadable)} from searchers, so "
                "experience cannot guide them. For NumPy numbers, use `tune.choice(x.tolist())`.",
                stacklevel=2,
            )
        if not projection.shared:
            warnings.warn(
                f"The space has none of the parameters that {self._task.model!r} experience covers "
                f"({', '.join(FAMILIES[self._task.model].defaults)}), so the search starts cold.",
                stacklevel=2,
            )
            return SMACOptimizer(self._seed)
        return WarmStartOptimizer(knowledge.prior(self._task, space, self._encoder), self._seed)
