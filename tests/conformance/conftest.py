from functools import partial

import pytest

from ray_warmstart import (
    HyperUCBScheduler,
    HyperUCBSearch,
    LAMCTSSearch,
    SMACSearch,
    Task,
    WarmStartSearch,
)

SEARCHERS = {
    "smac": SMACSearch,
    "lamcts": partial(LAMCTSSearch, leaf_size=6),  # so that short tests reach the tree
    "hyperucb": partial(HyperUCBSearch, HyperUCBScheduler()),
    "warm_start": partial(WarmStartSearch, task=Task(model="lightgbm")),
}

once = pytest.mark.parametrize("bare", ["smac"], indirect=True)
"""For a slow test of code that all searchers share, and that no optimiser can change."""


@pytest.fixture(params=SEARCHERS)
def bare(request):
    """The searcher's constructor."""
    return SEARCHERS[request.param]


@pytest.fixture
def make(bare):
    """The constructor, seeded and set to minimise "loss"."""
    return partial(bare, metric="loss", mode="min", seed=0)
