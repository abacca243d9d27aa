"""Judging suggestions by Tune's own rules."""

import pytest
from ray.tune.search.sample import Categorical, Domain, Integer, Quantized


def contains(space, value):
    """Whether Tune itself could have drawn `value` from `space`."""
    if isinstance(space, Categorical):
        return any(contains(branch, value) for branch in space.categories)
    if isinstance(space, Domain):
        step = space.sampler.q if isinstance(space.sampler, Quantized) else None
        return (
            type(value) is (int if isinstance(space, Integer) else float)
            and space.is_valid(value)
            and not (isinstance(space, Integer) and step in (None, 1) and value == space.upper)
            and (step is None or value / step == pytest.approx(round(value / step)))
        )
    if type(space) is not type(value):
        return False
    if isinstance(space, dict):
        return space.keys() == value.keys() and all(contains(space[k], value[k]) for k in space)
    if isinstance(space, list | tuple):
        return len(space) == len(value) and all(map(contains, space, value))
    return space == value
