"""The `ray-warmstart` command.

This module only declares the commands and their options. Each runs the function of its name in
`commands.py`, which is imported only then, so that `--help` does not wait for Ray and pandas.
"""

from __future__ import annotations

import io
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import click
from click import Choice, Context, IntRange, Parameter, argument, option

from ray_warmstart.cli.terminal import Command

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def _together(*options: Decorator) -> Decorator:
    return lambda command: reduce(lambda inner, outer: outer(inner), options[::-1], command)


def _not_empty(context: Context, parameter: Parameter, text: str | None) -> str | None:
    """An unset shell variable leaves an empty value."""
    if text == "":
        raise click.BadParameter("it is empty.")
    return text


def _encoding(context: Context, parameter: Parameter, name: str) -> str:
    try:
        return io.TextIOWrapper(io.BytesIO(), name).encoding
    except LookupError:
        raise click.BadParameter(f"{name!r} is not an encoding of text.") from None


def _character(context: Context, parameter: Parameter, text: str | None) -> str | None:
    text = "\t" if text in ("tab", r"\t") else text
    if text and (len(text) > 1 or text.isalnum() or text in '"\r\n'):
        raise click.BadParameter("give one sign, such as ';'.")
    return text


_name = partial(option, metavar="NAME", callback=_not_empty)
_names = partial(option, metavar="NAME", multiple=True)
_sign = partial(option, metavar="SIGN", callback=_character)
_size = partial(option, metavar="N", type=click.FloatRange(1))
_file = click.Path(exists=True, dir_okay=False)

_inputs = _together(
    _name("--model", required=True, help="What is tuned, such as lightgbm or a name of your own."),
    _name("--task", "name", help="The task's name. An import takes the experiment's by default."),
    option("--data", type=_file, help="The task's training table, in CSV or Parquet."),
    option("--target", metavar="COLUMN", help="The target in --data."),
    option("--kind", type=Choice(["classification", "regression"]), help="By default, guessed."),
    _size("--network-size", help="For a neural network, its number of parameters."),
    _size("--examples", help="The network's number of training examples or tokens."),
    option("--space", metavar="FILE", help="The search space: FILE.json or FILE.py:NAME."),
    option("--encoding", default="utf-8", callback=_encoding, help="Of CSV files."),
    _sign("--sep", help="Between a CSV file's cells."),
    option("--decimal", type=Choice([".", ","]), help="Its decimal mark."),
    _sign("--thousands", help="Its mark between thousands."),
    option("--skiprows", type=IntRange(0), metavar="N", help="Its lines above the header."),
)
_question = _together(
    argument("store", required=False),
    option("-n", "count", type=IntRange(1, 1000), default=5, help="How many configurations."),
    _name("--metric", help="What will be optimised."),
    option("--seed", type=IntRange(0), metavar="N", default=0),
    _inputs,
)
_filters = _together(
    _name("--model", help="Only this model's runs."),
    _name("--task", "name", help="Only this task's runs."),
)
_SETTINGS = {"help_option_names": ["-h", "--help"], "max_content_width": 100, "show_default": True}


@click.group(context_settings=_SETTINGS)
@click.version_option(package_name="ray-warmstart")
def main() -> None:
    """Fill, inspect and query a store of hyperparameter searches.

    STORE is a folder, or a URI such as s3://bucket/runs.
    """


main.command_class = Command


@main.command()
@argument("store")
@_filters
def runs() -> None:
    """List the runs in STORE, oldest first."""


@main.command("import")
@argument("store")
@argument("sources", metavar="SOURCE...", nargs=-1, required=True)
@_names("--metric", "metrics", help="What was optimised. Repeatable.")
@option("--mode", "modes", type=Choice(["min", "max"]), multiple=True, help="One for each metric.")
@_names("--experiment", "--study", "names", help="Which of a source's to import. Repeatable.")
@option("--all", "everything", is_flag=True, help="Import every experiment of each source.")
@_names("-p", "--parameter", "parameters", help="Keep only these parameters. Repeatable.")
@option("--author", help="Stored with each run.")
@_inputs
def import_() -> None:
    """Import experiments into STORE, which is created if need be.

    \b
    A SOURCE is one of these, and is never changed:
      a Tune experiment's folder, or a folder of them    ~/ray_results/job
      an Optuna storage URL, SQLite file or journal      sqlite:///optuna.db
      an MLflow database, folder or server               mlruns
      a CSV or Parquet file of trials                    wandb_export.csv

    Only an Optuna study knows its own metric and mode. Importing an experiment again adds nothing.
    """


@main.command()
@_question
def suggest() -> None:
    """Suggest configurations to try first.

    They come from the built-in runs and, if it is given, from STORE.
    """


@main.command()
@_question
def explain() -> None:
    """Show which runs lead to the suggestions, and why."""


@main.command()
@argument("store")
@argument("run_id", metavar="[ID]", required=False)
@_filters
@option("-o", "--output", type=click.Path(dir_okay=False), help="By default, report-ID.html.")
def report() -> None:
    """Write an HTML report of a run, by default the newest."""


@main.command()
@argument("store")
@argument("ids", metavar="ID...", nargs=-1, required=True)
def remove() -> None:
    """Delete runs from STORE. If an ID is unknown, none is deleted."""
