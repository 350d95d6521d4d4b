"""HDFS through hdfs-native, which needs no JVM and reads the files in HADOOP_CONF_DIR."""

import io
import os
import re
import tempfile
import threading
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache, partial
from typing import Any, BinaryIO, TypeVar

from mr_elm.errors import NotFoundError, StorageError
from mr_elm.fs import data_nodes, hadoop_conf, name_nodes, remote
from mr_elm.fs.base import Child, Entry, not_found
from mr_elm.fs.uris import basename, is_hidden, join, temporary_beside

T = TypeVar("T")

_MEMORY_BYTES = 2**24  # of a file being written; a larger one waits on the local disk
_PASSING = re.compile("DataTransferError|BlocksNotFound")
# A name node that has just started refuses changes for 30 seconds or more: its "safe mode".
_STARTING = re.compile("SafeModeException|RetriableException")
_STARTING_PAUSES = (1, 2, 4, 8, *[10] * 12)
_REMOTE_MESSAGE = re.compile(r'(?:\w*RPCError\("[\w.$]+"|GSSAPIError\(.*\d), "(.*?)(\\n|"\))')
_REMEDIES = {
    "is not a directory": "A file is in the place of one of its folders: use another path.",
    "must both be directories": "Name a file, not a folder.",
    "AccessControlException": "Check the permissions, and HADOOP_USER_NAME or your Kerberos login.",
    "QuotaExceededException": "The quota is used up: free some space, or have it raised.",
    "InvalidPathException": "Use another name: HDFS allows no colon in one.",
    "SafeModeException": "Try again when the name node has left safe mode.",
    "StandbyException": "Name the cluster's name service, and check that a name node is active.",
    "GSSAPIError": "Log in to Kerberos with `kinit`.",
}
_lock = threading.Lock()

open_file = remote.open_file


def stat(uri: str) -> Entry | None:
    status = _status(uri)
    return _entry(uri, status) if status else None


def exists(uri: str) -> bool:
    return _status(uri) is not None


def identity(uri: str) -> Hashable:
    address, path = name_nodes.resolve(uri)
    return "hdfs", name_nodes.numeric(address), path


def read(uri: str, start: int, length: int | None) -> bytes:
    def fetch(client: Any) -> bytes:
        file = client.read(_path(uri))
        left = len(file) - start  # the library panics on a range that passes the end
        count = left if length is None else min(length, left)
        return file.read_range(start, count) if count > 0 else b""

    return _attempt(uri, fetch)


def children(uri: str) -> Iterator[Child]:
    folder = _status(uri)
    if not (folder and folder.isdir):
        return
    with suppress(NotFoundError):
        for status in _attempt(uri, lambda client: list(client.list_status(_path(uri)))):
            name = basename(status.path)
            yield Child(name, _entry(join(uri, name), status))


def files(uri: str, as_data: bool) -> Iterator[Entry]:
    waiting = [uri]
    while waiting:
        for name, entry in children(folder := waiting.pop()):
            if as_data and is_hidden(name):
                continue
            if entry:
                yield entry
            else:
                waiting.append(join(folder, name))


def create(uri: str, data: bytes) -> bool:
    with _temporary(uri) as temporary:
        _attempt(uri, lambda client: data_nodes.write(client, _path(temporary), io.BytesIO(data)))
        return _rename(temporary, uri, overwrite=False)


@contextmanager
def writer(uri: str) -> Iterator[BinaryIO]:
    """The bytes are gathered on this machine first, since they may have to be sent twice."""

    def gather(data: bytes) -> None:
        try:
            gathered.write(data)
        except OSError as error:
            raise StorageError(
                f"{uri}: {error.strerror}, in {tempfile.gettempdir()}, where a file for HDFS is "
                "written first. Set TMPDIR to a folder with more space."
            ) from error

    with _temporary(uri) as temporary, tempfile.SpooledTemporaryFile(_MEMORY_BYTES) as gathered:
        path = _path(temporary)
        # An empty file shows at once whether we may write here.
        _attempt(uri, lambda client: data_nodes.write(client, path, gathered))
        yield remote.sink(gather)
        _attempt(uri, lambda client: data_nodes.write(client, path, gathered))
        _rename(temporary, uri, overwrite=True)


