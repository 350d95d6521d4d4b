"""Predict by a map-only job. Each task writes one part: CSV with a header, or Parquet."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from mr_elm import fs
from mr_elm.elm.predictions import Predictions, intervals, predictions
from mr_elm.elm.rows import Rows
from mr_elm.errors import UsageError
from mr_elm.tables.output import FrameWriter, with_gaps
from mr_elm.tables.read import cells
from mr_elm.tables.read.reader import Block
from mr_elm.tables.read.splits import Piece
from mr_elm.tables.table import Table
from mr_elm.tasks.job import Job
from mr_elm.tasks.mapper import Mapper


class Predict(Mapper):
    write_findings: Callable[[], None]  # from `MRBase`

    def pairs(self, pieces: Iterable[Piece]) -> Iterator[tuple[Table, Block | None]]:
        """A table of nothing but bad rows has no block, and still has its output."""
        for table, blocks in self.counted(pieces):
            if blocks or table.dropped:
                yield table, blocks[0] if blocks else None

    def mapper(self, table: Table, block: Block | None) -> Iterator[tuple[None, Any]]:
        """A bad row gets empty cells, so that the output lines up with the input."""
        job = self.job
        assert job.solution
        frame, typed = self._writer.empty, self._writer.types.keys() & job.keep
        if block:
            parts = predictions(job.spec, job.solution, block.rows, job.balanced, job.threshold)
            found = [_columns(job, self._labels, part) for part in parts] or [frame.drop(job.keep)]
            kept = [cells.text(table.frame[name]) for name in job.keep]
            frame = with_gaps(pl.concat(found), block.chosen).select(*kept, pl.all())
        if typed:
            from mr_elm.tables.arrow_types import as_stored

            yield None, as_stored(frame, table, typed)
        else:
            yield None, with_gaps(frame, table.parsed) if table.dropped else frame

    @cached_property
    def _labels(self) -> pl.Series:
        return _labels(self.job)

    @cached_property
    def _writer(self) -> FrameWriter:
        return writer_for(self.job, bool(self.job.parquet))

    def write(self, records: Iterable[tuple[Any, Any]]) -> None:
        """In the place of `MRBase.write`: a task's output is a table, not records."""
        job, writer = self.job, self._writer
        part = fs.join(job.parquet, f"part-{self.partition:05}.parquet")
        with fs.writer(part) if job.parquet else nullcontext(self.stdout) as stream:
            writer.write(stream, (writer.encode(frame) for _, frame in records))
        if job.parquet:
            self.write_findings()


def writer_for(job: Job, parquet: bool) -> FrameWriter:
    """A writer that knows the names and types of the job's output, even if it has no rows."""
    assert job.solution
    outputs = np.empty((0, len(job.solution.offsets)))
    nothing = Predictions(job.spec, job.solution, Rows(outputs.T), outputs)
    columns = _columns(job, _labels(job), nothing)
    if clash := set(job.keep).intersection(columns.columns):
        raise UsageError(f"The kept column {min(clash)!r} has the name of an output. Rename it.")
    kept = [pl.Series(name, [], pl.String) for name in job.keep]
    writer = FrameWriter(pl.DataFrame(kept + columns.get_columns()), parquet, job.raw)
    if not job.types:
        return writer
    from mr_elm.tables.arrow_types import unpack_types

    return replace(writer, types=unpack_types(job.types))


def _labels(job: Job) -> pl.Series:
    """The classes, as they are printed."""
    assert job.solution
    spellings, classes = job.spec.schema.spellings, job.solution.classes
    return pl.Series("prediction", [spellings.get(label, label) for label in classes], pl.String)


def _columns(job: Job, labels: pl.Series, found: Predictions) -> pl.DataFrame:
    outputs = list(job.spec.schema.targets)
    if job.spec.schema.task == "classify":
        columns = [labels.gather(found.decisions)]
    else:
        columns = _by_target("prediction", outputs, found.decisions)
    if job.interval:
        lower, upper = intervals(job.spec, found.solution, found.outputs, job.interval)
        columns += _by_target("lower", outputs, lower) + _by_target("upper", outputs, upper)
    if job.proba:
        names = [f"probability_{name}" for name in labels.to_list() or outputs]
        columns += map(pl.Series, names, found.probabilities.T)
    return pl.DataFrame(columns)


def _by_target(name: str, targets: list[str], values: np.ndarray) -> list[pl.Series]:
    names = [f"{name}_{target}" for target in targets] if len(targets) > 1 else [name]
    return list(map(pl.Series, names, values.T))


if __name__ == "__main__":
    from mr_elm.tasks.mr_base import MRBase

    MRBase.running(Predict, "MRPredict").run()
