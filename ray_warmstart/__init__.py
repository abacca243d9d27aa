"""Ray Tune searchers that start from experience."""

from ray_warmstart.experience.families import search_space
from ray_warmstart.experience.store import Experience
from ray_warmstart.experience.task import Task
from ray_warmstart.search.smac import SMACSearch
from ray_warmstart.search.warm_start import WarmStartSearch

__all__ = ["Experience", "SMACSearch", "Task", "WarmStartSearch", "search_space"]
