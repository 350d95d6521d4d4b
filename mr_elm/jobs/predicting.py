"""The worker of the prediction job: pieces of files in, frames of predictions out."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from mr_elm.elm.decisions import decide
from mr_elm.elm.probabilities import probabilities
from mr_elm.errors import UsageError
from mr_elm.tables.read.splits import Piece
from mr_elm.tasks.census import Worker
from mr_elm.tasks.job import Job


class Predictor(Worker):
    def __init__(self, job: Job) -> None:
        super().__init__(job)
        assert job.solution
        self.solution, schema = job.solution, job.spec.schema
        self._labels = pl.Series([schema.spellings.get(c, c) for c in self.solution.classes])
        several = len(schema.targets) > 1
        self._names = [f"prediction_{t}" for t in schema.targets] if several else ["prediction"]
        outputs = (
            (self._labels if schema.task == "classify" else schema.targets) if job.proba else ()
        )
        self._chance_names = [f"probability_{output}" for output in outputs]
        if clash := set(job.keep).intersection(self._names + self._chance_names):
            raise UsageError(
                f"The kept column {min(clash)!r} has the name of an output. Rename it."
            )

    def empty(self) -> pl.DataFrame:
        """No rows, but the names and types of the output's columns."""
        kept = [pl.Series(name, [], pl.String) for name in self.job.keep]
        return self._frame(kept, [np.empty((0, len(self.solution.offsets)))])

    def frames(self, piece: Piece) -> list[pl.DataFrame]:
        frames = []
        for table, block in self.blocks(piece):
            kept = [
                table.frame[name].cast(pl.String).filter(block.chosen) for name in self.job.keep
            ]
            frames.append(self._frame(kept, (part for _, part in self.outputs(block.rows))))
        return frames

    def _frame(self, kept: list[pl.Series], parts: Iterable[np.ndarray]) -> pl.DataFrame:
        job, decisions, chances = self.job, [], []
        for outputs in parts:
            decisions.append(decide(job.spec, self.solution, outputs, job.balanced))
            if job.proba:
                chances.append(probabilities(job.spec, self.solution, outputs, job.balanced).T)
        if job.spec.schema.task == "classify":
            columns = [self._labels.gather(np.concatenate(decisions)).alias("prediction")]
        else:
            columns = list(map(pl.Series, self._names, np.concatenate(decisions).T))
        if job.proba:
            columns += map(pl.Series, self._chance_names, np.hstack(chances))
        return pl.DataFrame(kept + columns)