def delete(uri: str) -> None:
    if stat(uri):
        _attempt(uri, lambda client: client.delete(_path(uri)))


def delete_tree(uri: str) -> None:
    status = _status(uri)
    if status and status.isdir:
        _attempt(uri, lambda client: client.delete(_path(uri), recursive=True))


def _path(uri: str) -> str:
    return name_nodes.resolve(uri)[1]


def _status(uri: str) -> Any:
    with suppress(NotFoundError):
        return _attempt(uri, lambda client: client.get_file_info(_path(uri)))
    return None


def _entry(uri: str, status: Any) -> Entry | None:
    time = status.modification_time  # in milliseconds
    return None if status.isdir else Entry(uri, status.length, time / 1000, str(time))


@contextmanager
def _temporary(beside: str) -> Iterator[str]:
    uri = temporary_beside(beside)
    try:
        yield uri
    finally:
        with suppress(StorageError):
            delete(uri)


def _rename(temporary: str, uri: str, overwrite: bool) -> bool:
    """Whether the temporary file got the name."""

    def move(client: Any) -> None:
        with suppress(FileExistsError):
            client.rename(_path(temporary), _path(uri), overwrite)

    size = _attempt(uri, lambda client: client.get_file_info(_path(temporary))).length
    try:
        _attempt(uri, move)
    except StorageError:
        # If a reply was lost, the request that was sent again found the file already moved.
        moved = stat(uri)
        if exists(temporary) or not moved or moved.size != size:
            raise
    return not exists(temporary)


def _attempt(uri: str, request: Callable[[Any], T]) -> T:
    if _first_process() != os.getpid():
        raise StorageError(
            f"{uri}: HDFS cannot be used in a fork of a process that has used it. "
            "Use threads, or multiprocessing's 'spawn' start method."
        )
    address = name_nodes.as_in_tokens(name_nodes.resolve(uri)[0])
    with _explained(uri):
        with _lock:
            client = _client(address, hadoop_conf.folder(), os.getenv("HADOOP_USER_NAME"))
        persistent = partial(remote.retried, lambda: request(client), _is_passing)
        return remote.retried(persistent, _is_starting, _STARTING_PAUSES)


@lru_cache
def _first_process() -> int:
    """The process that has the library's threads. In its forks, a request would wait for ever."""
    return os.getpid()


@lru_cache(maxsize=8)
def _client(address: str, conf_dir: str, user: str | None) -> Any:
    """One client for each name node and environment."""
    from hdfs_native import Client

    # Hadoop's 15 attempts last over two minutes. A failover may need them, but a single name node
    # has nothing to fail over to, and a wrong address should be reported soon.
    attempts = "15" if name_nodes.is_name_service(address) else "5"
    defaults = {"dfs.client.failover.max.attempts": attempts}
    return Client(f"hdfs://{address}", defaults | hadoop_conf.settings())


def _is_starting(error: Exception) -> bool:
    return bool(_STARTING.search(str(error)))


def _is_passing(error: Exception) -> bool:
    refused = "Connection refused" in str(error)  # the library has kept trying already
    return (type(error) is OSError and not refused) or bool(_PASSING.search(str(error)))


@contextmanager
def _explained(uri: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise StorageError(
            f"{uri}: HDFS needs the hdfs-native package. Install mr-elm's `hdfs` extra: "
            "pip install '.[hdfs]' in its checkout."
        ) from error
    except FileNotFoundError:
        raise not_found(uri) from None
    except (OSError, RuntimeError, ValueError) as error:
        text = str(error)
        message = _REMOTE_MESSAGE.match(text)
        cause = message[1].replace("\\", "") if message else text.partition("\n")[0]
        remedies = (remedy for sign, remedy in _REMEDIES.items() if sign in text)
        remedy = next(remedies, "Check the address, and that HDFS is running and has space.")
        raise StorageError(f"{uri}: {cause.rstrip('.')}. {remedy}") from error
