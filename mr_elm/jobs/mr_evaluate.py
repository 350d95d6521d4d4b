"""Score a model on labelled rows by MapReduce."""

from collections.abc import Iterable, Iterator

from mr_elm.tables.read.reader import Block
from mr_elm.tables.table import Table
from mr_elm.tasks.mapper import Mapper
from mr_elm.tasks.protocol import Record, Value, add_up
from mr_elm.tasks.row_sample import RowSample
from mr_elm.tasks.scores import Scores


class Evaluate(Mapper):
    """Each task emits its scores as one record. The driver adds them up."""

    def mapper(self, _: Table, block: Block) -> None:
        self.score(block.rows)
        if self.job.sampled:
            self.scores += Scores(sample=RowSample.of(block.rows, self.job.sampled))

    def mapper_final(self) -> Iterator[Record]:
        yield "scores", self.scores.dump()

    def reducer(self, key: str, parts: Iterable[Value]) -> Iterator[Record]:
        yield from add_up(key, parts)


if __name__ == "__main__":
    from mr_elm.tasks.mr_base import MRBase

    MRBase.running(Evaluate, "MREvaluate").run()
