"""The file that holds one run: gzipped JSON, described in docs/experience.md."""

from __future__ import annotations

import gzip
import hashlib
import json
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from ray_warmstart.records import Run
from ray_warmstart.space.parameters import Array

FORMAT = 1
SUFFIX = ".run.json.gz"
DIGITS = 6


def file_name(run: Run) -> str:
    """Names are the user's text, so only their digest becomes a path."""
    return hashlib.sha256(json.dumps([run.model, run.name]).encode()).hexdigest()[:16] + SUFFIX


def encode(run: Run) -> bytes:
    document = {
        "format": FORMAT,
        "model": run.model,
        "name": run.name,
        "kind": run.kind,
        "descriptions": run.descriptions,
        "modes": run.modes,
        "origins": run.origins,
        "configs": _rounded(run.configs),
        "scores": _rounded(run.scores),
    }
    text = json.dumps(document, separators=(",", ":"), allow_nan=False)
    return gzip.compress(text.encode(), mtime=0)


def decode(data: bytes) -> Run:
    """Raises ValueError, saying why, for a file that is damaged or in a newer format."""
    try:
        document = json.loads(gzip.decompress(data))
        if document["format"] == FORMAT:
            return _run(document)
    except (OSError, EOFError, zlib.error, LookupError, TypeError, ValueError, AttributeError) as e:
        raise ValueError(f"it is damaged ({e!r})") from e
    raise ValueError(f"it is in format {document['format']}, so upgrade ray_warmstart to read it")


def _run(document: dict[str, Any]) -> Run:
    run = Run(
        model=document["model"],
        name=document["name"],
        kind=document["kind"],
        descriptions={
            encoder: {name: float(value) for name, value in numbers.items()}
            for encoder, numbers in document["descriptions"].items()
        },
        configs={name: np.array(v, dtype=float) for name, v in document["configs"].items()},
        scores={name: np.array(v, dtype=float) for name, v in document["scores"].items()},
        modes=dict(document["modes"]),
        origins=tuple(document["origins"]),
    )
    columns = [*run.configs.values(), *run.scores.values()]
    if not (
        "explore" in run.origins and run.modes and run.modes.keys() <= run.scores.keys()
    ) or any(
        column.shape != (len(run.origins),) or not np.isfinite(column).all() for column in columns
    ):
        raise ValueError("its trials are incomplete")
    return run


def _rounded(columns: Mapping[str, Array]) -> dict[str, list[float]]:
    return {name: [float(f"{x:.{DIGITS}g}") for x in column] for name, column in columns.items()}
