"""What every command prints: its result on stdout, and all else on stderr."""

from __future__ import annotations

import json
import math
import re
import sys
import threading
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any

import click

from ray_warmstart.checks import printable
from ray_warmstart.store.progress import displayed_by

EXPECTED = (ValueError, OSError, ImportError)
"""What the library raises for bad input. Any other error keeps its traceback."""
PROGRESS_DELAY = 1.0
HIDDEN = "<hidden>"
_ARGUMENT = re.compile(
    r"`(metric|mode|space|experiment|target|kind|encoding|sep|decimal|thousands|skiprows)=?`"
)
_REWORDED = {
    "`decimal=`, `thousands=`, `na_values=` and `header=`, and remove signs such as % or $": (
        "`decimal=`, `thousands=` and `skiprows=`, or correct those cells"
    ),
    "Convert the column with `pandas.to_datetime(format=...)`": "Write dates as 2024-12-31",
    "in an `Experience`": "in a store",
}


@dataclass(frozen=True)
class Output:
    """A command's result, for `--json` and for people."""

    data: Any
    lines: Sequence[str]
    failed: bool = False


class Command(click.Command):
    """Runs its namesake in `commands.py`. It gains `--json` and `--progress`."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.params += [
            click.Option(["--json"], is_flag=True, help="Print the result as JSON."),
            click.Option(
                ["--progress/--no-progress"],
                default=None,
                help="Show progress on stderr.  [default: in a terminal]",
            ),
        ]

    def invoke(self, ctx: click.Context) -> None:
        from ray_warmstart.cli import commands
        from ray_warmstart.space.columns import SEALED

        assert self.callback is not None
        as_json, progress = ctx.params.pop("json"), ctx.params.pop("progress")
        is_shown = sys.stderr.isatty() if progress is None else progress
        ctx.with_resource(warnings.catch_warnings())
        warnings.showwarning = lambda message, *_, **__: note(f"Warning: {reworded(message)}")
        try:
            with _progress() if is_shown else nullcontext():
                output: Output = getattr(commands, self.callback.__name__)(**ctx.params)
        except EXPECTED as error:
            raise click.ClickException(printable(reworded(error))) from error
        text = "\n".join(map(printable, output.lines))
        text = json.dumps(_plain(output.data), indent=2) if as_json else _encodable(text)
        if SEALED.search(text + "".join(output.lines)):
            note(f"A value marked {HIDDEN} is stored only as a digest. --space brings it back.")
        digests = rf"(?:<hidden )?{SEALED.pattern}(?:: `space`[ a-z]*>)?"  # bare, or as `shown`
        click.echo(re.sub(digests, rf"\1{HIDDEN}", text), nl=bool(text))
        ctx.exit(int(output.failed))


def note(text: str) -> None:
    """On stderr, above any progress bars."""
    from tqdm import tqdm

    with tqdm.external_write_mode(sys.stderr):
        click.echo(printable(text), err=True)


def reworded(message: object) -> str:
    """The library's message, with options in place of Python's arguments."""
    text = str(message)
    for python, ours in _REWORDED.items():
        text = text.replace(python, ours)
    return _ARGUMENT.sub(r"--\1", text)


def table(columns: Sequence[str], rows: Iterable[Iterable[Any]]) -> list[str]:
    cells = [[*columns], *([printable(_cell(value)) for value in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def _cell(value: Any) -> str:
    value = _plain(value)
    return "-" if value is None else f"{value:.6g}" if isinstance(value, float) else str(value)


def _plain(value: Any) -> Any:
    """In the types of strict JSON, which has no NaN."""
    from ray_warmstart.space.columns import looks

    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [*map(_plain, value)]
    value = looks(value)
    return None if isinstance(value, float) and math.isnan(value) else value


def _encodable(text: str) -> str:
    """On Windows, redirected output has an encoding that lacks most letters."""
    encoding = sys.stdout.encoding or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)


@contextmanager
def _progress() -> Iterator[None]:
    """A bar for each long read, under a clock that also runs while nothing can be counted."""
    from tqdm import tqdm

    bar = partial(tqdm, leave=False, delay=PROGRESS_DELAY, file=sys.stderr, unit="")
    clock, done = bar(bar_format="Working for {elapsed}", miniters=0), threading.Event()

    def tick() -> None:
        while not done.wait(0.5):
            clock.update(0)

    (thread := threading.Thread(target=tick, daemon=True)).start()
    try:
        with displayed_by(bar):
            yield
    finally:
        done.set()
        thread.join()
        clock.close()
