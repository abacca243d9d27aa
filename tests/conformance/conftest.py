from functools import partial

import pytest

from ray_warmstart import SMACSearch, Task, WarmStartSearch

SEARCHERS = {
    "smac": SMACSearch,
    "warm_start": partial(WarmStartSearch, task=Task(model="lightgbm")),
}


@pytest.fixture(params=SEARCHERS)
def bare(request):
    """The searcher's constructor."""
    return SEARCHERS[request.param]


@pytest.fixture
def make(bare):
    """The constructor, seeded and set to minimise "loss"."""
    return partial(bare, metric="loss", mode="min", seed=0)
