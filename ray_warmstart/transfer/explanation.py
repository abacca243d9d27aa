"""How experience led to its suggestions, and how they turned out."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import astuple, dataclass, field
from html import escape
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from ray_warmstart.checks import printable
from ray_warmstart.encoders.encoder import PROBES
from ray_warmstart.encoders.network import NETWORK
from ray_warmstart.families import vocabulary
from ray_warmstart.records import Run, TrialLog
from ray_warmstart.space.columns import flatten, looks
from ray_warmstart.space.matching.matcher import Matcher
from ray_warmstart.space.parameters import Array
from ray_warmstart.store.tables import text_table
from ray_warmstart.transfer.comparable import is_same_task, scored_by
from ray_warmstart.transfer.prior import TransferPrior
from ray_warmstart.transfer.relevance import vector

SHOWN = 10
FEWEST_COMPARED, MOST_COMPARED = 5, 50
"""Past runs are judged by the first results of a search, which are those that they affect."""


@dataclass(frozen=True, repr=False, eq=False)
class Explanation:
    """Print it, or leave it as the last line of a notebook's cell.

    Attributes:
        summary: One sentence.
        neighbours: Every run that is used, the highest weight first, with its metric, its date
            and the reason.
        suggestions: Each configuration, the trial it came from, and the run it helps most.
        adjustments: What was dropped, clipped, renamed or filled in to fit the space.
    """

    summary: str
    neighbours: pd.DataFrame
    suggestions: pd.DataFrame
    adjustments: pd.DataFrame

    def __repr__(self) -> str:
        parts = [printable(self.summary)]
        for title, table in self._sections():
            if title == "Suggestions":  # a configuration is too wide for a table
                lines = [
                    f"{rank}. {origin}; it helps most on tasks like {helps}\n   {config}"
                    if helps and f" of {helps}," not in f"{origin},"
                    else f"{rank}. {origin}\n   {config}"
                    for rank, (config, origin, helps) in enumerate(table.to_numpy(), start=1)
                ]
            else:
                cells = [[*table.columns], *table.to_numpy().tolist()]
                widths = [max(map(len, texts)) for texts in zip(*cells, strict=True)]
                lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
            parts.append("\n".join([title, "-" * len(title), *lines]))
        return "\n\n".join(parts)

    def _repr_html_(self) -> str:
        plain = "tex2jax_ignore"  # or a notebook would read dollar signs as mathematics
        tables = (
            f"<h4>{title}</h4>{table.to_html(index=False, justify='left', classes=plain)}"
            for title, table in self._sections()
        )
        return f"<p>{escape(self.summary)}</p>{''.join(tables)}"

    def _sections(self) -> list[tuple[str, pd.DataFrame]]:
        top = self.neighbours.head(SHOWN)
        pairs = top[["date", "author"]].fillna("").to_numpy()
        dates = [" by ".join(filter(None, pair)) for pair in pairs]
        top = top.drop(columns=["id", "date", "author"])
        top = top.assign(date=dates) if any(dates) else top
        title = f"Neighbours ({len(top)} of {len(self.neighbours)})"
        sections = [
            (title, top.assign(weight=top["weight"].map("{:.1%}".format))),
            ("Suggestions", self.suggestions),
            ("Fitted to the space", self.adjustments),
        ]
        return [(title, table.map(_text)) for title, table in sections if len(table)]


def explain(prior: TransferPrior, rows: Sequence[Array]) -> Explanation:
    configs = [prior.space.config(row) for row in rows]
    changes = [
        (*astuple(change), part.source)
        for part in prior.mixture.parts
        for change in part.adjustments()
    ]
    return Explanation(
        prior.summary(),
        _neighbours(prior),
        text_table(
            [(config, *why) for config, why in zip(configs, _origins(prior, rows), strict=True)],
            columns=["config", "origin", "helps"],
        ),
        text_table(changes, columns=["parameter", "action", "detail", "source"]),
    )


@dataclass
class _Memo:
    """What `account` has worked out for a prior, since it is called after every trial."""

    runs: list[dict[str, Any]]
    predictions: dict[str, Array] = field(default_factory=dict)
    origins: dict[str, str] = field(default_factory=dict)


_MEMOS: WeakKeyDictionary[TransferPrior, _Memo] = WeakKeyDictionary()


def account(prior: TransferPrior, log: TrialLog) -> dict[str, Any] | None:
    """What experience did for a search, as JSON for its report and its stored run.

    Returns:
        None if there were no past runs, and otherwise these keys. An agreement is the rank
        correlation of predictions with the search's results, or None if that is unknown.

        count, agreement: Of all the past runs together.
        runs: Those of the highest weight, each with its own agreement.
        origins: For the first trials that experience chose, by id, the closest past trial.
        dropped_after: The id of the last trial that experience had a say in, if it has none now.
    """
    mixture = prior.mixture
    if not mixture.runs:
        return None
    if (memo := _MEMOS.get(prior)) is None:
        table = _neighbours(prior).astype(object)
        memo = _MEMOS[prior] = _Memo(table.where(table.notna(), None).to_dict("records"))
    rows = {trial.id: trial.row for trial in log if trial.row is not None}
    chosen = [trial.id for trial in log if trial.source == "experience"][:SHOWN]
    if new := [name for name in chosen if name not in memo.origins]:
        found = _origins(prior, [rows[name] for name in new])
        memo.origins |= {name: origin for name, (origin, _) in zip(new, found, strict=True)}

    # A trial that failed or was stopped counts as worse than any that finished.
    ended = [
        (trial.id, loss if status == "finished" and np.isfinite(loss) else np.inf)
        for trial, status, loss in zip(log, log.statuses(), log.losses(), strict=True)
        if status in ("finished", "stopped", "failed")
    ]
    losses = dict(ended[:MOST_COMPARED])
    if new := [name for name in losses if name not in memo.predictions]:
        predicted = mixture.predict(np.array([rows[name] for name in new]))[1]
        memo.predictions |= zip(new, predicted, strict=True)
    predictions = np.array([memo.predictions[name] for name in losses])
    ids, ranks = np.array([run.id for run in mixture.runs]), rankdata([*losses.values()])

    def agreement(weights: Array) -> float | None:
        if len(ranks) < FEWEST_COMPARED or not np.ptp(ranks):
            return None
        expected = rankdata(predictions @ weights)
        return round(float(np.corrcoef(expected, ranks)[0, 1]), 2) if np.ptp(expected) else None

    proposed = [trial for trial in log if trial.source not in ("import", "user", "repeat")]
    followed = [i for i, trial in enumerate(proposed) if np.isfinite(trial.expected)]
    is_dropped = followed and len(proposed) - followed[-1] > 3  # one or two may be controls
    return {
        "count": len(memo.runs),
        "agreement": agreement(mixture.weights),
        "runs": [run | {"agreement": agreement(ids == run["id"])} for run in memo.runs[:SHOWN]],
        "origins": {name: memo.origins[name] for name in chosen},
        "dropped_after": proposed[followed[-1]].id if is_dropped else None,
    }


def _neighbours(prior: TransferPrior) -> pd.DataFrame:
    mixture, about = prior.mixture, []
    for i, (run, part) in enumerate(zip(mixture.runs, mixture.part_of, strict=True)):
        counts = _title(run), part.source, mixture.weights[i], len(run)
        date = run.created and run.created[:10]
        about.append(
            (*counts, scored_by(run, prior.metric), _reason(prior, i), run.id, date, run.author)
        )
    table = text_table(
        about, ["task", "source", "weight", "trials", "metric", "why", "id", "date", "author"]
    )
    # The tasks that are drawn from a fitted prior are listed as one.
    weights = table.groupby(["source", "id"])["weight"].transform("sum")
    table = table.assign(weight=weights).drop_duplicates(["source", "id"])
    return table.sort_values("weight", ascending=False, kind="stable", ignore_index=True)


def _reason(prior: TransferPrior, position: int) -> str:
    run = prior.mixture.runs[position]
    if not len(run):
        return "fitted to sweeps of other networks"
    if position in prior.same_task:
        return "an earlier run of this task"
    is_own = prior.mixture.part_of[position].source == "own"
    if is_own and is_same_task(prior.task, run):
        lack = "another metric or table" if run.has_whole_trial else "no whole trial"
        return f"this task, but {lack}"
    if is_own and run.name is not None and run.name == prior.task.name:
        return "this task's name, but another table"
    embed = prior.embedding.place
    if vector(embed, prior.task) is None or vector(embed, run) is None:
        return "the same model; no tables compared"
    likeness = (
        "a similar"
        if prior.mixture.weights[position] >= prior.mixture.weights.mean()
        else "a less similar"
    )
    if network := run.descriptions.get(NETWORK):
        return f"{likeness} network: {10 ** network['log_parameters']:,.0f} parameters"
    probes = run.descriptions.get(PROBES, {})
    size = [
        f"{10 ** probes[f'log_{n}']:,.0f} {n}" for n in ("rows", "columns") if f"log_{n}" in probes
    ]
    return f"{likeness} table: {', '.join([str(run.kind), *size])}"


def _origins(prior: TransferPrior, rows: Sequence[Array]) -> list[tuple[str, str]]:
    """For each row, the closest winner, and the run whose regret it lowers most."""
    if not (prior.mixture.runs and rows):
        return [("spread evenly, for want of experience", "")] * len(rows)
    points, logs = prior.mixture.predict(np.array(rows))
    order = np.argsort(-prior.mixture.weights, kind="stable")
    winners = prior.mixture.predict(prior.winners[order])[0]
    translation = Matcher(prior.space, vocabulary(prior.task.model))
    regrets, origins = np.exp(logs), []
    best = np.full(len(order), regrets.max() + 1)
    for row, point, regret in zip(rows, points, regrets, strict=True):
        distances = np.linalg.norm(winners - point, axis=1)
        distances[np.nansum(abs(prior.winners[order] - row), axis=1) == 0] = 0
        closest = prior.mixture.runs[order[distances.argmin()]]
        gains, best = prior.mixture.weights * (best - regret), np.minimum(best, regret)
        if not len(closest):
            origins.append((f"chosen by {_title(closest)}", ""))
            continue
        whole = translation.place(closest.configs, len(closest)).exact[
            np.nanargmin(closest.losses(scored_by(closest, prior.metric)))
        ]
        how = "the best" if distances.min() < 1e-9 else "closest to the best"
        fitted = ", fitted to the space" * bool(distances.min() < 1e-9 and not whole)
        helped = _title(prior.mixture.runs[gains.argmax()]) if gains.max() > 0 else ""
        origins.append((f"{how} trial of {_title(closest)}{fitted}", helped))
    return origins


def _title(run: Run) -> str:
    return run.name or f"run {run.id}"


def _text(cell: Any) -> str:
    if not isinstance(cell, dict):
        return printable(str(cell))
    values = {key: looks(value) for key, value in flatten(cell).items()}
    return printable(
        ", ".join(f"{k}={v:.3g}" if isinstance(v, float) else f"{k}={v}" for k, v in values.items())
    )
