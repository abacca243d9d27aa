"""The former name of `Matcher`."""

from ray_warmstart.space.matching.matcher import Matcher
from ray_warmstart.space.matching.matcher import Placement as Placement

Translation = Matcher
