"""What the columns of a table of trials hold, judged by their names and their cells."""

from __future__ import annotations

import re
import unicodedata
import warnings
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any

import numpy as np

from ray_warmstart.checks import is_number
from ray_warmstart.records import SECONDS, STEPS, Status, as_float
from ray_warmstart.roles import role_of
from ray_warmstart.roles.metrics import is_metric
from ray_warmstart.space.columns import Columns, identity, is_absent
from ray_warmstart.space.spelling import loosely
from ray_warmstart.store.results import TUNES_OWN


@dataclass(frozen=True)
class Dialect:
    """How a tuner or tracker begins the names of its columns.

    Attributes:
        parameters: Marks a parameter, or is empty if nothing does.
        confirmations: Some column has one of these, or else the mark is a coincidence.
        metrics: A metric may be named with or without one of these.
    """

    parameters: str
    confirmations: tuple[str, ...] = ("",)
    metrics: tuple[str, ...] = ()


TUNE = Dialect("config/", metrics=("summary/",))
"""Also W&B's export through its API, whose `config` and `summary` are columns of dicts."""
MLFLOW = Dialect("params.", metrics=("metrics.",))
OPTUNA = Dialect("params_", ("value", "user_attrs_"), ("value_", "values_", "user_attrs_"))
PLAIN = Dialect("")
DIALECTS = (
    *(TUNE, Dialect("config.", metrics=("summary.",)), MLFLOW, OPTUNA),
    # A column of dicts. In scikit-learn's table, it alone keeps 1 apart from 1.0.
    *(Dialect(f"{name}/") for name in ("params", "parameters", "hyperparameters")),
    Dialect("param_", ("mean_test_",)),
    PLAIN,
)
TRACKERS = {
    *("Name", "Notes", "User", "Tags", "Runtime", "Sweep", "Agent", "Group", "Job Type", "Updated"),
    *("Hostname", "Description", "Commit", "GitHub", "GPU Count", "GPU Type", "Duration"),
    *("Source Type", "Source Name", "experiment_id", "artifact_uri"),
    *("generation_method", "generation_node"),
}
"""What W&B, MLflow and Ax add to a table that does not mark its parameters."""
WANDBS = {"RUNTIME", "AGENT", "SWEEP", "CREATED"}
DATE_COLUMN = re.compile(
    r"(summary)?(date(time(start|complete)?)?|timestamp|created(at)?|(start|end)time"
    r"|(started|finished)at)"
)
FILE = re.compile(r"([/~]|[A-Za-z]:\\|\w+://).+|.+\.(ckpt|pth?|pkl|h5|keras|safetensors|json|log)")
SAMPLED = 1000
FEWEST_LABELS = 12
"""So many different words, or numbers that count the rows, are not the options of a parameter."""

WORDS: dict[Status, str] = {
    "failed": "fail failed failure error errored crash crashed killed canceled cancelled aborted "
    "abandoned timeout timedout memout oom diverged",
    "infeasible": "infeasible",
    "running": "running pending waiting scheduled queued staged candidate new inprogress preempted "
    "preempting",
    "paused": "paused suspended",
    "stopped": "pruned dropped stopped stopping earlystopped interrupted",
    # A tracker, and Optuna under Tune, use these for a trial that Tune's scheduler stopped too.
    "ended": "complete completed finished terminated success successful succeeded done ok",
}
"""By the status that they mean. Where columns disagree about a trial, the first status holds."""
STATES = {word: status for status, words in WORDS.items() for word in words.split()}
STATE_COLUMN = re.compile(r"(trial|run|job|trainingjob|task|experiment|info|sys)?(state|status)")
FLAG = re.compile(r"(?:is|has|sys)?(failed|crashed|diverged|pruned|dropped)")
"""A column of booleans, named after a state."""
OPTUNAS_CODES = ("running", "complete", "pruned", "fail", "waiting")
"""pandas turns a list of `TrialState` into these positions."""


def dialect_of(names: Collection[str]) -> Dialect:
    for dialect in DIALECTS:
        starts = (dialect.parameters, dialect.confirmations)
        if all(any(name.startswith(start) for name in names) for start in starts):
            return dialect
    return PLAIN


def is_date_column(name: str) -> bool:
    return bool(DATE_COLUMN.fullmatch(_letters(name)))


def is_state_column(name: str) -> bool:
    return any(pattern.fullmatch(_letters(name)) for pattern in (STATE_COLUMN, FLAG))


def role(name: str) -> str | None:
    return role_of(name, ("table",))


