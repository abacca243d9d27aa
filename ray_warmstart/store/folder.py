"""Run files in a folder of any `pyarrow.fs` file system."""

from __future__ import annotations

import hashlib
import json
import os
import re
import shutil
import stat
import uuid
import warnings
from collections import defaultdict
from collections.abc import Container, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from pyarrow import fs

from ray_warmstart.records import Run
from ray_warmstart.space.parameters import Array
from ray_warmstart.store import run_file
from ray_warmstart.store.bundles import BUILTIN, builtin_runs
from ray_warmstart.store.files import (
    SHARING,
    children,
    descendants,
    folders,
    permission,
    read_bytes,
    replace_file,
)
from ray_warmstart.store.progress import tracked

READERS = 16
MODEL_FOLDER = re.compile(r"(.*/)?model-[0-9a-f]{16}")
SUPPLEMENT = re.compile(r"(?P<run>.*)\.more/(?P<version>[0-9a-f]{16})-(?P<number>\d+)\.json\.gz")


def locate(
    path: str | os.PathLike[str], filesystem: fs.FileSystem | None = None
) -> tuple[fs.FileSystem, str]:
    """A file system and the path within it, read as Tune reads `storage_path`."""
    text = os.fspath(path)
    if not text:
        raise ValueError("The path is empty. For the current folder, write '.'.")
    if filesystem is not None and "://" in text and not isinstance(filesystem, fs.PyFileSystem):
        raise ValueError(f"With `filesystem`, give a path in it, not the URI {shown(text)!r}.")
    if filesystem is None and "://" in text:
        try:
            filesystem, text = fs.FileSystem.from_uri(text)
        except ValueError:
            raise ValueError(
                f"{shown(text)!r} is not a URI that pyarrow can open. Give a local folder, a URI "
                "such as s3://bucket/runs with its keys percent-encoded, or `filesystem=`."
            ) from None  # pyarrow's message may quote the keys
    if filesystem is None or isinstance(filesystem, fs.LocalFileSystem):
        return filesystem or fs.LocalFileSystem(), Path(text).expanduser().resolve().as_posix()
    return filesystem, text.rstrip("/")


def shown(path: str | os.PathLike[str]) -> str:
    """For a message: without the keys or options that a URI may hold."""
    scheme, mark, rest = os.fspath(path).partition("://")
    return scheme + mark + ("..." if "@" in rest else rest.partition("?")[0])


def digest(*parts: object) -> str:
    """Names are the user's text, so only their digests become paths."""
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]


def short_scores(values: Array) -> list[str]:
    """Each number as the 8 hex digits of a float32, which a CSV file does not change. NaN is ""."""
    with np.errstate(over="ignore"):
        digits = (values + 0.0).astype(">f4").tobytes().hex(" ", 4).split()
    return [text if known else "" for text, known in zip(digits, values == values, strict=True)]


def anchor(run: Run) -> str:
    """The score of a run's first finished trial, which any later import of it has too.

    It begins an import's id and its file's name, so that the next import need not open the file.
    """
    first = run.statuses.index("finished") if "finished" in run.statuses else len(run)
    return "".join(short_scores(run.scores[run.metric][first : first + 1]))


@dataclass(frozen=True)
class Version:
    """A file as it was when it was read or written.

    Attributes:
        stamp: Its size and time, which tell whether it has changed since.
        checksum: Of its bytes. A supplement applies only to the version that it names.
    """

    path: str
    stamp: tuple[int, int]
    checksum: str
    run: Run


