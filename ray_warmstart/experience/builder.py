"""The public names of `ray_warmstart.builder`."""

from ray_warmstart.builder.build import Budget, build_experience
from ray_warmstart.builder.functions import build_from_function
from ray_warmstart.builder.suites import build_from_openml
from ray_warmstart.builder.tables import Limits

__all__ = ["Budget", "Limits", "build_experience", "build_from_function", "build_from_openml"]
