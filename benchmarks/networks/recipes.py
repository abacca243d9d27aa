"""Are the first suggestions near published recipes? python -m benchmarks.networks.recipes DATA

`recipes.csv` has each recipe's settings and the file that states them. A batch is the total over
all devices, and a rate is the one that the optimiser receives. The numbers of parameters and
examples are model-labelled, from the usual designs and datasets.
"""

from __future__ import annotations

import argparse
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any
from unittest.mock import patch

import pandas as pd
from ray import tune

from benchmarks.networks.problem import Sweep
from ray_warmstart import Task, WarmStartSearch
from ray_warmstart.space.columns import identity
from ray_warmstart.transfer import network_model

SOURCE = "published recipes"
HELD_OUT = {"ViT", "MoCo", "HiFi-GAN", "BERT", "RoBERTa", "DDPM", "FLUX", "GPS", "atari"}
"""A third of each domain's families, drawn by the checksums of their names before any fit."""
RELATIVES = {"bert-tiny", "minilm", "model soups", "step-back", "Swin"}
"""Sweeps and recipes with networks like those. They are neither fitted to nor scored."""
SUGGESTIONS = 3
WIDE = {
    "lr": tune.loguniform(1e-6, 30),
    "batch_size": tune.choice([2**power for power in range(14)]),
    **dict.fromkeys(["momentum", "beta1"], tune.uniform(0.5, 0.999)),
    **dict.fromkeys(["gamma", "gae_lambda"], tune.uniform(0.8, 0.9999)),
    **dict.fromkeys(["dropout", "lora_dropout"], tune.uniform(0, 0.7)),
    "weight_decay": tune.loguniform(1e-7, 1),
    "clip_range": tune.uniform(0.02, 0.8),
    "tau": tune.loguniform(1e-4, 1),
    "target_update_interval": tune.lograndint(10, 100_001),
    "buffer_size": tune.lograndint(1000, 10_000_001),
}
"""What is searched, if a recipe states it. Its other settings are constants of the space."""
MAIN = ("lr", "batch_size", "momentum", "beta1")


@dataclass(frozen=True)
class Recipe:
    """A family is an architecture or, as in `sources.SUITES`, a suite of environments."""

    domain: str
    family: str
    task: Task
    settings: Mapping[str, Any]

    def misses(self, config: Mapping[str, Any]) -> set[str]:
        """The settings in which a configuration is not near it."""
        return {key for key in WIDE.keys() & config if not self._is_near(key, config[key])}

    def _is_near(self, key: str, value: float) -> bool:
        pair, factor = [value, self.settings[key]], 3
        if key.endswith("dropout"):
            return abs(pair[0] - pair[1]) <= 0.1
        if key in ("momentum", "beta1", "gamma", "gae_lambda"):
            pair = [1 - each for each in pair]
        if key in ("weight_decay", "buffer_size"):
            negligible = 1e-2 if self.settings.get("optimizer") == "adamw" else 1e-6
            pair, factor = [max(each, negligible) for each in pair], 10
        return max(pair) <= factor * min(pair)


@cache
def all_recipes() -> list[Recipe]:
    found = []
    for row in pd.read_csv(Path(__file__).with_suffix(".csv")).itertuples():
        pairs = (setting.split("=") for setting in row.settings.split())
        task = Task.from_network(
            int(row.parameters), model=row.model, examples=int(row.examples), name=row.name
        )
        found.append(Recipe(row.domain, row.family, task, {k: identity(v) for k, v in pairs}))
    return found


def recommended() -> Iterator[Sweep]:
    """The recipes as data for the prior."""
    for recipe in all_recipes():
        yield Sweep(recipe.task, SOURCE, recipe.family, pd.DataFrame([recipe.settings]))


def first_suggestions(recipe: Recipe, fixed: Sequence[str] = (), seed: int = 0) -> list[Any]:
    """What a search suggests before it has any result."""
    space = {k: v if k in fixed else WIDE.get(k, v) for k, v in recipe.settings.items()}
    searcher = WarmStartSearch(space, "loss", "min", task=recipe.task, seed=seed)
    return [searcher.suggest(str(trial)) for trial in range(SUGGESTIONS)]


def score(recipe: Recipe, seed: int) -> dict[str, bool]:
    """Whether one of the first suggestions is near the recipe, by each standard."""
    free = [*map(recipe.misses, first_suggestions(recipe, seed=seed))]
    given = [*map(recipe.misses, first_suggestions(recipe, ["batch_size"], seed))]
    return {
        "every setting": not all(free),
        "rate, batch and momentum": any(missed.isdisjoint(MAIN) for missed in free),
        "every setting, given the batch": not all(given),
    }


def main() -> None:
    from benchmarks.networks.fit import fit
    from benchmarks.networks.sources import all_sweeps

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    known = [sweep for sweep in all_sweeps(args.data) if sweep.group not in HELD_OUT | RELATIVES]
    with patch.object(network_model, "shipped_prior", cache(lambda model: fit(model, known))):
        scores = {
            recipe.task.name: pd.DataFrame(score(recipe, seed) for seed in range(args.seeds)).mean()
            for recipe in all_recipes()
            if recipe.family in HELD_OUT
        }
    table = pd.DataFrame(scores).T
    print(table.round(2).to_string(), table.mean().round(2).to_string(), sep="\n\n")


if __name__ == "__main__":
    main()
