"""Predict by a map-only job. Each task writes one part: CSV with a header, or Parquet."""

from collections.abc import Iterable, Iterator
from typing import Any

import polars as pl

from mr_elm import fs
from mr_elm.jobs.base import MRBase
from mr_elm.jobs.predicting import Predictor
from mr_elm.tables.output import csv_bytes, write_parquet
from mr_elm.tables.read.splits import Piece


class MRPredict(MRBase):
    worker: Predictor

    def mapper_init(self) -> None:
        self.worker = Predictor(self.job)

    def mapper(self, _: None, rows: Piece) -> Iterator[tuple[None, pl.DataFrame]]:
        yield from ((None, frame) for frame in self.worker.frames(rows))

    def write(self, records: Iterable[tuple[Any, Any]]) -> None:
        job, frames = self.job, (frame for _, frame in records)
        empty = Predictor(job).empty()
        if job.parquet:
            name = f"part-{self.partition:05}.parquet"
            with fs.writer(fs.join(job.parquet, name)) as stream:
                write_parquet(stream, empty, frames)
        else:
            self.stdout.write(csv_bytes(empty, job.raw, header=True))
            for frame in frames:
                self.stdout.write(csv_bytes(frame, job.raw))


if __name__ == "__main__":
    MRPredict.run()