class RunFolder:
    """A file for each run, in subfolders for its model and task. Runs are found at any depth.

    Attributes:
        author: Of the new runs that are written through this object.
    """

    def __init__(
        self,
        filesystem: fs.FileSystem,
        root: str,
        *,
        read_only: bool = False,
        author: str | None = None,
    ) -> None:
        self.filesystem, self.root, self.author = filesystem, root, author
        self.read_only = read_only or self.is_builtin
        self._seen: dict[str, Version] = {}
        kind = filesystem.get_file_info(root).type
        if kind == fs.FileType.File:
            raise ValueError(
                f"Experience must be a folder, but {root} is a file. "
                "To import results, give a folder and call `add`."
            )
        if read_only and kind == fs.FileType.NotFound:
            raise FileNotFoundError(f"There is no experience to read in {root}. Check the path.")

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_seen": {}}

    def files(self, model: str | None = None) -> dict[str, Run]:
        """The runs by path: all, or one model's.

        A file that cannot be read is named in a warning and left as it is.
        """
        if self.is_builtin:
            return {run.id: run for run in builtin_runs(model)}
        top = children(self.filesystem, self.root)
        inner = [
            folder
            for folder in folders(top)
            if model is None or folder.endswith(_model(model)) or not MODEL_FOLDER.fullmatch(folder)
        ]
        with ThreadPoolExecutor(READERS) as pool:
            listings = pool.map(partial(descendants, self.filesystem), inner)
        return self._runs([*chain(top, *listings)], model)

    def files_of_task(
        self, model: str, name: str | None, scores: Container[str] | None = None
    ) -> dict[str, Run]:
        """The runs by path that were written here under one model and task name.

        Given some `short_scores`, it opens no imported run whose `anchor` is not among them.
        """
        task, older = self._task(model, name)
        listing = descendants(self.filesystem, task) + descendants(self.filesystem, older)
        if scores is not None:
            listing = [i for i in listing if (n := i.base_name)[8:9] != "." or n[:8] in scores]
        return self._runs(listing, model)

    def models(self) -> Iterator[str]:
        """The models that `files` has come across, and that of each model's folder."""
        yield from {version.run.model for version in self._seen.values()}
        for folder in filter(MODEL_FOLDER.fullmatch, folders(children(self.filesystem, self.root))):
            with suppress(PermissionError):
                for task in folders(children(self.filesystem, folder)):
                    first = [*filter(_is_run, children(self.filesystem, task))][:1]
                    if runs := self._runs(first):
                        yield from (run.model for run in runs.values())
                        break

    def read(self, model: str, name: str | None, run_id: str) -> Run | None:
        """One run, if it is stored. Raises ValueError if its file cannot be understood."""
        info = self._file(model, name, run_id)
        if not info.is_file:
            return None
        try:
            with permission(f"read {info.path}"):
                self._seen[info.path] = _decoded(info, self._fetch(info))
        except ValueError as error:
            raise ValueError(f"{info.path}: {error}") from error
        more = children(self.filesystem, f"{info.path}.more")
        return self._runs([info, *more])[info.path]

    def write(self, run: Run) -> Version:
        """Store `run` atomically, in place of its earlier version and that one's supplements."""
        is_anchored = run.id[:8] == anchor(run)
        path = self._file(run.model, run.name, run.id, is_anchored=is_anchored).path
        data = run_file.encode(run)
        self._store(path, data)
        self._delete_supplements(path)
        stamp = _stamp(self.filesystem.get_file_info(path))
        return Version(path, stamp, _checksum(data), run)

    def is_current(self, version: Version) -> bool:
        return _stamp(self.filesystem.get_file_info(version.path)) == version.stamp

    def supplement(self, version: Version, number: int, run: Run) -> None:
        """Store trials that add to those of a written run, or replace those with the same ids."""
        path = f"{version.path}.more/{version.checksum}-{number}.json.gz"
        self._store(path, run_file.encode(run))

    def probe(self, model: str, name: str | None) -> None:
        """Raise OSError, saying what to do, unless a run of this task can be written."""
        folder = self._task(model, name)[0]
        try:
            self._create(folder)
            replace_file(self.filesystem, path := f"{folder}/{uuid.uuid4().hex}.part", b"probe")
            self.filesystem.delete_file(path)
        except (OSError, NotImplementedError) as error:
            advice = SHARING if isinstance(error, PermissionError) else ""
            raise OSError(
                f"The run cannot be recorded in {folder} ({error}). Correct that, or use "
                f"Experience(path, read_only=True) to only read from the store. {advice}".strip()
            ) from error

    def delete(self, path: str) -> None:
        self._check_writable()
        with permission(f"delete {path}"):
            self.filesystem.delete_file(path)
        self._seen.pop(path, None)
        self._delete_supplements(path)

    @property
    def is_builtin(self) -> bool:
        return Path(self.root).is_relative_to(BUILTIN)

    def _runs(self, listing: list[fs.FileInfo], model: str | None = None) -> dict[str, Run]:
        """The runs in a listing, of this model or any, each joined with its supplements."""
        versions = self._load([*filter(_is_run, listing)])
        more: dict[str, dict[int, fs.FileInfo]] = defaultdict(dict)
        for info in listing:
            found = SUPPLEMENT.fullmatch(info.path)
            if found and (of := versions.get(found["run"])) and of.checksum == found["version"]:
                more[of.path][int(found["number"])] = info
        runs = {path: version.run for path, version in sorted(versions.items())}
        for path, numbered in more.items():
            parts = self._load([numbered[number] for number in sorted(numbered)]).values()
            try:
                runs[path] = run_file.joined(runs[path], [part.run for part in parts])
            except ValueError as error:
                warnings.warn(f"Skipping {path}.more: {error}.", stacklevel=4)
        return {path: run for path, run in runs.items() if model in (None, run.model)}

    def _load(self, infos: list[fs.FileInfo]) -> dict[str, Version]:
        """Files that have not changed are not read again."""
        seen = self._seen
        stale = [i for i in infos if i.path not in seen or seen[i.path].stamp != _stamp(i)]
        with ThreadPoolExecutor(READERS) as pool:
            reads = [(info, pool.submit(self._fetch, info)) for info in stale]
            for info, read in tracked(reads, "Reading runs"):
                seen.pop(info.path, None)
                try:
                    seen[info.path] = _decoded(info, read.result())
                except FileNotFoundError:  # removed since the listing
                    continue
                except (OSError, ValueError) as error:
                    warnings.warn(f"Skipping {info.path}: {error}.", stacklevel=5)
        return {info.path: version for info in infos if (version := seen.get(info.path))}

    def _fetch(self, info: fs.FileInfo) -> bytes:
        if info.size > run_file.MOST_BYTES:
            raise ValueError(run_file.TOO_LARGE)
        return read_bytes(self.filesystem, info.path)

    def _store(self, path: str, data: bytes) -> None:
        self._check_writable()
        folder = path.rpartition("/")[0]
        with permission(f"write in {folder}"):
            self._create(folder)
            replace_file(self.filesystem, path, data)
        self._seen.pop(path, None)

    def _delete_supplements(self, path: str) -> None:
        with suppress(OSError):  # any that remain name a version that is gone
            if self.filesystem.get_file_info(f"{path}.more").type == fs.FileType.Directory:
                self.filesystem.delete_dir(f"{path}.more")

    def _check_writable(self) -> None:
        if self.read_only:
            raise PermissionError(
                f"The experience in {self.root} is read-only. "
                "To write, open a folder of your own, without `read_only`."
            )

    def _create(self, folder: str) -> None:
        """Whoever may write in the store may add runs of any task. Files keep their umask."""
        is_local = isinstance(self.filesystem, fs.LocalFileSystem)
        paths = (Path(folder), *Path(folder).parents) if is_local else ()
        new = [path for path in paths if Path(self.root) in path.parents and not path.exists()]
        self.filesystem.create_dir(folder)
        for made in new:
            root = Path(self.root).stat()
            with suppress(OSError):  # another user has just made it, or this is not their group
                if root.st_mode & stat.S_IWGRP and root.st_gid != made.stat().st_gid:
                    shutil.chown(made, group=root.st_gid)
            with suppress(OSError):
                made.chmod(made.stat().st_mode | root.st_mode)

    def _task(self, model: str, name: str | None) -> tuple[str, str]:
        """A task's folder, and where format 1 had it."""
        task = digest(model, name)
        return f"{self.root}/{_model(model)}/{task}", f"{self.root}/{task}"

    def _file(
        self, model: str, name: str | None, run_id: str, *, is_anchored: bool = False
    ) -> fs.FileInfo:
        """Where a run is or, if it is new, where it belongs."""
        (task, older), file = self._task(model, name), f"{digest(run_id)}{run_file.SUFFIX}"
        paths = [f"{task}/{file}", f"{older}/{file}"]
        if re.fullmatch("[0-9a-f]{16}", run_id):
            paths.insert(0 if is_anchored else 2, f"{task}/{run_id[:8]}.{file}")
        infos = self.filesystem.get_file_info(paths)
        return next((info for info in infos if info.is_file), infos[0])


def _model(model: str) -> str:
    return f"model-{digest(model)}"


def _is_run(info: fs.FileInfo) -> bool:
    """macOS leaves a hidden companion beside each file that it copies to another disk."""
    return info.is_file and info.path.endswith(run_file.SUFFIX) and info.base_name[0] != "."


def _stamp(info: fs.FileInfo) -> tuple[int, int]:
    return info.size, info.mtime_ns


def _checksum(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def _decoded(info: fs.FileInfo, data: bytes) -> Version:
    return Version(info.path, _stamp(info), _checksum(data), run_file.decode(data))
