"""From past runs, a task and a space to a prior, and the optimiser that follows it."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from operator import is_

import numpy as np
from threadpoolctl import threadpool_limits

from ray_warmstart.algorithms.first_points import FirstPoints
from ray_warmstart.algorithms.landmarks import nearest
from ray_warmstart.algorithms.loop import BayesianOptimizer
from ray_warmstart.algorithms.optimizer import Optimizer
from ray_warmstart.checks import check_count, check_seed, listed
from ray_warmstart.encoders.catalogue import Embedding, embedding
from ray_warmstart.encoders.network import NETWORK, network_vector
from ray_warmstart.experience.task import Task
from ray_warmstart.families import KNOWN, vocabulary
from ray_warmstart.models.prior import Prior
from ray_warmstart.records import Objective, Run, Trial, TrialLog
from ray_warmstart.space.core import Space
from ray_warmstart.space.matching.matcher import Matcher
from ray_warmstart.space.parameters import Array
from ray_warmstart.transfer import relevance
from ray_warmstart.transfer.builtin import BuiltinRuns
from ray_warmstart.transfer.comparable import Selection, select
from ray_warmstart.transfer.evidence import Mixture
from ray_warmstart.transfer.networks import without_scikit_learn
from ray_warmstart.transfer.options import NOTHING_NEAR, Options
from ray_warmstart.transfer.own import OwnRuns


class TransferPrior:
    """The evidence of every source, weighted for a task.

    Attributes:
        mixture: The runs that count, the built-in ones first.
        winners: The best trial of each, in the space.
        same_task: The positions of the user's runs of this very task, table and metric.
    """

    def __init__(
        self, task: Task, space: Space, own: Sequence[Run], metric: str | None, options: Options
    ) -> None:
        if (task := task.for_metric(metric)).certainty == "doubtful":
            warnings.warn(
                "The target has whole numbers that may be classes or quantities, and the metric's "
                f"name does not say which, so the task is taken for {task.kind}. To settle it, "
                "give `Task.from_data` kind='classification' or kind='regression'.",
                stacklevel=2,
            )
        space = space.visible
        self.task, self.space, self.options = task, space, options
        self.embedding, self.mixture = embedding(options.encoder), Mixture()
        if NETWORK in task.descriptions and options.encoder != "none":
            self.embedding = Embedding(network_vector)
        own = without_scikit_learn(task, space, own)
        self.metric, selection = metric, select(task, own, metric)
        with threadpool_limits(1):
            for source in BuiltinRuns(metric, self.embedding), OwnRuns(selection, self.embedding):
                if (evidence := source.fit(task, space, self.mixture)) is not None:
                    self.mixture = Mixture([*self.mixture.parts, evidence])
        runs, best = self.mixture.runs, [p.winners[: len(p.runs)] for p in self.mixture.parts]
        self.winners = np.vstack([np.empty((0, len(space))), *best])
        used = [i for i, part in enumerate(self.mixture.part_of) if part.source == "own"]
        self.same_task = [i for i in used if runs[i].id in selection.same_task]
        self._used, self._unused = len(used), len(own) - len(used)
        if own and space.hidden:
            warnings.warn(
                f"Tune hides the choices of {', '.join(space.hidden)} from searchers, so your runs "
                "cannot guide them. Move the space from `param_space` to the searcher's `space`.",
                stacklevel=2,
            )
        if not runs and (own or task.model in KNOWN):
            warnings.warn(_why_cold(task, space, own, selection), stacklevel=2)

    def optimizer(
        self,
        seed: int,
        make: Callable[..., Optimizer],
        priors: Mapping[str, Prior],
        first: Array | None = None,
    ) -> Optimizer:
        """One that tries the `first` rows, by default earlier winners, and then follows `priors`.

        `make` takes the arguments of `BayesianOptimizer`.
        """
        is_followed = self.options.strategy == "portfolio"
        then = make(seed, priors=priors if is_followed else {}, thrift=self.options.thrift)
        if first is None:
            first = self.winners[self._first_runs() if self.mixture.runs else []]
        return FirstPoints(then, [*self.space.complete(first, np.random.default_rng(seed))])

    def suggest(self, count: int, seed: int | None) -> list[Array]:
        """What a search would start if it could start `count` trials at once."""
        count, seed = check_count("n", count, 0), check_seed(seed)
        priors = {"loss": self.mixture.prior()} if self.mixture.runs else {}
        optimizer = self.optimizer(seed, BayesianOptimizer, priors)
        log = TrialLog(Objective("loss", "min"))
        with threadpool_limits(1):
            for position in range(count):
                rng = np.random.default_rng([seed, position])
                if (found := optimizer.propose(self.space, log, rng)) is None:
                    break
                log.add(Trial(str(position), {}, source=found.source, row=found.row))
        return [*log.rows(len(self.space))]

    def closest_own_runs(self) -> list[Run]:
        """The few of the user's runs that have the most weight."""
        order = np.argsort(-self.mixture.weights, kind="stable")
        return [self.mixture.runs[i] for i in order if self.mixture.part_of[i].source == "own"][:5]

    def summary(self) -> str:
        """Which runs are used, in a sentence or two."""
        counts = [
            (f"{len(part.runs)} {part.source}" if len(part.runs[0]) else "the built-in prior")
            + f" ({self.mixture.share(partial(is_, part)):.0%} of the weight)"
            for part in self.mixture.parts
        ]
        text = f"Past runs of {self.task.model!r} in use: {' and '.join(counts) or 'none'}."
        if self._used:
            text += f" Of this same task: {len(self.same_task)}."
        if self._unused:
            text += (
                f" Left out: {self._unused} own, as less relevant or with no result for this "
                "space and metric."
            )
        return " ".join([text, *(note for part in self.mixture.parts for note in part.notes)])

    def _first_runs(self) -> list[int]:
        """The runs whose best trials come first, just as they are."""
        order = np.argsort(-self.mixture.weights, kind="stable").tolist()
        if self.options.strategy == "portfolio":
            return [position for position in order if position in self.same_task][:1]
        new = relevance.vector(self.embedding.place, self.task)
        vectors = {i: relevance.vector(self.embedding.place, self.mixture.runs[i]) for i in order}
        described = [i for i, vector in vectors.items() if vector is not None]
        if new is None or not described:
            raise ValueError(NOTHING_NEAR)
        return [described[i] for i in nearest(np.array([vectors[i] for i in described]), new)]


def _why_cold(task: Task, space: Space, own: Sequence[Run], selection: Selection) -> str:
    translation = Matcher(space, vocabulary(task.model))
    if not (fitting := [run for run in own if translation.overlap(run.configs)]):
        return _nothing_shared(task.model, own)
    cause = "have results only for options that the space lacks"
    if not (usable := [run for run in fitting if run.has_results]):
        cause = "have only failed trials. Check their errors, and that they report a number"
    elif {run.id for run in usable}.isdisjoint(run.id for run in selection.runs):
        metrics = listed(dict.fromkeys(run.metric for run in usable))
        cause = f"measure {metrics}, which says nothing about {selection.metric!r}"
    return f"The search starts cold, since the earlier runs of {task.model!r} {cause}."


def _nothing_shared(model: str, own: Sequence[Run]) -> str:
    names = dict.fromkeys([*vocabulary(model).defaults, *(k for run in own for k in run.configs)])
    covered = ", ".join(names) or "a choice among models"
    return (
        f"The space has none of the parameters that {model!r} experience covers ({covered}), "
        "so the search starts cold. Use those names in the space, or use `SMACSearch`."
    )
