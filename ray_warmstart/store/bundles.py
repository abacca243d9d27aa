"""Many runs in one file, as the built-in ones ship: gzipped JSON, with a line for each run."""

from __future__ import annotations

import gzip
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from ray_warmstart.records import Run
from ray_warmstart.store import run_file

BUILTIN = Path(__file__).resolve().with_name("builtin")
SUFFIX = ".jsonl.gz"


def read_bundle(path: Path) -> list[Run]:
    return [*map(run_file.from_json, gzip.decompress(path.read_bytes()).splitlines())]


def write_bundle(path: Path, runs: Iterable[Run]) -> None:
    path.write_bytes(gzip.compress(b"\n".join(map(run_file.to_json, runs)), mtime=0))


@cache
def builtin_runs(model: str | None = None) -> list[Run]:
    """The runs that ship with the package: all, or one model's."""
    paths = {path.name.removesuffix(SUFFIX): path for path in sorted(BUILTIN.glob(f"*{SUFFIX}"))}
    if model is None:
        return [run for name in paths for run in builtin_runs(name)]
    return read_bundle(paths[model]) if model in paths else []


def ship(runs: Iterable[Run]) -> None:
    """Add runs to the built-in ones, in place of any with the same ids. For maintainers."""
    runs = [*runs]
    for model in {run.model for run in runs}:
        by_id = {run.id: run for run in (*builtin_runs(model), *runs) if run.model == model}
        write_bundle(BUILTIN / f"{model}{SUFFIX}", by_id.values())
    builtin_runs.cache_clear()
