"""LA-MCTS with SMAC as a Tune searcher."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from typing import TYPE_CHECKING, Any

import pandas as pd

from ray_warmstart.checks import Names, check_above, check_count, check_one_of, check_within
from ray_warmstart.search.adapter import SURROGATES, OptimizerSearch, shared
from ray_warmstart.search.given import Config
from ray_warmstart.space.core import Space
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
        metric: Names | None = None,
        mode: Names | None = None,
        points_to_evaluate: Sequence[Config] | None = None,
        *,
        seed: int | None = None,
        continue_from: Any = None,
        time_budget_s: float | timedelta | None = None,
        scope: str | None = None,
        outcome_constraints: Sequence[str] | None = None,
        prior: Config | None = None,
        parameter_constraints: Sequence[Callable[[Any], Any]] | None = None,
        roles: Mapping[str, str | None] | None = None,
        surrogate: str | None = None,
        leaf_size: int = 20,
        exploration: float = 0.1,
        curvature: float = 0.01,
        confinement: float = 3.0,
    ) -> None:
        check_within("confinement", confinement, 1, math.inf)
        check_above("curvature", curvature, 0)
        check_within("exploration", exploration, 0)
        super().__init__(
            **shared(locals()),
            surrogate=surrogate and check_one_of("surrogate", surrogate, SURROGATES),
            leaf_size=check_count("leaf_size", leaf_size, 2),
            exploration=exploration,
            curvature=curvature,
            confinement=confinement,
        )

    def regions(self) -> pd.DataFrame:
        """The tree as it stands, a row for each region. See docs/results.md for the columns."""
        from ray_warmstart.analysis.regions import region_table

        space = self.study.space
        return region_table(space, self.study.log, self._make_optimizer(space))

    def _make_optimizer(self, space: Space) -> LAMCTSOptimizer:
        from ray_warmstart.algorithms.lamcts import LAMCTSOptimizer
        from ray_warmstart.algorithms.partition import TreeSettings

        names = ("leaf_size", "exploration", "curvature", "confinement")
        tree = TreeSettings(**{name: self._options[name] for name in names})
        return LAMCTSOptimizer(self._seed, tree, surrogate=self._options["surrogate"])
