"""`param_distributions`, as scikit-learn and Optuna take them, turned into a Tune space."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence, Set
from numbers import Integral
from typing import Any

import numpy as np
from ray import tune
from ray.tune.search.sample import Categorical, Domain

from ray_warmstart.checks import is_number
from ray_warmstart.space.parameters import Choice, Numeric, plain

BRANCH = "params"
"""The key of the choice among the dicts of a list."""
MARGIN = 1e-4
LEVELS = np.linspace(0, 1, 257).clip(MARGIN, 1 - MARGIN)
"""The probabilities at which a distribution is read."""
DRAWS = 1024
LOG_SCALE_RATIO = 100


def read_grids(distributions: Any) -> list[dict[str, Any]]:
    """One Tune space for a dict, or one for each dict of a list."""
    grids = distributions if isinstance(distributions, list | tuple) else [distributions]
    if not grids or not all(isinstance(grid, dict) for grid in grids):
        raise TypeError(
            f"param_distributions must be a dict or a list of dicts, not {distributions!r:.60}."
        )
    return [{key: _domain(key, values) for key, values in grid.items()} for grid in grids]


def joined(grids: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """One space. A searcher would take an empty dict for one that Tune has yet to give it."""
    return grids[0] if len(grids) == 1 and grids[0] else {BRANCH: tune.choice(grids)}


def options(node: Any) -> list[Any]:
    """The values of a choice, or else the node itself."""
    return node.categories if isinstance(node, Categorical) else [node]


def _domain(key: str, values: Any) -> Any:
    if isinstance(values, Domain):
        return values
    if hasattr(values, "rvs"):
        return _from_scipy(key, values)
    if type(values).__module__ == "optuna.distributions":
        return _from_optuna(key, values)
    if isinstance(values, range) and values.step == 1 and values:
        return tune.randint(values.start, values.stop)
    if isinstance(values, Set):
        values = sorted(values, key=repr)  # a set's own order differs between processes
    if isinstance(values, tuple) and (ranged := _from_skopt(key, *values)):
        return ranged
    is_listed = isinstance(values, Iterable) and not isinstance(values, str | bytes | Mapping)
    return _choice(values) if is_listed and not hasattr(values, "get_params") else values


def _choice(values: Iterable[Any]) -> Any:
    values = [*map(plain, values)]
    return values[0] if len(values) == 1 else tune.choice(values)


def _from_skopt(key: str, *items: Any) -> Numeric | None:
    """A range as scikit-optimize writes it, such as `(1e-3, 10, "log-uniform")`."""
    match items:
        case (low, high, str(scale)) if scale in ("uniform", "log-uniform") and is_number(low):
            is_integer = isinstance(low, Integral) and isinstance(high, Integral)
            step = 1 if is_integer else None
            return Numeric(key, plain(low), plain(high), scale != "uniform", step, is_integer)
    return None


def _from_optuna(key: str, distribution: Any) -> Any:
    if hasattr(distribution, "choices"):
        return _choice(distribution.choices)
    low, high, step = distribution.low, distribution.high, distribution.step
    is_integer = isinstance(low, int)
    if step is None or (is_integer and step == 1):
        return Numeric(key, low, high, distribution.log, step, is_integer)
    return _choice(round(low + i * step, 12) for i in range(round((high - low) / step) + 1))


def _from_scipy(key: str, distribution: Any) -> Any:
    """Anything with `rvs`. Without `ppf`, its quantiles are those of a fixed sample."""
    name = getattr(getattr(distribution, "dist", None), "name", None)
    if name in ("uniform", "loguniform", "reciprocal", "randint"):
        low, high = map(plain, distribution.support())
        if name == "randint":
            return Numeric(key, low, high, step=1, integer=True)
        # SciPy never draws an end, and estimators refuse some, such as C=0 or a share of 1.
        margin = MARGIN * (high - low) if name == "uniform" else 0
        return Numeric(key, low + margin, high - margin, log=name != "uniform")
    rng, is_discrete = np.random.RandomState(0), hasattr(distribution, "pmf")
    if hasattr(distribution, "ppf"):
        values = distribution.ppf(LEVELS).tolist()
        if is_discrete and not np.mod(values, 1).any():
            values = [*map(int, values)]
    else:
        values = [plain(distribution.rvs(random_state=rng)) for _ in range(DRAWS)]
    if not all(map(is_number, values)):
        return _choice(values)
    if is_discrete or len({*values}) < DRAWS / 8 or all(isinstance(v, Integral) for v in values):
        numbers, counts = zip(*sorted(Counter(values).items()), strict=True)
        return Choice(key, numbers, ordered=True, weights=counts)
    quantiles = np.quantile(values, np.linspace(0, 1, len(LEVELS))).tolist()
    low, high = quantiles[0], quantiles[-1]
    is_log = low > 0 and high > LOG_SCALE_RATIO * low
    return Numeric(key, low, high, is_log, quantiles=tuple(quantiles))
