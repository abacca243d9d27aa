"""Building experience by training on a folder of tables."""

from ray_warmstart.experience.builder.build import Budget, build_experience
from ray_warmstart.experience.builder.tables import Limits

__all__ = ["Budget", "Limits", "build_experience"]