def bookkeeping(names: Collection[str]) -> set[str]:
    """The columns that a tuner or tracker adds about a trial's running."""
    is_trackers = any(map(is_state_column, names)) or "Runtime" in names or "run_id" in names
    added = {*TRACKERS, *map(str.upper, TRACKERS)}  # in lower case, "group" may be tuned
    is_wandbs = "NAME" in map(str.upper, names) and not WANDBS.isdisjoint(map(str.upper, names))
    return {
        name
        for name in names
        if name in (STEPS, SECONDS)
        or name.startswith(("Unnamed: ", "_", "metrics.", "tags."))
        or (STEPS in names and name in TUNES_OWN)
        or is_state_column(name)
        or is_date_column(name)
        or (is_trackers and name in added)
        or (is_wandbs and role(name) == "counter")
    }


def settings(trials: Columns) -> list[str]:
    """Of unmarked columns with a row for each trial, those that are no metrics, ids or labels.

    A label, such as a name or a checkpoint's path, is different for each trial. It is kept if the
    other columns do not tell the trials apart, as in a comparison of named models.
    """
    head = {name: cells[:SAMPLED].tolist() for name, cells in trials.items()}
    kept = [n for n in head if not (_is_metric(n, head[n]) or role_of(n) == "identifier")]
    others = [name for name in kept if not _is_label(name, head[name])]
    rows = [*map(repr, zip(*(head[name] for name in others), strict=True))]
    return others if 2 * len({*rows}) > len(rows) else kept


def _is_metric(name: str, cells: list[Any]) -> bool:
    """A "loss" of words is a parameter, and so is a "precision" of 16 or 32."""
    numbers = [cell for cell in cells if is_number(cell) and not is_absent(cell)]
    are_options = all(type(n) is int for n in numbers) and 2 * len({*numbers}) <= len(numbers)
    return is_metric(name) and not are_options


def _is_label(name: str, cells: list[Any]) -> bool:
    cells = [cell for cell in cells if not is_absent(cell)]
    if not 1 < len({*map(repr, cells)}) == len(cells):
        return False
    is_path = all(isinstance(cell, str) and FILE.fullmatch(cell) for cell in cells)
    if is_path or role(name) == "identifier" or (role(name) == "counter" and counts_rows(cells)):
        return True
    are_words = all(isinstance(cell, str) and cell[0].isalpha() for cell in cells)
    return len(cells) >= FEWEST_LABELS and not role(name) and (are_words or counts_rows(cells))


def counts_rows(cells: Iterable[Any]) -> bool:
    """Whether the cells number the trials, or their batches, one after another."""
    return {*np.diff([*map(as_float, cells)])} - {0} in ({1}, {-1})


def read_states(columns: Columns, count: int, *, is_optunas: bool) -> list[Status]:
    """Each row's status. Raises ValueError for a word that has no known meaning."""
    said = [_states(name, cells.tolist(), is_optunas) for name, cells in columns.items()]
    severity = [*WORDS].index
    return [min(row, key=severity) for row in zip(*said, ["ended"] * count, strict=True)]


def state_word(cell: Any) -> str | None:
    """The last part of a name such as "TrialState.PRUNED" or "<TrialState.PRUNED: 2>"."""
    if cell is None or is_absent(cell):
        return None
    text = cell.name if isinstance(cell, Enum) else str(cell)
    qualified = re.fullmatch(r"<?(?:[A-Za-z_]+\.)+(\w+)(?::.*>)?", text.strip())
    return _letters(qualified[1] if qualified else text)


def _states(name: str, cells: Sequence[Any], is_optunas: bool) -> list[Status]:
    if named := FLAG.fullmatch(_letters(name)):
        flags = [None if is_absent(cell) else loosely(identity(cell)) for cell in cells]
        is_flag = {*flags} <= {True, False, None}  # and not a count
        return [STATES[named[1]] if is_flag and flag else "ended" for flag in flags]
    words = [*map(state_word, cells)]
    codes = {cell for cell in cells if is_number(cell) and not is_absent(cell)}
    # Elsewhere, 0 may be an exit code.
    if name == "state" and (is_optunas or (1 in codes and 0 not in codes)):
        known = dict(enumerate(OPTUNAS_CODES))
        words = [known.get(c, w) if is_number(c) else w for c, w in zip(cells, words, strict=True)]
    for cell, word in zip(cells, words, strict=True):
        if word is not None and word not in STATES:
            raise ValueError(
                f"The column {name!r} has {cell!r:.60}, which is not a known state of a trial. "
                "Replace it with 'finished', 'failed', 'pruned', 'infeasible' or 'running', or "
                "drop the column if it means something else."
            )
    blank: Status = "ended"
    if None in words and "ended" in (STATES[word] for word in words if word):
        blank = "running"
        warnings.warn(
            f"The column {name!r} is empty for {words.count(None)} of the trials, which therefore "
            "count as unfinished. Fill in 'finished' for those that are.",
            stacklevel=2,
        )
    return [blank if word is None else STATES[word] for word in words]


def _letters(text: Any) -> str:
    """In lower case, and without spaces or signs."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", str(text))).lower()
