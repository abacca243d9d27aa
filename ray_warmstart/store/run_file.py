"""The file that holds one run: gzipped JSON, described in docs/storage.md."""

from __future__ import annotations

import gzip
import io
import json
import math
import re
import zlib
from collections.abc import Sequence
from dataclasses import fields, replace
from functools import partial
from typing import Any, get_args

import numpy as np

from ray_warmstart.records import Run, Status
from ray_warmstart.records.goal import read_constraints
from ray_warmstart.records.run import PER_TRIAL
from ray_warmstart.space.columns import (
    Column,
    Columns,
    column,
    exact_columns,
    is_absent,
    with_integers,
)

FORMAT = 2
SUFFIX = ".run.json.gz"
MOST_BYTES = 256_000_000
"""Of JSON, which is about a million trials of ten parameters."""
TOO_LARGE = f"it holds over {MOST_BYTES // 10**6} MB, which is the limit for one run"
ABSENT: dict[str, Any] = {}
"""Stands for a key that a trial did not have, since null is a value. No value is an object."""

_MAPPINGS = ("roles", "constants", "account")
_GAPS = {"raised": False, "curves": ()}
_DAMAGE = (OSError, EOFError, zlib.error, LookupError, TypeError, ValueError, AttributeError)


def to_json(run: Run) -> bytes:
    def cells(key: str) -> list[Any]:
        return _cells(with_integers({key: run.configs[key]}, run.integers)[key], ABSENT)

    document = {field.name: getattr(run, field.name) for field in fields(run)} | {
        "configs": {key: partial(cells, key) for key in run.configs},  # one list at a time
        "scores": {metric: _cells(values, None) for metric, values in run.scores.items()},
        "typed": True,
    }
    del document["integers"]
    encoder = json.JSONEncoder(separators=(",", ":"), allow_nan=False, default=lambda make: make())
    text = encoder.encode({"format": FORMAT, **document})
    if len(text) > MOST_BYTES:
        raise ValueError(f"The run cannot be stored: {TOO_LARGE}. Split it, or keep fewer trials.")
    return text.encode()


def from_json(text: bytes) -> Run:
    """Raises ValueError, saying why, for a run that is damaged or too new."""
    try:
        if (document := json.loads(text))["format"] <= FORMAT:
            return _checked(_run(document))
    except (*_DAMAGE, OverflowError, RecursionError) as error:
        raise _damaged(error) from error
    raise ValueError(f"it is in format {document['format']}, so upgrade ray_warmstart to read it")


def encode(run: Run) -> bytes:
    return gzip.compress(to_json(run), mtime=0)


def decode(data: bytes) -> Run:
    """Raises ValueError, saying why, for a file that is damaged, too large or too new."""
    try:
        text = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MOST_BYTES + 1)
    except _DAMAGE as error:
        raise _damaged(error) from error
    if len(text) > MOST_BYTES:
        raise ValueError(TOO_LARGE)
    return from_json(text)


def joined(run: Run, supplements: Sequence[Run]) -> Run:
    """A run with the trials of its supplements. A later one replaces any with the same id."""
    parts = [run, *supplements]
    ids = [name for part in parts for name in part.trial_ids]
    if len(ids) != sum(map(len, parts)) or not all(p.statuses and p.origins for p in parts):
        raise ValueError("its trials are incomplete")
    latest = [*{name: position for position, name in enumerate(ids)}.values()]

    def pooled(columns: Sequence[Any], gap: Any) -> list[Any]:
        cells: list[Any] = []
        for part, values in zip(parts, columns, strict=True):
            cells += [*values] if len(values) else [gap] * len(part)
        return [cells[position] for position in latest]

    lists = {
        field: tuple(pooled([getattr(part, field) for part in parts], _GAPS.get(field)))
        for field in PER_TRIAL
        if any(getattr(part, field) for part in parts)
    }
    configs, integers = exact_columns(
        {
            key: pooled([np.asarray(part.typed.get(key, ())).tolist() for part in parts], math.nan)
            for key in dict.fromkeys(key for part in parts for key in part.configs)
        }
    )
    scores = {
        metric: np.array(pooled([part.scores.get(metric, ()) for part in parts], math.nan))
        for metric in run.scores
    }
    unit = next((part.budget_unit for part in parts if part.budget_unit), None)
    run = replace(run, configs=configs, integers=integers, scores=scores, budget_unit=unit)
    return replace(run, **lists)  # type: ignore[arg-type]


