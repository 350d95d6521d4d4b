"""ELM*: U = HᵀH and V = HᵀT by MapReduce. This is Algorithm 1 of Xin et al., "Elastic extreme
learning machine for big data classification", Neurocomputing.

    python -m mr_elm.jobs.mr_train -r inline --hidden 20 data.csv
"""

from collections.abc import Iterable, Iterator

from mr_elm.elm.tally import BATCH, Counts
from mr_elm.jobs.standalone import MRStandalone
from mr_elm.jobs.summing import Summer
from mr_elm.tables.read.splits import Piece
from mr_elm.tasks import emit
from mr_elm.tasks.protocol import Record, Value, reduce


class MRTrain(MRStandalone):
    worker: Summer

    def mapper_init(self) -> None:
        """Initialize (lines 2–4): u and v start at zero."""
        self.fingerprints: list[Counts] = []
        self.worker = Summer(self.job, lambda part: self.fingerprints.append(part))

    def mapper(self, _: None, rows: Piece) -> Iterator[Record]:
        """Map (lines 5–14): for each row, u_ij += h_i·h_j and v_ij += h_i·t_j."""
        self.worker.add(rows)
        if sum(len(part.keys) for part in self.fingerprints) >= BATCH:
            yield from emit.ledger_records(self.fingerprints)
            self.fingerprints = []

    def mapper_final(self) -> Iterator[Record]:
        """Close (lines 15–20): emit each u_ij and v_ij under its matrix index."""
        sums = self.worker.finish()
        yield from emit.u_records(sums, self.job.tile)
        yield from emit.v_records(sums, self.job.tile)
        yield from emit.total_records(sums)
        yield from emit.ledger_records(self.fingerprints)

    def reducer(self, index: str, parts: Iterable[Value]) -> Iterator[Record]:
        """Reduce (lines 22–26): an element is the sum of its parts."""
        yield from reduce(index, parts)


if __name__ == "__main__":
    MRTrain.run()
