"""A searcher's store, in a form that can be saved without credentials."""

from __future__ import annotations

import warnings
from functools import cached_property

from ray_warmstart.checkpoints.filesystems import dump_filesystem, load_filesystem
from ray_warmstart.checkpoints.plain import Data
from ray_warmstart.store.experience import Experience
from ray_warmstart.tune_internals import storage_filesystem


class StoreLink:
    """Where a store is. One from a checkpoint is opened on first use, not as it is unpickled."""

    def __init__(self, location: Data) -> None:
        self._location = location

    @classmethod
    def to(cls, experience: Experience) -> StoreLink:
        folder = experience.folder
        access = {"read_only": folder.read_only, "author": folder.author}
        link = cls({"path": folder.root, "filesystem": folder.filesystem} | access)
        link.experience = experience
        return link

    @property
    def path(self) -> str:
        return self._location["path"]

    @property
    def is_open(self) -> bool:
        return "experience" in vars(self)

    @cached_property
    def experience(self) -> Experience | None:
        if (filesystem := self._location["filesystem"]) is None:
            warnings.warn(
                f"The file system of {self.path} may hold credentials, so it was not saved, and "
                "the search goes on without that store. Pass its results to `Experience.add`.",
                stacklevel=2,
            )
            return None
        if isinstance(filesystem, dict):
            tunes = storage_filesystem()  # it has the credentials that `Tuner.restore` was given
            is_same = tunes is not None and dump_filesystem(tunes) == filesystem
            filesystem = tunes if is_same else load_filesystem(filesystem)
        try:
            return Experience(**self._location | {"filesystem": filesystem})
        except OSError as error:
            raise OSError(
                f"The restored search cannot open its store, {self.path} ({error}). Checkpoints "
                "hold no credentials: put any that it needs in the environment."
            ) from error

    def dump(self) -> Data:
        filesystem = self._location["filesystem"]
        if not isinstance(filesystem, dict | None):
            filesystem = dump_filesystem(filesystem)
        return self._location | {"filesystem": filesystem}
