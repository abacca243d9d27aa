"""The commands `suggest` and `explain`."""

from __future__ import annotations

from typing import Any

from ray_warmstart.cli.inputs import Inputs
from ray_warmstart.cli.terminal import Output, note, table
from ray_warmstart.families import KNOWN, search_space
from ray_warmstart.space.columns import flatten
from ray_warmstart.store.experience import Experience


def suggest(**given: Any) -> Output:
    experience, question = _question(**given)
    configs = experience.suggest(**question)
    flat = [*map(flatten, configs)]
    keys = [*dict.fromkeys(key for config in flat for key in config)]
    rows = ([key, *(_cell(config, key) for config in flat)] for key in keys)
    return Output(configs, table(["", *map(str, range(1, len(flat) + 1))], rows))


def explain(**given: Any) -> Output:
    experience, question = _question(**given)
    explanation = experience.explain(**question)
    parts = ("neighbours", "suggestions", "adjustments")
    tables = {part: getattr(explanation, part).to_dict("records") for part in parts}
    return Output({"summary": explanation.summary} | tables, str(explanation).splitlines())


def _cell(config: dict[str, Any], key: str) -> Any:
    """A table shows None as a gap, but here it is a value."""
    return "None" if config.get(key, "") is None else config.get(key)


def _question(
    store: str | None, count: int, metric: str | None, seed: int, **shared: Any
) -> tuple[Experience, dict[str, Any]]:
    inputs = Inputs(**shared)
    experience = Experience.builtin() if store is None else Experience(store, read_only=True)
    space = inputs.given_space()
    if space is None:
        model, name = inputs.model, inputs.name
        space = search_space(model) if model in KNOWN else _tried(experience, model, name)
    question = {"task": inputs.task(), "space": space, "n": count, "metric": metric, "seed": seed}
    return experience, question


def _tried(experience: Experience, model: str, name: str | None) -> Any:
    """The ranges that the task's newest run tried, or else the model's newest."""
    from ray_warmstart.report.stored import as_search

    if not (runs := [run for run in experience.runs(model) if run.has_results]):
        known = ", ".join(dict.fromkeys([*KNOWN, *sorted(experience.folder.models())]))
        raise ValueError(
            f"There are no runs of the model {model!r}. The known models are: {known}. "
            "For a new one, give --space."
        )
    run = ([run for run in runs if run.name == name is not None] or runs)[-1]
    note(f"With no --space, the ranges are those that the run {run.id} tried.")
    return as_search(run)[0]
