"""The benchmarks. docs/benchmarks.md gives the method and the commands."""

from __future__ import annotations

import argparse
import logging
import os
import time
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path

import pandas as pd

from benchmarks import results, runner
from benchmarks.support import pages

SUITES = {
    "workers": "workers",
    "boosters": "tables",
    "tables": "tables",
    "networks": "networks",
    "experience": "networks",
    "cold": "cold",
    "wide": "cold",
    "objectives": "objectives",
}
"""Each one's page under docs/benchmarks."""
DOCS = Path(__file__).parents[1] / "docs"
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
    for job, rows in found.groupby("job", sort=False):
        searches, methods = results.Searches(rows), [*rows["method"].unique()]
        methods.sort(key=(args.methods or methods[:]).index)
        moments = {"over the second half": searches.late_regret, "at the end": searches.regret}
        moments |= {f"at {n}": partial(searches.regret, moment=n) for n in args.at}
        for title, regret in moments.items():
            table = results.by_source({m: regret(job, m) for m in methods}, methods[1:])
            print(f"\n{job}: regret {title}\n{pd.DataFrame(table).to_string(index=False)}")
        print(f"\n{rows.groupby('method', sort=False)[SHOWN].mean().round(2).to_string()}")
    print(f"\n{time.process_time() - start:.0f} processor seconds")


def report(args: argparse.Namespace) -> None:
    headlines = []
    for name, page in SUITES.items():
        results.compact(path := results.COMMITTED / f"{name}.csv.gz")
        suite, searches = import_module(f"benchmarks.suites.{name}"), results.Searches.read(path)
        for block, rows in suite.tables(searches).items():
            measured = [key for key in rows[0] if any(row[key] != "" for row in rows)]
            table = pages.markdown([{key: row[key] for key in measured} for row in rows])
            pages.replace_block(DOCS / "benchmarks" / f"{page}.md", block, table)
        headlines += suite.headlines(searches)
        if name == "workers":
            suite.picture(searches, DOCS / "images" / "workers.svg")
    pages.replace_block(DOCS / "benchmarks.md", "summary", pages.markdown(headlines))


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    for name, text in {
        "run": "search the reported problems, and add to the committed results",
        "compare": "search the development problems",
    }.items():
        (command := commands.add_parser(name, help=text)).set_defaults(action=search)
        add = command.add_argument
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
    text = "write the committed results into the docs"
    commands.add_parser("report", help=text).set_defaults(action=report)
    logging.disable(logging.WARNING)
    (args := parser.parse_args(arguments)).action(args)


if __name__ == "__main__":
    main()
