"""OS-ELM: a learner whose solution follows each row, in O(L²)."""

from dataclasses import dataclass, field

from mr_elm.elm.online import Recursion
from mr_elm.elm.rows import Rows
from mr_elm.elm.sums import Sums
from mr_elm.estimators.learner import Batch, Learner, sum_rows

LONGEST_CHUNK = 4096  # a longer one is quicker to solve from the sums
WAITING = 1024  # about this many rows are put by before they join the sums


@dataclass(eq=False)
class SequentialLearner(Learner):
    """The exact sums are kept as well, so that it can be saved and can forget.

    The initial phase is run again from them each time that the rows have doubled. That clears
    the recursion's rounding, and lets an automatic ridge follow the data.
    """

    _recursion: Recursion | None = field(default=None, repr=False)
    _waiting: list[Rows] = field(default_factory=list, repr=False)
    _room: int = 0  # rows until they have doubled

    def settled(self) -> Sums:
        if self._waiting:
            waiting, self._waiting = self._waiting, []
            self._absorb(*sum_rows(self.spec, waiting))
        return self.sums

    def _add(self, batch: Batch) -> None:
        height = batch.features.height
        if not self._recursion:
            self._room = self.settled().rows
        if height > min(self._room, LONGEST_CHUNK):
            return super()._add(batch)
        rows = batch.rows(self.spec.schema)
        recursion = self._recursion or Recursion(self.spec, self.sums, self.solution)
        self._drop_solution()  # an interruption leaves only what the sums hold
        self._waiting.append(rows)
        recursion.learn(rows)
        self._room -= height
        if recursion.sound:
            self._recursion, self._solution = recursion, recursion.solution
        if len(self._waiting) * height >= WAITING:
            self.settled()

    def _drop_solution(self) -> None:
        self._recursion = self._solution = None
