"""Progress of long reads. The library shows none, unless a caller such as the command line asks."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

T = TypeVar("T")
Display = Callable[[Iterable[Any], str], Iterable[Any]]
"""Passes on some items, and shows under a title how many have passed."""

_display: ContextVar[Display | None] = ContextVar("display", default=None)


def tracked(items: Iterable[T], title: str) -> Iterable[T]:
    display = _display.get()
    return items if display is None else display(items, title)


@contextmanager
def displayed_by(display: Display) -> Iterator[None]:
    token = _display.set(display)
    try:
        yield
    finally:
        _display.reset(token)
