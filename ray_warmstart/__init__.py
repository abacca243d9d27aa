"""Ray Tune searchers and a scheduler that start from experience.

Each name is imported on first use, so that the command line starts without loading Ray.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ray_warmstart.callbacks.dashboard import DashboardCallback
    from ray_warmstart.callbacks.stopper import ConvergenceStopper
    from ray_warmstart.encoder_training import train_encoder
    from ray_warmstart.encoders.encoder import Encoder
    from ray_warmstart.experience.task import Task
    from ray_warmstart.families import search_space
    from ray_warmstart.schedulers.hyperucb import HyperUCBScheduler
    from ray_warmstart.search.hyperucb import HyperUCBSearch
    from ray_warmstart.search.lamcts import LAMCTSSearch
    from ray_warmstart.search.smac import SMACSearch
    from ray_warmstart.search.warm_start import WarmStartSearch
    from ray_warmstart.sklearn import WarmStartSearchCV
    from ray_warmstart.store.experience import Experience

__all__ = [
    "ConvergenceStopper",
    "DashboardCallback",
    "Encoder",
    "Experience",
    "HyperUCBScheduler",
    "HyperUCBSearch",
    "LAMCTSSearch",
    "SMACSearch",
    "Task",
    "WarmStartSearch",
    "WarmStartSearchCV",
    "search_space",
    "train_encoder",
]

_MODULES = {
    "ConvergenceStopper": "callbacks.stopper",
    "DashboardCallback": "callbacks.dashboard",
    "Encoder": "encoders.encoder",
    "Experience": "store.experience",
    "HyperUCBScheduler": "schedulers.hyperucb",
    "HyperUCBSearch": "search.hyperucb",
    "LAMCTSSearch": "search.lamcts",
    "SMACSearch": "search.smac",
    "Task": "experience.task",
    "WarmStartSearch": "search.warm_start",
    "WarmStartSearchCV": "sklearn",
    "search_space": "families",
    "train_encoder": "encoder_training",
}

if not TYPE_CHECKING:  # or a type checker would accept any misspelt name

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
