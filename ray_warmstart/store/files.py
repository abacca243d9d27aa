"""Listing, reading and replacing files on any `pyarrow.fs` file system."""

from __future__ import annotations

import errno
import uuid
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from pyarrow import fs

SHARING = "To share a folder, its owners should run `chgrp -R GROUP` and `chmod -R g+rwX` on it."
UNSUPPORTED = (None, errno.ENOSYS, errno.ENOTSUP)
"""The error numbers of a file system that lacks an operation. Object stores give none."""


@contextmanager
def permission(action: str) -> Iterator[None]:
    try:
        yield
    except PermissionError as error:
        raise PermissionError(f"There is no permission to {action}. {SHARING}") from error


def children(filesystem: fs.FileSystem, folder: str) -> list[fs.FileInfo]:
    """What is directly in a folder, if that exists."""
    with permission(f"read {folder}"):
        return _named(filesystem.get_file_info(fs.FileSelector(folder, allow_not_found=True)))


def descendants(filesystem: fs.FileSystem, folder: str) -> list[fs.FileInfo]:
    """What is in a folder at any depth. One that may not be read is skipped with a warning."""
    with suppress(PermissionError):
        selector = fs.FileSelector(folder, allow_not_found=True, recursive=True)
        return _named(filesystem.get_file_info(selector))
    try:
        top = children(filesystem, folder)
    except PermissionError as error:
        warnings.warn(f"Skipping a folder. {error}", stacklevel=2)
        return []
    return top + [info for inner in folders(top) for info in descendants(filesystem, inner)]


def folders(listing: list[fs.FileInfo]) -> list[str]:
    return [info.path for info in listing if info.type == fs.FileType.Directory]


def read_bytes(filesystem: fs.FileSystem, path: str) -> bytes:
    with filesystem.open_input_stream(path, compression=None) as file:
        return file.read()


def replace_file(filesystem: fs.FileSystem, path: str, data: bytes) -> None:
    """Readers see the old file or the new one, and a failure leaves the old one as it was.

    Object stores that cannot move a file, such as Azure Blob Storage, copy one in a single step.
    """
    draft = f"{path}.{uuid.uuid4().hex}.part"
    try:
        with filesystem.open_output_stream(draft, compression=None) as file:
            file.write(data)
        try:
            filesystem.move(draft, path)
            return
        except (NotImplementedError, OSError) as error:
            if getattr(error, "errno", None) not in UNSUPPORTED:
                raise
        filesystem.copy_file(draft, path)
    except BaseException:
        with suppress(OSError):
            filesystem.delete_file(draft)
        raise
    filesystem.delete_file(draft)


def _named(listing: list[fs.FileInfo]) -> list[fs.FileInfo]:
    """Without the entries whose paths are not UTF-8, which pyarrow lists but cannot open."""
    named = []
    for info in listing:
        try:
            named += [info] if info.path else []
        except UnicodeDecodeError as error:
            if error.object.endswith(b".json.gz"):
                warnings.warn(f"Skipping {error.object!r}: rename it in UTF-8.", stacklevel=2)
    return named
