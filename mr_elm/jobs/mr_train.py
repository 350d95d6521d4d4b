"""ELM*: U = HᵀH and V = HᵀT by MapReduce. This is Algorithm 1 of Xin et al., "Elastic extreme
learning machine for big data classification", Neurocomputing.

    python -m mr_elm.jobs.mr_train -r inline --hidden 20 data.csv
"""

from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

from mr_elm.elm.rows import Rows
from mr_elm.elm.sums import Sums, zero_u, zero_v
from mr_elm.tasks import emit
from mr_elm.tasks.mapper import SummingMapper
from mr_elm.tasks.protocol import Record, Value, add_up


class Algorithm1(SummingMapper):
    """Every runner and the estimators run these lines. h and t hold a block of rows at once."""

    def mapper_init(self) -> None:
        """Initialize (lines 2–4): u and v start at zero."""
        self.u, self.v = zero_u(self.spec), zero_v(self.spec)
        self.sums = Sums(self.u, self.v)

    def mapper(self, _: int, rows: Rows) -> None:
        """Map (lines 5–14): u_ij += h_i·h_j and v_ij += h_i·t_j.

        Each member of an ensemble is a part with its own u and v, and so are the held-out rows.
        If the rows have weights w, each row's products are multiplied by its weight.
        """
        x = self.spec.encoding.encode(rows)
        hidden = self.spec.layer.hidden(x)
        for part, (h, t, w) in enumerate(self.parts(rows, x, hidden)):
            self.u[self.digits, part] += self.gram(h, w)  # u += hᵀh
            for j, column in self.cross(h, t, w):
                self.v[j][self.digits, part] += column  # v += hᵀt

    def mapper_final(self) -> Iterator[Record]:
        """Close (lines 15–20): emit each u_ij and v_ij under its matrix index."""
        results = self.results()
        for i, j, u_ij in emit.elements_of_u(self.sums, self.job.tile):
            yield f"U,{i:06},{j:06}", u_ij
        for i, label, v_ij in emit.elements_of_v(self.sums, self.job.tile):
            yield f"V,{i:06},{label}", v_ij
        yield from emit.bookkeeping(results)

    def reducer(self, index: str, parts: Iterable[Value]) -> Iterator[Record]:
        """Reduce (lines 22–26): an element is the sum of its parts."""
        yield from add_up(index, parts)


@cache
def __getattr__(name: str) -> Any:
    """`MRTrain` is Algorithm 1 as an MRJob. It is made on first use: mrjob is slow to load."""
    if name != "MRTrain":
        raise AttributeError(name)
    from mr_elm.jobs.standalone import TrainCommand

    return TrainCommand.running(Algorithm1, name)


if __name__ == "__main__":
    __getattr__("MRTrain").run()
