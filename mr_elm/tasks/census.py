"""What every kind of worker does with a piece: read it, count its rows and watch for bad ones."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from mr_elm.elm.freeze import KNOWN_VALUES
from mr_elm.elm.rows import Rows
from mr_elm.tables.faults import EXAMPLES, BadRows, quote
from mr_elm.tables.read.reader import SIGNS, Block, Reader
from mr_elm.tables.read.splits import Piece
from mr_elm.tables.table import Table
from mr_elm.tasks.job import Job

UNSEEN = "unseen "
OUTPUT_CELLS = 2**18  # rows × outputs that are worked out at a time


@dataclass
class Census:
    """`counts` has the rows used, by kind; "marked KIND", with the bad ones; and cells of note."""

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
            counts.update(read=table.frame.height, empty=table.empty)
            for block in blocks:
                counts.update({block.kind: len(block.rows), f"marked {block.kind}": block.marked})
                if block.kind not in SIGNS:
                    self._count_unseen(block.rows)
                if len(block.rows):
                    yield table, block

    def outputs(self, rows: Rows) -> Iterator[tuple[Rows, np.ndarray]]:
        """The job's solution on the rows, in parts whose size does not follow the classes."""
        solution = self.job.solution
        assert solution
        for part in rows.blocks(max(OUTPUT_CELLS // len(solution.offsets), 512)):
            yield part, solution.outputs(self.job.spec, part)

    def _count_unseen(self, rows: Rows) -> None:
        """A category spelled in a new way is predicted from as a new one, so users are told."""
        counts = self.census.counts
        for category, column in zip(
            self.job.spec.encoding.categories, rows.categories, strict=True
        ):
            if len(category.values) < KNOWN_VALUES:
                for value in sorted(set(column.names).difference(category.values))[:EXAMPLES]:
                    key = f"{UNSEEN}{quote(value)} in {quote(category.name)}"
                    if value and (key in counts or len(counts) < 100):
                        counts[key] += int((column.codes == column.names.index(value)).sum())
