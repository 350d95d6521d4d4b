"""Score a model on labelled rows by MapReduce."""

from collections.abc import Iterable, Iterator

from mr_elm.jobs.base import MRBase
from mr_elm.jobs.scoring import Scorer
from mr_elm.tables.read.splits import Piece
from mr_elm.tasks.protocol import Record, Value, reduce


class MREvaluate(MRBase):
    worker: Scorer

    def mapper_init(self) -> None:
        self.worker = Scorer(self.job)

    def mapper(self, _: None, rows: Piece) -> None:
        self.worker.add(rows)

    def mapper_final(self) -> Iterator[Record]:
        yield "scores", self.worker.scores.dump()

    def reducer(self, key: str, values: Iterable[Value]) -> Iterator[Record]:
        yield from reduce(key, values)


if __name__ == "__main__":
    MREvaluate.run()
