"""What every kind of worker does with a piece: read it, count its rows and watch for bad ones."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Self

from mr_elm.jobs.job import Job
from mr_elm.tables.faults import BadRows
from mr_elm.tables.reader import Block, Reader
from mr_elm.tables.splits import Piece
from mr_elm.tables.table import Table


@dataclass
class Census:
    """`counts` has the rows used by kind, "marked KIND" with bad ones included, and "clipped"."""

    counts: Counter[str] = field(default_factory=Counter)
    bad: BadRows = field(default_factory=BadRows)

    def __iadd__(self, other: "Census") -> Self:
        self.counts.update(other.counts)
        self.bad += other.bad
        return self


class Worker:
    def __init__(self, job: Job) -> None:
        self.job = job
        self.reader = Reader(job.spec.schema, job.keep)
        self.census = Census()

    def blocks(self, piece: Piece) -> Iterator[tuple[Table, Block]]:
        counts = self.census.counts
        for table, blocks in self.reader.read(piece):
            self.census.bad += table.bad
            self.census.bad.check(self.job.max_bad_rows)
            counts["read"] += table.frame.height
            for block in blocks:
                counts.update({block.kind: len(block.rows), f"marked {block.kind}": block.marked})
                if len(block.rows):
                    yield table, block
