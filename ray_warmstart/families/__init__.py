"""The kinds of model that built-in experience covers."""

from __future__ import annotations

from typing import Any, Protocol

from ray import tune

from ray_warmstart.families.catboost import CATBOOST
from ray_warmstart.families.family import ModelSpace, spellings
from ray_warmstart.families.hist_gradient_boosting import HIST_GRADIENT_BOOSTING
from ray_warmstart.families.lightgbm import LIGHTGBM
from ray_warmstart.families.linear import ELASTIC_NET, LOGISTIC_REGRESSION, RIDGE
from ray_warmstart.families.mlp import MLP
from ray_warmstart.families.networks import NETWORKS
from ray_warmstart.families.random_forest import EXTRA_TREES, RANDOM_FOREST
from ray_warmstart.families.svm import SVM
from ray_warmstart.families.xgboost import XGBOOST
from ray_warmstart.space.matching.sources import TableShape, Vocabulary

FAMILIES = {
    "lightgbm": LIGHTGBM,
    "xgboost": XGBOOST,
    "catboost": CATBOOST,
    "random_forest": RANDOM_FOREST,
    "hist_gradient_boosting": HIST_GRADIENT_BOOSTING,
    "svm": SVM,
    "mlp": MLP,
}
SPACES: dict[str, ModelSpace] = {
    **FAMILIES,
    "extra_trees": EXTRA_TREES,
    "logistic_regression": LOGISTIC_REGRESSION,
    "ridge": RIDGE,
    "elastic_net": ELASTIC_NET,
}
"""The models for tables that have a built-in space, whether or not they have runs."""
CHOICES = {"classifier": "classification", "regressor": "regression"}
"""The names of a choice among models, each with its kind of task."""
CLASSIFIERS = tuple(name for name in FAMILIES if name != "catboost")
"""What they choose among: the families that have runs on the same small tables."""
MODELS = (*FAMILIES, *CHOICES)
"""Those for tables that have built-in runs."""
KNOWN = (*MODELS, *NETWORKS)
COMMON = Vocabulary(aliases=spellings(learning_rate="lr", weight_decay="wd", batch_size="bs"))
"""For any other model."""
PARAMETER_NAMES = {
    name
    for known in (family.vocabulary for family in FAMILIES.values())
    for name in (*known.defaults, *known.untuned, *known.aliases)
}
"""Those of the built-in models, which a user may also give as `roles`."""


def vocabulary(model: str) -> Vocabulary:
    family = SPACES.get(model) or NETWORKS.get(model)
    return COMMON if family is None else family.vocabulary


class HasShape(Protocol):
    """A `Task`."""

    @property
    def shape(self) -> TableShape: ...


def search_space(model: str, task: HasShape | None = None) -> dict[str, Any]:
    """A new Tune space for a model, in its library's own names.

    That of "classifier" or "regressor" has that one key. Its value is a dict that holds a family's
    name under "model", beside that family's parameters.

    Args:
        task: With one, penalties range over what suits the size of its target and weights.
    """
    table = TableShape() if task is None else task.shape
    if model in CHOICES:
        options = [{"model": name, **FAMILIES[name].on(table)} for name in CLASSIFIERS]
        return {model: tune.choice(options)}
    if model not in SPACES and model not in NETWORKS:
        known = ", ".join(dict.fromkeys([*KNOWN, *SPACES]))
        raise ValueError(f"Unknown model {model!r}. The known models are: {known}.")
    return SPACES[model].on(table) if model in SPACES else NETWORKS[model].space()
