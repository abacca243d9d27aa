"""A store of past runs, and what users ask of it."""

from __future__ import annotations

import os
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from pyarrow import fs

from ray_warmstart.checks import Names, listed
from ray_warmstart.experience.task import Task, check_task
from ray_warmstart.families import vocabulary
from ray_warmstart.importers import read_results
from ray_warmstart.records import Run, as_float, sign
from ray_warmstart.space.core import Space
from ray_warmstart.space.matching.matcher import Matcher
from ray_warmstart.space.user import UserSpace, read_searched
from ray_warmstart.store.bundles import BUILTIN
from ray_warmstart.store.duplicates import averaged, content_id, merged, pairs_with
from ray_warmstart.store.folder import RunFolder, locate, short_scores
from ray_warmstart.store.results import Results
from ray_warmstart.store.tables import text_table
from ray_warmstart.transfer.options import THRIFT, Options, warn_if_unknown

if TYPE_CHECKING:
    from ray_warmstart.encoders.encoder import Encoder
    from ray_warmstart.transfer.explanation import Explanation
    from ray_warmstart.transfer.prior import TransferPrior

FIRST_TRIALS = 32
"""All the metrics of so many of an import's trials are looked for among the stored anchors."""
LISTED = (
    *("id", "model", "task", "kind", "created", "metric", "mode"),
    *("trials", "failed", "best", "author", "best_config"),
)


