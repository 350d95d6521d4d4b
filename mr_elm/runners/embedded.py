"""Run a job's own worker over byte ranges on this machine's cores, with no shuffle."""

import operator
from collections.abc import Callable, Iterable, Iterator
from functools import reduce
from typing import TypeVar

import polars as pl

from mr_elm.elm import threads as pool
from mr_elm.elm.sums import Sums
from mr_elm.elm.tally import Tally
from mr_elm.jobs.predicting import Predictor
from mr_elm.jobs.scoring import Scorer, Scores
from mr_elm.jobs.summing import Summer, Totals
from mr_elm.runners.progress import Progress
from mr_elm.tables.read.reader import Reader
from mr_elm.tables.read.splits import CHUNK_BYTES, Piece, Split, batches, pieces, splits
from mr_elm.tasks.census import Census
from mr_elm.tasks.job import Job

T = TypeVar("T")
LEAST_WORK = 2**17  # bytes of input that are worth a thread


class _Input:
    """The job's input as streams of pieces, and how many threads it can keep busy."""

    def __init__(self, job: Job, threads: int | None) -> None:
        self._job, total = job, sum(source.size for source in job.sources)
        packed = any(not source.splittable for source in job.sources)
        useful = total * (8 if packed else 1) // LEAST_WORK + 1
        spare = job.kind == "predict"  # it holds no sums, so one more can fill the others' waits
        self.threads = threads or min(pool.thread_count(job.spec) + spare, useful)
        self._piece = CHUNK_BYTES
        if job.proba and job.solution:  # a piece's output is held until its turn to be written
            self._piece = max(CHUNK_BYTES * 8 // max(len(job.solution.offsets), 8), 2**16)
        rounds = total // (self.threads * self._piece) + 1  # so that the threads end together
        self._size = total // (self.threads * rounds) + 1
        self.progress = Progress(total)

    def __iter__(self) -> Iterator[Iterator[Piece]]:
        return map(self._pieces, batches(splits(self._job.sources, self._size), self._size))

    def _pieces(self, batch: list[Split]) -> Iterator[Piece]:
        yield from pieces(batch, Reader(self._job.spec.schema, self._job.keep).columns, self._piece)
        self.progress.advance(size=sum(split.size for split in batch))

    def feed(self, worker: Summer | Scorer, share: Iterable[Piece]) -> None:
        counts = worker.census.counts
        for piece in share:
            before = counts["read"]
            worker.add(piece)
            self.progress.advance(rows=counts["read"] - before)


def totals(job: Job, threads: int | None) -> Totals:
    source, prints = _Input(job, threads), Tally()

    def work(share: Iterable[Piece]) -> tuple[Sums, Census]:
        summer = Summer(job, prints.add)
        source.feed(summer, share)
        return summer.finish(), summer.census

    with source.progress:
        sums, census = zip(*pool.share(source, work, source.threads), strict=True)
    return Totals(_total(sums), prints if job.ledger else None, _total(census))


def scores(job: Job, threads: int | None) -> tuple[Scores, Census]:
    source = _Input(job, threads)

    def work(share: Iterable[Piece]) -> tuple[Scores, Census]:
        scorer = Scorer(job)
        source.feed(scorer, share)
        return scorer.scores, scorer.census

    with source.progress:
        found, census = zip(*pool.share(source, work, source.threads), strict=True)
    return _total(found), _total(census)


def predictions(
    job: Job, threads: int | None, census: Census, encode: Callable[[pl.DataFrame], T]
) -> Iterator[T]:
    """The encoded frames in the order of the input. `census` is kept up to date."""
    source = _Input(job, threads)

    def work(piece: Piece) -> tuple[list[T], Census]:
        predictor = Predictor(job)
        return [encode(frame) for frame in predictor.frames(piece)], predictor.census

    with source.progress:
        every_piece = (piece for stream in source for piece in stream)
        for results, part in pool.in_order(work, every_piece, source.threads):
            census += part
            census.bad.check(job.max_bad_rows)
            source.progress.advance(rows=part.counts["read"])
            yield from results


def _total(parts: Iterable[T]) -> T:
    return reduce(operator.iadd, parts)
