"""The `ray-warmstart` command.

This module only declares the commands and their options. Each runs the function of its name in
`commands.py`, which is imported only then, so that `--help` does not wait for Ray and pandas.
"""

from __future__ import annotations

import io
from collections.abc import Callable
from functools import reduce
from typing import Any

import click

from ray_warmstart.cli.terminal import Command

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def _together(*options: Decorator) -> Decorator:
    return lambda command: reduce(lambda inner, option: option(inner), options[::-1], command)


def _not_empty(context: click.Context, option: click.Parameter, text: str | None) -> str | None:
    """An unset shell variable leaves an empty value."""
    if text == "":
        raise click.BadParameter("it is empty.")
    return text


def _encoding(context: click.Context, option: click.Parameter, name: str) -> str:
    try:
        return io.TextIOWrapper(io.BytesIO(), name).encoding
    except LookupError:
        raise click.BadParameter(f"{name!r} is not an encoding of text.") from None


def _character(context: click.Context, option: click.Parameter, text: str | None) -> str | None:
    text = "\t" if text in ("tab", r"\t") else text
    if text and (len(text) > 1 or text.isalnum() or text in '"\r\n'):
        raise click.BadParameter("give one sign, such as ';'.")
    return text


def task(default_name: str = "none") -> Decorator:
    return _together(
        click.option(
            "--model",
            metavar="NAME",
            required=True,
            callback=_not_empty,
            help="What is tuned, such as lightgbm or a name of your own.",
        ),
        click.option(
            "--task",
            "name",
            metavar="NAME",
            callback=_not_empty,
            help=f"The task's name.  [default: {default_name}]",
        ),
        click.option(
            "--data",
            type=click.Path(exists=True, dir_okay=False),
            help="The task's training table, in CSV or Parquet.",
        ),
        click.option("--target", metavar="COLUMN", help="The target in --data."),
        click.option(
            "--kind",
            type=click.Choice(["classification", "regression"]),
            help="By default, read from the target.",
        ),
        click.option(
            "--network-size",
            type=click.FloatRange(1),
            metavar="N",
            help="For a neural network, its number of parameters.",
        ),
        click.option(
            "--examples",
            type=click.FloatRange(1),
            metavar="N",
            help="The network's number of training examples or tokens.",
        ),
    )


def space(meaning: str) -> Decorator:
    return click.option("--space", metavar="FILE", help=f"{meaning}: FILE.json or FILE.py:NAME.")


filters = _together(
    click.option("--model", metavar="NAME", help="Only this model's runs."),
    click.option("--task", "name", metavar="NAME", help="Only this task's runs."),
)

csv_format = _together(
    click.option(
        "--encoding", default="utf-8", show_default=True, callback=_encoding, help="Of CSV files."
    ),
    click.option("--sep", metavar="SIGN", callback=_character, help="Between a CSV file's cells."),
    click.option("--decimal", type=click.Choice([".", ","]), help="Its decimal mark."),
    click.option(
        "--thousands", metavar="SIGN", callback=_character, help="Its mark between thousands."
    ),
    click.option(
        "--skiprows", type=click.IntRange(0), metavar="N", help="Its lines above the header."
    ),
)

question = _together(
    click.argument("store", required=False),
    task(),
    space("What to search, by default the model's built-in space"),
    click.option(
        "-n",
        "count",
        type=click.IntRange(1, 1000),
        default=5,
        show_default=True,
        help="How many configurations.",
    ),
    click.option("--metric", metavar="NAME", help="What will be optimised."),
    click.option("--seed", type=click.IntRange(0), metavar="N", default=0, show_default=True),
    csv_format,
)


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="ray-warmstart")
def main() -> None:
    """Fill, inspect and query a store of hyperparameter searches.

    STORE is a folder, or a URI such as s3://bucket/runs.
    """


main.command_class = Command


@main.command()
@click.argument("store")
@filters
def runs() -> None:
    """List the runs in STORE, oldest first."""


@main.command("import")
@click.argument("store")
@click.argument("sources", metavar="SOURCE...", nargs=-1, required=True)
@task(default_name="the experiment's")
@click.option(
    "--metric", "metrics", metavar="NAME", multiple=True, help="What was optimised. Repeatable."
)
@click.option(
    "--mode",
    "modes",
    type=click.Choice(["min", "max"]),
    multiple=True,
    help="The direction of each metric.",
)
@click.option(
    "--experiment",
    "--study",
    "names",
    metavar="NAME",
    multiple=True,
    help="Which of a source's experiments to import. Repeatable.",
)
@click.option("--all", "everything", is_flag=True, help="Import every experiment of each source.")
@click.option(
    "-p",
    "--parameter",
    "parameters",
    metavar="NAME",
    multiple=True,
    help="Keep only these parameters. Repeatable.",
)
@space("What was searched")
@click.option("--author", help="Stored with each run.")
@csv_format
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
@question
def suggest() -> None:
    """Suggest configurations to try first.

    They come from the built-in runs and, if it is given, from STORE.
    """


@main.command()
@question
def explain() -> None:
    """Show which runs lead to the suggestions, and why."""


@main.command()
@click.argument("store")
@click.argument("run_id", metavar="[ID]", required=False)
@filters
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False),
    help="The file to write or replace.  [default: report-ID.html]",
)
def report() -> None:
    """Write an HTML report of a run, by default the newest."""


@main.command()
@click.argument("store")
@click.argument("ids", metavar="ID...", nargs=-1, required=True)
def remove() -> None:
    """Delete runs from STORE. If an ID is unknown, none is deleted."""
