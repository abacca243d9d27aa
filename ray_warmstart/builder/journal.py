"""A record of finished training runs, so that an interrupted computation resumes."""

from __future__ import annotations

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pyarrow import fs

from ray_warmstart.store.files import replace_file


class Journal:
    """A list of entries in one JSON file, which is replaced whole and so is never half written."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.entries: list[Any] = json.loads(path.read_bytes()) if path.exists() else []

    def holds(self, entry: Any) -> bool:
        return json.dumps(entry) in map(json.dumps, self.entries)

    def append(self, entry: Any) -> None:
        self.entries.append(entry)
        self._path.parent.mkdir(parents=True, exist_ok=True)
        text = json.dumps(self.entries)
        replace_file(fs.LocalFileSystem(), str(self._path.resolve()), text.encode())


def once(path: Path, compute: Callable[[], Any]) -> Any:
    """What `compute` gave, which is called only if `path` does not hold that yet."""
    if not (journal := Journal(path)).entries:
        journal.append(compute())
    return journal.entries[0]
