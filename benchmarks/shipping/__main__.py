"""Rebuilding what ships with the package. docs/built-in.md gives the method."""

from __future__ import annotations

import argparse
import logging
from pathlib import Path

from benchmarks.shipping import ensembles, experience, sweeps
from ray_warmstart.transfer.ensemble_model import WEIGHTS


def build(args: argparse.Namespace) -> None:
    """Tune each model on the small tables, on Ray, and add the runs to the package."""
    logging.basicConfig(level=logging.INFO)
    for model in args.models:
        experience.build(args.data, args.work, model)


def sweep(args: argparse.Namespace) -> None:
    """Sweep tree ensembles on the tables of real size, and add the runs to the package."""
    sweeps.run(args.data, args.work / "sweeps", args.jobs)
    ensembles.export(args.data, args.work / "sweeps")


def response(args: argparse.Namespace) -> None:
    """Fit the package's response network to the runs of tree ensembles, or cross-validate it."""
    from benchmarks.shipping import response, validation

    runs, settings = ensembles.all_runs(), response.Settings()
    if args.validate:
        print(validation.cross_validate(runs, args.work / "validation", settings))
    else:
        response.train(runs, WEIGHTS, settings)


def encoders(args: argparse.Namespace) -> None:
    """Train the encoders that ship."""
    from benchmarks.shipping import encoders

    if args.which == "default":
        encoders.train_default(args.data, args.work / "encoders")
    else:
        examples = encoders.published_examples(args.data, args.work / "paper", args.jobs)
        encoders.train_published(examples, args.work / "encoders", args.shrink)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.shipping", description=__doc__)
    parser.add_argument("--work", type=Path, default=Path("work"), help="saved progress")
    parser.add_argument("--jobs", type=int, default=-1, help="processes; by default one per core")
    commands, sub = parser.add_subparsers(required=True), {}
    for action in (build, sweep, response, encoders):
        sub[action] = commands.add_parser(action.__name__, help=action.__doc__)
        sub[action].set_defaults(action=action)
        if action is not response:
            sub[action].add_argument("data", type=Path)
    models = list(experience.BUDGETS)
    sub[build].add_argument("--models", nargs="+", choices=models, default=models)
    sub[response].add_argument("--validate", action="store_true")
    sub[encoders].add_argument("which", choices=["default", "published"])
    sub[encoders].add_argument("--shrink", type=int, default=8)
    args = parser.parse_args()
    args.action(args)


if __name__ == "__main__":
    main()
