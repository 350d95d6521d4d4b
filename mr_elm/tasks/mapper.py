"""What the jobs' steps share on every runner: reading pieces, counting rows and keeping books.

A job's class has mrjob's methods but does not import it. `MRBase.running` makes it an MRJob.
"""

from collections.abc import Iterable, Iterator
from functools import cached_property, partial
from typing import Any, BinaryIO, Self

import numpy as np

from mr_elm.elm import kernels, weighted
from mr_elm.elm.encoding import Inputs
from mr_elm.elm.hashing import unweighted_fingerprints, with_weights
from mr_elm.elm.predictions import predictions
from mr_elm.elm.rows import Rows, regrouped
from mr_elm.elm.side import side_sums, sketch
from mr_elm.elm.spec import Spec
from mr_elm.elm.sums import Sums, upper
from mr_elm.elm.tally import Counts, Tally
from mr_elm.elm.targets import Targets, check_class_count, plain_gram, target_columns
from mr_elm.elm.validation import is_held_out
from mr_elm.elm.watch import profiles
from mr_elm.elm.weights import row_weights
from mr_elm.tables.read.reader import SIGNS, Block, Reader
from mr_elm.tables.read.splits import Piece
from mr_elm.tables.table import Table
from mr_elm.tasks import signatures
from mr_elm.tasks.job import Job
from mr_elm.tasks.results import Findings, Results
from mr_elm.tasks.scores import Scores
from mr_elm.tasks.unseen import Unseen

CARRY_EVERY = 512  # blocks, each of which adds at most 2⁵³ to an int64 digit
Weights = np.ndarray | None


class Mapper:
    job: Job
    mapper: Any
    stdout: BinaryIO  # these two are mrjob's, for a task that writes its own output
    partition: int
    sign = 1  # of the rows that it is given, for the ledger

    @classmethod
    def start(cls, job: Job, fingerprints: Tally | None = None, sign: int = 1) -> Self:
        """A mapper outside mrjob. Those of one job may share a tally of fingerprints."""
        self = cls()
        self.job, self.fingerprints, self.sign = job, fingerprints or Tally(), sign
        self.mapper_init()
        return self

    def mapper_init(self) -> None:
        """A job that adds something up sets it to zero here."""

    def results(self) -> Results:
        """What `mapper_final` emits, for a runner that needs no shuffle. It is called once."""
        return Results(self.findings, scores=self.scores)

    @property
    def spec(self) -> Spec:
        return self.job.spec

    @cached_property
    def findings(self) -> Findings:
        return Findings()

    @cached_property
    def scores(self) -> Scores:
        return Scores()

    @cached_property
    def fingerprints(self) -> Tally:
        return Tally()

    @cached_property
    def unseen(self) -> Unseen:
        return Unseen(self.spec, self.job.solution, self.findings.counts)

    def pairs(self, pieces: Iterable[Piece]) -> Iterator[tuple[Any, Any]]:
        """The arguments of `mapper`: a table, and a block of its good rows."""
        for table, blocks in self.counted(pieces):
            yield from ((table, block) for block in blocks if len(block.rows))

    def counted(self, pieces: Iterable[Piece]) -> Iterator[tuple[Table, list[Block]]]:
        """Every table with its blocks, once they are noted in the findings."""
        job, findings = self.job, self.findings
        reader, counts = Reader(job.spec.schema, job.keep), findings.counts
        for table, blocks in (found for piece in pieces for found in reader.read(piece)):
            findings.bad += table.bad
            findings.bad.check(job.max_bad_rows, job.inferred)
            counts.update(read=table.frame.height, empty=table.empty)
            blocks = signatures.signed(job, table, blocks, counts)
            for block in blocks:
                counts.update({block.kind: len(block.rows), f"marked {block.kind}": block.marked})
                if len(block.rows):
                    self.watch(table, block)
            yield table, blocks

    def watch(self, table: Table, block: Block) -> None:
        """Note how rows that are to be predicted differ from those that were learned."""
        self.unseen.count(block.rows)
        glanced = profiles.glance(self.spec, len(block.rows), block.rows.take)
        self.findings.add_profile("predicted", glanced)

    def score(self, rows: Rows) -> None:
        job = self.job
        assert job.solution
        for found in predictions(job.spec, job.solution, rows, job.balanced, job.threshold):
            self.scores += Scores.of(found)


