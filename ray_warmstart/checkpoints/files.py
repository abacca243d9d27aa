"""Writing and reading a checkpoint. It is a pickle only because a space may hold any objects."""

from __future__ import annotations

import inspect
import os
import uuid
import warnings
from collections.abc import Mapping
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

from ray import cloudpickle

from ray_warmstart.checkpoints import format1
from ray_warmstart.space.combining import is_alike

FORMAT = 3
"""Format 2 only lacks some keys, which are read with defaults."""

State = dict[str, Any]


class DamagedCheckpointError(ValueError):
    """The file cannot be read, as when its writer or a copy was interrupted."""


def write(path: str | os.PathLike[str], state: State) -> None:
    """Replace the file in one step, so that a failure leaves the previous checkpoint whole."""
    target = Path(path).resolve()
    draft = target.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with draft.open("wb") as file:
            cloudpickle.dump(state, file)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def read(path: str | os.PathLike[str]) -> Any:
    try:
        return cloudpickle.loads(Path(path).read_bytes())
    except (EOFError, UnpicklingError) as error:
        raise DamagedCheckpointError(
            f"{os.fspath(path)} is cut short, or is not a checkpoint ({error}). "
            "Give a whole file that `save` wrote."
        ) from error


def header(owner: object) -> State:
    return {"format": FORMAT, "kind": _public_class(owner).__name__}


def checked(state: Any, owner: object) -> State:
    """`state` in today's format, if it is that of an object of the owner's class.

    An option that is newer than the checkpoint gets its default.
    """
    state = format1.upgraded(state) if isinstance(state, dict) else {}
    if state.get("format") not in (2, FORMAT):
        raise ValueError(
            "This checkpoint is not from ray_warmstart, or from a newer version. "
            "Give a file that `save` wrote, or upgrade."
        )
    if state["kind"] != (kind := header(owner)["kind"]):
        raise ValueError(
            f"This is the checkpoint of a {state['kind']}, so a {kind} cannot restore it. "
            f"Restore it into a {state['kind']}."
        )
    defaults = {
        parameter.name: parameter.default
        for parameter in _optional(owner)
        if parameter.kind is parameter.KEYWORD_ONLY
        and parameter.name not in ("continue_from", "experience")  # these are state, not options
    }
    return state | {"options": defaults | state["options"]}


def check_arguments(owner: object, given: Mapping[str, Any], state: State) -> None:
    """Refuse a checkpoint of another objective, and name any other argument that it overrides."""
    saved = state["options"] | {key: state.get(key) for key in ("metric", "mode", "seed")}
    defaults = {p.name: p.default for p in _optional(owner)}
    for name, ours in given.items():
        theirs = saved.get(name)
        if is_alike(ours, defaults.get(name)) or is_alike(ours, theirs):
            continue
        difference = f"The checkpoint has {name}={theirs!r}, not {ours!r}"
        if name not in ("metric", "mode"):
            warnings.warn(f"{difference}, and the search goes on with that.", stacklevel=3)
        elif theirs is not None:
            raise ValueError(f"{difference}. Give the same {name}, or none.")


def _public_class(owner: object) -> type:
    return next(kind for kind in type(owner).__mro__ if kind.__module__.startswith("ray_warmstart"))


def _optional(owner: object) -> list[inspect.Parameter]:
    parameters = inspect.signature(_public_class(owner)).parameters.values()
    return [parameter for parameter in parameters if parameter.default is not parameter.empty]
