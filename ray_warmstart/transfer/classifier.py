"""Evidence for a space that chooses among model families, from the runs of each family."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ray_warmstart.families import CHOICES, CLASSIFIERS, vocabulary
from ray_warmstart.families.networks import is_beyond_scikit_learn
from ray_warmstart.models.surfaces import SHIFT
from ray_warmstart.records import Run
from ray_warmstart.space.columns import looks
from ray_warmstart.space.core import Space
from ray_warmstart.space.matching.matcher import Matcher
from ray_warmstart.space.matching.sources import Adjustment, Source, TableShape, sources
from ray_warmstart.space.parameters import Array, Choice, Parameter
from ray_warmstart.space.template import Slot, leaves
from ray_warmstart.store.folder import digest
from ray_warmstart.transfer.evidence import EVIDENCE, Evidence
from ray_warmstart.transfer.knowledge import Knowledge

FAMILY_DISTANCE = 2.0
"""The distance between families, at which a result of one says little about another."""
UNKNOWN_REGRET = 0.5
"""Expected of a model that there are no runs of: better than random, so that it is tried."""


@dataclass(frozen=True)
class _Branch:
    """One option. `offsets + slopes * regret` is its regret among all the options, by table."""

    code: int
    evidence: Evidence
    tables: list[int]
    offsets: Array
    slopes: Array


def classifier_evidence(
    space: Space, knowledge: Callable[[str], Knowledge], table: TableShape, name: str
) -> Evidence | None:
    """None unless the space has a choice whose options name model families.

    `name` is "classifier" or "regressor", and selects the tables.
    """
    if (found := classifier_projections(space, table)) is None:
        return None
    index, matchers = found
    known = {code: knowledge(model) for code, (model, _) in matchers.items()}
    runs = [run for run in next(iter(known.values())).runs if run.kind == CHOICES[name]]
    tables = {c: _positions(k, [run.name for run in runs]) for c, k in known.items()}
    best = np.min([k.best[tables[code]] for code, k in known.items()], axis=0)
    guesses = zip(*([k.guesses[t] for t in tables[c]] for c, k in known.items()), strict=True)
    scales = np.array([*map(_ordinary, guesses)]) - best
    scales[scales <= 0] = 1
    branches = []
    for code, k in known.items():
        evidence = k.evidence(matchers[code][1])
        evidence.winners[:, index] = code
        offsets, slopes = (k.best[tables[code]] - best) / scales, k.scales[tables[code]] / scales
        branches.append(_Branch(code, evidence, tables[code], offsets, slopes))
    offsets = np.array([branch.offsets for branch in branches])
    winners = np.array([branch.evidence.winners[branch.tables] for branch in branches])
    others = [branch.evidence.winners[len(branch.evidence.runs) :] for branch in branches]
    profiles = [np.log(offsets.T + SHIFT)]
    profiles += [_unit(b.evidence.profiles[b.tables]) / len(branches) for b in branches]
    return Evidence(
        runs=[
            _joined(name, [k.runs[tables[c][t]] for c, k in known.items()])
            for t in range(len(runs))
        ],
        predict=partial(_predict, space, index, branches),
        winners=np.vstack([winners[offsets.argmin(axis=0), np.arange(len(runs))], *others]),
        profiles=np.hstack(profiles),
        adjustments=partial(_adjustments, space.parameters[index], branches),
        alternatives=(index,),
    )


def classifier_projections(
    space: Space, table: TableShape
) -> tuple[int, dict[int, tuple[str, Matcher]]] | None:
    """The column of the choice among models, and the family and keys of each known option."""
    named = {i: _families(p) for i, p in enumerate(space.parameters) if isinstance(p, Choice)}
    index = max(named, key=lambda i: len(named[i]), default=None)
    if index is None or not named[index]:
        return None
    matchers = {}
    for code, model in named[index].items():
        among = _sources_under(space, index, code, model)
        if model != "mlp" or not is_beyond_scikit_learn(space, among):
            matchers[code] = model, Matcher(space, vocabulary(model).on(table), among)
    return (index, matchers) if matchers else None


def _families(choice: Choice) -> dict[int, str]:
    """The family that each option names: in a value, or else in a key."""
    found = {}
    for code, option in enumerate(choice.values):
        parts = [(path, node) for path, node in leaves(option)]
        texts = [str(looks(node)) for _, node in parts if not isinstance(node, Slot)]
        for text in texts + [str(key) for path, _ in parts for key in path]:
            if model := _family_in(text):
                found[code] = model
                break
    return found


def _family_in(text: str) -> str | None:
    return next((name for name in CLASSIFIERS if vocabulary(name).is_named_in(text)), None)


def _sources_under(space: Space, index: int, code: int, model: str) -> list[Source]:
    """The places that are active under one option, less those named after another family."""
    rows = np.full((200, len(space)), np.nan)
    rows[:, index] = code
    rows = space.complete(rows, np.random.default_rng(0))

    def is_active(source: Source) -> bool:
        if isinstance(source.node, Slot):
            return source.node.column != index and not np.isnan(rows[:, source.node.column]).all()
        return source.chosen_by is None or source.chosen_by[1] in rows[:, source.chosen_by[0]]

    return [s for s in sources(space) if is_active(s) and _family_in(s.key) in (None, model)]


def _positions(knowledge: Knowledge, names: list[str | None]) -> list[int]:
    positions: Mapping[str | None, int] = {run.name: i for i, run in enumerate(knowledge.runs)}
    return [positions[name] for name in names]


def _joined(name: str, runs: list[Run]) -> Run:
    """One table's runs as one, in which the model is the only parameter."""
    models = [run.model for run in runs for _ in range(len(run))]
    return replace(
        runs[0],
        id=digest(name, runs[0].name),
        model=name,
        configs={"model": np.array(models, dtype=object)},
        scores={m: np.concatenate([run.scores[m] for run in runs]) for m in runs[0].modes},
        origins=(),
    )


def _ordinary(guesses: tuple[Array, ...]) -> float:
    """The median loss of a random configuration, when each family is as likely as the next."""
    levels = np.linspace(0, 1, 21)
    return float(np.median([np.quantile(losses, levels) for losses in guesses]))


def _unit(profiles: Array) -> Array:
    return profiles / np.linalg.norm(profiles.std(axis=0))


def _predict(space: Space, index: int, branches: list[_Branch], rows: Array) -> tuple[Array, Array]:
    regrets = np.full((len(rows), len(branches[0].tables)), UNKNOWN_REGRET)
    unknown = ~np.isin(rows[:, [index]], [branch.code for branch in branches])
    blocks = [space.features(rows) / EVIDENCE.unknown_length * unknown]
    for branch in branches:
        chosen = rows[:, index] == branch.code
        points, logs = branch.evidence.predict(rows[chosen])
        own = np.maximum(np.exp(logs[:, branch.tables]) - SHIFT, 0)
        regrets[chosen] = branch.offsets + branch.slopes * own
        blocks.append(np.zeros((len(rows), points.shape[1] + 1)))
        blocks[-1][chosen] = np.column_stack([points, np.full(len(points), FAMILY_DISTANCE)])
    return np.hstack(blocks), np.log(regrets + SHIFT)


def _adjustments(choice: Parameter, branches: list[_Branch]) -> list[Adjustment]:
    changes = [
        replace(change, parameter=f"{branch.evidence.runs[0].model}: {change.parameter}")
        for branch in branches
        for change in branch.evidence.adjustments()
    ]
    if unknown := choice.size - len(branches):
        detail = f"{unknown} of its options name no model that there are runs of"
        changes.append(Adjustment(choice.name, "filled in", detail))
    return changes
