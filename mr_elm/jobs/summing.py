"""The worker of the training and delta jobs: pieces of files in, exact sums out."""

from collections.abc import Callable
from typing import NamedTuple

from mr_elm.elm.accumulator import Accumulator
from mr_elm.elm.sums import Sums
from mr_elm.elm.tally import Counts, Tally
from mr_elm.tables.read.reader import SIGNS
from mr_elm.tables.read.splits import Piece
from mr_elm.tasks.census import Census, Worker
from mr_elm.tasks.job import Job


class Totals(NamedTuple):
    """The result of a whole job, on any runner."""

    sums: Sums
    prints: Tally | None
    census: Census


class Summer(Worker):
    """`record` is given the rows' fingerprints, if the job keeps a ledger."""

    def __init__(self, job: Job, record: Callable[[Counts], None]) -> None:
        super().__init__(job)
        self._accumulator = Accumulator(job.spec, record if job.ledger else None)

    def add(self, piece: Piece) -> None:
        for _, block in self.blocks(piece):
            self._accumulator.add(block.rows, SIGNS[block.kind])

    def finish(self) -> Sums:
        sums = self._accumulator.finish()
        self.census.counts["clipped"] = self._accumulator.clipped
        return sums
