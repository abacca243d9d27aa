"""Training an encoder on the user's tables and runs."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import numpy as np

from ray_warmstart.encoders.encoder import PROBES, Encoder
from ray_warmstart.families import search_space, vocabulary
from ray_warmstart.records import Run
from ray_warmstart.records.run import KINDS
from ray_warmstart.space.core import Space
from ray_warmstart.space.matching.matcher import Matcher
from ray_warmstart.space.parameters import Array
from ray_warmstart.space.user import UserSpace, read_space
from ray_warmstart.store.experience import Experience

if TYPE_CHECKING:
    from ray_warmstart.transfer.evidence import Evidence

LANDMARKERS = 48


def train_encoder(
    experience: Experience,
    *,
    model: str,
    tables: Mapping[str, tuple[Any, Any]] | None = None,
    objective: str = "preferences",
    space: UserSpace | None = None,
    families: Mapping[str, str] | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    epochs: int | None = None,
    shrink: int = 8,
    device: str | None = None,
    seed: int = 0,
    progress: bool = True,
) -> Encoder:
    """Learn which datasets are alike from one model's runs. Needs the `train` extra.

    Args:
        experience: The runs. Of several with one task name, the latest counts.
        model: Whose runs to learn from.
        tables: `(X, y)` by task name. "preferences" needs them only for runs that have no
            description; the other objectives need them all.
        objective: "preferences", or the published "dataset2vec", "metric" or "reconstruction".
        space: Where the runs are compared. By default, `search_space(model)`.
        families: A shared label for related tasks, by name. Early stopping keeps them together.
        checkpoint: A folder that is written to after each epoch. Training resumes from it.
        epochs: At most so many. By default, the objective's own limit.
        shrink: What the published widths are divided by.
        device: A torch device. By default, CUDA if there is one.
        seed: Decides the split, the initial weights and the batches.
        progress: Whether to show a progress bar.
    """
    if find_spec("torch") is None:
        raise ImportError("Training needs torch: pip install 'ray-warmstart[train]'.")
    from ray_warmstart.encoders import probes
    from ray_warmstart.encoders.sample import draw_sample
    from ray_warmstart.encoders.training import loop
    from ray_warmstart.encoders.training.objectives import Example

    tables, searched = tables or {}, read_space(search_space(model) if space is None else space)
    runs = {run.name or run.id: run for run in experience.runs() if run.model == model}
    if unknown := [name for name in tables if name not in runs]:
        raise ValueError(
            f"There is no run of {model!r} with the task name {unknown[0]!r}. "
            "Key `tables` by the names in `experience.to_dataframe()`."
        )
    samples = {name: draw_sample(X, y, _kind(runs[name])) for name, (X, y) in tables.items()}
    described = {n: r.descriptions[PROBES] for n, r in runs.items() if PROBES in r.descriptions}
    described |= {n: probes.describe(sample) for n, sample in samples.items() if n not in described}
    usable = described if objective == "preferences" else samples
    evidence = _evidence([runs[name] for name in runs if name in usable], searched, model)
    names = [run.name or run.id for run in evidence.runs]
    examples = [
        Example(name, (families or {}).get(name, name), scores, samples.get(name), described[name])
        for name, scores in zip(names, landmarkers(evidence, searched), strict=True)
    ]
    encoder = loop.train(
        examples,
        objective,
        shrink=shrink,
        epochs=epochs,
        checkpoint=checkpoint,
        device=device,
        seed=seed,
        progress=progress,
    )
    if encoder.reads_tables:
        return replace(encoder, tasks={name: encoder.describe(s) for name, s in samples.items()})
    return replace(encoder, tasks={name: described[name] for name in samples})


def landmarkers(evidence: Evidence, space: Space) -> Array:
    """Each run's scores (rows) at the same random configurations, on (0.5, 1] as an AUC is.

    Runs share no trials, so the scores are those that each run's surface predicts.
    """
    logs = evidence.predict(space.sample(LANDMARKERS, np.random.default_rng(0)))[1].T
    return 0.5 + 0.5 * np.exp(logs.min(axis=1, keepdims=True) - logs)


def _kind(run: Run) -> Any:
    return run.kind if run.kind in KINDS else None


def _evidence(runs: Sequence[Run], space: Space, model: str) -> Evidence:
    from ray_warmstart.transfer.own import PlacedRun, own_evidence

    translation = Matcher(space, vocabulary(model))
    placed = [PlacedRun(run, translation, None) for run in runs if translation.overlap(run.configs)]
    if not (usable := [run for run in placed if run.is_usable]):
        raise ValueError(
            f"No run of {model!r} has both a table and results in this space. "
            "Give `tables={name: (X, y)}`, and a `space` that the runs searched."
        )
    return own_evidence(usable, translation, None)
