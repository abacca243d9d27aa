"""A folder of past runs."""

from __future__ import annotations

import os
import uuid
import warnings
from pathlib import Path

from ray_warmstart.experience import run_file
from ray_warmstart.records import Run

BUILTIN = Path(__file__).resolve().with_name("builtin")


class Experience:
    """The runs in a local folder, such as the output of `build_experience`."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        if "://" in os.fspath(path):
            raise ValueError(f"Experience must be a local folder, not the URI {path!r}.")
        self.path = Path(path).expanduser().resolve()
        if self.path.is_file():
            raise ValueError(f"Experience must be a folder, but {self.path} is a file.")

    @classmethod
    def builtin(cls) -> Experience:
        """The read-only runs that ship with the package."""
        return cls(BUILTIN)

    def __repr__(self) -> str:
        return f"Experience({str(self.path)!r})"

    def runs(self) -> list[Run]:
        """Every run. A file that cannot be read is named in a warning and left as it is."""
        runs = []
        for path in sorted(self.path.glob(f"*{run_file.SUFFIX}")):
            try:
                runs.append(run_file.decode(path.read_bytes()))
            except ValueError as error:
                warnings.warn(f"Skipping {path}: {error}.", stacklevel=2)
        return runs

    def write(self, run: Run) -> None:
        """Store `run` atomically, in place of any run with the same model and name."""
        if self.path == BUILTIN:
            raise PermissionError("The built-in experience is read-only.")
        self.path.mkdir(parents=True, exist_ok=True)
        draft = self.path / f"{uuid.uuid4().hex}.part"
        draft.write_bytes(run_file.encode(run))
        draft.replace(self.path / run_file.file_name(run))