class Experience:
    """Past runs, a file for each. Any number of jobs may read and write at once.

    Args:
        path: A local folder or a `pyarrow.fs` URI. It is created with the first run.
        filesystem: The file system that `path` lies in, like Tune's `storage_filesystem`.
        read_only: Whether searches only draw on it, and do not record their own runs.
        author: Any text, stored with each run that is added or recorded through this object.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        filesystem: fs.FileSystem | None = None,
        read_only: bool = False,
        author: str | None = None,
    ) -> None:
        if not isinstance(author, str | None):
            raise TypeError(f"author must be text or None, not {author!r}.")
        self.folder = RunFolder(*locate(path, filesystem), read_only=read_only, author=author)

    @classmethod
    def builtin(cls) -> Experience:
        """The read-only runs that ship with the package."""
        return cls(BUILTIN)

    def __repr__(self) -> str:
        return f"Experience({self.folder.root!r})"  # not the URI, which may hold a password

    def runs(self, model: str | None = None) -> list[Run]:
        """Every run or one model's, oldest first. An unreadable file is named in a warning."""
        fullest = {run.id: run for run in sorted(self.folder.files(model).values(), key=len)}
        return sorted(fullest.values(), key=lambda run: (run.created or "", run.id))

    def to_dataframe(self) -> pd.DataFrame:
        """A row for each run, oldest first."""
        frame = text_table(map(summary, self.runs()), LISTED)
        return frame.assign(created=pd.to_datetime(frame["created"], utc=True, errors="coerce"))

    def remove(self, *ids: str) -> None:
        """Delete the runs with these ids. If one is unknown, none is deleted."""
        files = self.folder.files()
        stored = [run.id for run in files.values()]
        if unknown := [x for x in ids if not isinstance(x, str) or x not in stored]:
            raise KeyError(
                f"There is no run with the id {unknown[0]!r:.60}. "
                "Give each as an argument of its own, from the `id` column of `to_dataframe()`."
            )
        for path, run in files.items():
            if run.id in ids:
                self.folder.delete(path)

    def add(
        self,
        results: Any,
        *,
        task: Task,
        space: UserSpace | None = None,
        metric: Names | None = None,
        mode: Names | None = None,
        experiment: str | None = None,
    ) -> str:
        """Import an experiment, and return the id of the run that holds it.

        One that is already stored adds nothing, and one that has grown replaces its old self.

        Args:
            results: A `ResultGrid`, an Optuna study, a fitted scikit-learn search or a DataFrame;
                or the path or URL of a Tune folder, Optuna storage, MLflow store or CSV file.
            task: What was tuned.
            space: What was searched. It picks the parameters among a plain DataFrame's columns.
            metric: Needed unless the results name their objectives. A list keeps several.
            mode: "min" or "max", or a list of them. Needed unless the results say.
            experiment: The name of a study or experiment, if the path or URL holds several.
        """
        return self.merge(results, task, space, metric, mode, experiment)[1].id

    def merge(
        self,
        results: Any,
        task: Task,
        space: UserSpace | None = None,
        metric: Names | None = None,
        mode: Names | None = None,
        experiment: str | None = None,
    ) -> tuple[str, Run]:
        """As `add`, but it tells whether the run was "added", "updated" or "unchanged"."""
        searched = None if space is None else read_searched(space)
        grid, cells = ([], 1) if searched is None else (searched.grid_keys, searched.cells)
        names = [*(p.name for p in searched.parameters), *grid] if searched else []
        read = read_results(results, names, experiment)

        def run_by(read: Results, metric: Names | None, mode: Names | None) -> Run:
            run = averaged(read.run(check_task(task), searched, metric, mode), grid, cells)
            return replace(run, id=content_id(run), author=self.folder.author)

        def run_like(old: Run) -> Run:
            """With the objectives and constraints of `old`. Raises ValueError if it lacks one."""
            modes = {**old.modes, **run.modes} if len(old.modes) > len(run.modes) else run.modes
            limits = read.constraints or (() if old.unconstrained() is old else old.constraints)
            if (modes, limits) == (run.modes, run.constraints):
                return run
            new = run_by(replace(read, constraints=limits), [*modes], [*modes.values()])
            if any(np.isnan(values).all() for values in new.scores.values()):
                raise ValueError("No trial reported a constrained metric.")
            return new

        outcome, run = "added", run_by(read, metric, mode)
        _check_usable(run, searched)
        # An earlier import may have been by another of the metrics.
        first = [trial.reports[-1] for trial in read.trials[:FIRST_TRIALS] if trial.reports]
        reported = [as_float(value) for report in first for value in report.metrics.values()]
        scores = {*short_scores(np.concatenate([reported, *run.scores.values()]))}
        for old in self.folder.files_of_task(task.model, task.name, scores).values():
            if not (pairs := pairs_with(old, run)):
                continue
            try:
                new = run_like(old)
            except ValueError:
                if len(run) > len(old):  # replacing the old run would lose one of its metrics
                    continue
                new = run
            new = replace(new, created=read.date)
            run = merged(old, new, pairs, knows_failures=read.knows_failures)
            if run is old:
                return "unchanged", old
            outcome = "updated"
            break
        read, first = replace(read, trials=()), []  # a large table takes more memory than its run
        stored = self.folder.read(run.model, run.name, run.id)  # raises if its file is damaged
        if stored is not None and outcome == "added":  # a later import has updated it since
            return "unchanged", stored
        self.folder.write(run)
        return outcome, run

    def suggest(
        self,
        task: Task,
        space: UserSpace,
        n: int,
        *,
        metric: str | None = None,
        encoder: str | Encoder | None = None,
        strategy: str = "portfolio",
        thrift: float = THRIFT,
        seed: int | None = 0,
        searched_only: bool = False,
    ) -> list[dict[str, Any]]:
        """`n` different configurations, each the best complement to those before it.

        There are fewer only if the space has no more. The options are those of `WarmStartSearch`.
        With `searched_only`, they have only the space's parameters, under flat keys such as
        "model/depth", which the `points_to_evaluate` of `OptunaSearch` needs.
        """
        prior = self._prior(task, space, metric, Options(encoder, strategy, thrift))
        shaped = prior.space.point if searched_only else prior.space.config
        return [shaped(row) for row in prior.suggest(n, seed)]

    def explain(
        self,
        task: Task,
        space: UserSpace,
        n: int = 5,
        *,
        metric: str | None = None,
        encoder: str | Encoder | None = None,
        strategy: str = "portfolio",
        thrift: float = THRIFT,
        seed: int | None = 0,
    ) -> Explanation:
        """Which runs count and why, what `suggest` makes of them, and what did not fit."""
        from ray_warmstart.transfer.explanation import explain

        prior = self._prior(task, space, metric, Options(encoder, strategy, thrift))
        return explain(prior, prior.suggest(n, seed))

    def _prior(
        self, task: Task, space: UserSpace, metric: str | None, options: Options
    ) -> TransferPrior:
        from ray_warmstart.transfer.prior import TransferPrior

        options.check(check_task(task))
        own = [] if self.folder.is_builtin else self.runs(task.model)
        if not own:
            warn_if_unknown(task.model, None if self.folder.is_builtin else self.folder)
        return TransferPrior(task, read_searched(space), own, metric, options)


def _check_usable(run: Run, space: Space | None) -> None:
    if not run.unconstrained().has_results:
        if "infeasible" in run.statuses:
            raise ValueError("No trial is feasible, so the results have no best. Wait for one.")
        raise ValueError(
            f"No trial finished with a number for {run.metric!r}. "
            "Check `metric`, and the trials' errors."
        )
    if space is not None and not Matcher(space, vocabulary(run.model)).overlap(run.configs):
        names = listed(parameter.name for parameter in space.parameters)
        raise ValueError(
            f"The results have none of the space's parameters ({names}). "
            "Use the results' own names, or leave `space` out."
        )
    if not run.configs and len(run) > 1:
        raise ValueError(
            "The results have no parameters. Give a column for each, and `space` if none varied."
        )


def summary(run: Run) -> tuple[Any, ...]:
    """A value for each name in `LISTED`."""
    failed, best, config = int(np.isnan(run.scores[run.metric]).sum()), np.nan, None
    if (at := run.winner()) is not None:
        best, config = sign(run.modes[run.metric]) * run.ranking().means[at, 0], run.shown(at)
    about = run.id, run.model, run.name, run.kind, run.created, run.metric, run.modes[run.metric]
    return *about, len(run), failed, best, run.author, config
