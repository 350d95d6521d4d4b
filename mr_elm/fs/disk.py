"""The local file system."""

import errno
import os
import re
import shutil
from collections.abc import Hashable, Iterator
from contextlib import contextmanager, suppress
from stat import S_ISDIR, S_ISREG
from typing import BinaryIO

from mr_elm.errors import StorageError
from mr_elm.fs.base import Child, Entry, not_found
from mr_elm.fs.uris import is_hidden, join, temporary_beside

_ABSENT = (FileNotFoundError, NotADirectoryError)
# These names mean another file in each process, even when they lead to a regular one.
_DESCRIPTOR = re.compile(r"/dev/std(in|out|err)|(/dev|/proc/\w+)/fd/\d+")
_REMEDIES = {
    errno.ENOSPC: "The disk is full: free some space, or use another disk.",
    errno.EDQUOT: "The quota is used up: free some space, or use another disk.",
    errno.EACCES: "Check the permissions of the file and of its folders.",
    errno.EPERM: "Check the permissions, and that the file system has hard links.",
    errno.EROFS: "Use a folder that can be written.",
    errno.EISDIR: "Name a file, not a folder.",
    errno.EEXIST: "A file is in the place of one of its folders: use another path.",
    errno.ENOTDIR: "A file is in the place of one of its folders: use another path.",
    errno.EMFILE: "Raise the limit with `ulimit -n`.",
}


def stat(uri: str) -> Entry | None:
    status = _status(uri)
    if status and S_ISREG(status.st_mode) and not _DESCRIPTOR.fullmatch(uri):
        return _entry(uri, status)
    return None


def exists(uri: str) -> bool:
    return os.path.lexists(uri)


def identity(uri: str) -> Hashable:
    status = _status(uri)
    if status and status.st_ino and S_ISDIR(status.st_mode):
        return status.st_dev, status.st_ino
    # Not a file's inode: tools that save space hard-link files whose rows happen to be equal.
    return os.path.realpath(uri)


def read(uri: str, start: int, length: int | None) -> bytes:
    with _explained(uri), open_file(uri) as file:
        left = max(os.fstat(file.fileno()).st_size - start, 0)
        file.seek(start)
        return file.read(left if length is None else min(length, left))


def open_file(uri: str) -> BinaryIO:
    with _explained(uri):
        try:
            return open(uri, "rb")
        except (*_ABSENT, IsADirectoryError):
            raise not_found(uri) from None


def children(uri: str) -> Iterator[Child]:
    _refuse_dangling(uri)
    for name in _names(uri):
        yield Child(name, stat(join(uri, name)))


def files(uri: str, as_data: bool) -> Iterator[Entry]:
    """Links are followed, but no folder is entered twice."""
    waiting, entered = [] if stat(uri) else [uri], set()
    while waiting:
        status = _status(path := waiting.pop())
        if status is None:
            if as_data:
                _refuse_dangling(path)
        elif S_ISDIR(status.st_mode):
            if (folder := identity(path)) not in entered:
                entered.add(folder)
                names = [name for name in _names(path) if not (as_data and is_hidden(name))]
                waiting += [join(path, name) for name in sorted(names, reverse=True)]
        elif S_ISREG(status.st_mode) and not _DESCRIPTOR.fullmatch(path):
            yield _entry(path, status)
        elif as_data:
            raise StorageError(
                f"{path}: this is a pipe or a device, and data is read more than once. "
                "Save it to a file first."
            )


def create(uri: str, data: bytes) -> bool:
    with _explained(uri), _temporary(uri) as file:
        file.write(data)
        _sync(file)
        try:
            os.link(file.name, uri)
        except FileExistsError:
            # NFS can report this for a link that it made, when it resends the request.
            if os.stat(file.name).st_nlink == 1:
                return False
        _sync_folder(os.path.dirname(uri))
        return True


@contextmanager
def writer(uri: str) -> Iterator[BinaryIO]:
    with _explained(uri):
        if _status(uri) and not stat(uri):
            with open(uri, "ab") as stream:
                yield stream
            return
        target = os.path.realpath(uri)
        with _temporary(target) as file:
            with suppress(FileNotFoundError):
                shutil.copymode(target, file.name)
            yield file
            _sync(file)
            os.replace(file.name, target)
            _sync_folder(os.path.dirname(target))


def delete(uri: str) -> None:
    with _explained(uri), suppress(*_ABSENT):
        os.unlink(uri)


def delete_tree(uri: str) -> None:
    with _explained(uri):
        while os.path.isdir(uri):
            with suppress(FileNotFoundError):  # another process is deleting it too
                shutil.rmtree(uri)


def _status(path: str) -> os.stat_result | None:
    with _explained(path), suppress(*_ABSENT):
        return os.stat(path)
    return None


def _names(path: str) -> list[str]:
    with _explained(path), suppress(*_ABSENT):
        return os.listdir(path)
    return []


def _refuse_dangling(path: str) -> None:
    """Refuse a path at or below a link to nothing, where data may have been expected."""
    while path and not os.path.lexists(path):
        path = os.path.dirname(path)
    if os.path.islink(path) and not os.path.exists(path):
        raise StorageError(f"{path}: the link's target is missing. Repair or remove the link.")


def _entry(path: str, status: os.stat_result) -> Entry:
    # `cp -p` and rsync put the old mtime back, but no program can set the ctime.
    stamp = f"{status.st_ino}:{status.st_mtime_ns}:{status.st_ctime_ns}"
    return Entry(path, status.st_size, status.st_mtime, stamp)


@contextmanager
def _temporary(beside: str) -> Iterator[BinaryIO]:
    """A new hidden file, whose name is gone afterwards."""
    _make_folder(os.path.dirname(beside))
    path = temporary_beside(beside)
    try:
        with open(path, "xb") as file:
            yield file
    finally:
        with suppress(OSError):
            os.unlink(path)


def _make_folder(path: str) -> None:
    """Make a folder and its parents durably."""
    missing = []
    while not os.path.isdir(path):
        missing.append(path)
        path = os.path.dirname(path)
    for folder in reversed(missing):
        os.makedirs(folder, exist_ok=True)
        _sync_folder(os.path.dirname(folder))


def _sync(file: BinaryIO) -> None:
    file.close()  # flushes, unless a wrapper such as TextIOWrapper has closed it already
    _fsync(file.name)


def _sync_folder(path: str) -> None:
    try:
        _fsync(path)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP, errno.EACCES):  # not every folder can
            raise


def _fsync(path: str) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def _explained(path: str) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise  # the reader has left, as `head` does, which is no fault of the storage
    except OSError as error:
        remedy = _REMEDIES.get(error.errno or 0, "Check the path and the disk.")
        raise StorageError(f"{path}: {error.strerror or error}. {remedy}") from error
