"""The benchmarks. docs/benchmarks.md gives the method and the commands."""

from __future__ import annotations

import argparse
import logging
import os
import time
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import numpy as np

from benchmarks import results, runner

SUITES = sorted(path.stem for path in Path(__file__).parent.glob("suites/[a-z]*.py"))
SHOWN = ["trials", "finished", "trainings", "suggestion_ms", "decision_ms"]


def chosen(args: argparse.Namespace) -> runner.Suite:
    """The suite, changed as the arguments say. A new job is run like the suite's first."""
    suite = import_module(f"benchmarks.suites.{args.suite}").SUITE
    if unknown := set(args.sources or ()) - suite.sources.keys():
        raise SystemExit(f"There is no {unknown.pop()}. The sources: {', '.join(suite.sources)}.")
    parts, first = [], suite.parts[0].job
    for job in args.jobs or dict.fromkeys(part.job for part in suite.parts):
        planned = [part for part in suite.parts if part.job == job]
        parts += planned or [replace(part, job=job) for part in suite.parts if part.job == first]
    given = {key: value for key in ("methods", "tasks", "seeds") if (value := getattr(args, key))}
    for position, part in enumerate(parts):
        sources = [s for s in part.sources or suite.sources if s in (args.sources or [s])]
        parts[position] = replace(part, sources=sources, **given)
    return replace(suite, parts=[part for part in parts if part.sources])


def search(args: argparse.Namespace) -> None:
    is_development, start = args.command == "compare", time.process_time()
    folder = args.results or (Path("work/results") if is_development else results.COMMITTED)
    options = {"is_development": is_development, "label": args.label, "shard": args.shard}
    found = runner.run(chosen(args), args.data, folder, **options)
    for job, searches in found.groupby("job", sort=False):
        methods = args.methods or [*searches["method"].unique()]
        late = [np.mean(regrets[len(regrets) // 2 :]) for regrets in searches["regrets"]]
        tables = {"mean over the second half": results.by_method(searches.assign(x=late), "x")}
        tables["at the end"] = results.regret_at(searches)
        tables |= {f"at moment {n}": results.regret_at(searches, n - 1) for n in args.at}
        for title, regrets in tables.items():
            print(f"\n{job}: regret {title}\n{results.comparison(regrets, methods).to_string()}")
        print(f"\n{searches.groupby('method', sort=False)[SHOWN].mean().round(2).to_string()}")
    print(f"\n{time.process_time() - start:.0f} processor seconds")


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    for name, text in {
        "run": "search the reported problems, and add to the committed results",
        "compare": "search the development problems",
    }.items():
        add = commands.add_parser(name, help=text).add_argument
        add("suite", choices=SUITES)
        add("methods", nargs="*", help="the first is compared with the others")
        add("--data", type=Path, default=os.environ.get("BENCHMARK_DATA", "data"))
        add("--results", type=Path, help="another folder for the results")
        add("--jobs", nargs="+", help="such as 32w3t: 32 workers for 3 mean trainings; or 8w32n")
        add("--sources", nargs="+")
        add("--tasks", type=int, help="of each source, at most")
        add("--seeds", type=int)
        add("--at", type=int, nargs="+", default=[], help="also show these trials' regret")
        add("--label", help="for our methods' results, which METHOD@LABEL then refers to")
        add("--shard", type=int, nargs=2, default=(0, 1), help="this process's number, of so many")
    logging.disable(logging.WARNING)
    search(parser.parse_args(arguments))


if __name__ == "__main__":
    main()
