"""Evidence for a neural network: tasks drawn from the built-in prior stand in for past runs."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ray_warmstart.encoders.network import NETWORK
from ray_warmstart.experience.task import Task
from ray_warmstart.families.networks import NETWORKS, is_beyond_scikit_learn
from ray_warmstart.families.networks.features import RATE, Term
from ray_warmstart.families.networks.features import SETTINGS as KNOWN_ROLES
from ray_warmstart.models.prior import Hypothesis
from ray_warmstart.models.surfaces import SHIFT
from ray_warmstart.records import Run
from ray_warmstart.roles import SpaceRoles, read_roles
from ray_warmstart.space.core import Mask, Space
from ray_warmstart.space.matching.sources import Adjustment, sources
from ray_warmstart.space.parameters import Array, Numeric, is_unordered, middle
from ray_warmstart.transfer import network_model as model
from ray_warmstart.transfer.evidence import Evidence
from ray_warmstart.transfer.network_model import ASSUMED, Coefficients


@dataclass(frozen=True)
class NetworkSettings:
    """How tasks are drawn, and how they are compared with results.

    Without the batch as a coordinate, the first suggestions were near 46% of the development
    recipes, and with it near about 70%. On the development sweeps, the weight on ranges takes the
    first trial's regret from 0.75 to 0.67, `undescribed` the fifth's from 0.27 to 0.25, and
    `edge_penalty` on unknown settings the fifth's on SAC from 0.46 to 0.33.
    Those three are uncertain.

    Attributes:
        draws: How many tasks are drawn,
        tasks: and how many of them are kept, favouring those that suit the user's ranges.
        range_reach: A task counts less if its best rate or weight decay is about this many powers
            of ten outside the range,
        least_weight: down to this weight.
        undescribed: How far the best rate strays besides, if the network's size is unknown.
        sample: How many random rows set the scale of regret in a space.
        least_scale: That scale is at least this, since smaller differences are lost in noise.
        rate_length: The length scale of a task's deviation from the prior, in powers of ten of
            the learning rate,
        known_length: in the ranges of the other known settings,
        batch_length: in powers of ten of the batch size,
        unknown_length: and in those of unknown ones and the optimiser.
        edge_penalty: The log regret added at either end of a range, since people expect the best
            value inside it. A known setting has none at 0 or in a choice, and a rate has none.
        worth: How many built-in runs the prior counts as, beside the user's own.
        grid: How many values of each setting are tried in looking for promising rows.
    """

    draws: int = 768
    tasks: int = 96
    range_reach: float = 0.5
    least_weight: float = 0.05
    undescribed: float = 0.3
    sample: int = 256
    least_scale: float = 0.02
    rate_length: float = 1.2
    known_length: float = 4.0
    batch_length: float = 1.2
    unknown_length: float = 1.2
    edge_penalty: float = 0.1
    worth: int = 10
    grid: int = 41
    hypotheses: tuple[Hypothesis, ...] = (
        Hypothesis(probability=0.45, trust=1, amplitude=0.2, noise=0.05),
        Hypothesis(probability=0.45, trust=1, amplitude=0.2, noise=0.18),
        Hypothesis(probability=0.08, trust=1, amplitude=0.6, noise=0.08),
        Hypothesis(probability=0.02, trust=0, amplitude=0.8, noise=0.05),
    )


SETTINGS = NetworkSettings()
ADAPTED = ("fine_tuning", "lora")
"""For these, the space says which rows train adapters and which the whole network."""


def network_family(task: Task, space: Space) -> str | None:
    """The family whose prior suits the search, if it is of a neural network."""
    if task.model in ADAPTED:
        return max(branches := _branches(task.model, space), key=lambda name: branches[name].sum())
    if task.model == "mlp":
        is_network = NETWORK in task.descriptions or is_beyond_scikit_learn(space, sources(space))
        return "neural_network" if is_network else None
    return task.model if task.model in NETWORKS else None


def without_scikit_learn(task: Task, space: Space, runs: Sequence[Run]) -> Sequence[Run]:
    """The user's runs, less those of scikit-learn's perceptrons if the search is of a network."""

    def is_theirs(keys: Iterable[str]) -> bool:
        return any(key.endswith("learning_rate_init") for key in keys)

    is_network = task.model == "mlp" and network_family(task, space)
    if not is_network or is_theirs(source.key for source in sources(space)):
        return runs
    return [run for run in runs if not is_theirs(run.configs)]


def network_evidence(name: str, task: Task, space: Space) -> Evidence | None:
    """None if the space varies nothing that the prior knows."""
    if read_roles(space, name).searched.isdisjoint(KNOWN_ROLES):
        return None
    surfaces, prior = _Surfaces(name, task, space), model.shipped_prior(name)
    stand_in = Run(
        f"{name}-prior", name, f"the prior for {name}", None, {}, {}, {"": np.empty(0)}, {"": "min"}
    )
    unknown = [space.parameters[column].name for column in surfaces.unknown]
    return Evidence(
        runs=[stand_in] * SETTINGS.tasks,
        predict=surfaces.predict,
        winners=surfaces.winners(),
        profiles=np.empty((SETTINGS.tasks, 0)),
        adjustments=lambda: [
            Adjustment(k, "filled in", "the prior does not cover it") for k in unknown
        ],
        weights=np.full(SETTINGS.tasks, 1 / SETTINGS.tasks),
        validated=True,
        worth=SETTINGS.worth,
        hypotheses=SETTINGS.hypotheses,
        notes=[f"The prior was fitted to {prior.trials:,} trainings: {'; '.join(prior.sources)}."],
    )


def network_reading(name: str, space: Space) -> str:
    """What the prior assumes or leaves out, for the start-up log."""
    roles = read_roles(space, name)
    text, odds = (
        f"The prior is for {name!r}.",
        NETWORKS[name].likely_optimizers(roles),
    )
    if "optimizer" not in roles.keys_by_role and len(odds) > 1:
        text += " To save finding out the optimiser, add 'optimizer' to the space as a constant."
    unknown = [repr(space.parameters[column].name) for column in _unknown(space, roles)]
    return text + f" Learnt from results only: {', '.join(unknown)}." * bool(unknown)


def _unknown(space: Space, roles: SpaceRoles) -> list[int]:
    return sorted({*range(len(space))} - roles.columns(*KNOWN_ROLES))


def _sample(space: Space) -> Array:
    return space.sample(SETTINGS.sample, np.random.default_rng(0))


def _branches(name: str, space: Space, rows: Array | None = None) -> dict[str, Mask]:
    """Which of the rows each family's prior applies to."""
    rows = _sample(space) if rows is None else rows
    uses_lora = read_roles(space, name).uses_lora(rows) if name in ADAPTED else None
    if uses_lora is None:
        return {name: np.ones(len(rows), dtype=bool)}
    return {"lora": uses_lora, "fine_tuning": ~uses_lora}