class SummingMapper(Mapper):
    """All that Algorithm 1 needs and does not show: the exact products, and the bookkeeping."""

    sums: Sums
    _blocks = 0

    def pairs(self, pieces: Iterable[Piece]) -> Iterator[tuple[int, Rows]]:
        """A sign, and as many rows as one product takes."""
        signed = ((SIGNS[block.kind], block.rows) for _, block in super().pairs(pieces))
        return regrouped(signed, self.spec.block_rows)

    def watch(self, table: Table, block: Block) -> None:
        """The first rows of a model have none to be compared with."""

    @cached_property
    def _kernel(self) -> kernels.Float64:
        return kernels.fastest(self.spec.layer.narrow, self.spec.layer.binary)

    @property
    def digits(self) -> int | slice:
        """Those of the sums to which a product is added. Without weights, it fits in the lowest."""
        return slice(None) if self.spec.schema.weighted else 0

    def gram(self, h: np.ndarray, w: Weights) -> np.ndarray:
        """The upper triangle of hᵀh."""
        if w is not None:
            return weighted.gram(self._kernel, h, w)
        cells = self._kernel.gram(h)[upper(len(h))]
        return cells if self.spec.layer.narrow else cells.astype(np.int64)

    def cross(self, h: np.ndarray, t: Targets, w: Weights) -> Iterable[tuple[str, np.ndarray]]:
        """The columns of hᵀt, each with its key."""
        if not t.keys:
            return ()
        if w is not None:
            return zip(t.keys, weighted.cross(t.columns, h, w).swapaxes(0, 1), strict=True)
        product = self._kernel.cross(h, t.columns).T.astype(np.int64, order="C")
        return zip(t.keys, product, strict=True)

    def parts(
        self, rows: Rows, x: Inputs, hidden: Iterable[np.ndarray]
    ) -> Iterator[tuple[np.ndarray, Targets, Weights]]:
        """h, t and w for each part of the sums. The books are kept along the way."""
        spec, keys = self.spec, unweighted_fingerprints(x.grid, rows)
        t, w = self._targets(rows)
        sketched = spec.layer.members > 1 and spec.format > 1
        for member, h in enumerate(hidden):
            yield h, t, w
            if sketched:
                self.sums.add_side({f"sketch {member}": sketch(spec, h, keys, w).ravel()})
        if sketched:
            names = (f"sketch {key}" for key in t.keys)
            self.sums.add_side(dict(zip(names, sketch(spec, t.columns, keys, w), strict=True)))
        if spec.layer.holds_out and len(held := np.flatnonzero(is_held_out(keys))):
            held_rows = rows.take(held)  # working out their nodes again is quicker than a gather
            held_t, held_w = self._targets(held_rows)
            yield next(spec.layer.hidden(spec.encoding.encode(held_rows))), held_t, held_w
            self.sums.squares.update({~j: square for j, square in held_t.squares.items()})
        self._keep_books(rows, x, t, keys)

    def _targets(self, rows: Rows) -> tuple[Targets, Weights]:
        w = row_weights(self.spec.schema, rows)
        gram = plain_gram if w is None else partial(weighted.integer_gram, weights=w)
        return target_columns(rows, self.spec.layer.precision, gram), w

    def _keep_books(self, rows: Rows, x: Inputs, t: Targets, keys: np.ndarray) -> None:
        """TᵀT, the rows' fingerprints and the side sums."""
        sums = self.sums
        sums.squares.update(t.squares)
        sums.add_side(side_sums(self.spec, rows, x, keys))
        keys = with_weights(keys, rows.weights)
        sums.check += int(keys.sum())
        if self.spec.schema.task == "classify":
            check_class_count(len(sums.v))
        if self.job.ledger:
            self.fingerprints.add(Counts.each(keys, self.sign))
        self.findings.counts["clipped"] += x.clipped
        self._blocks += 1
        if self._blocks % CARRY_EVERY == 0:
            sums.normalise()

    def results(self) -> Results:
        ledger = self.fingerprints if self.job.ledger else None
        return Results(self.findings, self.sums.normalise(), ledger, self.scores)
