"""The former name of `Matcher`."""

from ray_warmstart.space.matching.matcher import Matcher

Projection = Matcher
