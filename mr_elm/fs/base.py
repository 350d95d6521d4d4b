"""What each file system provides, and which one serves a URI."""

import importlib
import os
from collections.abc import Hashable, Iterator
from contextlib import AbstractContextManager
from typing import BinaryIO, NamedTuple, Protocol, cast

from mr_elm.errors import NotFoundError, StorageError
from mr_elm.fs.uris import absolute, split

_MODULES = {"": "disk", "hdfs": "hdfs", "viewfs": "hdfs", "s3": "s3", "s3a": "s3", "s3n": "s3"}


class Entry(NamedTuple):
    """A file, with its size in bytes and its time of last change in epoch seconds."""

    uri: str
    size: int
    modified: float
    stamp: str = ""  # it differs once the file is rewritten or replaced, even at the same size


class Child(NamedTuple):
    """A name directly in a folder, with its entry if it is a file."""

    name: str
    entry: Entry | None


class FileSystem(Protocol):
    """A module that serves absolute URIs. The package's functions state most of the contract."""

    def stat(self, uri: str) -> Entry | None: ...

    def exists(self, uri: str) -> bool:
        """Whether the name is taken, by a file, a folder or anything else."""

    def identity(self, uri: str) -> Hashable:
        """A value that is equal for two names of one file."""

    def read(self, uri: str, start: int, length: int | None) -> bytes: ...

    def open_file(self, uri: str) -> BinaryIO: ...

    def children(self, uri: str) -> Iterator[Child]:
        """What is directly in a folder. Nothing if there is no folder."""

    def files(self, uri: str, as_data: bool) -> Iterator[Entry]:
        """The files below a folder, in any order.

        With ``as_data``, hidden names are skipped and whatever cannot be read as a file is refused.
        """

    def create(self, uri: str, data: bytes) -> bool: ...

    def writer(self, uri: str) -> AbstractContextManager[BinaryIO]: ...

    def delete(self, uri: str) -> None: ...

    def delete_tree(self, uri: str) -> None: ...


def locate(uri: str | os.PathLike) -> tuple[FileSystem, str]:
    """The file system of a URI, imported on first use, and the URI's absolute form."""
    if not os.fspath(uri):
        raise StorageError("A path is empty. Name a file or a folder; '.' is the current one.")
    scheme = split(uri)[0]
    if scheme not in _MODULES:
        raise StorageError(
            f"{uri}: the scheme {scheme}:// is unknown. Use a local path, hdfs:// or s3://."
        )
    module = importlib.import_module(f"mr_elm.fs.{_MODULES[scheme]}")
    return cast(FileSystem, module), absolute(uri)


def not_found(uri: str) -> NotFoundError:
    """The error for a file that is not there."""
    return NotFoundError(f"{uri}: there is no such file. Check the path.")
