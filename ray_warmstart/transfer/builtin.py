"""Evidence from the runs that ship with the package."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

from ray_warmstart.encoders.catalogue import Embedding
from ray_warmstart.encoders.encoder import PROBES
from ray_warmstart.experience.task import Task
from ray_warmstart.families import CHOICES, CLASSIFIERS, FAMILIES
from ray_warmstart.records import Run
from ray_warmstart.roles.metrics import recorded_metric
from ray_warmstart.space.core import Space
from ray_warmstart.space.matching.matcher import Matcher
from ray_warmstart.store.bundles import builtin_runs
from ray_warmstart.transfer.classifier import classifier_evidence
from ray_warmstart.transfer.ensembles import ensemble_evidence
from ray_warmstart.transfer.evidence import Evidence, Mixture
from ray_warmstart.transfer.knowledge import Knowledge
from ray_warmstart.transfer.networks import network_evidence, network_family
from ray_warmstart.transfer.relevance import builtin_weights

BIG = "-big"
"""Ends the name of a table of real size, since some have a namesake among the small ones."""
MARGIN = 1.1


@dataclass(frozen=True)
class BuiltinRuns:
    """The runs of the task's model. `metric` is the user's name for theirs."""

    metric: str | None
    embedding: Embedding

    def fit(self, task: Task, space: Space, earlier: Mixture) -> Evidence | None:
        """None if there are no runs of the model, or if they cover nothing in the space."""
        model, metric = task.model, recorded_metric(self.metric)
        if network := network_family(task, space):
            return network_evidence(network, task, space)
        if model in CHOICES:
            evidence = classifier_evidence(
                space, partial(knowledge, metric=metric), task.shape, model
            )
        elif model not in FAMILIES or not (projection := _projection(task, space)).shared:
            return None
        elif FAMILIES[model].trees is None:
            evidence = _surfaces(model, metric, projection)
        else:
            runs = builtin_runs(model)
            similarity = partial(builtin_weights, task, runs, self.embedding)
            small = partial(_surfaces, model, metric, projection) if model in CLASSIFIERS else None
            evidence = ensemble_evidence(runs, task, space, projection, metric, similarity, small)
        if evidence is None:
            return None
        if not len(weights := evidence.weights):
            weights = builtin_weights(task, evidence.runs, self.embedding, evidence.profiles)
        notes = [*evidence.notes, *_outside(task, evidence.runs)]
        return replace(evidence, weights=weights, validated=True, notes=notes)


def _surfaces(model: str, metric: str | None, projection: Matcher) -> Evidence:
    return knowledge(model, metric).evidence(projection)


def _projection(task: Task, space: Space) -> Matcher:
    model = task.model
    projection = Matcher(space, FAMILIES[model].vocabulary.on(task.shape))
    for key, switch in projection.ignored.items():
        warnings.warn(
            f"{key!r} has no effect while {switch!r} is 0, which is {model}'s default. "
            f"Add {switch!r}: 1 to the space, and pass it to the model.",
            stacklevel=2,
        )
    if projection.unreadable:
        warnings.warn(
            f"Tune hides the choices of {', '.join(projection.unreadable)} from searchers, so "
            "experience cannot guide them. For NumPy numbers, use `tune.choice(x.tolist())`.",
            stacklevel=2,
        )
    return projection


def _outside(task: Task, runs: Sequence[Run]) -> Iterator[str]:
    """A sentence for each way in which the task's table is unlike all those of the runs."""
    for size in ("rows", "columns", "classes") if PROBES in task.descriptions else ():
        own = 10 ** task.descriptions[PROBES][f"log_{size}"]
        past = [10 ** run.descriptions[PROBES][f"log_{size}"] for run in runs]
        if not min(past) / MARGIN <= own <= max(past) * MARGIN:
            yield (
                f"With about {own:,.0f} {size}, the table lies outside the built-in experience "
                f"({min(past):,.0f} to {max(past):,.0f}), so its advice is extrapolated."
            )


@cache
def knowledge(model: str, metric: str | None) -> Knowledge:
    """Of the small tables, on which every family but CatBoost has runs."""
    runs = [run for run in builtin_runs(model) if not str(run.name).endswith(BIG)]
    return Knowledge(runs, FAMILIES[model], metric)
