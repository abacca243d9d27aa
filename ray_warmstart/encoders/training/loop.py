"""Training an encoder, on CPU or CUDA, with checkpoints and early stopping."""

from __future__ import annotations

import hashlib
import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from tqdm.auto import tqdm

from ray_warmstart.checks import check_count, check_one_of, check_within
from ray_warmstart.encoders.encoder import Encoder
from ray_warmstart.encoders.training.objectives import OBJECTIVES, Example, TrainingObjective

STOPPING_SHARE = 0.2
FEWEST_FAMILIES = 4


@dataclass
class _Progress:
    """`source` identifies the examples and options, so that a checkpoint resumes only its own."""

    source: str
    losses: list[float] = field(default_factory=list)
    best: dict[str, Tensor] = field(default_factory=dict)

    def stalled(self, patience: int) -> bool:
        return len(self.losses) - int(np.argmin(self.losses or [0])) > patience


def train(
    examples: Sequence[Example],
    objective: str,
    *,
    shrink: int = 8,
    epochs: int | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    device: str | None = None,
    seed: int = 0,
    progress: bool = True,
) -> Encoder:
    """The weights that did best on a fifth of the families, which training does not see.

    The options are those of `train_encoder`.
    """
    check_one_of("objective", objective, OBJECTIVES)
    check_within("shrink", shrink, 1, 256)
    if epochs is not None:
        check_count("epochs", epochs, 1)
    place = torch.device(device or ("cuda" if torch.cuda.is_available() else "cpu"))
    kind, members = OBJECTIVES[objective], []
    for member in range(kind.members):
        learning, stopping = (kind(part, place) for part in _split(examples, seed, member))
        path = None if checkpoint is None else Path(checkpoint) / f"{objective}-{member}.pt"
        source = _digest(examples, objective, shrink, seed, member)
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed * kind.members + member)
            network = learning.network(shrink).to(place)
        optimizer = learning.optimizer(network, shrink)
        title = objective if kind.members == 1 else f"{objective} {member + 1}/{kind.members}"
        with tqdm(desc=title, total=epochs or kind.epochs, disable=not progress) as bar:
            members.append(
                _fit(learning, stopping, network, optimizer, _Progress(source), path, bar)
            )
    stack = np.stack if kind.members > 1 else np.concatenate
    return Encoder(objective, {k: stack([m[k].numpy() for m in members]) for k in members[0]})


def _fit(
    learning: TrainingObjective,
    stopping: TrainingObjective,
    network: nn.Module,
    optimizer: torch.optim.Optimizer,
    state: _Progress,
    checkpoint: Path | None,
    bar: tqdm,
) -> dict[str, Tensor]:
    if checkpoint is not None and checkpoint.exists():
        saved, weights, moments = torch.load(checkpoint, map_location="cpu", weights_only=True)
        if saved["source"] != state.source:
            raise ValueError(f"{checkpoint} is for other tables or options. Use a new folder.")
        network.load_state_dict(weights)
        optimizer.load_state_dict(moments)
        state = _Progress(**saved)
        bar.update(len(state.losses))
    while len(state.losses) < bar.total and not state.stalled(learning.patience):
        rng = np.random.default_rng([int(state.source[:8], 16), len(state.losses)])
        for _ in range(learning.batches):
            optimizer.zero_grad()
            torch.autograd.backward(learning.loss(network.train(), rng))
            nn.utils.clip_grad_norm_(network.parameters(), learning.largest_gradient)
            optimizer.step()
        loss = _validate(stopping, network.eval())
        if loss < min(state.losses, default=math.inf):
            state.best = {k: v.to("cpu", copy=True) for k, v in network.state_dict().items()}
        state.losses.append(loss)
        if checkpoint is not None:
            checkpoint.parent.mkdir(parents=True, exist_ok=True)
            draft = checkpoint.with_suffix(".part")
            torch.save([vars(state), network.state_dict(), optimizer.state_dict()], draft)
            draft.replace(checkpoint)
        bar.set_postfix(validation=loss, best=min(state.losses), refresh=False)
        bar.update()
    return state.best


def _split(
    examples: Sequence[Example], seed: int, member: int
) -> tuple[list[Example], list[Example]]:
    families = sorted({example.family for example in examples})
    if len(families) < FEWEST_FAMILIES:
        raise ValueError(
            f"Training needs tables of at least {FEWEST_FAMILIES} families, not {len(families)}. "
            "Add runs of more tables, or use more labels in `families`."
        )
    count = max(2, round(STOPPING_SHARE * len(families)))
    apart = np.random.default_rng([seed, member]).choice(families, count, replace=False).tolist()
    stopping = [example for example in examples if example.family in apart]
    return [example for example in examples if example.family not in apart], stopping


def _validate(objective: TrainingObjective, network: nn.Module) -> float:
    """On the same batches every time."""
    rng = np.random.default_rng(0)
    with torch.no_grad():
        losses = [objective.loss(network, rng) for _ in range(objective.batches)]
    return float(torch.stack(losses).mean())


def _digest(examples: Sequence[Example], *options: object) -> str:
    tables = [
        (e.name, e.family, e.probes, e.sample and e.sample.y.tolist(), e.landmarkers.tolist())
        for e in examples
    ]
    return hashlib.sha256(repr([tables, options]).encode()).hexdigest()