class _Surfaces:
    """The response surfaces of the drawn tasks in a user's space."""

    def __init__(self, name: str, task: Task, space: Space) -> None:
        self._name, self._space, self._roles = name, space, read_roles(space, name)
        self._sample, self._rng = _sample(space), np.random.default_rng(0)
        self._families = {
            family: _DrawnTasks(family, task, self._roles, self._sample[applies], self._rng)
            for family, applies in _branches(name, space, self._sample).items()
            if applies.any()
        }
        self._scale = np.median(self._evaluate(self._sample)[0], axis=0) + SETTINGS.least_scale
        self.unknown = _unknown(space, self._roles)
        # Another optimiser is another experiment, even with its rate equally near its optimum.
        is_distinct = np.isin(space.owners, [*self.unknown, *self._roles.columns("optimizer")])
        self._lengths = np.where(is_distinct, SETTINGS.unknown_length, SETTINGS.known_length)
        self._ordered = [c for c in self.unknown if not is_unordered(space.parameters[c])]
        self._ranges = sorted({*range(len(space))} - self._roles.columns(RATE))

    def predict(self, rows: Array) -> tuple[Array, Array]:
        """The rows' coordinates, and their log regret on each task."""
        regrets, excess = self._evaluate(rows)
        points = self._space.features(rows, inactive=0.5) / self._lengths
        logs = np.log(regrets / self._scale + SHIFT)
        for column in self._ranges:
            parameter = self._space.parameters[column]
            sides = np.nan_to_num(2 * parameter.to_unit(rows[:, column, None]) - 1)
            if column in self._ordered:
                logs += SETTINGS.edge_penalty * sides**2
            elif isinstance(parameter, Numeric):  # the prior decides, except close to an end
                logs += SETTINGS.edge_penalty * sides.clip(-1 if parameter.low else 0) ** 6
        batch = np.nan_to_num(np.log10(self._roles.batch_size(rows))) / SETTINGS.batch_length
        return np.column_stack([points, batch, excess / SETTINGS.rate_length]), logs

    def _excess_rate(self, rows: Array) -> Array:
        """The log10 of each row's learning rate over the best one, on the average task."""
        return self._evaluate(rows)[1].mean(axis=1)

    def winners(self) -> Array:
        """Each task's best among the row that is best on average and its variations."""
        parameters, rates = self._space.parameters, self._roles.columns(RATE)
        known = sorted({*range(len(parameters))} - {*self._ordered}, key=rates.__contains__)
        best, variations = self._best(self._sample), []
        for column in self._ordered:
            best[:, column] = middle(parameters[column])
        for column in [*known, *known]:  # coordinate descent
            variations.append(self._along(best, column))
            best = self._best(np.vstack([self._space.complete(best, self._rng), variations[-1]]))
        rows = np.vstack([best, *variations[len(known) :], self._sample])
        return np.vstack([rows[self.predict(rows)[1].argmin(axis=0)], best])

    def _best(self, rows: Array) -> Array:
        return rows[np.argsort(self.predict(rows)[1].mean(axis=1))[:1]]

    def _along(self, row: Array, column: int) -> Array:
        """Variations of a row in one parameter. The learning rate moves as its optimum does."""
        parameter = self._space.parameters[column]
        codes = np.unique(parameter.from_unit(np.linspace(0, 1, SETTINGS.grid)))
        rows = row.repeat(len(codes), axis=0)
        rows[:, column] = codes
        rows = self._space.complete(rows, self._rng)
        factors = 10 ** (self._excess_rate(row) - self._excess_rate(rows))
        for other in self._roles.columns(RATE) - {column}:
            if isinstance(rate := self._space.parameters[other], Numeric):
                rows[:, other] = rate.nearest(rows[:, other] * factors)
        return rows[self._space.allows(rows)]

    def _evaluate(self, rows: Array) -> tuple[Array, Array]:
        """The regrets, with a column for each task, and the excess of each learning rate."""
        regrets = np.ones((len(rows), SETTINGS.tasks))
        excess = np.zeros((len(rows), len(self._roles.keys_by_role.get(RATE, [RATE]))))
        for name, applies in _branches(self._name, self._space, rows).items():
            if name in self._families:
                regrets[applies], found = self._families[name].evaluate(rows[applies])
                excess[applies] = found[:, : excess.shape[1]]
        return regrets, excess


