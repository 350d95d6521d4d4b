"""Files on disk, HDFS and S3, behind one set of thread-safe functions.

A URI is a local path, ``file://``, ``hdfs://[host[:port]]/``, ``viewfs://[table]/``, ``s3://``,
``s3a://`` or ``s3n://``.

Only :func:`find` expands globs. Passing faults are retried, and the rest raise ``StorageError``.
"""

from contextlib import AbstractContextManager
from typing import BinaryIO

from mr_elm.errors import StorageError
from mr_elm.fs.base import Entry as Entry, locate
from mr_elm.fs.patterns import find as find
from mr_elm.fs.uris import absolute as absolute, is_local as is_local, join as join, split


def stat(uri: str) -> Entry | None:
    """The file's entry, or None unless it is a file."""
    system, uri = locate(uri)
    return system.stat(uri)


def read(uri: str, start: int = 0, length: int | None = None) -> bytes:
    """``length`` bytes from ``start``, or all the rest. Short or empty at the end of the file."""
    if start < 0 or (length is not None and length < 0):
        raise ValueError(f"{uri}: start={start} and length={length} must not be negative")
    system, uri = locate(uri)
    return system.read(uri, start, length)


def open_file(uri: str) -> BinaryIO:
    """A seekable buffered reader."""
    system, uri = locate(uri)
    return system.open_file(uri)


def walk(uri: str) -> list[Entry]:
    """Every file below a folder, hidden ones too, sorted by URI. Empty if there is no folder."""
    system, uri = locate(uri)
    return sorted(system.files(uri, as_data=False))


def names(uri: str) -> list[str]:
    """The files and folders directly in a folder, hidden ones too."""
    system, uri = locate(uri)
    return [child.name for child in system.children(uri)]


def create(uri: str, data: bytes) -> bool:
    """Commit a file atomically and durably, only if the name is free. Makes parent folders.

    True if this call's bytes are now there. Of several racing calls exactly one wins, even if
    they write the same bytes.
    """
    system, uri = locate(uri)
    return system.create(uri, data)


def writer(uri: str) -> AbstractContextManager[BinaryIO]:
    """A stream that replaces the file atomically and durably on success, and else leaves nothing.

    Makes parent folders. A local device or pipe, such as ``/dev/stdout``, is written in place.
    """
    system, uri = locate(uri)
    return system.writer(uri)


def delete(uri: str) -> None:
    """Remove one file, if it is there."""
    system, uri = locate(uri)
    system.delete(uri)


def delete_tree(uri: str) -> None:
    """Remove a folder and all below it, if it is there."""
    system, uri = locate(uri)
    if not split(uri)[2].strip("/"):
        raise StorageError(f"{uri}: a whole file system or bucket is never deleted. Name a folder.")
    system.delete_tree(uri)
