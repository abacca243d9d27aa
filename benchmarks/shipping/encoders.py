"""Training the encoders that ship, on the development tables alone."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.paper import landmarkers as paper
from benchmarks.paper.problem import Problem, paths
from benchmarks.support import corpus
from ray_warmstart import search_space
from ray_warmstart.encoder_training import landmarkers
from ray_warmstart.encoders.catalogue import DEFAULT, PUBLISHED
from ray_warmstart.encoders.sample import draw_sample
from ray_warmstart.encoders.training.loop import train
from ray_warmstart.encoders.training.objectives import Example
from ray_warmstart.families import CLASSIFIERS, vocabulary
from ray_warmstart.space.matching.matcher import Matcher
from ray_warmstart.space.user import read_space
from ray_warmstart.transfer.builtin import knowledge


def published_examples(data: Path, work: Path, jobs: int) -> list[Example]:
    families, scores = corpus.index(data)["family"], paper.landmarkers(data, work, False, jobs)
    tables = [Problem(path, work).table for path in paths(data, held_out=False)]
    return [
        Example(t.name, families[t.name], aucs, draw_sample(t.X, t.y, "classification"))
        for t, aucs in zip(tables, scores, strict=True)
    ]


def default_examples(data: Path, models: tuple[str, ...] = CLASSIFIERS) -> list[Example]:
    """Each small built-in table, with a row of landmarkers for each model."""
    families, scores, probes = corpus.index(data)["family"], {}, {}
    for model in models:
        space = read_space(search_space(model))
        evidence = knowledge(model, None).evidence(Matcher(space, vocabulary(model)))
        for run, row in zip(evidence.runs, landmarkers(evidence, space), strict=True):
            scores.setdefault(run.name, []).append(row)
            probes[run.name] = run.descriptions["probes"]
    return [Example(n, families[n], np.array(scores[n]), probes=probes[n]) for n in sorted(scores)]


def train_published(examples: list[Example], work: Path, shrink: int) -> None:
    folder = work / f"shrink-{shrink}"
    for objective in PUBLISHED:
        encoder = train(examples, objective, shrink=shrink, checkpoint=folder)
        encoder.save(folder / f"{objective}.safetensors")


def train_default(data: Path, work: Path) -> None:
    encoder = train(default_examples(data), DEFAULT, checkpoint=work)
    replace(encoder, models=CLASSIFIERS).save(work / f"{DEFAULT}.safetensors")
