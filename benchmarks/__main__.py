"""The benchmark runner. docs/benchmarks.md gives the method and the commands."""

from __future__ import annotations

import argparse
import logging
from pathlib import Path

from benchmarks import corpus, overhead, report, searches
from benchmarks.methods import METHODS
from ray_warmstart.experience.builder import build_experience


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("--work", type=Path, default=Path("work"), help="saved progress")
    parser.add_argument("--page", type=Path, default=Path("docs/benchmarks.md"))
    commands = parser.add_subparsers(dest="command", required=True)
    build = commands.add_parser("build", help="build the built-in experience, on Ray")
    build.add_argument("data", type=Path)
    run = commands.add_parser("run", help="run a suite's searches, resuming earlier ones")
    run.add_argument("data", type=Path)
    run.add_argument("suite", choices=searches.SUITES)
    run.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    run.add_argument("--seeds", type=int, default=1)
    run.add_argument("--trials", type=int, default=50)
    run.add_argument("--jobs", type=int, default=-1, help="processes; by default one per core")
    write = commands.add_parser("report", help="write a suite's tables and plot")
    write.add_argument("suite", choices=searches.SUITES)
    commands.add_parser("overhead", help="time the import, and the description of a large table")
    args = parser.parse_args(arguments)

    journals = args.work / "benchmarks"
    if args.command == "build":
        logging.basicConfig(level=logging.INFO)
        tables = list(corpus.index(args.data).query("not held_out")["path"])
        build_experience(tables, args.work / "experience", work=args.work / "build")
    elif args.command == "run":
        searches.run(
            args.data, journals, args.suite, args.methods, args.seeds, args.trials, args.jobs
        )
    elif args.command == "report":
        report.write(journals / args.suite, args.page)
    else:
        report.replace_block(args.page, "overhead", report.markdown(overhead.measure()))


if __name__ == "__main__":
    main()