class _DrawnTasks:
    """Tasks from one family's prior, each with the optimiser that it is assumed to use."""

    def __init__(
        self, name: str, task: Task, roles: SpaceRoles, sample: Array, rng: np.random.Generator
    ) -> None:
        family, prior = NETWORKS[name], model.shipped_prior(name)
        odds, size = family.likely_optimizers(roles), family.size(task.descriptions)
        self._terms = partial(family.terms, roles, size=size, assumed=[*odds])
        tasks, terms = prior.draw(SETTINGS.draws, rng), self._terms(sample)
        if NETWORK not in task.descriptions:
            tasks[f"{RATE}.optimum"] += rng.normal(0, SETTINGS.undescribed, SETTINGS.draws)
        assumed = np.arange(len(odds)).repeat(SETTINGS.draws)
        order = np.tile(np.argsort(tasks[f"{RATE}.optimum"]), len(odds))
        pairs = _some(tasks, order) | {ASSUMED: assumed}
        weights = np.array([*odds.values()])[assumed]
        for term in (RATE, "weight_decay"):
            if term in prior.terms and (roles.number(term, sample) > 0).any():
                weights = weights * _suits_range(term, terms[term], pairs)
        # Systematic resampling, which spreads the kept tasks evenly over the best rates.
        levels = (np.arange(SETTINGS.tasks) + 0.5) / SETTINGS.tasks
        self._tasks = _some(pairs, np.searchsorted(np.cumsum(weights) / weights.sum(), levels))
        self._average = {key: np.array(pair[:1]) for key, pair in prior.coefficients.items()}
        self._average[ASSUMED] = np.bincount(self._tasks[ASSUMED]).argmax(0, keepdims=True)
        penalties = {t: model.penalty(t, terms[t], self._tasks) for t in prior.terms if t in terms}
        self._varied = [term for term, values in penalties.items() if np.ptp(values, axis=0).any()]
        # A setting that the space fixes or confines far from its optimum costs every row alike.
        self._least = sum(penalties[term].min(axis=0) for term in self._varied)

    def evaluate(self, rows: Array) -> tuple[Array, Array]:
        terms, total = self._terms(rows), np.zeros((len(rows), SETTINGS.tasks))
        for name in self._varied:
            total += model.penalty(name, terms[name], self._tasks)
        total = (total - self._least).clip(min=0)
        excess = np.zeros((len(rows), 1))
        if RATE in terms:
            excess = model.distance(RATE, terms[RATE], self._average)[..., 0]
        return total / (1 + total), excess  # a training can do no worse than fail


def _suits_range(name: str, term: Term, tasks: Coefficients) -> Array:
    """People choose a range that they expect to hold the best value."""
    apart = model.distance(name, term, tasks)[:, 0]
    outside = np.maximum(apart.min(axis=0), -apart.max(axis=0)).clip(min=0)
    return np.asarray(np.exp(-0.5 * (outside / SETTINGS.range_reach) ** 2) + SETTINGS.least_weight)


def _some(tasks: Coefficients, positions: np.typing.NDArray[np.intp]) -> dict[str, Any]:
    return {name: values[positions] for name, values in tasks.items()}
