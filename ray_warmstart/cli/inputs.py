"""From a command's options to a task and a space."""

from __future__ import annotations

import json
import math
import runpy
import sys
from contextlib import redirect_stdout
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import click
from ray import tune

from ray_warmstart.checks import is_number, listed
from ray_warmstart.experience.task import Task
from ray_warmstart.importers.csv_files import CsvFormat, read_training_table
from ray_warmstart.records.run import Kind
from ray_warmstart.space.user import UserSpace, read_searched

DOMAINS = (
    *("uniform", "quniform", "loguniform", "qloguniform", "randn", "qrandn"),
    *("randint", "qrandint", "lograndint", "qlograndint", "choice"),
)
MOST_JSON_BYTES = 2**24


@dataclass(frozen=True)
class SharedOptions:
    """The options that `import`, `suggest` and `explain` share."""

    model: str
    name: str | None
    data: str | None
    target: str | None
    kind: Kind | None
    network_size: float | None
    examples: float | None
    space: str | None
    encoding: str
    sep: str | None
    decimal: str | None
    thousands: str | None
    skiprows: int | None

    def __post_init__(self) -> None:
        if (self.data is None) != (self.target is None):
            raise click.UsageError("Give --data and --target together.")
        if self.data and self.network_size:
            raise click.UsageError("Give --data or --network-size, not both.")
        if self.examples and not self.network_size:
            raise click.UsageError("--examples needs --network-size.")

    @property
    def csv(self) -> CsvFormat:
        return CsvFormat(self.encoding, self.sep, self.decimal, self.thousands, self.skiprows)

    def task(self) -> Task:
        if self.network_size:
            size, examples = self.network_size, self.examples
            return Task.from_network(size, model=self.model, examples=examples, name=self.name)
        if self.data is None or self.target is None:
            return Task(self.model, self.name, self.kind)
        try:
            X = read_training_table(Path(self.data), self.target, self.csv)
            y = X.pop(self.target)
            return Task.from_data(X, y, model=self.model, name=self.name, kind=self.kind)
        except ValueError as error:
            raise ValueError(f"{self.data}: {error}") from error

    def given_space(self) -> UserSpace | None:
        if self.space is None:
            return None
        path, mark, name = self.space.rpartition(".py:")
        try:
            space = _from_python(Path(f"{path}.py"), name) if mark else _from_json(Path(self.space))
            if not len(read_searched(space)):
                raise ValueError(
                    'It has nothing to search. Write a range as {"lr": {"loguniform": [1e-5, 1]}}.'
                )
        except (TypeError, ValueError, RecursionError) as error:
            raise ValueError(f"{self.space}: {error}") from error
        return space


def _from_python(path: Path, name: str) -> Any:
    """The file runs as an import would, and what it prints stays out of the result."""
    sys.path.insert(0, str(path.resolve().parent))
    try:
        with redirect_stdout(sys.stderr):
            names = runpy.run_path(str(path))
    except Exception as error:
        raise ValueError(f"Running the file raised {error!r}.") from error
    finally:
        sys.path.pop(0)
    if name not in names:
        raise ValueError(f"The file does not define {name!r} at its top level.")
    return names[name]() if callable(names[name]) else names[name]


def _from_json(path: Path) -> Any:
    if path.suffix == ".py":
        raise ValueError(f"Name the variable that holds the space, as in {path}:space.")
    if path.stat().st_size > MOST_JSON_BYTES:
        raise ValueError(f"A space has at most {MOST_JSON_BYTES >> 20} MB.")
    try:
        space = json.loads(path.read_bytes(), object_pairs_hook=_node)
    except (json.JSONDecodeError, UnicodeError) as error:
        raise ValueError(f"It is not JSON: {error}.") from error
    if not isinstance(space, dict):
        raise ValueError("It must be an object with a key for each parameter.")
    return space


def _node(pairs: list[tuple[str, Any]]) -> Any:
    """An object whose one key is the name of a Tune function stands for a call to it."""
    if len(node := dict(pairs)) < len(pairs):
        raise ValueError(f"One of the keys {listed(node)} is there twice.")
    if len(node) != 1 or not isinstance((pair := pairs[0])[1], list):
        return node
    name, arguments = pair
    if name not in DOMAINS:
        if close := get_close_matches(name.lower(), DOMAINS, n=1, cutoff=0.8):
            raise ValueError(f"{name!r} is not a kind of range. Did you mean {close[0]!r}?")
        return node
    if name == "choice":
        return tune.choice(arguments)
    if not all(is_number(x) and math.isfinite(x) for x in arguments):
        raise ValueError(f"{name!r} takes numbers, not {arguments!r:.60}.")
    if name.startswith("q") and min(arguments[2:3], default=1) <= 0:
        raise ValueError(f"The step of {name!r} must be above 0, not {arguments[2]}.")
    return getattr(tune, name)(*arguments)
