"""The words that tuners and experiment trackers have for a trial's state."""

from __future__ import annotations

import re
import unicodedata
import warnings
from collections.abc import Sequence
from enum import Enum
from typing import Any

from ray_warmstart.checks import is_number
from ray_warmstart.records import Status
from ray_warmstart.space.columns import identity, is_absent
from ray_warmstart.space.spelling import loosely

WORDS: dict[Status, str] = {
    "failed": "fail failed failure error errored crash crashed killed canceled cancelled aborted "
    "abandoned timeout timedout memout oom diverged",
    "infeasible": "infeasible",
    "running": "running pending waiting scheduled queued staged candidate new inprogress preempted "
    "preempting",
    "paused": "paused suspended",
    "stopped": "pruned stopped stopping earlystopped interrupted",
    # A tracker, and Optuna under Tune, use these for a trial that Tune's scheduler stopped too.
    "ended": "complete completed finished terminated success successful succeeded done ok",
}
"""By the status that they mean. Where columns disagree about a trial, the first status holds."""
STATES = {word: status for status, words in WORDS.items() for word in words.split()}
COLUMN = re.compile(r"(trial|run|job|trainingjob|task|experiment|info|sys)?(state|status)")
FAILURE_FLAG = re.compile(r"(is|has|sys)?(failed|crashed|diverged)")
OPTUNAS_CODES = ("running", "complete", "pruned", "fail", "waiting")
"""pandas turns a list of `TrialState` into these positions."""


def normalized(text: Any) -> str:
    """In lower case, and without spaces or signs."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", str(text))).lower()


def is_state_column(name: str) -> bool:
    return any(pattern.fullmatch(normalized(name)) for pattern in (COLUMN, FAILURE_FLAG))


def read_states(name: str, cells: Sequence[Any], *, is_optunas: bool) -> list[Status]:
    """A column's statuses. Raises ValueError for a word that has no known meaning."""
    if FAILURE_FLAG.fullmatch(normalized(name)):
        flags = [None if is_absent(cell) else loosely(identity(cell)) for cell in cells]
        is_flag = {*flags} <= {True, False, None}  # and not a count
        return ["failed" if is_flag and flag else "ended" for flag in flags]
    words = [_word(cell) for cell in cells]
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


def most_severe(statuses: Sequence[Status]) -> Status:
    return min(statuses, key=[*WORDS].index, default="ended")


def _word(cell: Any) -> str | None:
    """The last part of a name such as "TrialState.PRUNED" or "<TrialState.PRUNED: 2>"."""
    if cell is None or is_absent(cell):
        return None
    text = cell.name if isinstance(cell, Enum) else str(cell)
    qualified = re.fullmatch(r"<?(?:[A-Za-z_]+\.)+(\w+)(?::.*>)?", text.strip())
    return normalized(qualified[1] if qualified else text)
