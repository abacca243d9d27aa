"""scikit-learn's linear models. There are no built-in runs of them."""

from __future__ import annotations

from ray import tune

from ray_warmstart.families.family import ModelSpace, in_units
from ray_warmstart.space.matching.sources import Vocabulary

LOGISTIC_REGRESSION = ModelSpace(
    lambda: {"C": tune.loguniform(1e-4, 1e4)},
    in_units(Vocabulary({"C": 1}), lambda weight, **_: {"C": 1 / weight}),
)
RIDGE = ModelSpace(
    lambda: {"alpha": tune.loguniform(1e-5, 1e5)},
    in_units(Vocabulary({"alpha": 1}), lambda weight, **_: {"alpha": weight}),
)
ELASTIC_NET = ModelSpace(
    lambda: {
        "alpha": tune.loguniform(1e-5, 10.0),
        "l1_ratio": tune.choice([0.01, 0.1, 0.5, 0.9, 0.99, 1.0]),
    },
    # The L1 penalty is in the target's unit and the L2 penalty is not. `alpha` must suit both.
    in_units(
        Vocabulary({"alpha": 1, "l1_ratio": 0.5}), lambda target, **_: {"alpha": min(target, 1)}
    ),
)
