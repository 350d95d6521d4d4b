"""A signed multiset of fingerprints that is read back sorted, in memory that does not grow."""

import os
import tempfile
import threading
import weakref
from collections.abc import Iterator, Sequence
from typing import IO, NamedTuple, Self

import numpy as np

BATCH = 2**19  # entries held in memory at a time
RANGE_STARTS = np.arange(1024, dtype=np.uint64) << 54


class Counts(NamedTuple):
    """Fingerprints and how many copies of each. `net` makes them distinct and ascending."""

    keys: np.ndarray  # uint64
    counts: np.ndarray  # int64, negative for rows removed

    @classmethod
    def each(cls, keys: np.ndarray, count: int = 1) -> Self:
        return cls(keys, np.broadcast_to(np.int64(count), len(keys)))

    @property
    def plain(self) -> bool:
        return bool((self.counts == 1).all())

    @property
    def check(self) -> int:
        """What these rows add to `Sums.check`."""
        return int((self.keys * self.counts.astype(np.uint64)).sum())

    def take(self, index: slice | np.ndarray) -> "Counts":
        return Counts(self.keys[index], self.counts[index])

    def count_of(self, keys: np.ndarray) -> np.ndarray:
        """The count of each given key in netted counts."""
        if not len(self.keys):
            return np.zeros(len(keys), np.int64)
        places = np.minimum(np.searchsorted(self.keys, keys), len(self.keys) - 1)
        return np.where(self.keys[places] == keys, self.counts[places], 0)


def net(parts: Sequence[Counts]) -> Counts:
    keys = np.concatenate([np.empty(0, np.uint64), *(part.keys for part in parts)])
    if all(part.plain for part in parts):
        keys.sort()
        total = Counts.each(keys)
    else:
        total = Counts(keys, np.concatenate([part.counts for part in parts])).take(keys.argsort())
    fresh = total.keys[1:] != total.keys[:-1]
    if fresh.all():
        return total
    starts = np.flatnonzero(np.r_[True, fresh])
    counts = np.add.reduceat(total.counts, starts)
    return Counts(total.keys[starts], counts).take(counts != 0)


class Tally:
    """Threads may add at once. What overflows goes to a scratch file that has no name."""

    def __init__(self) -> None:
        self.entries = 0  # as added, before any cancel
        self._lock = threading.Lock()
        self._waiting: list[Counts] = []
        self._waiting_entries = 0
        self._file: IO[bytes] | None = None
        self._spills: list[tuple[int, bool, np.ndarray]] = []  # offset, plain, ranges' bounds

    def add(self, part: Counts) -> None:
        with self._lock:
            self._waiting.append(part)
            self.entries += len(part.keys)
            self._waiting_entries += len(part.keys)
            if self._waiting_entries < BATCH:
                return
            waiting, self._waiting, self._waiting_entries = self._waiting, [], 0
        self._spill(net(waiting))

    def __iter__(self) -> Iterator[Counts]:
        """Netted batches, in ascending order. None is empty."""
        if not self._spills:
            self._waiting = [net(self._waiting)]
            yield from (batch for batch in self._waiting if len(batch.keys))
            return
        self._spill(net(self._waiting))
        self._waiting, self._waiting_entries = [], 0
        totals = sum((bounds for *_, bounds in self._spills), np.zeros(len(RANGE_STARTS) + 1, int))
        low = 0
        while low < len(RANGE_STARTS):
            high = max(int(np.searchsorted(totals, totals[low] + BATCH, "right")) - 1, low + 1)
            batch = net([self._read(*spill, low, high) for spill in self._spills])
            if len(batch.keys):
                yield batch
            low = high

    def _spill(self, batch: Counts) -> None:
        bounds = np.r_[np.searchsorted(batch.keys, RANGE_STARTS), len(batch.keys)].astype(np.int32)
        plain = batch.plain
        data = batch.keys if plain else np.column_stack([batch.keys.view(np.int64), batch.counts])
        with self._lock:
            if self._file is None:
                self._file = tempfile.TemporaryFile()  # noqa: SIM115 - it lives as long as the tally
                weakref.finalize(self, self._file.close)
            self._spills.append((self._file.tell(), plain, bounds))
            self._file.write(data.data)
            self._file.flush()

    def _read(self, offset: int, plain: bool, bounds: np.ndarray, low: int, high: int) -> Counts:
        assert self._file
        size, start, end = 8 if plain else 16, int(bounds[low]), int(bounds[high])
        data = os.pread(self._file.fileno(), (end - start) * size, offset + start * size)
        words = np.frombuffer(data, np.uint64)
        return Counts.each(words) if plain else Counts(words[::2], words[1::2].view(np.int64))
