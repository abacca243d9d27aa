"""Ray Tune searchers that start from experience."""

from ray_warmstart.encoders.encoder import Encoder
from ray_warmstart.experience.encoding import train_encoder
from ray_warmstart.experience.families import search_space
from ray_warmstart.experience.store import Experience
from ray_warmstart.experience.task import Task
from ray_warmstart.search.lamcts import LAMCTSSearch
from ray_warmstart.search.smac import SMACSearch
from ray_warmstart.search.warm_start import WarmStartSearch

__all__ = [
    "Encoder",
    "Experience",
    "LAMCTSSearch",
    "SMACSearch",
    "Task",
    "WarmStartSearch",
    "search_space",
    "train_encoder",
]
