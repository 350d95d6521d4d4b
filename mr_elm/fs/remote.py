"""What HDFS and S3 share: retries, and file objects over ranged reads and plain writes."""

import io
import os
import random
import time
from collections.abc import Callable, Sequence
from typing import Any, BinaryIO, TypeVar, cast

from mr_elm.errors import StorageError
from mr_elm.fs.base import locate, not_found

T = TypeVar("T")

PAUSES = (0.1, 0.4, 1.6, 4.0)  # seconds before each further attempt
_BUFFER_BYTES = 1 << 20


def retried(
    action: Callable[[], T], is_passing: Callable[[Exception], bool], pauses: Sequence[float] = ()
) -> T:
    """The action's result. It is tried again after each passing fault, a few times."""
    for pause in pauses or PAUSES:
        try:
            return action()
        except Exception as error:
            if not is_passing(error):
                raise
        time.sleep(pause * random.uniform(0.5, 1))
    return action()


def open_file(uri: str) -> BinaryIO:
    """A seekable buffered reader that fetches only the ranges that are read."""
    return io.BufferedReader(_RangeReader(uri), _BUFFER_BYTES)


def sink(send: Callable[[bytes], object]) -> BinaryIO:
    """A stream that hands each write to ``send``. Closing it commits nothing."""
    return cast(BinaryIO, _Sink(send))


class _RangeReader(io.RawIOBase):
    def __init__(self, uri: str) -> None:
        self._system, self.name = locate(uri)
        entry = self._system.stat(uri)
        if entry is None:
            raise not_found(uri)
        self._size = entry.size
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        origin = {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self._size}[whence]
        if origin + offset < 0:
            raise OSError(f"{self.name}: cannot seek to before the start of the file")
        self._position = origin + offset
        return self._position

    def readinto(self, buffer: Any) -> int:
        data = self._take(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def readall(self) -> bytes:
        return self._take(self._size)

    def _take(self, length: int) -> bytes:
        length = min(length, self._size - self._position)
        if length <= 0:
            return b""
        data = self._system.read(self.name, self._position, length)
        if len(data) < length:
            raise StorageError(
                f"{self.name}: the file shrank while it was read. Try again when it is complete."
            )
        self._position += length
        return data


class _Sink(io.BufferedIOBase):
    def __init__(self, send: Callable[[bytes], object]) -> None:
        self._send = send
        self._written = 0

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._written

    def write(self, buffer: Any) -> int:
        if self.closed:
            raise ValueError("write to a closed file")
        data = bytes(buffer)
        self._send(data)
        self._written += len(data)
        return len(data)
