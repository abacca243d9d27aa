"""Runs on disk: their files, what is kept of a search, and `Experience`."""

from importlib import import_module


def __getattr__(name: str) -> object:
    if name != "Experience":  # as pickles from 0.3.0 name it
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return import_module("ray_warmstart.checkpoints.format1").Experience
