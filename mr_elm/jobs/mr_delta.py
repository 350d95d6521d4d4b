"""E²LM: the change in U and V that inserted, expired and corrected rows make, in one pass.

python -m mr_elm.jobs.mr_delta -r inline --model model --insert new.csv --expire old.csv
"""

from collections.abc import Iterator
from functools import cache
from typing import Any

from mr_elm.elm.rows import Rows
from mr_elm.elm.watch.profiles import profile
from mr_elm.jobs.mr_train import Algorithm1
from mr_elm.tables.read.reader import SIGNS, Block
from mr_elm.tables.table import Table
from mr_elm.tasks.protocol import Record
from mr_elm.tasks.results import Results


class SignedAlgorithm1(Algorithm1):
    """An inserted row has the sign +1, and an expired one −1. A correction is one of each."""

    def mapper_init(self) -> None:
        super().mapper_init()
        self.removed = Algorithm1.start(self.job, self.fingerprints, sign=-1)

    def mapper(self, sign: int, rows: Rows) -> None:
        if sign > 0:
            super().mapper(sign, rows)
        else:
            self.removed.mapper(sign, rows)

    def watch(self, table: Table, block: Block) -> None:
        """Describe the rows' columns, and score the inserted rows before they are learned."""
        name = "added" if SIGNS[block.kind] > 0 else "removed"
        if table.layout.operation == "correct":
            name += " by correction"
        self.findings.add_profile(name, profile(self.spec, block.rows))
        if SIGNS[block.kind] > 0:
            self.unseen.count(block.rows)
        whole_table = self.job.step.get("whole")  # whose new rows cannot be told from the others
        if block.kind == "insert" and self.job.solution and not whole_table:
            self.score(block.rows)

    def mapper_final(self) -> Iterator[Record]:
        yield from super().mapper_final()
        yield "scores", self.scores.dump()

    def results(self) -> Results:
        """ΔU = U(added) − U(removed), and ΔV likewise."""
        if self.removed.sums.rows:
            self.sums -= self.removed.sums
        return super().results()


@cache
def __getattr__(name: str) -> Any:
    """`MRDelta` is the signed algorithm as an MRJob, made on first use as `MRTrain` is."""
    if name != "MRDelta":
        raise AttributeError(name)
    from mr_elm.jobs.standalone import DeltaCommand

    return DeltaCommand.running(SignedAlgorithm1, name)


if __name__ == "__main__":
    __getattr__("MRDelta").run()