def _damaged(error: Exception) -> ValueError:
    return ValueError(f"it is damaged ({error!r:.200}), so restore it or delete it")


def _cells(values: Column, gap: Any) -> list[Any]:
    return [gap if is_absent(value) else value for value in values.tolist()]


def _configs(document: dict[str, Any]) -> tuple[Columns, tuple[str, ...]]:
    """Unless a file is `typed`, it has 1.0 as 1, and a key is taken for an int if all are whole."""
    cells = {
        key: [math.nan if x == ABSENT else x for x in values]
        if dict in map(type, values)
        else values
        for key, values in document["configs"].items()
    }
    if document.get("typed"):
        return exact_columns(cells)
    columns = {key: column(values) for key, values in cells.items()}
    numeric = (key for key, values in columns.items() if values.dtype != object)
    return columns, tuple(key for key in numeric if not (columns[key] % 1 > 0).any())


def _amounts(cells: list[Any]) -> tuple[float | None, ...]:
    return tuple(None if cell is None else float(cell) for cell in cells)


def _statuses(document: dict[str, Any]) -> tuple[Status, ...]:
    """Format 1 says only which trials were stopped."""
    if "statuses" in document:
        return tuple(document["statuses"])
    stopped, scores = document["stopped"], document["scores"][next(iter(document["modes"]), "")]
    if not all(type(trial) is int and 0 <= trial < len(scores) for trial in stopped):
        raise ValueError("its trials are incomplete")
    if not stopped:
        return ()
    statuses: list[Status] = ["failed" if score is None else "finished" for score in scores]
    for trial in stopped:
        statuses[trial] = "stopped"
    return tuple(statuses)


def _run(document: dict[str, Any]) -> Run:
    configs, integers = _configs(document)
    mappings: dict[str, Any] = {key: dict(document[key]) for key in _MAPPINGS if document.get(key)}
    return Run(
        **{field: document[field] for field in ("id", "model", "name", "kind", "created")},
        origins=tuple(document["origins"]),
        trial_ids=tuple(document["trial_ids"]),
        statuses=_statuses(document),
        budgets=_amounts(document.get("budgets", ())),
        seconds=_amounts(document.get("seconds", ())),
        budget_unit=document.get("budget_unit"),
        author=document.get("author"),
        fingerprint=document.get("fingerprint"),
        constraints=tuple(document.get("constraints", ())),
        descriptions={
            encoder: {name: float(value) for name, value in numbers.items()}
            for encoder, numbers in document["descriptions"].items()
        },
        configs=configs,
        integers=integers,
        raised=tuple(map(bool, document.get("raised", ()))),
        curves=tuple(
            tuple((float(x), float(y)) for x, y in curve) for curve in document.get("curves", ())
        ),
        **mappings,
        scores={name: np.array(cells, dtype=float) for name, cells in document["scores"].items()},
        modes=dict(document["modes"]),
    )


def _checked(run: Run) -> Run:
    texts = [run.id, run.model, run.name or "", run.kind or "", run.created or ""]
    texts += [run.budget_unit or "", run.author or ""]
    texts += [text or "" for names in (run.roles, run.constants) for text in (names or {}).values()]
    if not all(isinstance(text, str) for text in (*texts, *run.origins, *run.trial_ids)):
        raise ValueError("a name is not text")
    if run.fingerprint is not None and not re.fullmatch(r"[-0-9a-f]{64}", run.fingerprint):
        raise ValueError("its fingerprint is not one")
    if not (run.modes and run.modes.keys() <= run.scores.keys()):
        raise ValueError("it has no scores for its metric")
    if not set(run.modes.values()) <= {"min", "max"}:
        raise ValueError("a mode is neither min nor max")
    if any(c.metric not in run.scores for c in read_constraints(run.constraints)):
        raise ValueError("it has no scores for a constraint")
    columns = [*run.configs.values(), *run.scores.values()]
    if (
        any(values.shape != (len(run),) for values in columns)
        or not {len(getattr(run, field)) for field in PER_TRIAL} <= {0, len(run)}
        or (run.budgets and not run.budget_unit)
        or not {*run.statuses} <= {*get_args(Status)}
    ):
        raise ValueError("its trials are incomplete")
    summaries = [x for numbers in run.descriptions.values() for x in numbers.values()]
    summaries += filter(None, run.budgets + run.seconds)
    numeric = [values for values in columns if values.dtype != object]
    if not np.isfinite(summaries).all() or np.isinf(numeric).any():
        raise ValueError("a number is not finite")
    return run
