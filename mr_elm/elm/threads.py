"""Threads that share out work. NumPy, polars and the kernels release the GIL while they compute."""

import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ContextDecorator, contextmanager
from functools import cache
from typing import Any, Generic, TypeVar

from mr_elm.elm import machine
from mr_elm.elm.spec import Spec

T = TypeVar("T")
R = TypeVar("R")


class _OneThread(ContextDecorator):
    """Holds BLAS to one thread, for workers that have a core each and for small products.

    The limit is the process's, so it is lifted when the last user leaves.
    """

    def __init__(self) -> None:
        self._lock, self._users = threading.Lock(), 0
        self._limit: Any = None

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._limit = _controller("scipy.linalg" in sys.modules).limit(
                    limits=1, user_api="blas"
                )
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._limit.restore_original_limits()


@cache
def _controller(with_scipy: bool) -> Any:
    """SciPy brings a BLAS of its own, which a controller sees only if it is loaded already."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


one_thread = _OneThread()
machine.keep_freed_memory()


def thread_count(spec: Spec) -> int:
    """One for each core, unless their sums would fill more than half of the memory."""
    each = spec.mapper_bytes + 2**27
    return max(min(machine.cores(), machine.memory() // 2 // each), 1)


@contextmanager
def _pool(threads: int) -> Iterator[ThreadPoolExecutor]:
    with one_thread:
        pool = ThreadPoolExecutor(threads)
        try:
            yield pool
        finally:
            pool.shutdown(cancel_futures=True)


class _Shared(Generic[T]):
    """Gives each thread a stream of its own while there are any, then lets it help with others."""

    def __init__(self, streams: Iterable[Iterable[T]]) -> None:
        self._streams, self._lock = iter(streams), threading.Lock()
        self._open: deque[tuple[threading.Lock, Iterator[T]]] = deque()
        self.stopped = False

    def __iter__(self) -> Iterator[T]:
        while not self.stopped and (taken := self._take()):
            lock, items = taken
            while not self.stopped:
                with lock:
                    item = next(items, None)
                if item is None:
                    break
                yield item
            with self._lock:
                if taken in self._open:
                    self._open.remove(taken)

    def _take(self) -> "tuple[threading.Lock, Iterator[T]] | None":
        with self._lock:
            stream = next(self._streams, None)
            if stream is None:
                self._open.rotate(-1)
            else:
                self._open.append((threading.Lock(), iter(stream)))
            return self._open[-1] if self._open else None


def share(
    streams: Iterable[Iterable[T]], work: Callable[[Iterable[T]], R], threads: int
) -> Sequence[R]:
    """Call `work` once in each thread. Together the calls see every item of every stream once."""
    shared = _Shared(streams)
    if threads == 1:
        with one_thread:
            return [work(shared)]

    def guarded() -> R:
        try:
            return work(shared)
        except BaseException:
            shared.stopped = True
            raise

    with _pool(threads) as pool:
        try:
            return [future.result() for future in [pool.submit(guarded) for _ in range(threads)]]
        finally:
            shared.stopped = True


def in_order(work: Callable[[T], R], items: Iterable[T], threads: int) -> Iterator[R]:
    """Like `map`, on several threads, with only a few items in hand at a time."""
    if threads == 1:
        yield from map(work, items)
        return
    with _pool(threads) as pool:
        waiting: deque[Future[R]] = deque()
        for item in items:
            waiting.append(pool.submit(work, item))
            if len(waiting) > 2 * threads:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
