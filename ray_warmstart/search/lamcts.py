"""LA-MCTS with SMAC as a Tune searcher."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import pandas as pd

from ray_warmstart.search.adapter import Config, OptimizerSearch
from ray_warmstart.search.checks import SURROGATES, check_count, check_one_of
from ray_warmstart.search.insight import region_table
from ray_warmstart.space.core import Space
from ray_warmstart.space.parameters import is_number
from ray_warmstart.space.user import UserSpace

if TYPE_CHECKING:
    from ray_warmstart.algorithms.lamcts import LAMCTSOptimizer


class LAMCTSSearch(OptimizerSearch):
    """A learned tree divides the space and picks a region, and SMAC optimises inside it.

    It takes the arguments of `SMACSearch` up to `surrogate`, and these:

    Args:
        leaf_size: A region with more results than this is divided.
        exploration: The paper's Cp, for results scaled to [0, 1]. With more of it, poor regions
            get more trials.
        curvature: How far a boundary may bend. The paper's RBF kernel is about 1, but that wraps
            tightly around the good results and shuts out larger steps.
        confinement: A candidate outside the region needs this many times the expected improvement
            for each boundary in the way. In the paper it is `math.inf`, but then a search that
            begins in the wrong branch of a choice stays there.
    """

    def __init__(
        self,
        space: UserSpace | None = None,
        metric: str | None = None,
        mode: str | None = None,
        points_to_evaluate: Sequence[Config] | None = None,
        *,
        seed: int | None = None,
        continue_from: Any = None,
        surrogate: str = "gp",
        leaf_size: int = 20,
        exploration: float = 0.1,
        curvature: float = 0.01,
        confinement: float = 3.0,
    ) -> None:
        if not (is_number(confinement) and confinement >= 1):
            raise ValueError(f"confinement must be a number of at least 1, not {confinement!r}.")
        if not (is_number(curvature) and 0 < curvature < math.inf):
            raise ValueError(f"curvature must be a positive number, not {curvature!r}.")
        if not (is_number(exploration) and 0 <= exploration < math.inf):
            raise ValueError(f"exploration must be a number of at least 0, not {exploration!r}.")
        self._surrogate = check_one_of("surrogate", surrogate, SURROGATES)
        self._tree = check_count("leaf_size", leaf_size, 2), exploration, curvature, confinement
        super().__init__(
            space, metric, mode, points_to_evaluate, seed=seed, continue_from=continue_from
        )

    def regions(self) -> pd.DataFrame:
        """The tree as it stands, a row for each region. See docs/insight.md for the columns."""
        record = self._record()
        return region_table(record, self._make_optimizer(record.space))

    def _make_optimizer(self, space: Space) -> LAMCTSOptimizer:
        from ray_warmstart.algorithms.lamcts import LAMCTSOptimizer
        from ray_warmstart.algorithms.partition import TreeOptions

        return LAMCTSOptimizer(self._seed, self._surrogate, TreeOptions(*self._tree))
