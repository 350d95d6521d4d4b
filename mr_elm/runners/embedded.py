"""Run a job's own mapper over byte ranges on this machine's cores, with no shuffle."""

import operator
import time
from collections.abc import Callable, Iterable, Iterator
from functools import reduce
from typing import Any

from mr_elm.elm import threads
from mr_elm.elm.progress import Progress
from mr_elm.elm.tally import Tally
from mr_elm.tables.read.reader import Reader
from mr_elm.tables.read.splits import CHUNK_BYTES, Piece, Split, batches, pieces, splits
from mr_elm.tasks.job import Job
from mr_elm.tasks.mapper import Mapper
from mr_elm.tasks.results import Findings, Results

LEAST_WORK = 2**17  # bytes of input that are worth a thread
PAUSE = 0.2  # seconds before the first line of progress, and between lines


class _Input:
    """The job's input as streams of pieces. On a terminal it shows progress, as a notice."""

    def __init__(self, job: Job, thread_count: int | None) -> None:
        total = sum(source.size for source in job.sources)
        packed = any(not source.splittable for source in job.sources)
        useful = total * (8 if packed else 1) // LEAST_WORK + 1
        spare = job.kind == "predict"  # it holds no sums, so one more can fill the others' waits
        self.threads = thread_count or min(threads.thread_count(job.spec) + spare, useful)
        self._job, self._piece = job, CHUNK_BYTES
        if packed and self.threads > 1:  # threads share such a file only by taking turns at pieces
            self._piece = min(max(total // self.threads, LEAST_WORK), CHUNK_BYTES)
        if job.proba and job.solution:  # a piece's output is held until its turn to be written
            outputs = max(len(job.solution.offsets), 8)
            self._piece = min(self._piece, max(CHUNK_BYTES * 8 // outputs, 2**16))
        rounds = total // (self.threads * self._piece) + 1  # so that the threads end together
        self._size = total // (self.threads * rounds) + 1
        self._total, self._bytes, self._rows = max(total, 1), 0, 0
        self.progress, self._due = Progress(), time.monotonic() + PAUSE

    def __iter__(self) -> Iterator[Iterator[Piece]]:
        return map(self._pieces, batches(splits(self._job.sources, self._size), self._size))

    def _pieces(self, batch: list[Split]) -> Iterator[Piece]:
        yield from pieces(batch, Reader(self._job.spec.schema, self._job.keep).columns, self._piece)
        self._bytes += sum(split.size for split in batch)

    def followed(self, share: Iterable[Piece], mapper: Mapper) -> Iterator[Piece]:
        counts = mapper.findings.counts
        for piece in share:
            before = counts["read"]
            yield piece
            self._rows += counts["read"] - before
            if time.monotonic() > self._due:
                self._due = time.monotonic() + PAUSE
                self.progress.show(f"{self._rows:,} rows read ({self._bytes / self._total:.0%})")


def run(steps: type[Mapper], job: Job, thread_count: int | None) -> Results:
    """Each thread is one mapper. Adding their results does the reducer's work."""
    source, fingerprints = _Input(job, thread_count), Tally()

    def work(share: Iterable[Piece]) -> Results:
        task = steps.start(job, fingerprints)
        for key, value in task.pairs(source.followed(share, task)):
            task.mapper(key, value)
        return task.results()

    with source.progress:
        return reduce(operator.iadd, threads.share(source, work, source.threads))


def in_order(
    steps: type[Mapper], job: Job, thread_count: int | None, findings: Findings, encode: Callable
) -> Iterator[Any]:
    """What a map-only job yields, encoded, in the input's order. `findings` is kept up to date."""
    source = _Input(job, thread_count)

    def work(piece: Piece) -> tuple[list[Any], Findings]:
        task = steps.start(job)
        pairs = task.pairs(source.followed([piece], task))
        return [encode(value) for pair in pairs for _, value in task.mapper(*pair)], task.findings

    with source.progress:
        every_piece = (piece for stream in source for piece in stream)
        for values, part in threads.in_order(work, every_piece, source.threads):
            findings += part
            findings.bad.check(job.max_bad_rows)
            yield from values
